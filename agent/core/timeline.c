#include "agent/core/timeline.h"

#include "agent/core/clock.h"

#define SPAN_FAVOUR 64

void fp_timeline_init(struct fp_timeline *timeline, struct fp_region *region)
{
	timeline->moments = fp_region_take(region, FP_TIMELINE_EVENTS, sizeof(*timeline->moments));
}

void fp_timeline_reset(struct fp_timeline *timeline)
{
	timeline->least_ticks = fp_clock_short_ticks();
	timeline->count = 0;
}

static bool is_long_enough(const struct fp_timeline *timeline, const struct fp_moment *moment)
{
	return moment->end_ticks >= moment->start_ticks &&
	       moment->end_ticks - moment->start_ticks >=
	               timeline->least_ticks / (moment->span == FP_NONE ? 1 : SPAN_FAVOUR);
}

void fp_timeline_add(struct fp_timeline *timeline, struct fp_moment moment)
{
	while (timeline->count == FP_TIMELINE_EVENTS) {
		timeline->least_ticks += timeline->least_ticks / 2 + 1;
		timeline->count = 0;
		for (uint32_t i = 0; i < FP_TIMELINE_EVENTS; i++) {
			timeline->moments[timeline->count] = timeline->moments[i];
			timeline->count += is_long_enough(timeline, &timeline->moments[i]);
		}
	}
	if (is_long_enough(timeline, &moment)) {
		timeline->moments[timeline->count++] = moment;
	}
}

void fp_timeline_extend(struct fp_timeline *timeline, struct fp_moment moment)
{
	/* Moments are added as they end. */
	for (uint32_t i = timeline->count;
	     i-- > 0 && timeline->moments[i].end_ticks >= moment.start_ticks;) {
		struct fp_moment *earlier = &timeline->moments[i];
		if (earlier->span == moment.span && earlier->start_ticks == moment.start_ticks) {
			earlier->end_ticks = moment.end_ticks;
			return;
		}
	}
	fp_timeline_add(timeline, moment);
}
