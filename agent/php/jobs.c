#include "agent/php/jobs.h"

#include "agent/php/names.h"
#include "agent/php/request.h"
#include "agent/php/swapped.h"
#include "agent/php/web.h"

/* A method that handles one message, and throws if that fails. The message's class is the route. */
static const struct queue {
	const char *handler;
	const char *worker; /* it must be among the callers: the handler also runs jobs in line */
	uint32_t argument;
	const char *property; /* of the argument, if that only wraps the message */
} queues[] = {
	{"Illuminate\\Queue\\CallQueuedHandler::dispatchThroughMiddleware",
         "Illuminate\\Queue\\Worker::process", 2, NULL},
	{"Symfony\\Component\\Messenger\\Middleware\\HandleMessageMiddleware::handle",
         "Symfony\\Component\\Messenger\\Worker::handleMessage", 1, "message"},
};

static const char *const worker_files[] = {
	"/Queue/Worker.php",
	"/queue/Worker.php",
	"/Messenger/Worker.php",
	"/messenger/Worker.php",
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

static const struct queue *queue_of(const struct fp_worker *worker, const zend_function *function)
{
	for (size_t i = 0; worker->queue_is_loaded && i < FP_COUNT_OF(queues); i++) {
		if (is_named(function, queues[i].handler, strlen(queues[i].handler))) {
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
	                        (type == FP_REQUEST_CLI || type == FP_REQUEST_NONE);
	fp_swapped_update(worker);
}

void fp_jobs_notice_file(struct fp_worker *worker, const zend_string *file)
{
	for (size_t i = 0; !fp_web_is_request() && i < FP_COUNT_OF(worker_files); i++) {
		if (ends_in(ZSTR_VAL(file), ZSTR_LEN(file), worker_files[i],
		            strlen(worker_files[i]))) {
			worker->queue_is_loaded = true;
			fp_jobs_watch(worker);
		}
	}
}

bool fp_jobs_may_delimit(const struct fp_worker *worker, const zend_function *function)
{
	const uint32_t unfit = ZEND_ACC_GENERATOR | ZEND_ACC_CALL_VIA_TRAMPOLINE;

	return function->type == ZEND_USER_FUNCTION && !(function->common.fn_flags & unfit) &&
	       (is_listed(worker->settings.jobs, function) || queue_of(worker, function) != NULL);
}

static bool is_called_by(const zend_execute_data *call, const char *name)
{
	for (; call != NULL; call = call->prev_execute_data) {
		if (fp_names_is_shown(call) && is_named(call->func, name, strlen(name))) {
			return true;
		}
	}
	return false;
}

static const zend_class_entry *message_class(const struct queue *queue,
                                             const zend_execute_data *call)
{
	if (ZEND_CALL_NUM_ARGS(call) < queue->argument) {
		return NULL;
	}
	const zval *value = ZEND_CALL_ARG(call, queue->argument);
	if (queue->property != NULL && Z_TYPE_P(value) == IS_OBJECT) {
		const zend_property_info *property =
			zend_hash_str_find_ptr(&Z_OBJCE_P(value)->properties_info, queue->property,
		                               strlen(queue->property));
		if (property == NULL || (property->flags & ZEND_ACC_STATIC)) {
			return NULL;
		}
		value = OBJ_PROP(Z_OBJ_P(value), property->offset);
	}
	return Z_TYPE_P(value) == IS_OBJECT ? Z_OBJCE_P(value) : NULL;
}

/* Returns false if the call is not a job. */
static bool write_route(struct fp_worker *worker, const zend_execute_data *call,
                        struct fp_buffer *out)
{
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
	const struct queue *queue = queue_of(worker, call->func);
	const zend_class_entry *class = queue != NULL ? message_class(queue, call) : NULL;
	if (class == NULL || !is_called_by(call, queue->worker)) {
		return false;
	}
	fp_names_write_class(worker, out, class);
	return true;
}

void fp_jobs_begin(struct fp_worker *worker, const zend_execute_data *call)
{
	char text[FP_MAX_LABEL_VALUE_BYTES];
	struct fp_buffer route = fp_buffer_fixed(text, sizeof(text));

	if (worker->watching_jobs && write_route(worker, call, &route)) {
		fp_request_begin_job(worker, call->prev_execute_data, text, route.size);
		worker->request.job_call = call;
	}
}

void fp_jobs_end(struct fp_worker *worker, const zend_execute_data *call, bool threw)
{
	if (worker->request.type == FP_REQUEST_JOB && worker->request.job_call == call) {
		worker->request.failed |= threw;
		fp_request_end(worker);
	}
}
