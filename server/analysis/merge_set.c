#include "server/analysis/merge_set.h"

#include <string.h>
#include <xxhash.h>

#include "proto/lines.h"
#include "server/analysis/quantity.h"
#include "server/analysis/view.h"

/* Chance hardly ever hides both this much of the time and this many samples. */
#define UNSEEN_SHARE 0.2
#define UNSEEN_SAMPLES 100
#define USUAL_PERIOD_NS 1e7

const char *fp_profile_route(const struct fp_profile *profile)
{
	return fp_label_find(profile->labels, profile->label_count, "route");
}

static uint64_t key_of(const struct fp_merge_set *merge_set, const struct fp_profile *profile)
{
	const char *route = merge_set->by_route ? fp_profile_route(profile) : "";

	return XXH3_64bits(route, strlen(route));
}

struct fp_builder *fp_merge_set_find(const struct fp_merge_set *merge_set,
                                     const struct fp_profile *like)
{
	uint32_t part = fp_index_find(&merge_set->route_index, key_of(merge_set, like));

	return part != FP_NONE ? &merge_set->parts[part] : NULL;
}

/* Returns how many requests they had. */
static double drop_parts(struct fp_merge_set *merge_set)
{
	double requests = 0;

	for (uint32_t i = 0; i < merge_set->part_count; i++) {
		requests += merge_set->parts[i].profile.counters[FP_COUNTER_REQUESTS];
		fp_builder_finish(&merge_set->parts[i]);
	}
	fp_array_finish(&merge_set->storage);
	fp_index_finish(&merge_set->route_index);
	merge_set->parts = NULL;
	merge_set->part_count = 0;
	return requests;
}

void fp_merge_set_finish(struct fp_merge_set *merge_set)
{
	drop_parts(merge_set);
	fp_timings_finish(&merge_set->timings);
}

/* `owner` is the builder of `profile` if that may be taken, or else NULL. */
static enum fp_status add(struct fp_merge_set *merge_set, const struct fp_profile *profile,
                          struct fp_builder *owner)
{
	if (profile->node_count == 0) {
		return FP_OK;
	}
	/* Heaps don't add up. Each snapshot takes the place of the last, and gives way to any
	 * calls. */
	if (merge_set->part_count > 0 && merge_set->parts[0].profile.kind == FP_KIND_HEAP) {
		fp_merge_set_finish(merge_set);
	} else if (merge_set->part_count > 0 && profile->kind == FP_KIND_HEAP) {
		return FP_OK;
	}
	if (merge_set->part_count > 0 && merge_set->parts[0].profile.kind != profile->kind) {
		if (profile->kind == FP_KIND_TRACE) {
			merge_set->traces_left_out += profile->counters[FP_COUNTER_REQUESTS];
			return FP_OK;
		}
		merge_set->traces_left_out = drop_parts(merge_set);
		fp_timings_finish(&merge_set->timings);
	}
	if (merge_set->with_timings && !fp_timings_add(&merge_set->timings, profile)) {
		return FP_NO_MEMORY;
	}
	if (merge_set->part_count > 0 &&
	    ((merge_set->parts[0].profile.flags ^ profile->flags) & FP_FLAG_UNSAMPLED) != 0) {
		if (profile->flags & FP_FLAG_UNSAMPLED) {
			merge_set->unsampled_left_out += profile->counters[FP_COUNTER_REQUESTS];
			return FP_OK;
		}
		merge_set->unsampled_left_out = drop_parts(merge_set);
	}

	uint32_t part = fp_index_add(&merge_set->route_index, key_of(merge_set, profile),
	                             merge_set->part_count);
	if (part == FP_NONE) {
		return FP_NO_MEMORY;
	}
	if (part == merge_set->part_count) {
		if (fp_array_extend(&merge_set->storage, 1) == NULL) {
			return FP_NO_MEMORY;
		}
		merge_set->parts = merge_set->storage.items;
		merge_set->part_count++;
		if (owner != NULL) {
			merge_set->parts[part] = *owner;
			*owner = (struct fp_builder){0};
			return FP_OK;
		}
	}
	return fp_builder_merge(&merge_set->parts[part], profile);
}

