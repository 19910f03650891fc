/* What the known queues can tell of their jobs, for jobs.c. */
#ifndef FP_AGENT_PHP_FRAMEWORKS_QUEUES_H
#define FP_AGENT_PHP_FRAMEWORKS_QUEUES_H

#include "agent/php/frameworks/jobs.h"

/*
 * Writes the name of the message that `call` handles, or returns false if it is not a job. It may
 * leave a note in `worker->job_note` for the judge.
 */
typedef bool fp_job_namer(struct fp_worker *worker, const zend_execute_data *call,
                          struct fp_buffer *out);

/* As fp_jobs_outcome(). */
typedef bool fp_job_judge(struct fp_worker *worker, const struct fp_job_end *end, uint32_t index,
                          struct fp_job_outcome *outcome);

fp_job_namer fp_laravel_name_job, fp_messenger_name_job;
fp_job_judge fp_laravel_judge_job, fp_messenger_judge_job;

#endif
