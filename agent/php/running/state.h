/* What a worker keeps for showing its request while it runs. */
#ifndef FP_AGENT_PHP_RUNNING_STATE_H
#define FP_AGENT_PHP_RUNNING_STATE_H

#include <stdatomic.h>

#include "agent/core/region.h"
#include "agent/php/compat.h"
#include "agent/ship/watch.h"

#define FP_FIRST_LOOK_NS (FP_RUNNING_LISTED_NS / 5)
#define FP_PROGRESS_PERIOD_NS (10 * FP_RUNNING_LISTED_NS)
#define FP_REMEMBERED_ROUTES 128

/* For running/route_guess.h. */
struct fp_route_guess {
	uint64_t key;       /* of the request's path */
	bool is_remembered; /* the route is the one that such a path has always had */
	bool is_eager;
	bool knows_script;
	uint32_t eager_requests;
	char route[FP_MAX_LABEL_VALUE_BYTES + 1];
	struct fp_remembered_route {
		uint64_t key;
		char route[120]; /* "" if the path has had several */
	} remembered[FP_REMEMBERED_ROUTES];
};

struct fp_running_state {
	struct fp_watch watch;
	atomic_bool is_asked; /* the helper wants the PHP thread's stack, and has had no answer */

	/* Set before the watch is attached, for the helper, which can't use EG(). */
	zend_execute_data *const *top;
	zend_atomic_bool *vm_interrupt;
	clockid_t cpu_clock;
	uint32_t pid;

	/* Under the watches' lock. */
	bool awaits_answer;
	bool sends_progress;
	uint64_t progress_ns;     /* when the last progress report was sent */
	uint64_t reported_cpu_ns; /* the thread's CPU clock, less what no report has covered */
	uint64_t blocked_ns, blocked_cpu_ns; /* that the helper has reported in this stretch */

	/* The PHP thread's. */
	bool is_watched;
	struct fp_region scratch;
	struct fp_route_guess guess;
};

#endif
