#include "server/store/write/compact.h"

#include <string.h>
#include <xxhash.h>

#include "server/store/damage.h"
#include "server/store/fair_sample.h"
#include "server/store/fetch.h"
#include "server/store/parallel_merge.h"
#include "server/store/write/cardinality_limiter.h"

/* Breakdowns are merged about this many stored bytes at a time. */
#define BREAKDOWN_BYTES (2 << 20)

struct name {
	uint64_t key;
	double parts;
};

struct compaction {
	struct fp_store *store;
	const struct fp_windows *sources;
	struct fp_pending_change *pending;
	struct fp_error *error;
	struct fp_rows rollups;
	struct fp_cardinality_limiter limiter;
	struct fp_index
		names[FP_SCOPE_HOST + 1]; /* the routes or hosts that stay; empty if all do */
	double wall_ns[FP_KIND_COUNT];

	/* While the values of some rollups are being fetched. */
	const struct fp_rollup *fetched;
	struct fp_candidates drawn;
	FP_ARRAY(struct fp_breakdown) breakdowns;
	struct fp_index breakdown_index;
	struct fp_codec codec;
};

static uint64_t name_key(const struct fp_rollup *rollup)
{
	return XXH3_64bits(rollup->name, strlen(rollup->name));
}

static bool hold_rollup(void *context, const struct fp_rollup *rollup)
{
	struct compaction *compaction = context;
	if (rollup->scope == FP_SCOPE_ALL) {
		compaction->wall_ns[rollup->kind] += fp_summary_peek(rollup->summary).wall_ns;
	}
	return fp_rows_add(&compaction->rollups, rollup, compaction->error);
}

static int busiest_first(const void *left, const void *right)
{
	const struct name *a = left;
	const struct name *b = right;
	return a->parts != b->parts ? FP_COMPARE(b->parts, a->parts) : FP_COMPARE(a->key, b->key);
}

static bool choose_names(const struct fp_rollup *rollups, size_t count, uint32_t cap,
                         struct fp_index *staying, struct fp_error *error)
{
	FP_ARRAY(struct name) names = {0};
	struct fp_index index = {0};

	for (size_t i = 0; i < count && !names.failed; i++) {
		struct name name = {.key = name_key(&rollups[i])};
		uint32_t known = index.count;
		if (strcmp(rollups[i].name, FP_NAME_OTHER) == 0) {
			continue;
		}
		uint32_t at = fp_index_add(&index, name.key, known);
		if (at == known) {
			fp_array_add(&names, name);
		}
		names.failed |= at == FP_NONE;
		if (at < names.count) {
			names.items[at].parts += fp_summary_peek(rollups[i].summary).parts;
		}
	}
	if (!names.failed && names.count > cap) {
		fp_array_sort(&names, busiest_first);
		for (uint32_t i = 0; i < cap; i++) {
			names.failed |= fp_index_add(staying, names.items[i].key, i) == FP_NONE;
		}
	}
	bool ok = fp_check_buffer(error, &names);
	fp_array_finish(&names);
	fp_index_finish(&index);
	return ok;
}

static bool add_rollup(void *context, const struct fp_piece *pieces, size_t count,
                       struct fp_builder *merged)
{
	struct compaction *compaction = context;
	struct fp_summary summary = {0};

	for (size_t i = 0; i < count; i++) {
		if (!fp_summary_merge_encoded(&summary, pieces[i].rollup->summary, 1)) {
			return fp_check(compaction->error, FP_CORRUPT, "cannot read a rollup");
		}
	}
	return fp_pending_change_add(compaction->pending, pieces->rollup, &merged->profile,
	                             &summary, compaction->wall_ns[pieces->rollup->kind],
	                             compaction->error);
}

static bool load(struct compaction *compaction, enum fp_scope scope)
{
	fp_rows_finish(&compaction->rollups);
	return fp_damage_scan_rollups(compaction->store, compaction->sources->items,
	                              compaction->sources->count, scope, NULL, hold_rollup,
	                              compaction, compaction->error);
}

/* Gives the loaded rollups FP_NAME_OTHER for each label that is past its cap. */
static void apply_caps(struct compaction *compaction, const struct fp_index *names)
{
	struct fp_rollup *rollups = fp_rows_rollups(&compaction->rollups);

	for (size_t i = 0; i < compaction->rollups.count; i++) {
		if (names->count > 0 && fp_index_find(names, name_key(&rollups[i])) == FP_NONE) {
			rollups[i].name = FP_NAME_OTHER;
		}
		fp_cardinality_limiter_apply(&compaction->limiter, &rollups[i]);
	}
}

static bool compact_trees(struct compaction *compaction, enum fp_scope scope)
{
	struct fp_error *error = compaction->error;
	struct fp_pieces pieces = {0};
	bool ok = load(compaction, scope);
	const struct fp_rollup *rollups = fp_rows_rollups(&compaction->rollups);
	size_t count = compaction->rollups.count;

	ok = ok && (scope != FP_SCOPE_ALL ||
	            fp_cardinality_limiter_choose(&compaction->limiter, rollups, count, error));
	if (!ok ||
	    !choose_names(rollups, count, fp_scope_caps[scope], &compaction->names[scope], error)) {
		return false;
	}
	apply_caps(compaction, &compaction->names[scope]);
	for (size_t i = 0; i < count; i++) {
		struct fp_piece piece = {&rollups[i], fp_stored_rollup_key(&rollups[i]), 1};
		fp_array_add(&pieces, piece);
	}
	ok = fp_parallel_merge(compaction->store, &pieces, false, true, add_rollup, compaction,
	                       error);
	fp_array_finish(&pieces);
	return ok;
}

