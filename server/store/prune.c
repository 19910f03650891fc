#include "server/store/prune.h"

#include <stdlib.h>
#include <string.h>

#include "proto/record.h"

/* Weights are ranked by the top bits of their doubles, which is to about 6%. */
#define RANK_SHIFT 48
#define LIGHTEST_RANK (0x3ff0000000000000 >> RANK_SHIFT)
#define RANK_COUNT 1280

#define NODES_IN_A_PAIR 8 /* of an anchor and a function, at a generous guess */

/* Of a node, frame or span in a builder, with its index and its room to grow. */
#define ENTRY_BYTES 96

struct pruning {
	const struct fp_profile *tree;
	struct fp_builder *result;
	struct fp_frame overflow_frame;

	/* For each node of the tree. */
	double *total;
	uint32_t *anchor;   /* the deepest node at or above it that stays */
	uint32_t *map;      /* its node in the result */
	uint32_t *overflow; /* the result's {overflow} under it, or 0 */

	/* For each frame. */
	double *frame_self;
	uint32_t *frame_rank, *frame_map;
};

static bool has_own_time(const struct pruning *pruning, uint32_t node)
{
	const double *wall_ns = pruning->tree->self[FP_METRIC_WALL_NS];
	return wall_ns != NULL && (pruning->anchor[node] != node) & (wall_ns[node] > 0);
}

static uint32_t rank_of(double weight)
{
	uint64_t bits = 0;
	weight = FP_MAX(weight, 1);
	memcpy(&bits, &weight, sizeof(bits));
	return (uint32_t)FP_MIN((bits >> RANK_SHIFT) - LIGHTEST_RANK, RANK_COUNT - 1);
}

/* The lowest rank from which no more than `room` are counted. */
static uint32_t cut_off(const uint32_t counts[RANK_COUNT], uint32_t room)
{
	uint32_t rank = RANK_COUNT;
	for (; rank > 0 && counts[rank - 1] <= room; rank--) {
		room -= counts[rank - 1];
	}
	return rank;
}

static void weigh(struct pruning *pruning)
{
	const struct fp_profile *tree = pruning->tree;
	const double *wall_ns = tree->self[FP_METRIC_WALL_NS];
	uint64_t overflow_id = pruning->overflow_frame.id;

	for (uint32_t i = 0; wall_ns != NULL && i < tree->node_count; i++) {
		pruning->total[i] = wall_ns[i];
		pruning->frame_self[tree->frame[i]] += wall_ns[i];
	}
	for (uint32_t i = 0; i < tree->frame_count; i++) {
		bool overflow =
			tree->frames[i].id == overflow_id; /* which needs no node of its own */
		pruning->frame_rank[i] = overflow ? 0 : rank_of(pruning->frame_self[i]);
	}
	for (uint32_t i = 0; i < tree->span_count; i++) {
		pruning->total[tree->spans[i].node] += tree->spans[i].wall_ns;
	}
	for (uint32_t i = tree->node_count - 1; i > 0; i--) {
		pruning->total[tree->parent[i]] += pruning->total[i];
	}
}

/* Sets the anchors for about `room` nodes, and returns how many more the {overflow}s will take. */
static uint32_t choose_paths(struct pruning *pruning, uint32_t room)
{
	const struct fp_profile *tree = pruning->tree;
	uint32_t counts[RANK_COUNT] = {0};
	uint32_t used = 1;

	for (uint32_t i = 1; i < tree->node_count; i++) {
		counts[rank_of(pruning->total[i])]++;
	}
	uint32_t least = cut_off(counts, room);
	for (uint32_t i = 1; i < tree->node_count; i++) {
		uint32_t above = pruning->anchor[tree->parent[i]];
		bool stays = above == tree->parent[i] && rank_of(pruning->total[i]) >= least;
		pruning->anchor[i] = stays ? i : above;
		/* The map is only a high-water mark here, for an anchor that has its {overflow}. */
		used += stays || pruning->map[above] == 0;
		pruning->map[above] |= !stays;
	}
	return used;
}

