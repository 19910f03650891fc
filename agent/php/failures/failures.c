#include "agent/php/failures/failures.h"

#include <php_globals.h>

#include "agent/php/failures/exceptions.h"
#include "agent/php/hooks/hooks.h"
#include "agent/php/hooks/names.h"
#include "agent/php/peek.h"
#include "agent/php/web.h"
#include "proto/stack.h"

#define UNHANDLED_ERRORS (E_ERROR | E_PARSE | E_CORE_ERROR | E_COMPILE_ERROR)
#define MESSENGER_WRAPPER "Symfony\\Component\\Messenger\\Exception\\HandlerFailedException"

/* Outside PHP's heap, which may be full. */
struct memory {
	struct fp_stack_reading reading;
	char class_name[FP_MAX_TEXT_BYTES + 1], file[FP_MAX_TEXT_BYTES + 1];
};

static zif_handler next_header, next_http_response_code, next_exit;

static void set_bare(struct fp_worker *worker, enum fp_failure_kind kind)
{
	worker->failure.cause = (struct fp_failure){kind, .class_name = "", .file = "", .count = 1};
}

static struct memory *memory_of(struct fp_worker *worker)
{
	struct fp_region *region = &worker->failure.memory;

	if (region->memory == NULL) {
		region->used_bytes = 0;
		fp_region_take(region, 1, sizeof(struct memory));
		fp_region_map(region);
	}
	return (struct memory *)region->memory;
}

static bool is_wanted(const struct fp_worker *worker, enum fp_evidence evidence)
{
	const struct fp_request *request = &worker->request;

	return request->recorded && request->evidence <= evidence &&
	       request->evidence != FP_SAW_END;
}

/* Starts a new cause. NULL if there is a better one, or no memory for its details. */
static struct memory *replace(struct fp_worker *worker, enum fp_evidence evidence,
                              enum fp_failure_kind kind)
{
	if (!is_wanted(worker, evidence)) {
		return NULL;
	}
	worker->request.evidence = evidence;
	set_bare(worker, kind);
	fp_names_root(worker);
	return memory_of(worker);
}

static void set_place(struct fp_worker *worker, const zend_string *file, uint32_t line,
                      const zend_class_entry *class)
{
	struct memory *memory = memory_of(worker);

	if (memory != NULL && file != NULL && line > 0) {
		struct fp_namer namer = fp_names_namer(worker);
		struct fp_description *place = &memory->reading.description;
		fp_describe_file(&namer, file, class, place);
		worker->failure.cause.file = fp_stack_join_text(memory->file, &place->name.file, 1);
		worker->failure.cause.line = fp_describe_line(&namer, place->line_map, line);
	}
}

/* False if the cause was not taken. */
static bool note_stack(struct fp_worker *worker, enum fp_evidence evidence,
                       enum fp_failure_kind kind, const zend_execute_data *call)
{
	struct memory *memory = replace(worker, evidence, kind);

	if (memory != NULL) {
		fp_stack_read_from(worker, call, &memory->reading);
		worker->failure.cause.stack = memory->reading.stack;
		fp_failure_locate(&worker->failure.cause);
	}
	return memory != NULL;
}

static void note_exception(struct fp_worker *worker, enum fp_evidence evidence,
                           const zend_object *exception)
{
	struct memory *memory = replace(worker, evidence, FP_FAILURE_EXCEPTION);

	if (memory == NULL) {
		return;
	}
	struct fp_buffer name = fp_buffer_fixed(memory->file, sizeof(memory->file));
	struct fp_place place = fp_exception_place(exception);
	struct fp_namer namer = fp_names_namer(worker);

	fp_names_write_class(worker, &name, exception->ce);
	worker->failure.cause.class_name =
		fp_stack_join_text(memory->class_name, &(struct fp_bytes){name.data, name.size}, 1);
	set_place(worker, place.file, place.line, fp_exception_class_at_place(exception));
	fp_exception_read_stack(&namer, exception, &memory->reading);
	worker->failure.cause.stack = memory->reading.stack;
}

static bool starts_with(const zend_string *text, const char *start)
{
	return strncmp(ZSTR_VAL(text), start, strlen(start)) == 0;
}

/* A script can raise an error with any message, but not an E_ERROR. */
enum fp_failure_kind fp_failures_kind_of_error(int type, const zend_string *message)
{
	if (!(type & E_ERROR)) {
		return FP_FAILURE_FATAL;
	}
	if (starts_with(message, "Allowed memory size of ")) {
		return FP_FAILURE_MEMORY_LIMIT;
	}
	return starts_with(message, "Maximum execution time of ") ? FP_FAILURE_TIME_LIMIT
	                                                          : FP_FAILURE_FATAL;
}

/* The class of the innermost PHP code, if that is in `file`. */
static const zend_class_entry *running_class(const zend_string *file)
{
	const zend_execute_data *call = EG(current_execute_data);

	while (call != NULL && !fp_php_runs_user_code(call)) {
		call = call->prev_execute_data;
	}
	return call != NULL && file != NULL &&
	                       zend_string_equals(file, call->func->op_array.filename)
	               ? call->func->common.scope
	               : NULL;
}

static void notice_error(int type, zend_string *file, uint32_t line, zend_string *message)
{
	/* SoapClient turns a fatal error into a SoapFault, which the script may catch. */
	if (!(type & E_FATAL_ERRORS) ||
	    fp_peek_is_in_class(EG(current_execute_data), "SoapClient")) {
		return;
	}
	struct fp_worker *worker = fp_worker();
	const zend_object *uncaught = (type & E_ERROR) && is_wanted(worker, FP_SAW_END)
	                                      ? fp_exception_find_uncaught(message)
	                                      : NULL;

	worker->request.failed |= (type & UNHANDLED_ERRORS) != 0;
	if (uncaught != NULL) {
		note_exception(worker, FP_SAW_END, uncaught);
	} else if (note_stack(worker, (type & UNHANDLED_ERRORS) ? FP_SAW_END : FP_SAW_USER_ERROR,
	                      fp_failures_kind_of_error(type, message), EG(current_execute_data))) {
		set_place(worker, file, line, running_class(file));
	}
}

