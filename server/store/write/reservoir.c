#include "server/store/write/reservoir.h"

#include <xxhash.h>

#include "server/store/prune.h"

#define MEMBER_NODES 4096

static const char sampling[] = "cannot sample a request";

void fp_reservoir_finish(struct fp_reservoir *reservoir)
{
	fp_array_finish(&reservoir->candidates);
	fp_rows_finish(&reservoir->members);
	fp_index_finish(&reservoir->strata);
	fp_array_finish(&reservoir->stratum_counts);
	fp_buffer_finish(&reservoir->details);
	fp_buffer_finish(&reservoir->summary);
	fp_buffer_finish(&reservoir->record);
	*reservoir = (struct fp_reservoir){0};
}

/* Counts a request, and returns how many its stratum has had; 0 if out of memory. */
static uint32_t count_in_stratum(struct fp_reservoir *reservoir, uint64_t stratum)
{
	uint32_t known = reservoir->strata.count;
	uint32_t at = fp_index_add(&reservoir->strata, stratum, known);

	if (at == known) {
		fp_array_extend(&reservoir->stratum_counts, 1);
	}
	return at == FP_NONE || reservoir->stratum_counts.failed
	               ? 0
	               : ++reservoir->stratum_counts.items[at];
}

/* Leaves the `count` best, and frees the others. */
static bool cut(struct fp_reservoir *reservoir, size_t count, struct fp_error *error)
{
	struct fp_rows staying = {.table = &fp_rollup_table};
	double threshold = fp_candidates_cut(&reservoir->candidates, count);
	bool ok = true;

	reservoir->threshold = FP_MAX(reservoir->threshold, threshold);
	for (size_t i = 0; ok && i < reservoir->candidates.count; i++) {
		size_t *position = &reservoir->candidates.items[i].position;
		ok = fp_rows_add(&staying, fp_rows_rollups(&reservoir->members) + *position, error);
		*position = i;
	}
	fp_rows_finish(&reservoir->members);
	reservoir->members = staying;
	return ok;
}

static bool hold(struct fp_reservoir *reservoir, const struct fp_rollup *route,
                 const struct fp_profile *profile, const struct fp_details *details,
                 struct fp_error *error)
{
	struct fp_member member = {fp_sums_of(profile), .serial = reservoir->offered};
	struct fp_rollup rollup = *route;
	const double *wall_ns = profile->self[FP_METRIC_WALL_NS];
	enum fp_status status = FP_OK;

	fp_buffer_clear(&reservoir->details);
	fp_buffer_clear(&reservoir->summary);
	fp_buffer_clear(&reservoir->record);
	for (uint32_t i = 0; i < details->count; i++) {
		fp_write_string(&reservoir->details, details->labels[i].key);
		fp_write_string(&reservoir->details, details->labels[i].value);
	}
	for (uint32_t i = 0; wall_ns != NULL && i < profile->node_count; i++) {
		member.tree_ns += wall_ns[i];
	}
	if (profile->kind == FP_KIND_SAMPLE) {
		struct fp_profile tree = *profile;
		tree.event_count = 0;
		status = fp_prune_and_encode(&tree, MEMBER_NODES, &reservoir->record);
	}
	member.details = fp_buffer_bytes(&reservoir->details);
	fp_member_encode(&member, &reservoir->summary);
	rollup.scope = FP_SCOPE_FAIR_SAMPLE;
	rollup.summary = fp_buffer_bytes(&reservoir->summary);
	rollup.tree = fp_buffer_bytes(&reservoir->record);
	reservoir->members.table = &fp_rollup_table;
	return fp_check(error, status, sampling) && fp_check_buffer(error, &reservoir->details) &&
	       fp_check_buffer(error, &reservoir->summary) &&
	       fp_rows_add(&reservoir->members, &rollup, error);
}

bool fp_reservoir_offer(struct fp_reservoir *reservoir, const struct fp_rollup *route,
                        const struct fp_profile *profile, const struct fp_details *details,
                        struct fp_error *error)
{
	const size_t places = fp_fair_sample_sizes[FP_TIER_FRESH];
	struct fp_sums one = fp_sums_of(profile);
	uint32_t count = count_in_stratum(reservoir, fp_stratum_of(route, &one));
	struct fp_candidate candidate = {reservoir->members.count, 1, .size = 0};

	if (count == 0) {
		return fp_check(error, FP_NO_MEMORY, sampling);
	}
	candidate.size = fp_candidate_size(&one, count);
	candidate.priority = fp_priority_of(
		candidate.size,
		XXH3_64bits_withSeed(profile->id, FP_ID_BYTES,
	                             (uint64_t)one.first_unix_us * FP_HASH_MULTIPLIER +
	                                     reservoir->offered++));
	if (candidate.priority <= reservoir->threshold) {
		return true;
	}
	fp_array_add(&reservoir->candidates, candidate);
	return fp_check_buffer(error, &reservoir->candidates) &&
	       hold(reservoir, route, profile, details, error) &&
	       (reservoir->candidates.count < places + places / 2 || cut(reservoir, places, error));
}

bool fp_reservoir_write(struct fp_reservoir *reservoir, struct fp_pending_change *pending,
                        struct fp_error *error)
{
	bool ok = cut(reservoir, fp_fair_sample_sizes[FP_TIER_FRESH], error);

	for (size_t i = 0; ok && i < reservoir->candidates.count; i++) {
		const struct fp_rollup *member = fp_rows_rollups(&reservoir->members) + i;
		fp_buffer_clear(&reservoir->record);
		ok = fp_check(error,
		              fp_batch_encode(&pending->codec, NULL, member->tree,
		                              &reservoir->record),
		              sampling) &&
		     fp_pending_change_add_member(
			     pending, member, fp_buffer_bytes(&reservoir->record),
			     fp_candidate_weight(&reservoir->candidates.items[i],
		                                 reservoir->threshold),
			     error);
	}
	return ok;
}
