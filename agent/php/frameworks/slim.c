/* Slim 3 and 4. */
#include "agent/php/frameworks/frameworks.h"
#include "agent/php/frameworks/route.h"
#include "agent/php/peek.h"

static void write_route(struct fp_worker *worker, const zval *route, struct fp_buffer *out)
{
	const zval *pattern = fp_peek_property(route, "pattern");

	if (fp_peek_is(pattern, IS_STRING)) {
		fp_frameworks_write_fast_route(worker, Z_STRVAL_P(pattern), out);
	}
}

/* A running route resolves its handler and its middleware. The outermost is the client's. */
void fp_slim_watch(struct fp_worker *worker, const zend_execute_data *caller, struct fp_buffer *out)
{
	const zval *route = NULL;

	if (!fp_peek_is_in_class(caller, "Slim\\CallableResolver")) {
		return;
	}
	for (; caller != NULL; caller = caller->prev_execute_data) {
		if (fp_peek_is_method(caller, "Slim\\Routing\\Route", "run") ||
		    fp_peek_is_method(caller, "Slim\\Route", "run")) {
			route = &caller->This;
		}
	}
	write_route(worker, route, out);
}

/*
 * If a middleware has answered, or the application has a resolver of its own: a route that has run
 * is marked, and outlives the script since it is in a cycle with its middleware.
 */
bool fp_slim_write_route(struct fp_worker *worker, struct fp_buffer *out)
{
	const zend_class_entry *class = fp_peek_class("slim\\routing\\route");
	const char *mark = class != NULL ? "groupMiddlewareAppended" : "finalized";
	uint32_t handle = 0;
	zval route;

	class = class != NULL ? class : fp_peek_class("slim\\route");
	while (fp_peek_next_object(class, &handle, &route)) {
		if (fp_peek_is(fp_peek_property(&route, mark), IS_TRUE)) {
			write_route(worker, &route, out);
			break;
		}
	}
	return class != NULL;
}