enum fp_status fp_merge_set_add(struct fp_merge_set *merge_set, const struct fp_profile *profile)
{
	struct fp_profile wanted = *profile;

	if (!merge_set->with_lines) {
		fp_lines_drop(&wanted);
	}
	return add(merge_set, &wanted, NULL);
}

enum fp_status fp_merge_set_take(struct fp_merge_set *merge_set, struct fp_builder *builder)
{
	return add(merge_set, &builder->profile, builder);
}

bool fp_merge_set_init(struct fp_merge_set *merge_set, const struct fp_source *source,
                       unsigned options, struct fp_error *error)
{
	*merge_set = (struct fp_merge_set){.by_route = (options & FP_MERGE_BY_ROUTE) != 0,
	                                   .with_lines = (options & FP_MERGE_LINES) != 0,
	                                   .with_timings = (options & FP_MERGE_TIMINGS) != 0};

	bool ok = source->feed(source->context, merge_set, error);
	fp_timings_rank(&merge_set->timings);
	/* The store counts no request for a snapshot, but means and diffs divide by that number. */
	if (merge_set->part_count > 0 && merge_set->parts[0].profile.kind == FP_KIND_HEAP) {
		merge_set->parts[0].profile.counters[FP_COUNTER_REQUESTS] = 1;
	}
	return ok;
}

/* An older extension does not mark a request that it only counted, so that lowers every mean. */
static void describe_unsampled(const struct fp_merge_set *merge_set, const char *lead,
                               cJSON *answer)
{
	double wall_ns = 0;
	double seen_ns = 0;
	double samples = 0;

	for (uint32_t i = 0; i < merge_set->part_count; i++) {
		const struct fp_profile *part = &merge_set->parts[i].profile;

		if (part->kind == FP_KIND_SAMPLE) {
			wall_ns += part->counters[FP_COUNTER_WALL_NS];
			seen_ns += fp_metric_sum(part, FP_METRIC_WALL_NS);
			samples += fp_metric_sum(part, FP_METRIC_SAMPLES);
		}
	}

	double period_ns = samples > 0 ? seen_ns / samples : USUAL_PERIOD_NS;
	if (wall_ns > 0 && (merge_set->parts[0].profile.flags & FP_FLAG_UNSAMPLED) != 0) {
		fp_answer_note(answer,
		               "%sSampling was off for these %s, so no function has any time. "
		               "Set profiler.sample_ms above 0.",
		               lead, fp_quantity(wall_ns / FP_NS_PER_US, "us").text);
	} else if (samples == 0 && wall_ns > 0) {
		fp_answer_note(
			answer,
			"%sNo sample was taken in %s, so no function has any time. A request "
			"that is shorter than profiler.sample_ms may have none: trace it.",
			lead, fp_quantity(wall_ns / FP_NS_PER_US, "us").text);
	} else if (wall_ns - seen_ns > FP_MAX(UNSEEN_SHARE * wall_ns, UNSEEN_SAMPLES * period_ns)) {
		fp_answer_note(answer,
		               "%sThe samples cover only %.0f%% of these requests' time, so "
		               "functions seem "
		               "quicker than they are. Is profiler.sample_ms 0 on some hosts?",
		               lead, 100 * seen_ns / wall_ns);
	}
}

void fp_merge_set_describe(const struct fp_merge_set *merge_set, const char *lead, cJSON *answer)
{
	describe_unsampled(merge_set, lead, answer);
	if (merge_set->unsampled_left_out > 0) {
		fp_answer_note(answer,
		               "%sRequests from hosts with sampling off are left out: %.0f.", lead,
		               merge_set->unsampled_left_out);
	}
	if (merge_set->traces_left_out > 0) {
		fp_answer_note(answer,
		               "%sSamples and traces can't be added up, so this shows the samples. "
		               "Traces left out: %.0f.",
		               lead, merge_set->traces_left_out);
	}
}
