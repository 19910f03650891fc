/*
 * Counts what PHP's allocator does, while a trace with profiler.allocations, a profiler_delta() or
 * a snapshot of the peak wants that. The rest of the time no hook is set.
 */
#ifndef FP_AGENT_PHP_COUNTERS_ALLOCATIONS_H
#define FP_AGENT_PHP_COUNTERS_ALLOCATIONS_H

#include "agent/php/worker.h"

#define FP_ALLOCATION_COUNTERS                                                                     \
	(FP_BIT(FP_COUNTER_ALLOCATIONS) | FP_BIT(FP_COUNTER_FREES) |                               \
	 FP_BIT(FP_COUNTER_REALLOCATIONS) | FP_BIT(FP_COUNTER_ALLOCATED_BYTES))

/* As the module starts, and at the first request. */
void fp_allocations_register(void);
void fp_allocations_install(void);

/* False if PHP's allocator is off, or another extension has hooked it. */
bool fp_allocations_can_count(const struct fp_worker *worker);

/* Sets or clears the hooks from the worker's state. Call it after any change to that. */
void fp_allocations_update(struct fp_worker *worker);

/* Around allocations of our own. A fatal error ends the pause. */
void fp_allocations_pause(struct fp_worker *worker);
void fp_allocations_resume(struct fp_worker *worker);

#endif