static int by_key(const void *left, const void *right)
{
	const struct fp_rollup *a = left;
	const struct fp_rollup *b = right;
	int order = strcmp(a->name, b->name);

	return order != 0 ? order : FP_COMPARE(fp_stored_rollup_key(a), fp_stored_rollup_key(b));
}

static struct fp_breakdown *breakdown_of(const struct compaction *compaction,
                                         const struct fp_rollup *rollup)
{
	return &compaction->breakdowns.items[fp_index_find(&compaction->breakdown_index,
	                                                   fp_stored_rollup_key(rollup))];
}

static bool merge_breakdown(void *context, const struct fp_rollup *rollup, struct fp_bytes encoded)
{
	struct compaction *compaction = context;

	return fp_breakdown_merge(breakdown_of(compaction, rollup), encoded) ||
	       fp_damage_check(FP_CORRUPT, &fp_rollup_table, rollup, compaction->error);
}

/* `rollups` are sorted by key, and no others have their keys. */
static bool compact_some_breakdowns(struct compaction *compaction, const struct fp_rollup *rollups,
                                    size_t count)
{
	struct fp_index *index = &compaction->breakdown_index;
	struct fp_error *error = compaction->error;

	for (size_t i = 0; i < count; i++) {
		compaction->breakdowns.failed |=
			fp_index_add(index, fp_stored_rollup_key(&rollups[i]), index->count) ==
			FP_NONE;
	}
	fp_array_extend(&compaction->breakdowns, (size_t)index->count);
	bool ok = fp_check_buffer(error, &compaction->breakdowns) &&
	          fp_fetch(compaction->store, rollups, count, &compaction->codec, merge_breakdown,
	                   compaction, error);
	for (size_t i = 0; ok && i < count; i++) {
		ok = (i > 0 && by_key(&rollups[i - 1], &rollups[i]) == 0) ||
		     fp_pending_change_add_breakdown(compaction->pending, &rollups[i],
		                                     breakdown_of(compaction, &rollups[i]), error);
	}
	for (size_t i = 0; i < compaction->breakdowns.count; i++) {
		fp_breakdown_finish(&compaction->breakdowns.items[i]);
	}
	fp_array_finish(&compaction->breakdowns);
	fp_index_finish(index);
	return ok;
}

static bool compact_breakdowns(struct compaction *compaction, enum fp_scope scope)
{
	bool ok = load(compaction, fp_breakdown_scope(scope));
	const struct fp_rollup *rollups = fp_rows_rollups(&compaction->rollups);
	size_t count = compaction->rollups.count;

	apply_caps(compaction, &compaction->names[scope]);
	fp_rows_sort(&compaction->rollups, by_key);
	for (size_t first = 0, end = 0; ok && first < count; first = end) {
		for (size_t bytes = 0;
		     end < count &&
		     (bytes < BREAKDOWN_BYTES || by_key(&rollups[end - 1], &rollups[end]) == 0);
		     end++) {
			bytes += rollups[end].tree.size;
		}
		ok = compact_some_breakdowns(compaction, &rollups[first], end - first);
	}
	return ok;
}

static bool add_member(void *context, const struct fp_rollup *member, struct fp_bytes batch)
{
	struct compaction *compaction = context;
	double weight = compaction->drawn.items[member - compaction->fetched].weight;

	return fp_pending_change_add_member(compaction->pending, member, batch, weight,
	                                    compaction->error);
}

static bool compact_fair_sample(struct compaction *compaction, enum fp_tier tier)
{
	FP_ARRAY(struct fp_rollup) staying = {0};
	double bytes = 0;

	if (!load(compaction, FP_SCOPE_FAIR_SAMPLE)) {
		return false;
	}
	const struct fp_rollup *members = fp_rows_rollups(&compaction->rollups);
	size_t count = compaction->rollups.count;
	apply_caps(compaction, &compaction->names[FP_SCOPE_ROUTE]);
	for (size_t i = 0; i < count; i++) {
		bytes += (double)(members[i].summary.size + members[i].tree.size);
	}
	size_t most = fp_pending_change_sample_size(compaction->pending,
	                                            bytes / (double)FP_MAX(count, 1));
	staying.failed = !fp_fair_sample_draw(members, count, most, tier, &compaction->drawn);
	for (size_t i = 0; !staying.failed && i < compaction->drawn.count; i++) {
		fp_array_add(&staying, members[compaction->drawn.items[i].position]);
	}
	compaction->fetched = staying.items;
	bool ok = fp_check_buffer(compaction->error, &staying) &&
	          fp_fetch(compaction->store, staying.items, staying.count, NULL, add_member,
	                   compaction, compaction->error);
	fp_array_finish(&staying);
	return ok;
}

bool fp_compact(struct fp_store *store, const struct fp_windows *sources, struct fp_window target,
                struct fp_pending_change *pending, struct fp_error *error)
{
	struct compaction compaction = {store, sources, pending, error,
	                                .rollups.table = &fp_rollup_table};

	fp_pending_change_open(pending, target);
	bool ok = fp_check_buffer(error, sources) && fp_check_buffer(error, &pending->added);
	for (enum fp_scope scope = 0; ok && fp_scope_has_trees(scope); scope++) {
		ok = compact_trees(&compaction, scope) && compact_breakdowns(&compaction, scope);
	}
	ok = ok && compact_fair_sample(&compaction, target.tier);
	for (size_t i = 0; i < FP_COUNT_OF(compaction.names); i++) {
		fp_index_finish(&compaction.names[i]);
	}
	fp_rows_finish(&compaction.rollups);
	fp_array_finish(&compaction.drawn);
	fp_codec_finish(&compaction.codec);
	fp_cardinality_limiter_finish(&compaction.limiter);
	return ok;
}
