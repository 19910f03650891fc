#include "server/store/parallel_merge.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <uv.h>

#include "server/store/damage.h"
#include "server/store/journal_entry.h"
#include "server/store/prune.h"

/* Trees are fetched about this many bytes at a time. A shared store is slow to ask. */
#define LOAD_BYTES (256 << 10)
#define SHARED_LOAD_BYTES (4 << 20)
#define BYTES_WORTH_THREADS (64 << 10)
#define MAX_THREADS 8

static const char merging[] = "cannot merge the rollups";

struct group {
	const struct fp_piece *first, *end;
	size_t bytes;
	struct fp_builder builder;
	atomic_bool merged;
};

FP_NAMED_ARRAY(groups, struct group);

struct merge {
	struct group *groups; /* the largest first, so that the threads end together */
	size_t count;
	size_t load_bytes, run_bytes;
	bool with_lines;
	atomic_bool failed;

	pthread_mutex_t lock; /* for these two */
	struct fp_store *store;
	size_t taken;

	/* For the caller's thread alone. */
	fp_merged_fn *visit;
	void *context;
	size_t visited;
};

struct worker {
	struct merge *merge;
	bool is_caller;
	struct group *group;
	const struct fp_piece *piece;
	uint32_t last_node_count; /* of its last group, which is a good guess at the next's */
	bool decoded;             /* the tree of `piece` was sound */
	bool failed;
	struct fp_error *error, own_error;
	struct fp_rows trees;
	struct fp_index tree_index;
	struct fp_unpacker unpacker;
	pthread_t thread;
};

static int by_group(const void *left, const void *right)
{
	const struct fp_piece *a = left;
	const struct fp_piece *b = right;

	return a->group != b->group ? FP_COMPARE(a->group, b->group)
	                            : FP_COMPARE(b->rollup->tree.size, a->rollup->tree.size);
}

static int largest_first(const void *left, const void *right)
{
	const struct group *a = left;
	const struct group *b = right;

	return a->bytes != b->bytes ? FP_COMPARE(b->bytes, a->bytes)
	                            : FP_COMPARE(a->first, b->first);
}

/* Returns the bytes of all their trees. */
static size_t list_groups(struct fp_pieces *pieces, struct groups *groups)
{
	struct group *group = NULL;
	size_t bytes = 0;

	fp_array_sort(pieces, by_group);
	for (size_t i = 0; i < pieces->count; i++) {
		const struct fp_piece *piece = pieces->items + i;
		if (group == NULL || piece->group != group->first->group) {
			group = fp_array_extend(groups, 1);
			if (group == NULL) {
				return 0;
			}
			group->first = piece;
		}
		group->end = piece + 1;
		group->bytes += piece->rollup->tree.size;
		bytes += piece->rollup->tree.size;
	}
	fp_array_sort(groups, largest_first);
	return bytes;
}

static bool hold_tree(void *context, const struct fp_rollup *rollup)
{
	struct worker *worker = context;

	if (fp_index_add(&worker->tree_index, rollup->id, (uint32_t)worker->trees.count) ==
	    FP_NONE) {
		return fp_check(worker->error, FP_NO_MEMORY, merging);
	}
	return fp_rows_add(&worker->trees, rollup, worker->error);
}

/* Fetches the worker's tree, and some of its next ones before the group `end`. */
static bool load(struct worker *worker, const struct group *end)
{
	const struct fp_piece *piece = worker->piece;
	const struct group *group = worker->group;
	struct merge *merge = worker->merge;
	FP_ARRAY(struct fp_rollup) wanted = {0};

	for (size_t bytes = 0; group < end && bytes < merge->load_bytes;) {
		fp_array_add(&wanted, *piece->rollup);
		bytes += piece->rollup->tree.size;
		if (++piece == group->end && ++group < end) {
			piece = group->first;
		}
	}
	fp_rows_finish(&worker->trees);
	fp_index_finish(&worker->tree_index);
	pthread_mutex_lock(&merge->lock);
	bool ok = fp_check_buffer(worker->error, &wanted) &&
	          merge->store->ops->trees(merge->store, wanted.items, wanted.count, hold_tree,
	                                   worker, worker->error);
	pthread_mutex_unlock(&merge->lock);
	fp_array_finish(&wanted);
	return ok;
}

static enum fp_status merge_tree(void *context, const struct fp_profile *profile,
                                 struct fp_bytes record)
{
	struct worker *worker = context;

	(void)record;
	worker->decoded = true;
	return fp_prune_and_merge(&worker->group->builder, profile, worker->piece->weight);
}