/* The rank from which a function keeps nodes of its own under each {overflow}. */
static uint32_t choose_functions(struct pruning *pruning, uint32_t room)
{
	const struct fp_profile *tree = pruning->tree;
	uint32_t counts[RANK_COUNT] = {0};
	struct fp_index pairs = {0};

	/* Counting distinct pairs is slow, so it is done only for functions that stand a chance. */
	for (uint32_t i = 1; i < tree->node_count; i++) {
		counts[pruning->frame_rank[tree->frame[i]]] += has_own_time(pruning, i);
	}
	uint32_t least = cut_off(counts, NODES_IN_A_PAIR * room);
	memset(counts, 0, sizeof(counts));
	for (uint32_t i = 1; i < tree->node_count; i++) {
		uint32_t rank = pruning->frame_rank[tree->frame[i]];
		if (rank >= least && has_own_time(pruning, i)) {
			uint64_t pair = (uint64_t)pruning->anchor[i] << 32 | tree->frame[i];
			counts[rank] += fp_index_add(&pairs, pair, i) >= i;
		}
	}
	fp_index_finish(&pairs);
	uint32_t fitting = cut_off(counts, room);
	return FP_MAX(least, fitting);
}

/* The {overflow} under a node of the result, unless it is one itself. */
static uint32_t add_overflow(struct pruning *pruning, uint32_t parent)
{
	struct fp_builder *result = pruning->result;
	uint32_t frame = fp_builder_frame(result, &pruning->overflow_frame);

	return result->profile.frame[parent] == frame ? parent
	                                              : fp_builder_child(result, parent, frame);
}

static uint32_t add_child(struct pruning *pruning, uint32_t parent, uint32_t frame)
{
	const struct fp_frame *original = &pruning->tree->frames[frame];
	uint32_t *copy = &pruning->frame_map[frame];

	if (original->id == pruning->overflow_frame.id) {
		return add_overflow(pruning, parent);
	}
	*copy = *copy != 0 ? *copy : fp_builder_frame(pruning->result, original);
	return fp_builder_child(pruning->result, parent, *copy);
}

static void map_nodes(struct pruning *pruning, uint32_t least_function)
{
	const struct fp_profile *tree = pruning->tree;
	struct fp_builder *result = pruning->result;
	uint32_t *map = pruning->map;

	map[0] = 0;
	for (uint32_t i = 1; i < tree->node_count && result->status == FP_OK; i++) {
		uint32_t anchor = pruning->anchor[i];
		uint32_t *under = &pruning->overflow[anchor];
		if (anchor == i) {
			map[i] = add_child(pruning, map[tree->parent[i]], tree->frame[i]);
			continue;
		}
		if (*under == 0) {
			*under = add_overflow(pruning, map[anchor]);
		}
		bool named = pruning->frame_rank[tree->frame[i]] >= least_function &&
		             has_own_time(pruning, i);
		map[i] = named ? add_child(pruning, *under, tree->frame[i]) : *under;
	}
}

/* The lightest spans become one of each kind, at the root. */
static void add_spans(struct pruning *pruning)
{
	const struct fp_profile *tree = pruning->tree;
	uint32_t counts[RANK_COUNT] = {0};

	for (uint32_t i = 0; i < tree->span_count; i++) {
		counts[rank_of(tree->spans[i].wall_ns)]++;
	}
	uint32_t least = cut_off(counts, FP_MAX_ROLLUP_SPANS - FP_SPAN_KIND_COUNT);
	for (uint32_t i = 0; i < tree->span_count; i++) {
		const struct fp_span *span = &tree->spans[i];
		if (rank_of(span->wall_ns) >= least) {
			fp_builder_mapped_span(pruning->result, tree, span, pruning->map);
			continue;
		}
		pruning->result->profile.flags |= FP_FLAG_SPANS_CUT;
		fp_builder_span(pruning->result,
		                &(struct fp_span){FP_NAME_OVERFLOW, span->kind,
		                                  .count = span->count, .wall_ns = span->wall_ns});
	}
}

/* A copy of the lines in which the lightest, past `most`, are at no known line. */
static struct fp_line *blur_lines(const struct fp_profile *tree, uint32_t most)
{
	struct fp_line *lines = calloc(tree->line_count + 1, sizeof(*lines));
	uint32_t counts[RANK_COUNT] = {0};

