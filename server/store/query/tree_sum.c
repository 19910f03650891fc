#include "server/store/query/tree_sum.h"

#include <string.h>
#include <xxhash.h>

#include "server/store/damage.h"
#include "server/store/prune.h"

#define BODIES_AT_ONCE 200

static const char merging[] = "cannot merge the selection";

void fp_tree_sum_finish(struct fp_tree_sum *sum)
{
	for (size_t i = 0; i < sum->parts.count; i++) {
		fp_builder_finish(&sum->parts.items[i].builder);
	}
	fp_array_finish(&sum->parts);
	fp_index_finish(&sum->part_index);
	fp_arena_finish(&sum->routes);
	fp_packer_finish(&sum->packer);
	fp_index_finish(&sum->weight_index);
	fp_array_finish(&sum->weights);
}

static size_t step_of(const struct fp_tree_sum *sum, int64_t unix_us)
{
	const struct fp_groups *series = sum->series;

	return series != NULL ? fp_step_at(series->groups[0].start_unix_us, series->step_us,
	                                   series->count, unix_us)
	                      : 0;
}

static uint64_t part_key(const struct fp_tree_sum *sum, const char *route, int64_t unix_us)
{
	return sum->by_route ? XXH3_64bits(route, strlen(route)) : step_of(sum, unix_us);
}

static int64_t time_of(const struct fp_tree_sum *sum, const struct fp_rollup *rollup)
{
	return sum->series != NULL ? fp_summary_peek(rollup->summary).first_unix_us : 0;
}

struct fp_tree_part *fp_tree_sum_part(struct fp_tree_sum *sum, const char *route, int64_t unix_us)
{
	uint32_t count = sum->part_index.count;

	if (sum->by_route && count >= FP_MAX_GROUPS &&
	    fp_index_find(&sum->part_index, part_key(sum, route, unix_us)) == FP_NONE) {
		route = FP_NAME_OTHER;
		sum->source->notes->has_other = true;
	}
	uint32_t at = fp_index_add(&sum->part_index, part_key(sum, route, unix_us), count);
	if (at == count) {
		struct fp_tree_part part = {
			.route = fp_arena_copy(&sum->routes, sum->by_route ? route : ""),
			.step = step_of(sum, unix_us)};
		fp_array_add(&sum->parts, part);
		sum->parts.failed |= part.route == NULL;
	}
	if (at == FP_NONE || sum->parts.failed) {
		fp_check(sum->source->error, FP_NO_MEMORY, merging);
		return NULL;
	}
	return sum->parts.items + at;
}

/* Returns the part that it went into, or NULL. */
static struct fp_tree_part *add_profile(struct fp_tree_sum *sum, const struct fp_profile *profile,
                                        int64_t unix_us, double weight)
{
	struct fp_tree_part *part = fp_tree_sum_part(
		sum, fp_label_find(profile->labels, profile->label_count, "route"), unix_us);

	sum->source->notes->empty = false;
	return part != NULL && fp_check(sum->source->error,
	                                fp_builder_merge_weighted(&part->builder, profile, weight),
	                                merging)
	               ? part
	               : NULL;
}

bool fp_tree_sum_add_record(struct fp_tree_sum *sum, const struct fp_profile *head,
                            struct fp_bytes record)
{
	struct fp_query_source *source = sum->source;
	struct fp_sums one = fp_sums_of(head);

	source->unpacker.decoder.skips_lines = !source->question.selection->with_lines;
	const struct fp_profile *profile =
		fp_journal_entry_open(&source->unpacker, head, record, source->error);
	struct fp_tree_part *part =
		profile != NULL ? add_profile(sum, profile, head->start_unix_us, 1) : NULL;
	if (part != NULL) {
		fp_sums_add(&part->unweighted, &one, 1);
	}
	return part != NULL;
}

static bool add_body(void *context, const struct fp_kept_request *request)
{
	struct fp_tree_sum *sum = context;
	uint32_t at = fp_index_find(&sum->weight_index, fp_kept_key(request->id, request->part));

	/* A shared store may have a request twice. */
	if (at == FP_NONE || sum->weights.items[at].weight == 0) {
		return true;
	}
	const struct fp_kept_weight kept = sum->weights.items[at];
	enum fp_status status = fp_kept_open(&sum->packer, request);
	sum->weights.items[at].weight = 0;
	return status == FP_OK ? add_profile(sum, &sum->packer.decoder.profile, kept.unix_us,
	                                     kept.weight) != NULL
	                       : fp_damage_check(status, &fp_kept_request_table, request,
	                                         sum->source->error);
}