/* The exception that `call` is handling is the cause. If there is none, its stack is. */
static void note_handler(struct fp_worker *worker, const zend_execute_data *call,
                         enum fp_evidence evidence, enum fp_failure_kind kind)
{
	const zend_object *exception = fp_exception_find_handled(call);

	if (exception != NULL) {
		note_exception(worker, FP_MAX(evidence, FP_SAW_HANDLED_EXCEPTION), exception);
	} else {
		note_stack(worker, evidence, kind, call);
	}
}

void fp_failures_notice_response(struct fp_worker *worker, const zend_execute_data *call,
                                 long status)
{
	if (status >= 500) {
		note_handler(worker, call, FP_SAW_ERROR_RESPONSE, FP_FAILURE_STATUS);
	} else if (status < 300 && is_wanted(worker, FP_SAW_POSSIBLE_RESPONSE)) {
		const zend_object *exception = fp_exception_find_handled(call);
		if (exception != NULL) {
			note_exception(worker, FP_SAW_POSSIBLE_RESPONSE, exception);
		}
	}
}

void fp_failures_notice_status(struct fp_worker *worker, const zend_execute_data *call, long status)
{
	if (status >= 500) {
		note_handler(worker, call, FP_SAW_STATUS_SENT, FP_FAILURE_STATUS);
	}
}

static bool is_status_header(const zend_execute_data *call)
{
	const zend_string *header = fp_peek_string(fp_peek_argument(call, 1));

	return header != NULL && strncasecmp(ZSTR_VAL(header), ZEND_STRL("Status:")) == 0;
}

static void set_status(zif_handler next, zend_execute_data *call, zval *result)
{
	const int before = SG(sapi_headers).http_response_code;

	next(call, result);
	if (SG(sapi_headers).http_response_code != before || is_status_header(call)) {
		struct fp_worker *worker = fp_worker();
		if (worker->request.type == FP_REQUEST_WEB) {
			fp_failures_notice_status(worker, call, fp_web_status(worker));
		}
	}
}

static ZEND_NAMED_FUNCTION(header_hook)
{
	set_status(next_header, execute_data, return_value);
}

static ZEND_NAMED_FUNCTION(http_response_code_hook)
{
	set_status(next_http_response_code, execute_data, return_value);
}

/* It is a function from PHP 8.4. A later exit() may still change the code. */
static ZEND_NAMED_FUNCTION(exit_hook)
{
	struct fp_worker *worker = fp_worker();

	next_exit(execute_data, return_value);
	if (worker->request.type != FP_REQUEST_WEB && EG(exit_status) != 0) {
		note_handler(worker, execute_data, FP_SAW_STATUS_SENT, FP_FAILURE_EXIT);
	}
}

void fp_failures_register(void)
{
	zend_observer_error_register(notice_error);
}

void fp_failures_install(void)
{
	fp_hooks_wrap("header", header_hook, &next_header);
	fp_hooks_wrap("http_response_code", http_response_code_hook, &next_http_response_code);
	fp_hooks_wrap("exit", exit_hook, &next_exit);
}

void fp_failures_finish(struct fp_worker *worker)
{
	fp_region_finish(&worker->failure.memory);
}

void fp_failures_end_job(struct fp_worker *worker, const zend_object *exception)
{
	worker->request.failed = true;
	if (exception == NULL || !fp_is_exception(exception)) {
		return;
	}
	/* It would give every failed message the same cause. */
	if (zend_string_equals_literal(exception->ce->name, MESSENGER_WRAPPER)) {
		exception = fp_exception_unwrap(exception);
	}
	note_exception(worker, FP_SAW_END, exception);
}

void fp_failures_end_as_killed(struct fp_worker *worker)
{
	worker->request.failed = true;
	note_stack(worker, FP_SAW_END, FP_FAILURE_KILLED, EG(current_execute_data));
}

/* No observer can tell whether a handler took an E_USER_ERROR, but PHP remembers if none did. */
static void settle_fatal_error(struct fp_worker *worker)
{
	if (worker->request.evidence != FP_SAW_USER_ERROR) {
		set_bare(worker,
		         fp_failures_kind_of_error(PG(last_error_type), PG(last_error_message)));
		set_place(worker, PG(last_error_file), (uint32_t)PG(last_error_lineno), NULL);
	}
}

struct fp_failure *fp_failures_settle(struct fp_worker *worker, uint32_t http_status)
{
	const struct fp_request *request = &worker->request;
	bool exited_badly = request->type != FP_REQUEST_WEB && EG(exit_status) != 0 &&
	                    (EG(flags) & EG_FLAGS_IN_SHUTDOWN);

	if (request->evidence == FP_SAW_END) {
		return &worker->failure.cause;
	}
	/* FrankenPHP's workers live on after an uncaught exception. */
	if (PG(last_error_message) != NULL && PG(last_error_message) != request->earlier_error &&
	    (PG(last_error_type) & E_FATAL_ERRORS) != 0) {
		settle_fatal_error(worker);
	} else if (!request->failed && !exited_badly && http_status < 500) {
		return NULL;
	} else if (request->evidence <= FP_SAW_USER_ERROR) {
		set_bare(worker, exited_badly ? FP_FAILURE_EXIT : FP_FAILURE_STATUS);
	}
	return &worker->failure.cause;
}
