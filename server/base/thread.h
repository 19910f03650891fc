/* Two short jobs on two threads. */
#ifndef FP_SERVER_BASE_THREAD_H
#define FP_SERVER_BASE_THREAD_H

#include "server/base/error.h"

typedef bool fp_job_fn(void *context, struct fp_error *error);

/*
 * Runs two jobs, at the same time if `apart`: neither may write what the other uses. If both fail,
 * the error is the first's.
 */
bool fp_thread_run_both(fp_job_fn *first, fp_job_fn *second, void *context, bool apart,
                        struct fp_error *error);

#endif
