/* Laravel's route is read as it is matched, since a sub-request replaces the router's. */
#include "agent/core/path.h"
#include "agent/php/frameworks/frameworks.h"
#include "agent/php/frameworks/route.h"
#include "agent/php/peek.h"
#include "agent/php/vocabulary.h"

#define KERNEL "Illuminate\\Foundation\\Http\\Kernel"
#define ROUTER "Illuminate\\Routing\\Router"

static void write_route(struct fp_worker *worker, const zval *route, struct fp_buffer *out)
{
	const zend_string *pattern = fp_peek_string(fp_peek_property(route, "uri"));
	const zend_string *domain =
		fp_peek_string(fp_peek_item(fp_peek_property(route, "action"), "domain"));

	/* To answer OPTIONS, Laravel makes a route of the client's path. That one has no router. */
	if (pattern == NULL || !fp_peek_is(fp_peek_property(route, "router"), IS_OBJECT)) {
		return;
	}
	worker->request.has_fallback_route =
		fp_peek_is(fp_peek_property(route, "isFallback"), IS_TRUE);
	if (domain != NULL && strchr(ZSTR_VAL(domain), '{') != NULL) {
		fp_route_write(out, ZSTR_VAL(domain));
	} else if (domain != NULL) {
		fp_path_write_host(out, fp_bytes_of(ZSTR_VAL(domain)), fp_vocabulary_of(worker));
	}
	fp_route_write(out, *ZSTR_VAL(pattern) == '/' ? "" : "/");
	/* Applications also register routes from their database, or from the request itself. */
	fp_path_write_pattern(out, ZSTR_VAL(pattern), fp_vocabulary_of(worker));
}

/* Whether the kernel, if there is one, is dispatching the client's request and nothing inside it.
 */
static bool is_main_dispatch(const zend_execute_data *call)
{
	uint32_t dispatches = 0;
	uint32_t kernels = 0;
	bool is_by_kernel = false;

	for (; call != NULL; call = call->prev_execute_data) {
		if (fp_peek_is_method(call, ROUTER, "dispatch")) {
			dispatches++;
			is_by_kernel = fp_peek_is_in_class(call->prev_execute_data, KERNEL);
		}
		kernels += fp_peek_is_method(call, KERNEL, "handle");
	}
	return dispatches == 1 && kernels == (is_by_kernel ? 1 : 0);
}

/* Some packages dispatch the client's request themselves, from a middleware. */
static bool has_clients_path(const struct fp_worker *worker, const zval *request)
{
	const zend_string *path = fp_peek_string(fp_peek_property(request, "pathInfo"));

	return path != NULL && strcmp(ZSTR_VAL(path), worker->request.path) == 0;
}

/* A matched route decodes the path to bind its parameters. */
void fp_laravel_watch(struct fp_worker *worker, const zend_execute_data *caller,
                      struct fp_buffer *out)
{
	const zend_execute_data *binder = caller->prev_execute_data;

	if (fp_peek_is_method(binder, "Illuminate\\Routing\\RouteParameterBinder",
	                      "bindPathParameters")) {
		worker->request.met_router = true;
		if (is_main_dispatch(binder) || has_clients_path(worker, &caller->This)) {
			write_route(worker, fp_peek_own_property(binder, "route"), out);
		}
	}
}

/* The container is held by a static, so it outlives the script, and its router with it. */
bool fp_laravel_write_route(struct fp_worker *worker, struct fp_buffer *out)
{
	const zval *container = fp_peek_static("illuminate\\container\\container", "instance");
	const zval *router = fp_peek_item(fp_peek_property(container, "instances"), "router");
	const zval *route = fp_peek_property(router, "current");

	/* The recording may have begun after the match. */
	if (!worker->request.met_router) {
		write_route(worker, route, out);
	}
	/* Other applications use the container too, but not with this router. */
	return route != NULL;
}
