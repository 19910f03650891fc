#include "agent/php/frameworks/jobs.h"

#include "agent/php/frameworks/queues.h"
#include "agent/php/hooks/calls.h"
#include "agent/php/hooks/names.h"
#include "agent/php/peek.h"
#include "agent/php/web.h"

static fp_job_namer name_test;
static fp_job_judge judge_test;

/* Methods that handle one message with its middleware, or run one test. */
static const struct fp_queue {
	const char *handler;
	size_t handler_size;
	const char *worker_file; /* how its name ends, in any case */
	fp_job_namer *write_name;
	fp_job_judge *judge;
	bool needs_whole_command;
} queues[] = {
	{ZEND_STRL("Illuminate\\Queue\\Worker::process"), "/Queue/Worker.php", fp_laravel_name_job,
         fp_laravel_judge_job, false},
	{ZEND_STRL("Symfony\\Component\\Messenger\\MessageBus::dispatch"), "/Messenger/Worker.php",
         fp_messenger_name_job, fp_messenger_judge_job, false},
	{ZEND_STRL("PHPUnit\\Framework\\TestCase::runBare"), "/Framework/TestCase.php", name_test,
         judge_test, true},
};

static bool ends_in(const char *text, size_t size, const char *end, size_t end_size)
{
	return size >= end_size &&
	       zend_binary_strcasecmp(text + size - end_size, end_size, end, end_size) == 0;
}

/* Whether the function is `name`: "function" or "Class::method", in any case. */
static bool is_named(const zend_function *function, const char *name, size_t size)
{
	const zend_string *own = function->common.function_name;
	const zend_class_entry *class = function->common.scope;

	if (size > 0 && *name == '\\') {
		name++;
		size--;
	}
	size_t class_size = class != NULL ? ZSTR_LEN(class->name) + strlen("::") : 0;
	return own != NULL && size == class_size + ZSTR_LEN(own) &&
	       ends_in(name, size, ZSTR_VAL(own), ZSTR_LEN(own)) &&
	       (class == NULL ||
	        ends_in(name, ZSTR_LEN(class->name), ZSTR_VAL(class->name), ZSTR_LEN(class->name)));
}

static bool is_listed(const char *list, const zend_function *function)
{
	while (*list != '\0') {
		struct fp_bytes name = fp_list_next(&list);
		if (is_named(function, (const char *)name.data, name.size)) {
			return true;
		}
	}
	return false;
}

static bool applies(const struct fp_queue *queue, const struct fp_worker *worker)
{
	return !queue->needs_whole_command || worker->settings.whole_command;
}

static const struct fp_queue *queue_of(const struct fp_worker *worker,
                                       const zend_function *function)
{
	for (size_t i = 0; i < FP_COUNT_OF(queues); i++) {
		if (is_named(function, queues[i].handler, queues[i].handler_size) &&
		    applies(&queues[i], worker)) {
			return &queues[i];
		}
	}
	return NULL;
}

void fp_jobs_watch(struct fp_worker *worker)
{
	const struct fp_settings *settings = &worker->settings;
	enum fp_request_type type = worker->request.type;

	/* A job that runs inside a web request or another job is a part of it. */
	worker->watching_jobs = (*settings->jobs != '\0' || worker->queue_is_loaded) &&
	                        (*settings->collector != '\0' || worker->enabled) &&
	                        (type == FP_REQUEST_CLI || type == FP_REQUEST_NONE) &&
	                        worker->overlap.open_count == 0 && !worker->overlap.has_coroutines;
	fp_calls_update(worker);
}

void fp_jobs_notice_file(struct fp_worker *worker, const zend_string *file)
{
	for (size_t i = 0; !fp_web_is_request() && i < FP_COUNT_OF(queues); i++) {
		if (ends_in(ZSTR_VAL(file), ZSTR_LEN(file), queues[i].worker_file,
		            strlen(queues[i].worker_file)) &&
		    applies(&queues[i], worker)) {
			worker->queue_is_loaded = true;
			fp_jobs_watch(worker);
		}
	}
}