static bool merge_piece(struct worker *worker, const struct group *end)
{
	uint64_t id = worker->piece->rollup->id;

	if (worker->piece->rollup->tree.size == 0) { /* it was made from damaged trees */
		return true;
	}

	if (fp_index_find(&worker->tree_index, id) == FP_NONE && !load(worker, end)) {
		return false;
	}
	const struct fp_rollup *trees = fp_rows_rollups(&worker->trees);
	uint32_t at = fp_index_find(&worker->tree_index, id);
	worker->decoded = false;
	worker->unpacker.decoder.skips_lines = !worker->merge->with_lines;
	enum fp_status status =
		at >= worker->trees.count || trees[at].tree.size == 0
			? FP_CORRUPT
			: fp_batch_visit(&worker->unpacker.codec, &worker->unpacker.decoder,
	                                 trees[at].tree, merge_tree, worker);
	/* In a shared store, a tree that is missing may only be late in reaching this replica. */
	if (worker->decoded || (at == FP_NONE && worker->merge->store->shared)) {
		return fp_check(worker->error, status, merging);
	}
	return fp_damage_check(status, &fp_rollup_table, worker->piece->rollup, worker->error);
}

static void merge_group(struct worker *worker, struct group *group, const struct group *end)
{
	struct merge *merge = worker->merge;

	worker->group = group;
	for (worker->piece = group->first; worker->piece < group->end && !merge->failed;
	     worker->piece++) {
		if (!merge_piece(worker, end)) {
			merge->failed = worker->failed = true;
		}
		if (worker->piece == group->first && worker->piece + 1 < group->end) {
			fp_builder_expect(&group->builder, worker->last_node_count);
		}
	}
	/* The caller may keep them all, and the next group can use memory that is in the cache. */
	if (merge->count > 1) {
		worker->last_node_count = group->builder.profile.node_count;
		fp_builder_trim(&group->builder);
	}
	group->merged = !merge->failed;
}

/* In the order of the list, so that an answer does not depend on which thread was quicker. */
static bool visit_merged(struct merge *merge)
{
	bool ok = true;

	while (ok && merge->visited < merge->count && merge->groups[merge->visited].merged) {
		struct group *group = &merge->groups[merge->visited++];
		ok = merge->visit(merge->context, group->first, (size_t)(group->end - group->first),
		                  &group->builder);
		fp_builder_finish(&group->builder);
	}
	return ok;
}

/* Takes one group, or several that are small. Returns how many. */
static size_t take_run(struct worker *worker, struct group **first)
{
	struct merge *merge = worker->merge;
	size_t count = 0;

	pthread_mutex_lock(&merge->lock);
	*first = merge->groups + merge->taken;
	for (size_t bytes = 0; merge->taken < merge->count; merge->taken++, count++) {
		bytes += merge->groups[merge->taken].bytes;
		if (count > 0 && bytes > merge->run_bytes) {
			break;
		}
	}
	pthread_mutex_unlock(&merge->lock);
	return count;
}

static void *work(void *context)
{
	struct worker *worker = context;
	struct merge *merge = worker->merge;
	struct group *run = NULL;

	for (size_t count; !merge->failed && (count = take_run(worker, &run)) > 0;) {
		for (size_t i = 0; i < count && !merge->failed; i++) {
			merge_group(worker, &run[i], &run[count]);
			if (worker->is_caller && !merge->failed && !visit_merged(merge)) {
				merge->failed = true;
			}
		}
	}
	fp_rows_finish(&worker->trees);
	fp_index_finish(&worker->tree_index);
	fp_unpacker_finish(&worker->unpacker);
	return NULL;
}

static bool run_workers(struct merge *merge, size_t threads, struct fp_error *error)
{
	struct worker workers[MAX_THREADS];
	struct worker caller = {merge, true, .error = error, .trees.table = &fp_tree_table};
	size_t started = 0;

	for (; started + 1 < threads; started++) {
		struct worker *worker = &workers[started];
		*worker = (struct worker){merge, .error = &worker->own_error,
		                          .trees.table = &fp_tree_table};
		if (pthread_create(&worker->thread, NULL, work, worker) != 0) {
			break;
		}
	}
	work(&caller);
	while (started-- > 0) {
		pthread_join(workers[started].thread, NULL);
		if (workers[started].failed) {
			*error = workers[started].own_error;
		}
	}
	return !merge->failed && visit_merged(merge);
}

bool fp_parallel_merge(struct fp_store *store, struct fp_pieces *pieces, bool hurry,
                       bool with_lines, fp_merged_fn *visit, void *context, struct fp_error *error)
{
	struct groups groups = {0};
	size_t bytes = list_groups(pieces, &groups);
	struct merge merge = {
		.groups = groups.items,
		.count = groups.count,
		.with_lines = with_lines,
		.load_bytes = store->shared ? SHARED_LOAD_BYTES : LOAD_BYTES,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.store = store,
		.visit = visit,
		.context = context,
	};
	size_t threads =
		hurry && bytes > BYTES_WORTH_THREADS
			? FP_MIN(FP_MIN(uv_available_parallelism(), MAX_THREADS), merge.count)
			: 1;

	merge.run_bytes = FP_MIN(merge.load_bytes, bytes / FP_MAX(threads, 1));
	bool ok =
		fp_check(error, pieces->failed || groups.failed ? FP_NO_MEMORY : FP_OK, merging) &&
		(merge.count == 0 || run_workers(&merge, threads, error));
	for (size_t i = merge.visited; i < merge.count; i++) {
		fp_builder_finish(&merge.groups[i].builder);
	}
	fp_array_finish(&groups);
	return ok;
}
