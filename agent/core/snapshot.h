/* What a recorder holds, as a profile. */
#ifndef FP_AGENT_CORE_SNAPSHOT_H
#define FP_AGENT_CORE_SNAPSHOT_H

#include "agent/core/recorder.h"

/*
 * Sets the profile's kind, frames, nodes and events, and adds the flags and counters that follow
 * from them. They last until the recorder next changes; recording can go on. Allocates nothing.
 * `start_ns` is when the request began, on CLOCK_MONOTONIC.
 */
void fp_snapshot_take(struct fp_recorder *recorder, uint64_t start_ns, struct fp_profile *profile);

/* Sets a counter, and marks it as counted. */
void fp_snapshot_count(struct fp_profile *profile, enum fp_counter counter, double value);

/*
 * Makes the snapshot of a whole traced request into the profile that samples every `sample_ns`
 * would have given. Its times lose what tracing cost.
 */
void fp_snapshot_make_sampled(const struct fp_recorder *recorder, uint64_t sample_ns,
                              struct fp_profile *profile);

#endif
