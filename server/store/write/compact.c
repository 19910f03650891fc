#include "server/store/write/compact.h"

#include <string.h>
#include <xxhash.h>

#include "server/store/damage.h"
#include "server/store/parallel_merge.h"
#include "server/store/write/cardinality_limiter.h"

struct name {
	uint64_t key;
	uint64_t parts;
};

struct compaction {
	struct fp_pending_change *pending;
	struct fp_error *error;
	struct fp_rows rollups;
	struct fp_cardinality_limiter limiter;
	double wall_ns[FP_KIND_COUNT];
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

static bool apply_cap(struct fp_rollup *rollups, size_t count, uint32_t cap, struct fp_error *error)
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
		fp_index_finish(&index);
		for (uint32_t i = 0; i < cap; i++) {
			names.failed |= fp_index_add(&index, names.items[i].key, i) == FP_NONE;
		}
		for (size_t i = 0; i < count; i++) {
			bool stays = fp_index_find(&index, name_key(&rollups[i])) != FP_NONE;
			rollups[i].name = stays ? rollups[i].name : FP_NAME_OTHER;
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
		if (!fp_summary_merge_encoded(&summary, pieces[i].rollup->summary)) {
			return fp_check(compaction->error, FP_CORRUPT, "cannot read a rollup");
		}
	}
	return fp_pending_change_add(compaction->pending, pieces->rollup, &merged->profile,
	                             &summary, compaction->wall_ns[pieces->rollup->kind],
	                             compaction->error);
}

static bool compact_scope(struct compaction *compaction, struct fp_store *store,
                          const struct fp_windows *sources, enum fp_scope scope)
{
	struct fp_error *error = compaction->error;
	struct fp_pieces pieces = {0};
	bool ok = fp_damage_scan_rollups(store, sources->items, sources->count, scope, NULL,
	                                 hold_rollup, compaction, error);
	struct fp_rollup *rollups = fp_rows_rollups(&compaction->rollups);

	ok = ok && (scope != FP_SCOPE_ALL ||
	            fp_cardinality_limiter_choose(&compaction->limiter, rollups,
	                                          compaction->rollups.count, error));
	ok = ok && apply_cap(rollups, compaction->rollups.count, fp_scope_caps[scope], error);
	for (size_t i = 0; ok && i < compaction->rollups.count; i++) {
		fp_cardinality_limiter_apply(&compaction->limiter, &rollups[i]);
		struct fp_piece piece = {&rollups[i], fp_rollup_key(&rollups[i])};
		fp_array_add(&pieces, piece);
	}
	ok = ok && fp_parallel_merge(store, &pieces, false, true, add_rollup, compaction, error);
	fp_array_finish(&pieces);
	fp_rows_finish(&compaction->rollups);
	return ok;
}

bool fp_compact(struct fp_store *store, const struct fp_windows *sources, struct fp_window target,
                struct fp_pending_change *pending, struct fp_error *error)
{
	struct compaction compaction = {
		.pending = pending, .error = error, .rollups.table = &fp_rollup_table};
	bool ok = fp_check_buffer(error, sources);

	fp_pending_change_open(pending, target);
	for (enum fp_scope scope = 0; ok && scope < FP_SCOPE_COUNT; scope++) {
		ok = compact_scope(&compaction, store, sources, scope);
	}
	fp_cardinality_limiter_finish(&compaction.limiter);
	return ok;
}
