#include "server/http/timings.h"

#include <math.h>

static bool add_timing(struct fp_timings *timings, const struct fp_group *group)
{
	struct fp_timing *timing = fp_timings_route(timings, group->name);
	double margin_ns = 0;

	if (timing == NULL) {
		return false;
	}
	timing->requests = group->timed;
	timing->effective_requests = group->effective_requests;
	timing->sum_ns = group->summary.sums.latency_ns;
	timing->squares = group->summary.sums.latency_squares;
	timing->wall_ns = group->summary.sums.wall_ns;
	for (size_t p = 0; p < FP_TIMING_PERCENTILES; p++) {
		timing->percentile_ns[p] =
			fp_group_percentile_ns(group, fp_timing_percents[p] / 100.0, &margin_ns);
	}
	for (uint32_t i = 0; !isnan(timing->percentile_ns[0]) && i < FP_BUCKET_COUNT; i++) {
		if (group->summary.buckets[i] > 0) {
			fp_array_add(&timing->bins,
			             (struct fp_timing_bin){fp_bucket_floor_ns(i),
			                                    group->summary.buckets[i]});
		}
	}
	return !timing->bins.failed;
}

static bool add_empty_tree(struct fp_merge_set *merge_set, const struct fp_group *group)
{
	const struct fp_profile head = {
		.flags = FP_FLAG_UNSAMPLED,
		.method = "",
		.labels = {{"route", group->name}},
		.label_count = group->name[0] != '\0',
		.counter_mask = FP_BIT(FP_COUNTER_REQUESTS),
		.counters[FP_COUNTER_REQUESTS] = group->timed,
	};
	struct fp_builder tree = {0};

	fp_builder_start(&tree, &head, FP_BIT(FP_METRIC_WALL_NS) | FP_BIT(FP_METRIC_SAMPLES));

	bool ok = tree.status == FP_OK && fp_merge_set_take(merge_set, &tree) == FP_OK;
	fp_builder_finish(&tree);
	return ok;
}

bool fp_http_read_timings(struct fp_store *store, const struct fp_selection *selection,
                          struct fp_notes *notes, struct fp_merge_set *merge_set,
                          struct fp_error *error)
{
	struct fp_selection samples = *selection;
	struct fp_groups groups = {0};

	/* One request has its own time, and the store's times of traces include the tracer's. */
	if (selection->has_id || notes->kind != FP_KIND_SAMPLE ||
	    (notes->empty && notes->unanswerable == FP_ANSWERABLE)) {
		return true;
	}
	samples.kinds = FP_BIT(FP_KIND_SAMPLE);

	bool was_read = fp_query_groups(store, &samples, "route", &groups, error);
	bool ok = true;
	if (was_read && !groups.notes.empty) {
		for (size_t i = 0; ok && notes->empty && i < groups.count; i++) {
			ok = add_empty_tree(merge_set, &groups.groups[i]);
		}
		notes->empty = false;
		fp_timings_finish(&merge_set->timings);
		for (size_t i = 0; ok && i < groups.count; i++) {
			ok = add_timing(&merge_set->timings, &groups.groups[i]);
		}
	}
	fp_groups_finish(&groups);
	return was_read && (ok || fp_fail(error, "out of memory"));
}
