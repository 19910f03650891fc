/* Lumen keeps only the matched route's action, which is looked up among its router's routes. */
#include "agent/php/frameworks/frameworks.h"
#include "agent/php/frameworks/route.h"
#include "agent/php/peek.h"

#define APPLICATION "Laravel\\Lumen\\Application"

/* `match` is [status, action, parameters]. PHP shares one array among the copies of an action. */
static void write_match(struct fp_worker *worker, const zval *application, const zval *match,
                        struct fp_buffer *out)
{
	const zval *routes = fp_peek_property(fp_peek_property(application, "router"), "routes");
	const zval *action = fp_peek_element(match, 1);
	const zval *parameters = fp_peek_element(match, 2);
	const zend_string *found = NULL;
	const zval *route;

	if (!fp_peek_is(routes, IS_ARRAY) || !fp_peek_is(action, IS_ARRAY) ||
	    !fp_peek_is(parameters, IS_ARRAY)) {
		return;
	}
	ZEND_HASH_FOREACH_VAL(Z_ARRVAL_P(routes), route)
	{
		const zval *own = fp_peek_item(route, "action");
		const zend_string *pattern = fp_peek_string(fp_peek_item(route, "uri"));
		/* Routes may share their action. One with no parameters is the path itself. */
		if (fp_peek_is(own, IS_ARRAY) && Z_ARR_P(own) == Z_ARR_P(action) &&
		    pattern != NULL &&
		    (found == NULL ||
		     (zend_hash_num_elements(Z_ARRVAL_P(parameters)) > 0
		              ? strchr(ZSTR_VAL(found), '{') == NULL
		              : strcmp(ZSTR_VAL(pattern), worker->request.path) == 0))) {
			found = pattern;
		}
	}
	ZEND_HASH_FOREACH_END();
	if (found != NULL) {
		fp_frameworks_write_fast_route(worker, ZSTR_VAL(found), out);
	}
}

/* When any response is made, a sub-request's too, the client's match is still on the stack. */
void fp_lumen_watch(struct fp_worker *worker, const zend_execute_data *caller,
                    struct fp_buffer *out)
{
	const zend_execute_data *outermost = NULL;
	uint32_t dispatches = 0; /* around that call */

	if (!fp_peek_is_in_class(caller, FP_SYMFONY_RESPONSE_HEADERS)) {
		return;
	}
	for (; caller != NULL; caller = caller->prev_execute_data) {
		if (fp_peek_is_method(caller, APPLICATION, "handleFoundRoute")) {
			outermost = caller;
			dispatches = 0;
		}
		dispatches += fp_peek_is_method(caller, APPLICATION, "dispatch");
	}
	worker->request.met_router |= outermost != NULL;
	if (outermost != NULL && dispatches == 1) {
		write_match(worker, &outermost->This, fp_peek_argument(outermost, 1), out);
	}
}

bool fp_lumen_write_route(struct fp_worker *worker, struct fp_buffer *out)
{
	const zend_class_entry *class = fp_peek_class("laravel\\lumen\\application");
	const zval *application =
		class != NULL ? fp_peek_static("illuminate\\container\\container", "instance")
			      : NULL;

	if (!fp_peek_is(application, IS_OBJECT) ||
	    !instanceof_function(Z_OBJCE_P(application), class)) {
		return false;
	}
	/* The action threw or exited before it made a response. */
	if (!worker->request.met_router) {
		write_match(worker, application, fp_peek_property(application, "currentRoute"),
		            out);
	}
	return true;
}
