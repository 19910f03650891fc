/*
 * Symfony keeps the route's name in its Request, which is freed before the request ends. So it is
 * read when a Response is made: each one calls gmdate(), for its Date header.
 */
#include "agent/core/path.h"
#include "agent/php/frameworks/frameworks.h"
#include "agent/php/frameworks/route.h"
#include "agent/php/hooks/hooks.h"
#include "agent/php/peek.h"
#include "agent/php/vocabulary.h"

static zif_handler next_gmdate;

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

static void notice_response(struct fp_worker *worker, const zend_execute_data *call)
{
	const zval *request = NULL;

	/* The outermost is the client's: error pages and fragments are requests inside it. */
	for (; call != NULL; call = call->prev_execute_data) {
		if (fp_peek_is_method(call, "Symfony\\Component\\HttpKernel\\HttpKernel",
		                      "handle")) {
			request = fp_peek_argument(call, 1);
		}
	}
	worker->request.met_symfony |= request != NULL;
	const zend_string *route = route_of(request);
	if (route != NULL) {
		char text[FP_MAX_LABEL_VALUE_BYTES];
		struct fp_buffer name = fp_buffer_fixed(text, sizeof(text));
		write_name(worker, route, &name);
		fp_route_notice(worker, text, name.size);
	}
}

static ZEND_NAMED_FUNCTION(gmdate_hook)
{
	struct fp_worker *worker = fp_worker();

	if (fp_route_is_wanted(worker) &&
	    fp_peek_is_in_class(EX(prev_execute_data),
	                        "Symfony\\Component\\HttpFoundation\\ResponseHeaderBag")) {
		notice_response(worker, execute_data);
	}
	next_gmdate(execute_data, return_value);
}

void fp_symfony_install(void)
{
	fp_hooks_wrap("gmdate", gmdate_hook, &next_gmdate);
}

/* After exit() or a fatal error with no Response, the Request is still on its stack. */
static const zval *unfinished_request(void)
{
	const zend_class_entry *class =
		fp_peek_class("symfony\\component\\httpfoundation\\requeststack");
	const zend_objects_store *store = &EG(objects_store);

	for (uint32_t handle = 1; class != NULL && handle < store->top; handle++) {
		zend_object *object = store->object_buckets[handle];
		if (!IS_OBJ_VALID(object) || (OBJ_FLAGS(object) & IS_OBJ_FREE_CALLED) ||
		    !instanceof_function(object->ce, class)) {
			continue;
		}
		zval stack;
		ZVAL_OBJ(&stack, object);
		const zval *requests = fp_peek_property(&stack, "requests");
		if (fp_peek_is(requests, IS_ARRAY) &&
		    zend_hash_index_exists(Z_ARRVAL_P(requests), 0)) {
			return zend_hash_index_find(Z_ARRVAL_P(requests), 0);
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
	return route != NULL || worker->request.met_symfony;
}
