/*
 * Spans: SQL, HTTP and Redis calls, and blocks. The functions of the drivers are wrapped once, in
 * every process alike, since code from the JIT calls their handlers directly and is shared.
 */
#ifndef FP_AGENT_PHP_SPANS_SPANS_H
#define FP_AGENT_PHP_SPANS_SPANS_H

#include "agent/php/worker.h"

/* The room for the text of any span but a statement's. */
#define FP_SPAN_NAME_BYTES 512

/* A call of a driver's function that has just run, and was not refused with an Error. */
struct fp_probed_call {
	struct fp_worker *worker;
	const struct fp_probe *probe;
	const zend_execute_data *frame;
	const zval *result;
	struct fp_stamp start, end;
};

struct fp_probe {
	const char *name; /* "function" or "class::method", in lower case */
	void (*notice)(const struct fp_probed_call *call);
	int dialect; /* these two are for `notice` */
	const char *text;
};

/* As the module starts; at the first request; and as each one starts. */
void fp_spans_register(void);
void fp_spans_install(void);
void fp_spans_activate(struct fp_worker *worker);

/* As a thread ends. */
void fp_spans_finish_worker(struct fp_worker *worker);

/* False if we were loaded late, or other extensions have taken PHP's resource slots. */
bool fp_spans_are_available(void);

/* The drivers' parts of fp_spans_install(). */
void fp_spans_install_sql(void);
void fp_spans_install_http(void);
void fp_spans_install_redis(void);

/* Each wraps what exists. The probes must last. */
void fp_spans_wrap(const struct fp_probe *probes, size_t count);
void fp_spans_wrap_function(zend_function *function, const struct fp_probe *probe);

static inline bool fp_spans_are_recorded(const struct fp_worker *worker)
{
	const struct fp_request *request = &worker->request;
	bool takes_samples = worker->recorder.kind == FP_KIND_SAMPLE &&
	                     (request->ships || request->triggered || worker->enabled);

	return request->recorded && worker->settings.spans && (worker->tracing || takes_samples);
}

/* The rest are only for while spans are recorded. */

/* Adds a run whose node is known, and puts it on the timeline. */
void fp_spans_record(struct fp_worker *worker, const struct fp_span_run *run, uint64_t start_ticks,
                     uint64_t end_ticks);

/* Adds the call itself: `run` needs only its kind and text. */
void fp_spans_record_call(const struct fp_probed_call *call, struct fp_span_run run);

/* The run of an HTTP request, with its text in `memory`. `method` may be NULL. */
struct fp_span_run fp_spans_describe_http(struct fp_worker *worker, const char *method,
                                          const char *url, uint8_t memory[FP_SPAN_NAME_BYTES]);

/* The run of a Redis command. `is_batched` if it is in a pipeline or a transaction. */
struct fp_span_run fp_spans_describe_redis(struct fp_bytes name, bool is_batched,
                                           uint8_t memory[FP_SPAN_NAME_BYTES]);

/* A copy in `memory`, cut to fit. */
struct fp_bytes fp_spans_upper_case(struct fp_bytes name, uint8_t memory[FP_SPAN_NAME_BYTES]);

static inline struct fp_bytes fp_spans_bytes(const zend_string *text)
{
	return (struct fp_bytes){(const uint8_t *)ZSTR_VAL(text), ZSTR_LEN(text)};
}

/* The argument that is the call's `number`th string, counting from 1; its data is NULL if none. */
struct fp_bytes fp_spans_string(const struct fp_probed_call *call, uint32_t number);

/* The object of a method; or of a function, its first argument if that is an object; or NULL. */
zend_object *fp_spans_subject(const struct fp_probed_call *call);

#endif