static bool may_delimit(const struct fp_worker *worker, const zend_function *function)
{
	const uint32_t unfit = ZEND_ACC_GENERATOR | ZEND_ACC_CALL_VIA_TRAMPOLINE;

	return function->type == ZEND_USER_FUNCTION && !(function->common.fn_flags & unfit) &&
	       (is_listed(worker->settings.jobs, function) || queue_of(worker, function) != NULL);
}

/* Writes as much as fits in the fixed buffer. */
static void write_cut(struct fp_buffer *out, const char *lead, const char *text)
{
	fp_write_text(out, lead);
	fp_write(out, text, FP_MIN(strlen(text), out->capacity - out->size));
}

/* Pest 1 runs every test through one method. Later versions make a method of each description. */
static const char *unwrap_pest(const zend_execute_data *call, const char *method)
{
	static const char prefix[] = "__pest_evaluable_";
	const zend_string *description =
		fp_peek_string(fp_peek_property(&call->This, "__description"));

	if (description != NULL && strcmp(method, "__test") == 0) {
		return ZSTR_VAL(description);
	}
	return strncmp(method, prefix, strlen(prefix)) == 0 ? method + strlen(prefix) : method;
}

/* "Class::test", and "#KEY" for a data set. */
static bool name_test(struct fp_worker *worker, const zend_execute_data *call,
                      struct fp_buffer *out)
{
	if (Z_TYPE(call->This) != IS_OBJECT) {
		return false;
	}
	/* Later versions of PHPUnit renamed the property. */
	const zend_string *method = fp_peek_string(fp_peek_own_property(call, "methodName"));
	method = method != NULL ? method : fp_peek_string(fp_peek_own_property(call, "name"));
	const zval *key = fp_peek_own_property(call, "dataName");
	if (method == NULL) {
		return false;
	}
	fp_names_write_class(worker, out, Z_OBJCE(call->This));
	write_cut(out, "::", unwrap_pest(call, ZSTR_VAL(method)));
	if (fp_peek_is(key, IS_LONG)) {
		fp_write_format(out, "#" ZEND_LONG_FMT, Z_LVAL_P(key));
	} else if (fp_peek_string(key) != NULL) {
		write_cut(out, "#", Z_STRVAL_P(key));
	}
	return true;
}

/* Returns false if the call is not a job. */
static bool write_route(struct fp_worker *worker, const zend_execute_data *call,
                        struct fp_buffer *out)
{
	worker->job_queue = NULL;
	if (is_listed(worker->settings.jobs, call->func)) {
		/* One method in a base class often serves every kind of job. */
		const zend_class_entry *class = zend_get_called_scope((zend_execute_data *)call);
		if (call->func->common.scope != NULL && class != NULL) {
			fp_names_write_class(worker, out, class);
			fp_write_text(out, "::");
		}
		fp_write_text(out, ZSTR_VAL(call->func->common.function_name));
		return true;
	}
	worker->job_queue = queue_of(worker, call->func);
	return worker->job_queue != NULL && worker->job_queue->write_name(worker, call, out);
}

bool fp_jobs_name(struct fp_worker *worker, const zend_execute_data *call, struct fp_buffer *out)
{
	return may_delimit(worker, call->func) && write_route(worker, call, out);
}

static bool is_throwing(const char *class_name)
{
	const zend_class_entry *class = EG(exception) != NULL ? fp_peek_class(class_name) : NULL;

	return class != NULL && instanceof_function(EG(exception)->ce, class);
}

static bool judge_test(struct fp_worker *worker, const struct fp_job_end *end, uint32_t index,
                       struct fp_job_outcome *outcome)
{
	outcome->failed = end->threw && !is_throwing("phpunit\\framework\\skippedtest") &&
	                  !is_throwing("phpunit\\framework\\incompletetest");
	return index == 0;
}

bool fp_jobs_outcome(struct fp_worker *worker, const struct fp_job_end *end, uint32_t index,
                     struct fp_job_outcome *outcome)
{
	outcome->route = fp_buffer_fixed(outcome->text, sizeof(outcome->text));
	outcome->failed = end->threw;
	outcome->exception = end->threw ? EG(exception) : NULL;
	return worker->job_queue != NULL ? worker->job_queue->judge(worker, end, index, outcome)
	                                 : index == 0;
}
