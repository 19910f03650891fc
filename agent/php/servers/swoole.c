/*
 * Swoole calls a handler with a Request and a Response, in a coroutine or not. The handler is
 * wrapped as it is given. A request ends once the handler has returned and the response is sent,
 * which another coroutine or a timer may do later.
 */
#include "agent/php/servers/servers.h"

#include <Zend/zend_interfaces.h>
#include <php_ini.h>

#include "agent/php/failures/failures.h"
#include "agent/php/hooks/hooks.h"
#include "agent/php/hooks/takeover.h"
#include "agent/php/peek.h"
#include "agent/php/servers/overlap.h"

/* With it, Swoole tells PHP's fiber observers of its coroutines. */
#define REPORTS_COROUTINES "swoole.enable_fiber_mock"

static const zend_class_entry *response_class;
static zend_object_free_obj_t next_free_response;

static struct fp_slot *find_slot(const struct fp_worker *worker, const zend_object *response)
{
	const struct fp_overlap *overlap = &worker->overlap;

	if (overlap->open_count == 0 || worker->forked) {
		return NULL;
	}
	if (overlap->current->use.response == response) {
		return overlap->current;
	}
	for (uint32_t i = 1; i < overlap->used_count; i++) {
		if (overlap->slots[i].is_open && overlap->slots[i].use.response == response) {
			return &overlap->slots[i];
		}
	}
	return NULL;
}

static void note_headers(struct fp_slot *slot, uint16_t default_status)
{
	if (slot->use.sent_status == 0) {
		slot->use.sent_status = slot->use.status != 0 ? slot->use.status : default_status;
	}
}

static void note_answer(struct fp_worker *worker, struct fp_slot *slot, uint16_t default_status)
{
	note_headers(slot, default_status);
	slot->use.response = NULL;
	slot->use.response_ns = fp_clock_ns(CLOCK_MONOTONIC);
	slot->use.is_answered = true;
	if (slot->use.is_handled) {
		fp_overlap_end(worker, slot);
	}
}

/* Swoole answers for a script that drops the response. */
static void free_response(zend_object *response)
{
	struct fp_worker *worker = fp_worker();
	struct fp_slot *slot = find_slot(worker, response);

	if (slot != NULL) {
		note_answer(worker, slot, 500);
	}
	next_free_response(response);
}

static void watch_freeing(const zend_object *response)
{
	zend_object_handlers *handlers = (zend_object_handlers *)response->handlers;
	const zend_object_free_obj_t original = handlers->free_obj;

	if (original != free_response && handlers != &std_object_handlers) {
		next_free_response = original;
		handlers->free_obj = free_response;
	}
}

/* Runs a method of the Response. Returns its request, unless there is none or the call failed. */
static struct fp_slot *run_method(zend_execute_data *call, zval *result)
{
	fp_hooks_original(call->func)(call, result);
	return EG(exception) == NULL && Z_TYPE_P(result) != IS_FALSE
	               ? find_slot(fp_worker(), Z_OBJ(call->This))
	               : NULL;
}

static void set_status(struct fp_slot *slot, const zend_execute_data *call, long status)
{
	struct fp_worker *worker = fp_worker();

	slot->use.status = fp_web_is_status(status) ? (uint16_t)status : 0;
	if (slot == worker->overlap.current) {
		fp_failures_notice_status(worker, call, status);
	}
}

static long number_in(const zend_execute_data *call, uint32_t argument, long otherwise)
{
	zval *value = ZEND_CALL_NUM_ARGS(call) >= argument ? ZEND_CALL_ARG(call, argument) : NULL;

	return value != NULL && Z_TYPE_P(value) >= IS_LONG && Z_TYPE_P(value) <= IS_STRING
	               ? zval_get_long(value)
	               : otherwise;
}

static ZEND_NAMED_FUNCTION(status_hook)
{
	struct fp_slot *slot = run_method(execute_data, return_value);

	if (slot != NULL) {
		set_status(slot, execute_data, number_in(execute_data, 1, 0));
	}
}

static ZEND_NAMED_FUNCTION(write_hook)
{
	struct fp_slot *slot = run_method(execute_data, return_value);

	if (slot != NULL) {
		note_headers(slot, 200);
	}
}

/* It fails if the client has gone, which is not the application's failure. */
static ZEND_NAMED_FUNCTION(end_hook)
{
	fp_hooks_original(EX(func))(execute_data, return_value);
	struct fp_slot *slot = find_slot(fp_worker(), Z_OBJ(EX(This)));

	if (slot != NULL && EG(exception) == NULL) {
		note_answer(fp_worker(), slot, 200);
	}
}

static ZEND_NAMED_FUNCTION(sendfile_hook)
{
	struct fp_slot *slot = run_method(execute_data, return_value);

	if (slot != NULL) {
		note_answer(fp_worker(), slot, 200);
	}
}

static ZEND_NAMED_FUNCTION(redirect_hook)
{
	struct fp_slot *slot = run_method(execute_data, return_value);

	if (slot != NULL) {
		set_status(slot, execute_data, number_in(execute_data, 2, 302));
		note_answer(fp_worker(), slot, 302);
	}
}

/* The handler goes on for as long as the WebSocket does, which is no part of the request. */
static ZEND_NAMED_FUNCTION(upgrade_hook)
{
	struct fp_slot *slot = run_method(execute_data, return_value);

	if (slot != NULL) {
		slot->use.is_handled = true;
		slot->use.status = 101;
		note_answer(fp_worker(), slot, 101);
	}
}

