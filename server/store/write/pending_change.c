#include "server/store/write/pending_change.h"

#include <string.h>
#include <xxhash.h>

#include "server/store/prune.h"

/* A diff reads the tree of every route, so what bounds its time is the nodes of a whole window. */
#define WINDOW_NODES (4.0 * FP_MAX_ROLLUP_NODES)
#define LEAST_NODES 1024
#define TRACE_FACTOR 4
#define ROLLUP_HEAD_BYTES 100

const uint32_t fp_scope_caps[FP_SCOPE_COUNT] = {1, FP_MAX_ROUTES_IN_WINDOW, FP_MAX_HOSTS_IN_WINDOW};

uint64_t fp_rollup_key(const struct fp_rollup *rollup)
{
	const char *labels[] = {rollup->name, rollup->app, rollup->release, rollup->type};
	uint64_t key = rollup->scope * FP_KIND_COUNT + rollup->kind;

	for (size_t i = 0; i < FP_COUNT_OF(labels); i++) {
		key = XXH3_64bits_withSeed(labels[i], strlen(labels[i]) + 1, key);
	}
	return key;
}

void fp_pending_change_finish(struct fp_pending_change *pending)
{
	fp_array_finish(&pending->added);
	fp_array_finish(&pending->dropped);
	fp_array_finish(&pending->aggregated);
	fp_buffer_finish(&pending->record);
	fp_buffer_finish(&pending->tree);
	fp_buffer_finish(&pending->summary);
	fp_rows_finish(&pending->rollups);
	fp_codec_finish(&pending->codec);
	*pending = (struct fp_pending_change){0};
}

void fp_pending_change_open(struct fp_pending_change *pending, struct fp_window like)
{
	like.id = fp_random_id();
	like.parts = like.bytes = 0;
	fp_array_add(&pending->added, like);
	pending->rollups.table = &fp_rollup_table;
	/* Minutes fill the disk, but a query takes few of them. */
	pending->codec.for_rereading = like.tier > FP_TIER_MINUTE;
}

static enum fp_status encode_pruned(struct fp_pending_change *pending,
                                    const struct fp_profile *tree, uint32_t nodes)
{
	struct fp_builder pruned = {0};
	enum fp_status status = FP_OK;

	if (fp_prune_is_needed(tree, nodes)) {
		status = fp_prune(tree, nodes, &pruned);
		tree = &pruned.profile;
	}
	fp_buffer_clear(&pending->record);
	fp_buffer_clear(&pending->tree);
	status = status != FP_OK ? status : fp_record_encode(tree, &pending->record);
	fp_builder_finish(&pruned);
	return status != FP_OK ? status
	                       : fp_batch_encode(&pending->codec, NULL,
	                                         fp_buffer_bytes(&pending->record), &pending->tree);
}

static enum fp_status encode_tree(struct fp_pending_change *pending, const struct fp_profile *tree,
                                  double share)
{
	if (tree->node_count == 0) { /* its sources were damaged, and only its summary is left */
		fp_buffer_clear(&pending->tree);
		return FP_OK;
	}
	uint32_t nodes =
		(uint32_t)FP_MAX(LEAST_NODES, FP_MIN(share * WINDOW_NODES, FP_MAX_ROLLUP_NODES));
	enum fp_status status = encode_pruned(
		pending, tree, tree->kind == FP_KIND_TRACE ? TRACE_FACTOR * nodes : nodes);

	/* The fewest nodes fit in a batch, however long their names are. */
	return status == FP_TOO_LARGE ? encode_pruned(pending, tree, LEAST_NODES) : status;
}

bool fp_pending_change_add(struct fp_pending_change *pending, const struct fp_rollup *like,
                           const struct fp_profile *tree, const struct fp_summary *summary,
                           double window_wall_ns, struct fp_error *error)
{
	fp_buffer_clear(&pending->summary);
	fp_summary_encode(summary, &pending->summary);
	if (!fp_check_buffer(error, &pending->added) ||
	    !fp_check_buffer(error, &pending->summary) ||
	    !fp_check(error,
	              encode_tree(pending, tree, summary->sums.wall_ns / FP_MAX(window_wall_ns, 1)),
	              "cannot write a rollup")) {
		return false;
	}
	struct fp_window *window = &pending->added.items[pending->added.count - 1];
	struct fp_rollup rollup = *like;

	rollup.window = window->id;
	rollup.id = window->id + pending->rollups.count;
	rollup.summary = fp_buffer_bytes(&pending->summary);
	rollup.tree = fp_buffer_bytes(&pending->tree);
	window->parts += rollup.scope == FP_SCOPE_ALL ? summary->sums.parts : 0;
	window->bytes += rollup.summary.size + rollup.tree.size + ROLLUP_HEAD_BYTES;
	return fp_rows_add(&pending->rollups, &rollup, error);
}

bool fp_pending_change_get(const struct fp_pending_change *pending, struct fp_change *change,
                           struct fp_error *error)
{
	*change = (struct fp_change){
		.added = pending->added.items,
		.added_count = pending->added.count,
		.rollups = fp_rows_rollups(&pending->rollups),
		.rollup_count = pending->rollups.count,
		.dropped = pending->dropped.items,
		.dropped_count = pending->dropped.count,
		.aggregated = pending->aggregated.items,
		.aggregated_count = pending->aggregated.count,
	};
	return fp_check_buffer(error, &pending->added) &&
	       fp_check_buffer(error, &pending->dropped) &&
	       fp_check_buffer(error, &pending->aggregated);
}
