#include "agent/php/frameworks/route.h"

#include "agent/core/path.h"
#include "agent/php/frameworks/frameworks.h"
#include "agent/php/hooks/names.h"
#include "agent/php/vocabulary.h"

#define NOT_FOUND_ROUTE "{404}"

void fp_route_set(struct fp_worker *worker, const char *route, size_t size)
{
	fp_labels_set(&worker->labels, "route", route, size);
	worker->request.has_route |= size > 0;
}

void fp_route_notice(struct fp_worker *worker, const char *route, size_t size)
{
	fp_labels_set(&worker->labels, "route", route, size);
	worker->request.has_noticed_route = true;
	worker->listener->relabelled(worker);
}

void fp_route_write(struct fp_buffer *out, const char *text)
{
	fp_write(out, text, strnlen(text, out->capacity - out->size));
}

/* Whether the client asked for the script by its own name, rather than through a rewrite. */
static bool names_script(const struct fp_worker *worker)
{
	size_t script_size = strlen(worker->script);
	size_t size = strlen(worker->request.path);

	return *worker->request.path == '/' && size <= script_size &&
	       strcmp(worker->script + script_size - size, worker->request.path) == 0;
}

static void write_path(struct fp_worker *worker, struct fp_buffer *out)
{
	const char *path = worker->request.path;

	if (names_script(worker)) {
		fp_route_write(out, path);
	} else if (!fp_route_is_not_found()) {
		fp_path_write_template(out, (struct fp_bytes){(const uint8_t *)path, strlen(path)},
		                       fp_vocabulary_of(worker));
		fp_route_write(out, out->size == 0 ? "/" : "");
	}
}

static void write_web_route(struct fp_worker *worker, bool with_path, struct fp_buffer *out)
{
	/* In a worker, what a framework has left in memory may be another request's. */
	if (worker->request.source != FP_BEGUN_BY_PHP) {
		if (with_path && !worker->request.met_router && *worker->request.path != '\0') {
			write_path(worker, out);
		}
		return;
	}
	/* WordPress first: some of its themes and plugins bring parts of the others along. */
	if (!fp_wordpress_write_route(worker, out) && !fp_mediawiki_write_route(worker, out) &&
	    !fp_lumen_write_route(worker, out) && !fp_laravel_write_route(worker, out) &&
	    !fp_slim_write_route(worker, out) && !fp_symfony_write_route(worker, out) &&
	    with_path) {
		write_path(worker, out);
	}
}

static void write_script_route(struct fp_worker *worker, struct fp_buffer *out)
{
	/* Code from -r or standard input has no file. */
	const char *script = *worker->script == '/' ? worker->script : "php";
	struct fp_bytes name = fp_names_file(worker, script, strlen(script));

	fp_write(out, name.data, FP_MIN(name.size, out->capacity));
}

void fp_route_write_so_far(struct fp_worker *worker, bool with_path, struct fp_buffer *out)
{
	if (worker->request.type == FP_REQUEST_WEB) {
		write_web_route(worker, with_path, out);
	} else {
		write_script_route(worker, out);
	}
}

void fp_route_settle(struct fp_worker *worker)
{
	const struct fp_request *request = &worker->request;
	char text[FP_MAX_LABEL_VALUE_BYTES];
	struct fp_buffer route = fp_buffer_fixed(text, sizeof(text));

	if (request->has_route) {
		return;
	}
	if (!request->has_noticed_route) {
		fp_route_write_so_far(worker, true, &route);
	}
	if (request->has_fallback_route && fp_route_is_not_found()) {
		fp_buffer_clear(&route);
	} else if (request->has_noticed_route) {
		return;
	}
	if (route.size == 0) {
		fp_route_write(&route,
		               fp_route_is_not_found() ? NOT_FOUND_ROUTE : FP_ROUTE_UNKNOWN);
	}
	fp_labels_set(&worker->labels, "route", text, route.size);
}