bool fp_tree_sum_add_kept(struct fp_tree_sum *sum, const struct fp_kept_request *requests,
                          const struct fp_picks *picks)
{
	struct fp_query_source *source = sum->source;
	FP_ARRAY(struct fp_kept_request) wanted = {0};

	sum->packer.decoder.skips_lines = !source->question.selection->with_lines;
	for (size_t i = 0; i < picks->count; i++) {
		const struct fp_kept_request *request = &requests[picks->items[i].position];
		wanted.failed |=
			fp_index_add(&sum->weight_index, fp_kept_key(request->id, request->part),
		                     (uint32_t)sum->weights.count) == FP_NONE;
		fp_array_add(&sum->weights,
		             (struct fp_kept_weight){picks->items[i].weight, request->unix_us});
		fp_array_add(&wanted, *request);
	}
	bool ok = fp_check_buffer(source->error, picks) &&
	          fp_check_buffer(source->error, &wanted) &&
	          fp_check_buffer(source->error, &sum->weights);
	for (size_t at = 0; ok && at < wanted.count; at += BODIES_AT_ONCE) {
		ok = source->store->ops->bodies(source->store, &wanted.items[at],
		                                FP_MIN(wanted.count - at, BODIES_AT_ONCE), add_body,
		                                sum, source->error);
	}
	fp_array_finish(&wanted);
	return ok;
}

/* Of an estimate, these counters may be known exactly. */
static void correct_counters(struct fp_profile *profile, const struct fp_tree_part *part)
{
	struct fp_sums exact = part->sampled;

	fp_sums_add(&exact, &part->unweighted, 1);
	const double counters[] = {
		[FP_COUNTER_REQUESTS] = exact.requests,
		[FP_COUNTER_ERRORS] = exact.errors,
		[FP_COUNTER_WALL_NS] = exact.wall_ns,
		[FP_COUNTER_CPU_NS] = exact.cpu_ns,
		[FP_COUNTER_RESPONSE_NS] = exact.latency_ns,
		[FP_COUNTER_PEAK_BYTES] = exact.peak_bytes,
		[FP_COUNTER_RETAINED_BYTES] = exact.retained_bytes,
	};
	for (size_t i = 0; i < FP_COUNT_OF(counters); i++) {
		profile->counters[i] = profile->counter_mask & FP_BIT(i) ? counters[i] : 0;
	}
}

static bool hand_over(struct fp_tree_sum *sum, struct fp_tree_part *part)
{
	struct fp_builder *builder = &part->builder;

	sum->visited = true;
	fp_query_source_note_damage(sum->source);
	if (sum->by_route && *part->route != '\0') {
		fp_builder_label(builder, "route", part->route);
	}
	builder->profile.effective_requests = part->estimate.effective_requests;
	if (part->estimate.effective_requests > 0 && part->sampled.parts > 0) {
		correct_counters(&builder->profile, part);
	}
	bool ok = fp_check(sum->source->error, builder->status, merging) &&
	          (sum->series != NULL ? sum->visit_step(sum->context, part->step,
	                                                 &builder->profile, &part->estimate)
	                               : sum->visit(sum->context, part->route, builder));
	fp_builder_finish(builder);
	return ok;
}

static bool add_merged(void *context, const struct fp_piece *pieces, size_t count,
                       struct fp_builder *merged)
{
	struct fp_tree_sum *sum = context;
	struct fp_tree_part *part =
		fp_tree_sum_part(sum, pieces->rollup->name, time_of(sum, pieces->rollup));
	(void)count;

	if (part == NULL) {
		return false;
	}
	struct fp_builder *builder = &part->builder;
	if (builder->profile.node_count < merged->profile.node_count) {
		struct fp_builder smaller = *builder;
		*builder = *merged;
		*merged = smaller;
	}
	if (merged->profile.node_count > 0) {
		fp_prune_and_merge(builder, &merged->profile, 1);
	}
	if (!fp_check(sum->source->error, builder->status, merging)) {
		return false;
	}
	return (!sum->by_route && sum->series == NULL) || builder->profile.node_count == 0 ||
	       strcmp(part->route, FP_NAME_OTHER) == 0 || hand_over(sum, part);
}

bool fp_tree_sum_add_rollups(struct fp_tree_sum *sum, const struct fp_rollup *rollups,
                             const struct fp_picks *picks)
{
	struct fp_query_source *source = sum->source;
	struct fp_pieces pieces = {.failed = picks->failed};

	for (size_t i = 0; i < picks->count; i++) {
		const struct fp_rollup *rollup = &rollups[picks->items[i].position];
		struct fp_piece piece = {rollup, part_key(sum, rollup->name, time_of(sum, rollup)),
		                         picks->items[i].weight};
		fp_array_add(&pieces, piece);
	}
	bool ok = fp_parallel_merge(source->store, &pieces, true,
	                            source->question.selection->with_lines, add_merged, sum,
	                            source->error);
	fp_array_finish(&pieces);
	return ok;
}

bool fp_tree_sum_visit(struct fp_tree_sum *sum)
{
	bool ok = true;

	for (size_t i = 0; ok && i < sum->parts.count; i++) {
		struct fp_tree_part *part = &sum->parts.items[i];
		ok = part->builder.profile.node_count == 0 || hand_over(sum, part);
	}
	return ok;
}
