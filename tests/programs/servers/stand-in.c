/*
 * An extension that does to PHP what Swoole and FrankenPHP do, as far as a profiler can tell. With
 * STAND_IN=frankenphp in the environment it is the latter, and otherwise the former.
 */
#include <php.h>

#include <SAPI.h>
#include <Zend/zend_exceptions.h>
#include <Zend/zend_fibers.h>
#include <php_variables.h>

ZEND_BEGIN_ARG_INFO_EX(any, 0, 0, 0)
ZEND_ARG_VARIADIC_INFO(0, arguments)
ZEND_END_ARG_INFO()

/* Swoole: coroutines that look to PHP's observers as its do, and the classes that must be in C. */

struct coroutine {
	zend_fiber_context context;
	zend_fiber_context *resumer;
	zend_execute_data *starter;
};

static zend_object_handlers response_handlers;

static void switch_to(zend_fiber_context *context)
{
	zend_fiber_transfer transfer = {.context = context};

	ZVAL_NULL(&transfer.value);
	zend_fiber_switch_context(&transfer);
}

static ZEND_STACK_ALIGNED void run_coroutine(zend_fiber_transfer *transfer)
{
	struct coroutine *self = (struct coroutine *)EG(current_fiber_context);
	zend_execute_data bottom = {.func = self->starter->func};
	zval *arguments = ZEND_CALL_ARG(self->starter, 1);
	zval result;

	zend_vm_stack_init();
	EG(current_execute_data) = &bottom;
#if PHP_VERSION_ID >= 80300 && defined(ZEND_CHECK_STACK_LIMIT)
	EG(stack_limit) = NULL;
#endif
	call_user_function(NULL, NULL, arguments, &result, ZEND_CALL_NUM_ARGS(self->starter) - 1,
	                   arguments + 1);
	EG(current_execute_data) = NULL;
	zend_vm_stack_destroy();
	transfer->context = self->resumer;
}

static ZEND_FUNCTION(coroutine_start)
{
	struct coroutine *coroutine = calloc(1, sizeof(*coroutine));

	if (!INI_BOOL("swoole.enable_fiber_mock")) {
		zend_error_noreturn(E_ERROR, "Swoole would not report this coroutine");
	}
	coroutine->resumer = EG(current_fiber_context);
	coroutine->starter = execute_data;
	(void)zend_fiber_init_context(&coroutine->context, (void *)-1, run_coroutine, 1 << 20);
	switch_to(&coroutine->context);
}

static ZEND_FUNCTION(coroutine_id)
{
	const zend_fiber_context *context = EG(current_fiber_context);

	RETURN_LONG(context != EG(main_fiber_context) ? (zend_long)context : -1);
}

static ZEND_FUNCTION(coroutine_yield)
{
	switch_to(((struct coroutine *)EG(current_fiber_context))->resumer);
}

static ZEND_FUNCTION(coroutine_resume)
{
	struct coroutine *coroutine = (struct coroutine *)Z_LVAL_P(ZEND_CALL_ARG(execute_data, 1));

	coroutine->resumer = EG(current_fiber_context);
	switch_to(&coroutine->context);
}

static ZEND_FUNCTION(keep_handler)
{
	ZVAL_COPY(OBJ_PROP_NUM(Z_OBJ_P(ZEND_THIS), 0), ZEND_CALL_ARG(execute_data, 2));
}

static ZEND_FUNCTION(ask_peer)
{
	zval name;

	ZVAL_STR(&name, EX(func)->common.function_name);
	call_user_function(NULL, OBJ_PROP_NUM(Z_OBJ_P(ZEND_THIS), 0), &name, return_value,
	                   ZEND_NUM_ARGS(), ZEND_CALL_ARG(execute_data, 1));
}

static zend_object *create_response(zend_class_entry *class)
{
	zend_object *response = zend_objects_new(class);

	object_properties_init(response, class);
	response->handlers = &response_handlers;
	return response;
}

static zend_class_entry *add_class(const char *name, const zend_function_entry *methods)
{
	zend_class_entry entry;

	INIT_CLASS_ENTRY_EX(entry, name, strlen(name), methods);
	zend_class_entry *class = zend_register_internal_class(&entry);
	zend_declare_property_null(class, ZEND_STRL("peer"), ZEND_ACC_PUBLIC);
	return class;
}

#define ENTRY(name, function, is_method)                                                           \
	{                                                                                          \
		.fname = #name, .handler = ZEND_FN(function), .arg_info = any, .num_args = 1,      \
		.flags = (is_method) ? ZEND_ACC_PUBLIC : 0                                         \
	}

