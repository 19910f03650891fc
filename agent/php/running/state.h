/* What a worker keeps for showing its request while it runs. */
#ifndef FP_AGENT_PHP_RUNNING_STATE_H
#define FP_AGENT_PHP_RUNNING_STATE_H

#include <stdatomic.h>

#include "agent/core/region.h"
#include "agent/php/compat.h"
#include "agent/php/spans/drivers.h"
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
	char route[FP_MAX_LABEL_VALUE_BYTES + 1];
};

struct fp_remembered_route {
	uint64_t key;
	char route[120]; /* "" if the path has had several */
};

/* What the helper thread knows of one request. It must not move. */
struct fp_shown {
	struct fp_watch watch;
	struct fp_worker *worker;
	atomic_bool is_asked; /* the helper wants the PHP thread's stack, and has had no answer */

	/* Under the watches' lock. */
	bool awaits_answer;
	bool sends_progress;
	uint64_t progress_ns;     /* when the last progress report was sent */
	uint64_t reported_cpu_ns; /* the thread's CPU clock, less what no report has covered */
	uint64_t blocked_ns, blocked_cpu_ns; /* that the helper has reported in this stretch */

	/* Set by the PHP thread as it turns to other requests and back: see parking.h. */
	_Atomic uint64_t parked_ns; /* when it left this one, or 0 while it runs it */
	_Atomic uint64_t parked_cpu_ns;
	_Atomic uint64_t others_cpu_ns; /* since `reported_cpu_ns` was set */
	const zend_execute_data *_Atomic parked_call;
	struct fp_driver_call parked_driver;
	uint8_t parked_driver_text[FP_MAX_SPAN_TEXT_BYTES];
};

struct fp_running_state {
	struct fp_shown *shown; /* of the worker's request: `own`, unless it overlaps others */
	bool is_watched;

	/* Set before a watch is attached, for the helper, which can't use EG(). */
	zend_execute_data *const *top;
	zend_atomic_bool *vm_interrupt;
	clockid_t cpu_clock;
	uint32_t pid;

	struct fp_region scratch;
	struct fp_route_guess guess;
	uint32_t eager_requests;
	struct fp_shown own;
	struct fp_remembered_route remembered[FP_REMEMBERED_ROUTES];
};

#endif
