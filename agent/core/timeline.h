/* The longest calls and spans of one recording, in a fixed array. */
#ifndef FP_AGENT_CORE_TIMELINE_H
#define FP_AGENT_CORE_TIMELINE_H

#include "agent/core/region.h"
#include "proto/profile.h"

#define FP_TIMELINE_EVENTS 1536

struct fp_moment {
	uint64_t start_ticks;
	uint64_t end_ticks;
	uint32_t node;
	uint32_t span; /* FP_NONE for a call */
};

struct fp_timeline {
	uint64_t least_ticks; /* of a call; it rises whenever the array fills */
	struct fp_moment *moments;
	uint32_t count;
};

void fp_timeline_init(struct fp_timeline *timeline, struct fp_region *region);
void fp_timeline_reset(struct fp_timeline *timeline);

/* Keeps it if it is long enough. A span need be only a fraction as long as a call. */
void fp_timeline_add(struct fp_timeline *timeline, struct fp_moment moment);

/* The same for a span that may have been added already, with an earlier end. */
void fp_timeline_extend(struct fp_timeline *timeline, struct fp_moment moment);

#endif
