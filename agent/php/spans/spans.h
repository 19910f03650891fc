/*
 * Spans: the calls of clients, and blocks. The functions of the drivers are wrapped once, in
 * every process alike, since code from the JIT calls their handlers directly and is shared.
 */
#ifndef FP_AGENT_PHP_SPANS_SPANS_H
#define FP_AGENT_PHP_SPANS_SPANS_H

#include "agent/php/worker.h"

/* The room for the text of any span but a statement's. */
#define FP_SPAN_NAME_BYTES 512

/* A call of a driver's function that is starting, or has run and was not refused with an Error. */
struct fp_probed_call {
	struct fp_worker *worker;
	const struct fp_probe *probe;
	const zend_execute_data *frame;
	const zval *result;
	struct fp_stamp start, end;
	bool is_starting; /* its arguments have not been checked or converted, and its result is
	                     null */
};

struct fp_probe {
	const char *name; /* "function" or "class::method", in lower case */
	void (*notice)(const struct fp_probed_call *call);
	/* If set, calls for which it is false are left alone. It must be quick. */
	bool (*applies)(const zend_execute_data *frame);
	/* These are for `notice`. */
	int dialect;
	const char *text;
	enum fp_span_kind kind;
	uint32_t argument;
	bool sees_start; /* `notice` also runs before the call, to say what it will wait on */
};

/* As the module starts; at the first request; and as each one starts. */
void fp_spans_register(void);
void fp_spans_install(void);
void fp_spans_activate(struct fp_worker *worker);

/* As a thread ends. */
void fp_spans_finish_worker(struct fp_worker *worker);

/* False if we were loaded late, or other extensions have taken PHP's resource slots. */
bool fp_spans_are_available(void);

/* The resource slot of the probes, or -1. Only functions use it, so in fibers it is free. */
int fp_spans_slot(void);

/* The drivers' parts of fp_spans_install(). */
void fp_spans_install_sql(void);
void fp_spans_install_http(void);
void fp_spans_install_streams(void);
void fp_spans_install_redis(void);
void fp_spans_install_connect(void);
void fp_spans_install_memcached(void);
void fp_spans_install_mongodb(void);
void fp_spans_install_amqp(void);
void fp_spans_install_sockets(void);
void fp_spans_install_system(void);

/* The address of a function of an extension or of a library that it links, or NULL. */
void *fp_spans_find_symbol(const char *extension, const char *name);

/* The first members of an extension's private struct for `object`. */
static inline const void *fp_spans_private(const zend_object *object)
{
	return (const char *)object - object->handlers->offset;
}

/* Each wraps what exists. The probes must last. */
void fp_spans_wrap(const struct fp_probe *probes, size_t count);
void fp_spans_wrap_function(zend_function *function, const struct fp_probe *probe);

static inline bool fp_spans_are_recorded(const struct fp_worker *worker)
{
	const struct fp_request *request = &worker->request;
	bool takes_samples = worker->recorder.kind == FP_KIND_SAMPLE &&
	                     (request->ships || request->triggered || worker->enabled);

	return request->recorded && !request->is_only_counted && worker->settings.spans &&
	       (worker->tracing || takes_samples);
}

/* Counts a query or an HTTP call for profiler_stats(). Returns whether it is to be recorded too. */
static inline bool fp_spans_count(const struct fp_probed_call *call, enum fp_span_kind kind)
{
	call->worker->counts.running.spans[kind] += !call->is_starting;
	return fp_spans_are_recorded(call->worker);
}

/* The rest are only for while spans are recorded. */

/* Adds a run whose node is known, and puts it on the timeline. */
struct fp_span_ref fp_spans_record(struct fp_worker *worker, const struct fp_span_run *run,
                                   uint64_t start_ticks, uint64_t end_ticks);

/* Adds the call itself: `run` needs only its kind and text. One that is starting is only shown. */
struct fp_span_ref fp_spans_record_call(const struct fp_probed_call *call, struct fp_span_run run);

/* Adds the time from `start` to `end` to an earlier run, if that is of the same recording. */
void fp_spans_extend(struct fp_worker *worker, const struct fp_span_ref *run, struct fp_stamp start,
                     struct fp_stamp end);

/* The call as a connection to `host`, which may be empty, or the path of a socket. */
struct fp_span_ref fp_spans_record_connect(const struct fp_probed_call *call, const char *driver,
                                           struct fp_bytes host);

/* The call as an AMQP method on the queue or exchange `name`, which may be empty. */
struct fp_span_ref fp_spans_record_amqp(const struct fp_probed_call *call, const char *method,
                                        struct fp_bytes name);

/* The run of an HTTP request, with its text in `memory`. `method` may be NULL. */
struct fp_span_run fp_spans_describe_http(struct fp_worker *worker, const char *method,
                                          const char *url, uint8_t memory[FP_SPAN_NAME_BYTES]);

/* The run of a Redis command. `is_batched` if it is in a pipeline or a transaction. */
struct fp_span_run fp_spans_describe_redis(struct fp_bytes name, bool is_batched,
                                           uint8_t memory[FP_SPAN_NAME_BYTES]);

/* Anything but one word of the application's, such as JSON.GET, may hold a key or a value. */
bool fp_spans_is_own_redis_command(struct fp_worker *worker, struct fp_bytes name);

/* Empty for NULL. The bytes end in a NUL. */
static inline struct fp_bytes fp_spans_bytes(const zend_string *text)
{
	return text != NULL ? (struct fp_bytes){(const uint8_t *)ZSTR_VAL(text), ZSTR_LEN(text)}
	                    : fp_bytes_of("");
}

/* The argument that is the call's `number`th string, counting from 1; its data is NULL if none. */
struct fp_bytes fp_spans_string(const struct fp_probed_call *call, uint32_t number);

/* The object of a method; or of a function, its first argument if that is an object; or NULL. */
zend_object *fp_spans_subject(const struct fp_probed_call *call);

#endif
