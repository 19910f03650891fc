#include "agent/core/timeline.h"

#include "agent/core/clock.h"

void fp_timeline_init(struct fp_timeline *timeline, struct fp_region *region)
{
	timeline->moments = fp_region_take(region, FP_TIMELINE_EVENTS, sizeof(*timeline->moments));
	timeline->runs = fp_region_take(region, FP_TIMELINE_EVENTS, sizeof(*timeline->runs));
	timeline->latest = fp_region_take(region, FP_TIMELINE_SPANS, sizeof(*timeline->latest));
}

void fp_timeline_reset(struct fp_timeline *timeline)
{
	timeline->least_ticks = fp_clock_short_ticks();
	timeline->join_ticks = 0;
	timeline->count = timeline->call_count = timeline->repeat_count = 0;
}

/* The table is never cleared, so an entry counts only if it leads to a moment of its span. */
static uint32_t find_latest(const struct fp_timeline *timeline, uint32_t span)
{
	uint32_t at = timeline->latest[span];

	return at < timeline->count && timeline->moments[at].span == span ? at : FP_NONE;
}

/* One slow query among many quick ones stays a moment of its own. */
static bool is_joinable(const struct fp_timeline *timeline, struct fp_runs runs)
{
	return runs.count > 1 || runs.busy_ticks < timeline->join_ticks;
}

static void put_runs(struct fp_timeline *timeline, struct fp_moment moment, struct fp_runs runs)
{
	uint32_t at = find_latest(timeline, moment.span);
	struct fp_moment *earlier = at != FP_NONE ? &timeline->moments[at] : NULL;

	if (earlier != NULL && is_joinable(timeline, runs) &&
	    is_joinable(timeline, timeline->runs[at]) &&
	    moment.start_ticks - FP_MIN(moment.start_ticks, earlier->end_ticks) <
	            timeline->join_ticks) {
		earlier->start_ticks = FP_MIN(earlier->start_ticks, moment.start_ticks);
		earlier->end_ticks = FP_MAX(earlier->end_ticks, moment.end_ticks);
		timeline->runs[at].count += runs.count;
		timeline->runs[at].busy_ticks += runs.busy_ticks;
		return;
	}
	timeline->repeat_count += earlier != NULL;
	timeline->latest[moment.span] = timeline->count;
	timeline->runs[timeline->count] = runs;
	timeline->moments[timeline->count++] = moment;
}

static void put_call(struct fp_timeline *timeline, struct fp_moment moment)
{
	if (moment.end_ticks - moment.start_ticks >= timeline->least_ticks) {
		timeline->moments[timeline->count++] = moment;
		timeline->call_count++;
	}
}

/* Puts every moment in again, under the present limits. */
static void refill(struct fp_timeline *timeline)
{
	uint32_t count = timeline->count;

	timeline->count = timeline->call_count = timeline->repeat_count = 0;
	for (uint32_t i = 0; i < count; i++) {
		if (timeline->moments[i].span == FP_NONE) {
			put_call(timeline, timeline->moments[i]);
		} else {
			put_runs(timeline, timeline->moments[i], timeline->runs[i]);
		}
	}
}

void fp_timeline_add(struct fp_timeline *timeline, struct fp_moment moment)
{
	/* The counters of two processors may differ a little. */
	moment.end_ticks = FP_MAX(moment.end_ticks, moment.start_ticks);
	if (moment.span == FP_NONE) {
		put_call(timeline, moment);
	} else {
		put_runs(timeline, moment,
		         (struct fp_runs){moment.end_ticks - moment.start_ticks, 1});
	}
	while (timeline->call_count > FP_TIMELINE_CALLS) {
		timeline->least_ticks += timeline->least_ticks / 2 + 1;
		refill(timeline);
	}
	while (timeline->repeat_count > FP_TIMELINE_REPEATS) {
		timeline->join_ticks = 2 * timeline->join_ticks + fp_clock_short_ticks() / 4 + 1;
		refill(timeline);
	}
}

void fp_timeline_extend(struct fp_timeline *timeline, struct fp_moment moment)
{
	/* The span may have run again since. From FP_NONE, this starts at 0 and so does nothing. */
	for (uint32_t i = find_latest(timeline, moment.span) + 1; i-- > 0;) {
		struct fp_moment *earlier = &timeline->moments[i];

		if (earlier->span == moment.span && earlier->start_ticks <= moment.start_ticks) {
			moment.end_ticks = FP_MAX(moment.end_ticks, earlier->end_ticks);
			timeline->runs[i].busy_ticks += moment.end_ticks - earlier->end_ticks;
			earlier->end_ticks = moment.end_ticks;
			return;
		}
	}
}
