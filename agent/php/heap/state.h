/* What heap_triggers.c keeps for one PHP thread. */
#ifndef FP_AGENT_PHP_HEAP_STATE_H
#define FP_AGENT_PHP_HEAP_STATE_H

#include "agent/core/growth.h"
#include "proto/builder.h"

/* Those whose rate is limited. */
enum fp_heap_cause {
	FP_HEAP_AT_LIMIT,
	FP_HEAP_GROWTH,
	FP_HEAP_SCRIPT,
	FP_HEAP_CAUSE_COUNT,
};

struct fp_heap_state {
	/* Sent when the request ends, and its route is known. Empty if there is none. */
	struct fp_builder waiting;

	bool watches_peak;
	bool is_due;            /* the heap has passed `next_bytes` */
	size_t next_bytes;      /* while it watches */
	uint64_t trace_request; /* that asked for it, or 0 */

	struct fp_growth growth;
	uint64_t full_ns[FP_HEAP_CAUSE_COUNT]; /* this worker's rate limits */
};

#endif
