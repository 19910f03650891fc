/* A thread that does one job again and again, resting in between. */
#ifndef FP_SERVER_BASE_PERIODIC_TASK_H
#define FP_SERVER_BASE_PERIODIC_TASK_H

#include <stdint.h>
#include <uv.h>

#include "server/base/error.h"

/* Returns how many milliseconds to rest. */
typedef uint64_t fp_periodic_task_fn(void *context);

/* Zeroed, it is stopped. */
struct fp_periodic_task {
	fp_periodic_task_fn *run;
	void *context;
	uv_thread_t thread;
	uv_mutex_t lock;
	uv_cond_t roused;
	bool started, woken, stopping;
};

bool fp_periodic_task_start(struct fp_periodic_task *task, fp_periodic_task_fn *run, void *context,
                            struct fp_error *error);

/* Cuts the current or the next rest short. Any thread may call it while the task is started. */
void fp_periodic_task_wake(struct fp_periodic_task *task);

/* Waits for the run that is under way. */
void fp_periodic_task_stop(struct fp_periodic_task *task);

#endif
