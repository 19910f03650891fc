/*
 * Symfony keeps the route's name in its Request, which is freed before the request ends. So it is
 * read when a Response is made: each one calls gmdate(), for its Date header.
 */
#include "agent/core/path.h"
#include "agent/php/frameworks/frameworks.h"
#include "agent/php/frameworks/route.h"
#include "agent/php/peek.h"
#include "agent/php/vocabulary.h"

static const zend_string *route_of(const zval *request)
{
	const zval *attributes = fp_peek_property(request, "attributes");

	return fp_peek_string(fp_peek_item(fp_peek_property(attributes, "parameters"), "_route"));
}

/* A content router names a route by its document's path, which is data. */
static void write_name(struct fp_worker *worker, const zend_string *route, struct fp_buffer *out)
{
	if (strchr(ZSTR_VAL(route), '/') != NULL) {
		fp_path_write_pattern(out, ZSTR_VAL(route), fp_vocabulary_of(worker));
	} else {
		fp_route_write(out, ZSTR_VAL(route));
	}
}

void fp_symfony_watch(struct fp_worker *worker, const zend_execute_data *caller,
                      struct fp_buffer *out)
{
	const zval *request = NULL;

	if (!fp_peek_is_in_class(caller, FP_SYMFONY_RESPONSE_HEADERS)) {
		return;
	}
	/* The outermost is the client's: error pages and fragments are requests inside it. */
	for (; caller != NULL; caller = caller->prev_execute_data) {
		if (fp_peek_is_method(caller, "Symfony\\Component\\HttpKernel\\HttpKernel",
		                      "handle")) {
			request = fp_peek_argument(caller, 1);
		}
	}
	worker->request.met_router |= request != NULL;
	const zend_string *route = route_of(request);
	if (route != NULL) {
		write_name(worker, route, out);
	}
}

/* After exit() or a fatal error with no Response, the Request is still on its stack. */
static const zval *unfinished_request(void)
{
	const zend_class_entry *class =
		fp_peek_class("symfony\\component\\httpfoundation\\requeststack");
	uint32_t handle = 0;
	zval stack;

	while (fp_peek_next_object(class, &handle, &stack)) {
		const zval *request = fp_peek_element(fp_peek_property(&stack, "requests"), 0);
		if (request != NULL) {
			return request;
		}
	}
	return NULL;
}

bool fp_symfony_write_route(struct fp_worker *worker, struct fp_buffer *out)
{
	const zval *request = unfinished_request();
	const zend_string *route = route_of(request);

	if (route != NULL) {
		write_name(worker, route, out);
	}
	return route != NULL || worker->request.met_router;
}
