#include "agent/php/route.h"

#include "agent/core/path.h"
#include "agent/php/names.h"

#define NOT_FOUND_ROUTE "{404}"

void fp_route_set(struct fp_worker *worker, const char *route, size_t size)
{
	fp_labels_set(&worker->labels, "route", route, size);
	worker->request.has_route |= size > 0;
}

static void write_web_route(const struct fp_request *request, struct fp_buffer *out)
{
	if (SG(sapi_headers).http_response_code == 404) {
		fp_write_text(out, NOT_FOUND_ROUTE);
	} else {
		struct fp_bytes path = {(const uint8_t *)request->path, strlen(request->path)};
		fp_path_write_template(out, path, out->capacity);
	}
	if (out->size == 0) {
		fp_write_text(out, "/");
	}
}

static void write_script_route(struct fp_worker *worker, struct fp_buffer *out)
{
	/* Code from -r or standard input has no file. */
	const char *script = *worker->script == '/' ? worker->script : "php";
	struct fp_bytes name = fp_names_file(worker, script, strlen(script));

	fp_write(out, name.data, FP_MIN(name.size, out->capacity));
}

void fp_route_settle(struct fp_worker *worker)
{
	char text[FP_MAX_LABEL_VALUE_BYTES];
	struct fp_buffer route = fp_buffer_fixed(text, sizeof(text));

	if (worker->request.has_route) {
		return;
	}
	if (worker->request.type == FP_REQUEST_WEB) {
		write_web_route(&worker->request, &route);
	} else {
		write_script_route(worker, &route);
	}
	fp_labels_set(&worker->labels, "route", text, route.size);
}
