#include "server/store/write/pending_change.h"

#include <string.h>
#include <xxhash.h>

#include "server/store/fair_sample.h"
#include "server/store/prune.h"

/* A diff reads the tree of every route, so what bounds its time is the nodes of a whole window. */
#define WINDOW_NODES (4.0 * FP_MAX_ROLLUP_NODES)
#define LEAST_NODES 1024
#define TRACE_FACTOR 4
#define ROLLUP_HEAD_BYTES 100

/* A breakdown's rows are its share of these, but at least the second number. */
#define WINDOW_COMBINATIONS (16.0 * FP_MAX_COMBINATIONS)
#define LEAST_COMBINATIONS 1024

/* The fair sample takes this share of the rest of its window, or these bytes if that is more. */
#define SAMPLE_SHARE 0.3
#define LEAST_SAMPLE_BYTES (32 << 10)
#define LEAST_MEMBERS 8

static const char writing[] = "cannot write a rollup";

const uint32_t fp_scope_caps[] = {1, FP_MAX_ROUTES_IN_WINDOW, FP_MAX_HOSTS_IN_WINDOW};
const uint32_t fp_fair_sample_sizes[FP_TIER_COUNT] = {256, 256, 512, 1024, 2048, 4096};

void fp_pending_change_finish(struct fp_pending_change *pending)
{
	fp_array_finish(&pending->added);
	fp_array_finish(&pending->dropped);
	fp_array_finish(&pending->aggregated);
	fp_buffer_finish(&pending->record);
	fp_buffer_finish(&pending->tree);
	fp_buffer_finish(&pending->summary);
	fp_rows_finish(&pending->rollups);
	fp_index_finish(&pending->given_way);
	fp_codec_finish(&pending->codec);
	*pending = (struct fp_pending_change){0};
}

void fp_pending_change_open(struct fp_pending_change *pending, struct fp_window like)
{
	like.id = fp_random_id();
	like.parts = like.bytes = 0;
	fp_array_add(&pending->added, like);
	pending->rollups.table = &fp_rollup_table;
	fp_index_finish(&pending->given_way);
	/* Minutes fill the disk, but a query takes few of them. */
	pending->codec.for_rereading = like.tier > FP_TIER_MINUTE;
}

static enum fp_status encode_batch(struct fp_pending_change *pending)
{
	fp_buffer_clear(&pending->tree);
	return fp_batch_encode(&pending->codec, NULL, fp_buffer_bytes(&pending->record),
	                       &pending->tree);
}

static enum fp_status encode_pruned(struct fp_pending_change *pending,
                                    const struct fp_profile *tree, uint32_t nodes)
{
	fp_buffer_clear(&pending->record);
	enum fp_status status = fp_prune_and_encode(tree, nodes, &pending->record);
	return status != FP_OK ? status : encode_batch(pending);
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

static struct fp_window *open_window(const struct fp_pending_change *pending)
{
	return &pending->added.items[pending->added.count - 1];
}

/* Its summary is in `pending->summary`. */
static bool add_rollup(struct fp_pending_change *pending, struct fp_rollup rollup,
                       struct fp_bytes tree, struct fp_error *error)
{
	if (!fp_check_buffer(error, &pending->added) ||
	    !fp_check_buffer(error, &pending->summary)) {
		return false;
	}
	struct fp_window *window = open_window(pending);

	rollup.window = window->id;
	rollup.id = window->id + pending->rollups.count;
	rollup.summary = fp_buffer_bytes(&pending->summary);
	rollup.tree = tree;
	if (rollup.scope == FP_SCOPE_ALL) {
		window->parts += (uint64_t)fp_summary_peek(rollup.summary).parts;
	}
	window->bytes += rollup.summary.size + rollup.tree.size + ROLLUP_HEAD_BYTES;
	return fp_rows_add(&pending->rollups, &rollup, error);
}

bool fp_pending_change_add(struct fp_pending_change *pending, const struct fp_rollup *like,
                           const struct fp_profile *tree, const struct fp_summary *summary,
                           double window_wall_ns, struct fp_error *error)
{
	double share = summary->sums.wall_ns / FP_MAX(window_wall_ns, 1);

	fp_buffer_clear(&pending->summary);
	fp_summary_encode(summary, &pending->summary);
	return fp_check(error, encode_tree(pending, tree, share), writing) &&
	       add_rollup(pending, *like, fp_buffer_bytes(&pending->tree), error);
}

bool fp_pending_change_add_breakdown(struct fp_pending_change *pending,
                                     const struct fp_rollup *like, struct fp_breakdown *breakdown,
                                     struct fp_error *error)
{
	struct fp_rollup rollup = *like;
	struct fp_summary total = {0};

	if (!fp_check_buffer(error, &pending->added)) {
		return false;
	}
	double share = breakdown->parts / (double)FP_MAX(open_window(pending)->parts, 1);
	double rows = FP_MAX(LEAST_COMBINATIONS,
	                     FP_MIN(share * WINDOW_COMBINATIONS, FP_MAX_COMBINATIONS));

	fp_buffer_clear(&pending->record);
	enum fp_status status = fp_breakdown_encode(breakdown, (uint32_t)rows, &pending->given_way,
	                                            XXH3_64bits(like->app, strlen(like->app)),
	                                            &total.sums, &pending->record);
	fp_buffer_clear(&pending->summary);
	fp_summary_encode(&total, &pending->summary);
	rollup.scope =
		fp_scope_has_trees(like->scope) ? fp_breakdown_scope(like->scope) : like->scope;
	return fp_check(error, status != FP_OK ? status : encode_batch(pending), writing) &&
	       (total.sums.parts == 0 || /* its sources were all damaged */
	        add_rollup(pending, rollup, fp_buffer_bytes(&pending->tree), error));
}

bool fp_pending_change_add_member(struct fp_pending_change *pending, const struct fp_rollup *member,
                                  struct fp_bytes batch, double weight, struct fp_error *error)
{
	struct fp_member head = fp_member_decode(member->summary);

	/* The next drawing hashes it, so it must not depend on the order in which sums were made.
	 */
	head.weight = (float)weight;
	fp_buffer_clear(&pending->summary);
	fp_member_encode(&head, &pending->summary);
	return add_rollup(pending, *member, batch, error);
}

size_t fp_pending_change_sample_size(const struct fp_pending_change *pending, double member_bytes)
{
	const struct fp_window *window = open_window(pending);
	double bytes = FP_MAX(SAMPLE_SHARE * (double)window->bytes,
	                      (double)(LEAST_SAMPLE_BYTES << window->tier >> 1));
	/* A quiet site keeps all its requests, and has no use for a copy in every tier. */
	size_t members = FP_MIN(window->parts >> (2 + window->tier),
	                        (size_t)(bytes / (member_bytes + ROLLUP_HEAD_BYTES)));

	return FP_MAX(LEAST_MEMBERS, FP_MIN(members, fp_fair_sample_sizes[window->tier]));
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
