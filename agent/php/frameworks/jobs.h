/* Functions each call of which is one request: those of profiler.jobs, the known queues', and
 * tests. */
#ifndef FP_AGENT_PHP_FRAMEWORKS_JOBS_H
#define FP_AGENT_PHP_FRAMEWORKS_JOBS_H

#include "agent/php/worker.h"

/* Sets `watching_jobs`. Call it whenever a request begins or ends. */
void fp_jobs_watch(struct fp_worker *worker);

/* For each file that is compiled: a queue's worker class is a reason to start watching. */
void fp_jobs_notice_file(struct fp_worker *worker, const zend_string *file);

/* Writes the route of the job that `call` begins, or returns false if it begins none. */
bool fp_jobs_name(struct fp_worker *worker, const zend_execute_data *call, struct fp_buffer *out);

/* How that call has ended. */
struct fp_job_end {
	const zend_execute_data *caller;
	const zval *result; /* NULL if it threw, or if its caller has no use for one */
	bool threw;
};

struct fp_job_outcome {
	bool failed;                  /* in its framework's view */
	const zend_object *exception; /* that it failed with, or NULL */
	struct fp_buffer route;       /* of each job but the first, which has the call's name */
	char text[FP_MAX_LABEL_VALUE_BYTES];
};

/*
 * Describes the `index`th job that the call has ended, or returns false if there is none. That is
 * one job, unless a queue handles its messages in batches.
 */
bool fp_jobs_outcome(struct fp_worker *worker, const struct fp_job_end *end, uint32_t index,
                     struct fp_job_outcome *outcome);

#endif
