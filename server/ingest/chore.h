/* A thread that does one job again and again, resting in between. */
#ifndef FP_SERVER_INGEST_CHORE_H
#define FP_SERVER_INGEST_CHORE_H

#include <stdint.h>
#include <uv.h>

#include "server/base/error.h"

/* Returns how many milliseconds to rest. */
typedef uint64_t fp_chore_fn(void *context);

/* Zeroed, it is stopped. */
struct fp_chore {
	fp_chore_fn *run;
	void *context;
	uv_thread_t thread;
	uv_mutex_t lock;
	uv_cond_t roused;
	bool started, woken, stopping;
};

bool fp_chore_start(struct fp_chore *chore, fp_chore_fn *run, void *context,
                    struct fp_error *error);

/* Cuts the current or the next rest short. Any thread may call it while the chore is started. */
void fp_chore_wake(struct fp_chore *chore);

/* Waits for the run that is under way. */
void fp_chore_stop(struct fp_chore *chore);

#endif
