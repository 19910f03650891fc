/* What counters.c and allocations.c keep for one PHP thread. */
#ifndef FP_AGENT_PHP_COUNTERS_COUNTS_H
#define FP_AGENT_PHP_COUNTERS_COUNTS_H

#include "agent/core/live_blocks.h"
#include "proto/profile.h"

/* A value for each counter; `mask` has the FP_BIT() of those that were counted. */
struct fp_reading {
	int64_t of[FP_COUNTER_COUNT];
	uint32_t mask;
	int64_t spans[FP_SPAN_KIND_COUNT]; /* see fp_spans_count() */
};

struct fp_counts {
	struct fp_heap *heap;              /* while its allocations are counted */
	struct fp_live_blocks live_blocks; /* while a trace counts them */
	uint32_t open_deltas;
	uint64_t missed_calls; /* it changes whenever a call may have gone uncounted */
	/* Spent in reading counters. The two differ if the thread has had to wait for a core. */
	uint64_t own_ns, own_cpu_ns;
	uint64_t entered_cpu_ns; /* the CPU clock, as that work last began */
	struct fp_reading running;
	struct fp_reading at_begin; /* of the request */
};

#endif