static const zend_function_entry port_methods[] = {ENTRY(on, keep_handler, true), {0}};
static const zend_function_entry response_methods[] = {
	ENTRY(status, ask_peer, true),   ENTRY(header, ask_peer, true),
	ENTRY(write, ask_peer, true),    ENTRY(end, ask_peer, true),
	ENTRY(redirect, ask_peer, true), {0},
};

PHP_INI_BEGIN()
PHP_INI_ENTRY("swoole.enable_fiber_mock", "0", PHP_INI_ALL, NULL)
PHP_INI_END()

/* FrankenPHP: the script's next_request() gives $_SERVER, and its answer() gets the response. */

static zval variables, answer;

static char *get_environment(const char *name, size_t size)
{
	return getenv(name);
}

static void register_variables(zval *server)
{
	if (Z_TYPE(variables) == IS_ARRAY) {
		zend_hash_copy(Z_ARRVAL_P(server), Z_ARRVAL(variables), zval_add_ref);
	} else {
		php_register_variable("FRANKENPHP_WORKER", "1", server);
	}
}

static int send_headers(sapi_headers_struct *headers)
{
	if (Z_TYPE(answer) == IS_ARRAY) {
		add_next_index_long(&answer, headers->http_response_code);
		for (const zend_llist_element *at = headers->headers.head; at; at = at->next) {
			add_next_index_string(&answer, ((sapi_header_struct *)at->data)->header);
		}
	}
	return SAPI_HEADER_SENT_SUCCESSFULLY;
}

static void call_script(const char *function, zval *result, zval *argument)
{
	zval name;

	ZVAL_STRING(&name, function);
	call_user_function(NULL, NULL, &name, result, argument != NULL, argument);
	zval_ptr_dtor(&name);
}

static ZEND_FUNCTION(frankenphp_handle_request)
{
	const zend_auto_global *server =
		zend_hash_str_find_ptr(CG(auto_globals), ZEND_STRL("_SERVER"));
	zval result;

	call_script("next_request", &variables, NULL);
	array_init(&answer);
	sapi_deactivate();
	SG(request_info).request_method =
		Z_STRVAL_P(zend_hash_str_find(Z_ARRVAL(variables), ZEND_STRL("REQUEST_METHOD")));
	SG(sapi_headers).http_response_code = 200;
	sapi_activate();
	server->auto_global_callback(server->name);
	call_user_function(NULL, NULL, ZEND_CALL_ARG(execute_data, 1), &result, 0, NULL);
	if (EG(exception) != NULL) {
		zend_exception_error(EG(exception), E_ERROR);
	}
	sapi_send_headers();
	call_script("answer", &result, &answer);
	RETURN_TRUE;
}

static const zend_function_entry frankenphp_functions[] = {
	ENTRY(frankenphp_handle_request, frankenphp_handle_request, false),
	{0},
};
static const zend_function_entry swoole_functions[] = {
	ENTRY(coroutine_start, coroutine_start, false),
	ENTRY(coroutine_id, coroutine_id, false),
	ENTRY(coroutine_yield, coroutine_yield, false),
	ENTRY(coroutine_resume, coroutine_resume, false),
	{0},
};

static PHP_MINIT_FUNCTION(stand_in)
{
	const char *server = getenv("STAND_IN");

	if (server != NULL && strcmp(server, "frankenphp") == 0) {
		sapi_module.name = "frankenphp";
		sapi_module.getenv = get_environment;
		sapi_module.register_server_variables = register_variables;
		sapi_module.send_headers = send_headers;
		sapi_module.header_handler = NULL;
		SG(request_info).request_method = "GET"; /* of the request that starts a worker */
		return zend_register_functions(NULL, frankenphp_functions, NULL, type);
	}
	REGISTER_INI_ENTRIES();
	response_handlers = std_object_handlers;
	add_class("Swoole\\Server\\Port", port_methods);
	add_class("Swoole\\Http\\Response", response_methods)->create_object = create_response;
	return zend_register_functions(NULL, swoole_functions, NULL, type);
}

static zend_module_entry stand_in_module_entry = {
	STANDARD_MODULE_HEADER,
	"stand_in",
	NULL,
	PHP_MINIT(stand_in),
	NULL,
	NULL,
	NULL,
	NULL,
	"1",
	STANDARD_MODULE_PROPERTIES,
};

ZEND_GET_MODULE(stand_in)
