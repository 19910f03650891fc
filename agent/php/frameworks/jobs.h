/* Functions each call of which is one request: those of profiler.jobs, and the known queues'. */
#ifndef FP_AGENT_PHP_FRAMEWORKS_JOBS_H
#define FP_AGENT_PHP_FRAMEWORKS_JOBS_H

#include "agent/php/worker.h"

/* Sets `watching_jobs`. Call it whenever a request begins or ends. */
void fp_jobs_watch(struct fp_worker *worker);

/* For each file that is compiled: a queue's worker class is a reason to start watching. */
void fp_jobs_notice_file(struct fp_worker *worker, const zend_string *file);

/* Quick, by the name alone. */
bool fp_jobs_may_delimit(const struct fp_worker *worker, const zend_function *function);

/* Around a call of such a function. They do nothing if it is not a job after all. */
void fp_jobs_begin(struct fp_worker *worker, const zend_execute_data *call);
void fp_jobs_end(struct fp_worker *worker, const zend_execute_data *call, bool threw);

#endif
