#include "agent/php/frameworks/frameworks.h"

#include "agent/core/path.h"
#include "agent/php/frameworks/route.h"
#include "agent/php/hooks/hooks.h"
#include "agent/php/peek.h"
#include "agent/php/vocabulary.h"

typedef void watcher(struct fp_worker *worker, const zend_execute_data *caller,
                     struct fp_buffer *out);

static zif_handler next_array_filter, next_error_log, next_gmdate, next_is_callable,
	next_rawurldecode;

static inline void watch(const zend_execute_data *call, enum fp_request_type type, watcher *look)
{
	struct fp_worker *worker = fp_worker();
	const zend_execute_data *caller = call->prev_execute_data;

	if (fp_route_is_wanted(worker, type) && caller != NULL && caller->func != NULL &&
	    caller->func->common.scope != NULL) {
		char text[FP_MAX_LABEL_VALUE_BYTES];
		struct fp_buffer route = fp_buffer_fixed(text, sizeof(text));
		look(worker, caller, &route);
		if (route.size > 0) {
			fp_route_notice(worker, text, route.size);
		}
	}
}

/* Symfony's Response, which Laravel and Drupal use too, dates its headers as it is made. */
static void watch_symfony_response(struct fp_worker *worker, const zend_execute_data *call)
{
	if (worker->request.type != FP_REQUEST_WEB ||
	    !fp_peek_is_in_class(call, FP_SYMFONY_RESPONSE_HEADERS)) {
		return;
	}
	while (fp_peek_is_in_class(call, FP_SYMFONY_RESPONSE_HEADERS)) {
		call = call->prev_execute_data;
	}
	if (fp_peek_is_method(call, "Symfony\\Component\\HttpFoundation\\Response",
	                      "__construct") ||
	    fp_peek_is_method(call, "Illuminate\\Http\\Response", "__construct")) {
		const zval *status = fp_peek_argument(call, 2);
		worker->listener->responding(worker, call->prev_execute_data,
		                             fp_peek_is(status, IS_LONG) ? Z_LVAL_P(status) : 0);
	}
}

/* Slim 4's error handler has the renderer of its page resolved. */
static inline void watch_slim_error(struct fp_worker *worker, const zend_execute_data *call)
{
	while (fp_peek_is_in_class(call, "Slim\\CallableResolver")) {
		call = call->prev_execute_data;
		if (fp_peek_is_in_class(call, "Slim\\Handlers\\ErrorHandler")) {
			const zval *status = fp_peek_own_property(call, "statusCode");
			worker->listener->responding(
				worker, call, fp_peek_is(status, IS_LONG) ? Z_LVAL_P(status) : 0);
		}
	}
}

static ZEND_NAMED_FUNCTION(array_filter_hook)
{
	watch(execute_data, FP_REQUEST_CLI, fp_console_watch);
	next_array_filter(execute_data, return_value);
}

/* Slim 3's error handlers log, and always answer with a 500. */
static ZEND_NAMED_FUNCTION(error_log_hook)
{
	const zend_execute_data *caller = execute_data->prev_execute_data;
	struct fp_worker *worker = fp_worker();

	if (worker->request.type == FP_REQUEST_WEB &&
	    fp_peek_is_in_class(caller, "Slim\\Handlers\\AbstractError")) {
		worker->listener->responding(worker, caller, 500);
	}
	next_error_log(execute_data, return_value);
}

static ZEND_NAMED_FUNCTION(gmdate_hook)
{
	watch(execute_data, FP_REQUEST_WEB, fp_symfony_watch);
	watch(execute_data, FP_REQUEST_WEB, fp_lumen_watch);
	watch_symfony_response(fp_worker(), execute_data->prev_execute_data);
	next_gmdate(execute_data, return_value);
}

static ZEND_NAMED_FUNCTION(is_callable_hook)
{
	watch(execute_data, FP_REQUEST_WEB, fp_wordpress_watch);
	watch(execute_data, FP_REQUEST_WEB, fp_slim_watch);
	watch_slim_error(fp_worker(), execute_data->prev_execute_data);
	next_is_callable(execute_data, return_value);
}

static ZEND_NAMED_FUNCTION(rawurldecode_hook)
{
	watch(execute_data, FP_REQUEST_WEB, fp_laravel_watch);
	next_rawurldecode(execute_data, return_value);
}

void fp_frameworks_install(void)
{
	if (strcmp(sapi_module.name, "cli") == 0) {
		fp_hooks_wrap("array_filter", array_filter_hook, &next_array_filter);
	}
	fp_hooks_wrap("error_log", error_log_hook, &next_error_log);
	fp_hooks_wrap("gmdate", gmdate_hook, &next_gmdate);
	fp_hooks_wrap("is_callable", is_callable_hook, &next_is_callable);
	fp_hooks_wrap("rawurldecode", rawurldecode_hook, &next_rawurldecode);
}

void fp_frameworks_write_fast_route(struct fp_worker *worker, const char *pattern,
                                    struct fp_buffer *out)
{
	char plain[FP_MAX_LABEL_VALUE_BYTES];
	size_t size = 0;
	int depth = 0;
	bool in_expression = false;

	for (; *pattern != '\0' && size < sizeof(plain) - 1; pattern++) {
		depth += (*pattern == '{') - (*pattern == '}');
		in_expression = depth > 0 && (in_expression || *pattern == ':');
		if (!in_expression && (depth == 0 || *pattern != ' ')) {
			plain[size++] = *pattern;
		}
	}
	plain[size] = '\0';
	fp_path_write_pattern(out, size > 0 ? plain : "/", fp_vocabulary_of(worker));
}