static void send_id(const struct fp_worker *worker, zend_object *response)
{
	char text[FP_ID_TEXT_BYTES];
	zval name;
	zval id;

	fp_id_format(worker->request.id, text);
	ZVAL_STRING(&name, FP_ID_HEADER);
	ZVAL_STRING(&id, text);
	zend_call_method_with_2_params(response, response->ce, NULL, "header", NULL, &name, &id);
	zval_ptr_dtor(&name);
	zval_ptr_dtor(&id);
}

static struct fp_slot *begin(struct fp_worker *worker, const zend_execute_data *call)
{
	const zval *request = ZEND_CALL_ARG(call, 1);
	const zval *response = ZEND_CALL_ARG(call, 2);

	if (!worker->takes_jobs || ZEND_CALL_NUM_ARGS(call) != 2 ||
	    Z_TYPE_P(response) != IS_OBJECT || Z_OBJCE_P(response) != response_class) {
		return NULL;
	}
	const zval *server = fp_peek_property(request, "server");
	const zval *headers = fp_peek_property(request, "header");
	const char *method = fp_peek_text(fp_peek_item(server, "request_method"));
	const struct fp_web_head head = {
		.method = method != NULL ? method : "",
		.target = fp_peek_text(fp_peek_item(server, "request_uri")),
		.traceparent = fp_peek_text(fp_peek_item(headers, "traceparent")),
		.header_token = fp_peek_text(fp_peek_item(headers, "x-fleetprof-trace")),
		.cookie_token = fp_peek_text(
			fp_peek_item(fp_peek_property(request, "cookie"), FP_TOKEN_COOKIE)),
	};
	struct fp_slot *slot = fp_overlap_begin(worker, (struct fp_opening){
								.type = FP_REQUEST_WEB,
								.source = FP_BEGUN_BY_SERVER,
								.caller = call,
								.head = head,
							});
	if (slot != NULL) {
		slot->use.response = Z_OBJ_P(response);
		watch_freeing(Z_OBJ_P(response));
		if (worker->request.has_token) {
			send_id(worker, Z_OBJ_P(response));
		}
		fp_takeover_request(worker);
	}
	return slot;
}

static ZEND_NAMED_FUNCTION(run_handler)
{
	struct fp_worker *worker = fp_worker();
	struct fp_slot *slot = begin(worker, execute_data);

	fp_servers_call_handler(execute_data, return_value);
	/* The handler may have left a request of its own open, upgraded this one, or forked. */
	if (slot == NULL || worker->forked || fp_overlap_owned(worker) != slot ||
	    !slot->use.is_by_server) {
		return;
	}
	slot->use.is_handled = true;
	if (EG(exception) != NULL) {
		fp_failures_end_job(worker, EG(exception));
	}
	if (slot->use.is_answered || EG(exception) != NULL) {
		fp_overlap_end(worker, slot);
	} else {
		fp_overlap_detach(worker);
	}
}

static void wrap_handler(zend_execute_data *call)
{
	struct fp_worker *worker = fp_worker();

	if (ZEND_CALL_NUM_ARGS(call) == 2 && worker->takes_jobs && fp_servers_are_wanted(worker) &&
	    INI_BOOL(REPORTS_COROUTINES) &&
	    fp_servers_wrap_handler(ZEND_CALL_ARG(call, 2), run_handler) &&
	    worker->request.type == FP_REQUEST_CLI && !worker->settings.whole_command) {
		fp_request_make_way(worker);
	}
}

/* A server passes the events of a connection on to its first port. */
static ZEND_NAMED_FUNCTION(on_hook)
{
	const zend_string *event =
		ZEND_NUM_ARGS() > 0 ? fp_peek_string(ZEND_CALL_ARG(execute_data, 1)) : NULL;

	if (event != NULL && zend_string_equals_literal_ci(event, "request")) {
		wrap_handler(execute_data);
	}
	fp_hooks_original(EX(func))(execute_data, return_value);
}

static ZEND_NAMED_FUNCTION(handle_hook)
{
	wrap_handler(execute_data);
	fp_hooks_original(EX(func))(execute_data, return_value);
}

void fp_swoole_install(void)
{
	static const char response[] = "swoole\\http\\response";
	static const struct {
		const char *class_name, *method;
		zif_handler wrapper;
	} methods[] = {
		{"swoole\\server\\port", "on", on_hook},
		{"swoole\\coroutine\\http\\server", "handle", handle_hook},
		{response, "status", status_hook},
		{response, "setstatuscode", status_hook},
		{response, "write", write_hook},
		{response, "end", end_hook},
		{response, "close", end_hook},
		{response, "detach", end_hook},
		{response, "sendfile", sendfile_hook},
		{response, "redirect", redirect_hook},
		{response, "upgrade", upgrade_hook},
	};

	response_class =
		fp_overlap_is_available() && !fp_web_is_request() ? fp_peek_class(response) : NULL;
	for (size_t i = 0; response_class != NULL && i < FP_COUNT_OF(methods); i++) {
		const zend_class_entry *class = fp_peek_class(methods[i].class_name);
		zend_function *function =
			class != NULL
				? zend_hash_str_find_ptr(&class->function_table, methods[i].method,
		                                         strlen(methods[i].method))
				: NULL;
		if (function != NULL && function->type == ZEND_INTERNAL_FUNCTION) {
			fp_hooks_wrap_function(function, methods[i].wrapper);
		}
	}
}

/* It can't be switched on once there are coroutines. */
void fp_swoole_activate(const struct fp_worker *worker)
{
	if (response_class != NULL && fp_servers_are_wanted(worker)) {
		zend_string *name = zend_string_init(ZEND_STRL(REPORTS_COROUTINES), false);
		zend_alter_ini_entry_chars(name, ZEND_STRL("1"), ZEND_INI_USER,
		                           ZEND_INI_STAGE_RUNTIME);
		zend_string_release(name);
	}
}
