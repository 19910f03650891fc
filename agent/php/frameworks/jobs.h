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

/* Whether the exception being thrown only marks a test as skipped or incomplete. */
bool fp_jobs_is_skipping(void);

#endif
