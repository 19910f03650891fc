/*
 * The calls and spans of one recording in time, in fixed memory. When it fills, the shortest calls
 * are dropped. A span never is, since the request would look idle: its close runs are joined.
 */
#ifndef FP_AGENT_CORE_TIMELINE_H
#define FP_AGENT_CORE_TIMELINE_H

#include "agent/core/region.h"
#include "proto/profile.h"

#define FP_TIMELINE_CALLS 1536
#define FP_TIMELINE_SPANS (FP_MAX_RECORDED_SPANS + FP_SPAN_KIND_COUNT)
#define FP_TIMELINE_REPEATS 1024 /* moments of spans that already have one */
#define FP_TIMELINE_EVENTS (FP_TIMELINE_CALLS + FP_TIMELINE_SPANS + FP_TIMELINE_REPEATS + 1)

struct fp_moment {
	uint64_t start_ticks;
	uint64_t end_ticks;
	uint32_t node;
	uint32_t span; /* FP_NONE for a call */
};

/* What one moment of a span stands for. */
struct fp_runs {
	uint64_t busy_ticks;
	uint32_t count;
};

struct fp_timeline {
	uint64_t least_ticks; /* of a call; it rises whenever there are too many */
	uint64_t join_ticks;  /* runs this short and this close are joined; it rises likewise */
	struct fp_moment *moments;
	struct fp_runs *runs; /* beside the moments of spans */
	uint32_t *latest;     /* by span: its last moment, if it has any */
	uint32_t count, call_count, repeat_count;
};

void fp_timeline_init(struct fp_timeline *timeline, struct fp_region *region);
void fp_timeline_reset(struct fp_timeline *timeline);

void fp_timeline_add(struct fp_timeline *timeline, struct fp_moment moment);

/* For a run of a span that was added with an earlier end. */
void fp_timeline_extend(struct fp_timeline *timeline, struct fp_moment moment);

#endif