	for (uint32_t i = 0; i < tree->line_count; i++) {
		counts[rank_of(tree->lines[i].values[FP_LINE_WALL_NS])]++;
	}
	uint32_t least = cut_off(counts, most);
	for (uint32_t i = 0; lines != NULL && i < tree->line_count; i++) {
		lines[i] = tree->lines[i];
		lines[i].line =
			rank_of(lines[i].values[FP_LINE_WALL_NS]) >= least ? lines[i].line : 0;
	}
	return lines;
}

bool fp_prune_is_needed(const struct fp_profile *tree, uint32_t max_nodes)
{
	return tree->node_count > max_nodes || tree->span_count > FP_MAX_ROLLUP_SPANS ||
	       tree->line_count > 3 * (size_t)max_nodes;
}

enum fp_status fp_prune(const struct fp_profile *tree, uint32_t max_nodes,
                        struct fp_builder *result)
{
	size_t nodes = tree->node_count;
	size_t frames = tree->frame_count;
	double *weights = calloc(nodes + frames, sizeof(*weights));
	uint32_t *numbers = calloc(3 * nodes + 2 * frames, sizeof(*numbers));
	struct fp_line *lines = blur_lines(tree, max_nodes);

	if (weights == NULL || numbers == NULL || lines == NULL) {
		free(lines);
		free(weights);
		free(numbers);
		return FP_NO_MEMORY;
	}
	struct pruning pruning = {
		.tree = tree,
		.result = result,
		.overflow_frame = {fp_frame_id(FP_FRAME_ENGINE, FP_NAME_OVERFLOW, ""),
	                           FP_NAME_OVERFLOW, "", .kind = FP_FRAME_ENGINE},
		.total = weights,
		.frame_self = weights + nodes,
		.anchor = numbers,
		.map = numbers + nodes,
		.overflow = numbers + 2 * nodes,
		.frame_rank = numbers + 3 * nodes,
		.frame_map = numbers + 3 * nodes + frames,
	};
	struct fp_profile values = *tree;

	values.flags |= nodes > max_nodes ? FP_FLAG_PRUNED : 0;
	values.lines = lines;
	values.span_count = values.event_count = 0;
	weigh(&pruning);
	uint32_t used = choose_paths(&pruning, nodes > max_nodes ? max_nodes / 3 : max_nodes);
	fp_builder_start(result, &values, fp_profile_metrics(tree));
	map_nodes(&pruning, choose_functions(&pruning, max_nodes - FP_MIN(used, max_nodes)));
	fp_builder_add_mapped(result, &values, pruning.map);
	add_spans(&pruning);
	free(lines);
	free(weights);
	free(numbers);
	return result->status;
}

enum fp_status fp_prune_and_encode(const struct fp_profile *tree, uint32_t max_nodes,
                                   struct fp_buffer *out)
{
	struct fp_builder pruned = {0};
	enum fp_status status = FP_OK;

	if (fp_prune_is_needed(tree, max_nodes)) {
		status = fp_prune(tree, max_nodes, &pruned);
		tree = &pruned.profile;
	}
	status = status != FP_OK ? status : fp_record_encode(tree, out);
	fp_builder_finish(&pruned);
	return status;
}

size_t fp_tree_bytes(const struct fp_profile *tree)
{
	return ((size_t)tree->node_count + tree->frame_count + tree->span_count +
	        tree->line_count) *
	       ENTRY_BYTES;
}

enum fp_status fp_prune_and_merge(struct fp_builder *sum, const struct fp_profile *rollup,
                                  double weight)
{
	size_t bytes = fp_tree_bytes(&sum->profile) + sum->strings.all_bytes;

	if (sum->status == FP_OK && bytes > 0 && bytes + fp_tree_bytes(rollup) > FP_MERGING_BYTES) {
		struct fp_builder pruned = {0};
		pruned.status = fp_prune(&sum->profile, 4 * FP_MAX_ROLLUP_NODES, &pruned);
		fp_builder_finish(sum);
		*sum = pruned;
	}
	return fp_builder_merge_weighted(sum, rollup, weight);
}
