/* The engine's counters, for profiles and for stats.c. */
#ifndef FP_AGENT_PHP_COUNTERS_COUNTERS_H
#define FP_AGENT_PHP_COUNTERS_COUNTERS_H

#include "agent/php/worker.h"

#define FP_CALL_COUNTERS (FP_BIT(FP_COUNTER_USER_CALLS) | FP_BIT(FP_COUNTER_INTERNAL_CALLS))

/* At the first request, and at the very end. */
void fp_counters_install(void);
void fp_counters_uninstall(void);

/* As a request begins, once its clocks are started; and as PHP's own request ends. */
void fp_counters_begin(struct fp_worker *worker);
void fp_counters_deactivate(struct fp_worker *worker);

/* Around a time in which other requests run, whose counts are not this one's. */
void fp_counters_park(const struct fp_worker *worker, struct fp_reading *counted);
void fp_counters_unpark(struct fp_worker *worker, const struct fp_reading *counted,
                        uint64_t others_cpu_ns);

/* Adds the counters that cost nothing to keep. They are zero in a progress report. */
void fp_counters_report(const struct fp_worker *worker, struct fp_profile *profile);

/* After fp_counters_enter_own(), all but the peak. Calls and allocations are left out of the mask,
 * as they may not be counted. */
void fp_counters_read(const struct fp_worker *worker, struct fp_reading *reading, uint64_t now_ns);
void fp_counters_subtract(struct fp_reading *reading, const struct fp_reading *earlier);

/* Calls and allocations are counted, where they can be, for as long as any delta is open. */
void fp_counters_set_open_deltas(struct fp_worker *worker, uint32_t count);

/* Around our own work for a script, to keep it out of the counters and the trace. */
uint64_t fp_counters_enter_own(struct fp_worker *worker);
void fp_counters_leave_own(struct fp_worker *worker, uint64_t entered_ns);

#endif
