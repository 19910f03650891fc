#include "server/findings/regression/timeline.h"

#include <math.h>
#include <stdio.h>
#include <xxhash.h>

#define RETURN_US (5 * FP_MINUTE_US) /* away for this long, a release begins anew */
#define IDLE_RELEASE_US (10 * FP_MINUTE_US)

static void finish_series(struct fp_series *series)
{
	free(series->route);
	free(series->variant);
	fp_array_finish(&series->points);
}

void fp_timeline_finish(struct fp_timeline *timeline)
{
	for (size_t i = 0; i < timeline->series.count; i++) {
		finish_series(&timeline->series.items[i]);
	}
	fp_array_finish(&timeline->series);
	fp_array_finish(&timeline->hosts);
	fp_array_finish(&timeline->rollouts);
	fp_index_finish(&timeline->series_index);
	fp_index_finish(&timeline->host_index);
}

static uint64_t series_key(const char *route, const char *variant)
{
	return XXH3_64bits_withSeed(route, strlen(route), XXH3_64bits(variant, strlen(variant)));
}

uint32_t fp_timeline_series(struct fp_timeline *timeline, const char *route, const char *variant,
                            bool may_add)
{
	const uint64_t key = series_key(route, variant);
	const uint32_t at = fp_index_find(&timeline->series_index, key);

	if (at != FP_NONE || !may_add) {
		return at;
	}
	struct fp_series series = {strdup(route), strdup(variant), .ceiling_us = INFINITY};
	if (series.route == NULL || series.variant == NULL ||
	    !fp_array_reserve(&timeline->series, 1) ||
	    fp_index_add(&timeline->series_index, key, (uint32_t)timeline->series.count) ==
	            FP_NONE) {
		finish_series(&series);
		return FP_NONE;
	}
	timeline->series.items[timeline->series.count] = series;
	return (uint32_t)timeline->series.count++;
}

struct fp_rollout *fp_timeline_rollout(const struct fp_timeline *timeline, uint32_t id)
{
	for (size_t i = 0; i < timeline->rollouts.count; i++) {
		if (timeline->rollouts.items[i].id == id) {
			return &timeline->rollouts.items[i];
		}
	}
	return NULL;
}

/* As after a rollback. A site that was merely idle has had no other release meanwhile. */
static bool has_returned(const struct fp_timeline *timeline, const struct fp_rollout *rollout,
                         int64_t unix_us)
{
	for (size_t i = 0;
	     unix_us - rollout->last_unix_us > RETURN_US && i < timeline->rollouts.count; i++) {
		const struct fp_rollout *other = &timeline->rollouts.items[i];

		if (other->first_unix_us > rollout->first_unix_us &&
		    other->last_unix_us > rollout->last_unix_us + FP_MINUTE_US) {
			return true;
		}
	}
	return false;
}

uint32_t fp_timeline_release(struct fp_timeline *timeline, const char *name, int64_t first_unix_us,
                             int64_t last_unix_us)
{
	struct fp_rollout *rollout = NULL;
	struct fp_rollout *idlest = timeline->rollouts.items;

	for (size_t i = 0; i < timeline->rollouts.count && rollout == NULL; i++) {
		struct fp_rollout *each = &timeline->rollouts.items[i];

		rollout = strcmp(each->name, name) == 0 ? each : NULL;
		idlest = each->last_unix_us < idlest->last_unix_us ? each : idlest;
	}
	if (rollout == NULL || has_returned(timeline, rollout, first_unix_us)) {
		const uint32_t id = rollout != NULL ? rollout->id : ++timeline->last_release;

		if (rollout == NULL && timeline->rollouts.count < FP_MAX_WATCHED_RELEASES) {
			rollout = fp_array_extend(&timeline->rollouts, 1);
		} else if (rollout == NULL &&
		           first_unix_us - idlest->last_unix_us > IDLE_RELEASE_US) {
			rollout = idlest;
		}
		if (rollout == NULL) {
			return 0;
		}
		*rollout = (struct fp_rollout){.id = id, .first_unix_us = first_unix_us};
		snprintf(rollout->name, sizeof(rollout->name), "%s", name);
	}
	rollout->first_unix_us = FP_MIN(rollout->first_unix_us, first_unix_us);
	rollout->last_unix_us = FP_MAX(rollout->last_unix_us, last_unix_us);
	return rollout->id;
}

size_t fp_series_seek(const struct fp_series *series, int32_t minute)
{
	size_t low = 0;

	for (size_t high = series->points.count; low < high;) {
		const size_t middle = (low + high) / 2;

		if (series->points.items[middle].minute < minute) {
			low = middle + 1;
		} else {
			high = middle;
		}
	}
	return low;
}

void fp_timeline_rewind(struct fp_timeline *timeline, int32_t minute)
{
	for (size_t i = 0; i < timeline->series.count; i++) {
		struct fp_series *series = &timeline->series.items[i];

		series->points.count = fp_series_seek(series, minute);
	}
}

bool fp_timeline_trim(struct fp_timeline *timeline, int32_t minute)
{
	size_t kept = 0;
	bool ok = true;

	fp_index_finish(&timeline->series_index);
	for (size_t i = 0; i < timeline->series.count; i++) {
		struct fp_series *series = &timeline->series.items[i];
		const size_t old = fp_series_seek(series, minute - FP_TIMELINE_MINUTES);

		series->points.count -= old;
		if (series->points.count == 0) {
			finish_series(series);
			continue;
		}
		memmove(series->points.items, series->points.items + old,
		        series->points.count * sizeof(*series->points.items));
		ok &= fp_index_add(&timeline->series_index,
		                   series_key(series->route, series->variant),
		                   (uint32_t)kept) != FP_NONE;
		timeline->series.items[kept++] = *series;
	}
	timeline->series.count = kept;
	return ok;
}
