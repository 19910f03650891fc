/* Laravel's container is held by a static, so it outlives the script, and its router with it. */
#include "agent/core/path.h"
#include "agent/php/frameworks/frameworks.h"
#include "agent/php/frameworks/route.h"
#include "agent/php/peek.h"
#include "agent/php/vocabulary.h"

bool fp_laravel_write_route(struct fp_worker *worker, struct fp_buffer *out)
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
	if (domain != NULL && strchr(ZSTR_VAL(domain), '{') != NULL) {
		fp_route_write(out, ZSTR_VAL(domain));
	} else if (domain != NULL) {
		fp_path_write_host(
			out, (struct fp_bytes){(const uint8_t *)ZSTR_VAL(domain), ZSTR_LEN(domain)},
			fp_vocabulary_of(worker));
	}
	fp_route_write(out, *ZSTR_VAL(pattern) == '/' ? "" : "/");
	/* Applications also register routes from their database, or from the request itself. */
	fp_path_write_pattern(out, ZSTR_VAL(pattern), fp_vocabulary_of(worker));
	return true;
}
