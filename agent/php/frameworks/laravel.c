/* Laravel's container is held by a static, so it outlives the script, and its router with it. */
#include "agent/php/frameworks/frameworks.h"
#include "agent/php/frameworks/route.h"
#include "agent/php/peek.h"

bool fp_laravel_write_route(const struct fp_worker *worker, struct fp_buffer *out)
{
	const zval *container = fp_peek_static("illuminate\\container\\container", "instance");
	const zval *router = fp_peek_item(fp_peek_property(container, "instances"), "router");
	const zval *route = fp_peek_property(router, "current");
	const zend_string *pattern = fp_peek_string(fp_peek_property(route, "uri"));

	/* To answer OPTIONS, Laravel makes a route of the client's path. That one has no router. */
	if (pattern == NULL || !fp_peek_is(fp_peek_property(route, "router"), IS_OBJECT)) {
		/* Other applications use the container too, but not with this router. */
		return route != NULL;
	}
	if (fp_peek_is(fp_peek_property(route, "isFallback"), IS_TRUE) && fp_route_is_not_found()) {
		return true;
	}
	const zend_string *domain =
		fp_peek_string(fp_peek_item(fp_peek_property(route, "action"), "domain"));
	if (domain != NULL) {
		fp_route_write(out, ZSTR_VAL(domain));
	}
	fp_route_write(out, *ZSTR_VAL(pattern) == '/' ? "" : "/");
	fp_route_write(out, ZSTR_VAL(pattern));
	return true;
}
