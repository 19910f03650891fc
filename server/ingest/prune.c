#include "server/ingest/prune.h"

#include <stdlib.h>
#include <string.h>

/* Weights are ranked by the top bits of their doubles, which is to about 6%. */
#define RANK_SHIFT 48
#define LIGHTEST_RANK (0x3ff0000000000000 >> RANK_SHIFT)
#define RANK_COUNT 1280

struct pruning {
	const struct fp_profile *tree;
	struct fp_builder result;
	double *self, *total, *frame_self; /* weights */
	uint32_t *anchor;                  /* the deepest node at or above each one that stays */
	uint32_t *map;
};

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

	for (uint32_t i = 0; wall_ns != NULL && i < tree->node_count; i++) {
		pruning->total[i] = pruning->self[i] = wall_ns[i];
		pruning->frame_self[tree->frame[i]] += wall_ns[i];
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
		/* The map is only a mark here, for an anchor that has its {overflow}. */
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

	for (uint32_t i = 1; i < tree->node_count; i++) {
		if (pruning->anchor[i] != i && pruning->self[i] > 0) {
			uint64_t pair = (uint64_t)pruning->anchor[i] << 32 | tree->frame[i];
			counts[rank_of(pruning->frame_self[tree->frame[i]])] +=
				fp_index_add(&pairs, pair, i) >= i;
		}
	}
	fp_index_finish(&pairs);
	return cut_off(counts, room);
}

static void map_nodes(struct pruning *pruning, uint32_t least_function)
{
	const struct fp_frame overflow_frame = {
		.name = FP_NAME_OVERFLOW, .file = "", .kind = FP_FRAME_ENGINE};
	const struct fp_profile *tree = pruning->tree;
	struct fp_builder *result = &pruning->result;
	uint32_t *map = pruning->map;
	uint32_t overflow = fp_builder_frame(result, &overflow_frame);

	map[0] = 0;
	for (uint32_t i = 1; i < tree->node_count && result->status == FP_OK; i++) {
		const struct fp_frame *frame = &tree->frames[tree->frame[i]];
		if (pruning->anchor[i] == i) {
			map[i] = fp_builder_child(result, map[tree->parent[i]],
			                          fp_builder_frame(result, frame));
			continue;
		}
		map[i] = map[pruning->anchor[i]];
		if (result->profile.frame[map[i]] != overflow) {
			map[i] = fp_builder_child(result, map[i], overflow);
		}
		if (pruning->self[i] > 0 &&
		    rank_of(pruning->frame_self[tree->frame[i]]) >= least_function) {
			uint32_t own = fp_builder_frame(result, frame);
			map[i] = own == overflow ? map[i] : fp_builder_child(result, map[i], own);
		}
	}
}

/* The lightest spans become one of each kind, at the root. */
static bool fold_spans(struct fp_profile *tree)
{
	uint32_t counts[RANK_COUNT] = {0};

	for (uint32_t i = 0; i < tree->span_count; i++) {
		counts[rank_of(tree->spans[i].wall_ns)]++;
	}
	uint32_t least = cut_off(counts, FP_MAX_ROLLUP_SPANS - FP_SPAN_KIND_COUNT);
	for (uint32_t i = 0; i < tree->span_count; i++) {
		struct fp_span *span = &tree->spans[i];
		if (rank_of(span->wall_ns) < least) {
			span->text = FP_NAME_OVERFLOW;
			span->node = 0;
			span->most_in_request = 0;
		}
	}
	return least > 0;
}

enum fp_status fp_prune(struct fp_builder *builder, uint32_t max_nodes)
{
	struct fp_profile *tree = &builder->profile;
	size_t nodes = tree->node_count;
	bool too_many_nodes = nodes > max_nodes;

	if (builder->status != FP_OK ||
	    (!too_many_nodes && tree->span_count <= FP_MAX_ROLLUP_SPANS)) {
		return builder->status;
	}
	double *memory = calloc(3 * nodes + tree->frame_count, sizeof(double));
	if (memory == NULL) {
		return FP_NO_MEMORY;
	}
	struct pruning pruning = {
		.tree = tree,
		.self = memory,
		.total = memory + nodes,
		.anchor = (uint32_t *)(memory + 2 * nodes),
		.map = (uint32_t *)(memory + 2 * nodes) + nodes,
		.frame_self = memory + 3 * nodes,
	};
	tree->flags |= too_many_nodes ? FP_FLAG_PRUNED : 0;
	tree->flags |=
		tree->span_count > FP_MAX_ROLLUP_SPANS && fold_spans(tree) ? FP_FLAG_SPANS_CUT : 0;
	tree->event_count = 0;
	weigh(&pruning);
	uint32_t used = choose_paths(&pruning, too_many_nodes ? max_nodes * 2 / 5 : max_nodes);
	fp_builder_start(&pruning.result, tree, fp_profile_metrics(tree));
	map_nodes(&pruning, choose_functions(&pruning, max_nodes - FP_MIN(used, max_nodes)));
	fp_builder_add_mapped(&pruning.result, tree, pruning.map);
	free(memory);
	fp_builder_finish(builder);
	*builder = pruning.result;
	return builder->status;
}
