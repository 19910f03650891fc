/*
 * Nodes are matched by a hash of their paths. There are two shortcuts: copying the first profile
 * halves its time, and looking up only the nodes of a sampled request that have values saves a
 * quarter. A busy collector's trees don't fit in the cache, so memory is fetched ahead of its use.
 */
#include "proto/merge_nodes.h"

#include <stdlib.h>
#include <string.h>

#include "proto/builder_keys.h"

#define NODES_AHEAD 8

void *fp_builder_scratch(struct fp_builder *builder, struct fp_buffer *buffer, size_t size)
{
	void *memory = builder->status == FP_OK ? fp_buffer_reserve(buffer, size) : NULL;

	if (memory == NULL && builder->status == FP_OK) {
		builder->status = FP_NO_MEMORY;
	}
	return memory;
}

/* One sampled request has time in few of its nodes: the rest only lead to those, or to spans. */
static bool is_sparse(const struct fp_profile *profile)
{
	return profile->kind == FP_KIND_SAMPLE && profile->counters[FP_COUNTER_REQUESTS] <= 1;
}

static bool make_maps(struct fp_builder *builder, const struct fp_profile *source,
                      struct fp_merge_maps *maps)
{
	size_t nodes = source->node_count;
	size_t frames = source->frame_count;

	maps->paths = fp_builder_scratch(builder, &builder->merge_maps,
	                                 (nodes + frames) * (sizeof(uint64_t) + sizeof(uint32_t)) +
	                                         nodes * (sizeof(uint32_t) + 1) +
	                                         source->span_count * 2 * sizeof(uint64_t));
	if (maps->paths == NULL) {
		return false;
	}
	maps->span_hashes = maps->paths + nodes;
	maps->frame_ns = (double *)(maps->span_hashes + source->span_count);
	maps->nodes = (uint32_t *)(maps->frame_ns + frames);
	maps->frames = maps->nodes + nodes;
	maps->wanted = maps->frames + frames;
	maps->spans = maps->wanted + nodes + source->span_count;
	maps->needed = (bool *)(maps->spans + source->span_count);
	memset(maps->nodes, 0xff, (nodes + frames) * sizeof(uint32_t));
	maps->nodes[0] = 0;
	return true;
}

static void find_paths(const struct fp_profile *source, const struct fp_merge_maps *maps)
{
	memset(maps->needed, true, source->node_count);
	maps->paths[0] = 0;
	for (uint32_t i = 1; i < source->node_count; i++) {
		maps->paths[i] = fp_path_id(maps->paths[source->parent[i]],
		                            source->frames[source->frame[i]].id);
	}
}

/* The nodes that have a value, and the leaves that have no span. */
static void list_sparse_nodes(const struct fp_profile *source, struct fp_merge_maps *maps)
{
	const uint32_t count = source->node_count;
	const uint32_t *parent = source->parent;
	bool *restrict needed = maps->needed;
	uint32_t wanted = 0;

	for (uint32_t node = 1; node < count; node++) {
		needed[parent[node]] = false;
	}
	for (uint32_t i = 0; i < source->span_count; i++) {
		needed[source->spans[i].node] = false;
	}
	for (int metric = 0; metric < FP_METRIC_COUNT; metric++) {
		const double *values = source->self[metric];
		for (uint32_t node = 0; values != NULL && node < count; node++) {
			needed[node] |= values[node] != 0;
		}
	}
	for (uint32_t node = 1; node < count; node++) {
		maps->wanted[wanted] = node;
		wanted += needed[node];
	}
	maps->wanted_count = wanted;
	maps->is_listed = true;
}

static uint64_t shortcut_of(const struct fp_profile *source, const struct fp_merge_maps *maps,
                            uint32_t span)
{
	return fp_span_shortcut(maps->span_hashes[span], maps->paths[source->spans[span].node]);
}

/* A route runs the same queries again and again. Returns `wanted` with the nodes of new ones. */
static uint32_t find_spans(const struct fp_builder *builder, const struct fp_profile *source,
                           const struct fp_merge_maps *maps, uint32_t wanted)
{
	for (uint32_t i = 0; i < source->span_count; i++) {
		fp_index_prefetch(&builder->span_shortcuts, shortcut_of(source, maps, i));
	}
	for (uint32_t i = 0; maps->next != NULL && i < source->span_count; i++) {
		fp_index_prefetch(&maps->next->span_shortcuts, shortcut_of(source, maps, i));
	}
	for (uint32_t i = 0; i < source->span_count; i++) {
		maps->spans[i] =
			fp_index_find(&builder->span_shortcuts, shortcut_of(source, maps, i));
		if (maps->spans[i] != FP_NONE) {
			__builtin_prefetch(&builder->profile.spans[maps->spans[i]].wall_ns);
		} else {
			maps->wanted[wanted++] = source->spans[i].node;
		}
	}
	return wanted;
}

void fp_nodes_add_sparse_spans(struct fp_builder *builder, const struct fp_profile *source,
                               const struct fp_merge_maps *maps, double weight)
{
	for (uint32_t i = 0; i < source->span_count && builder->status == FP_OK; i++) {
		struct fp_span span = source->spans[i];
		span.count *= weight;
		span.wall_ns *= weight;
		if (maps->spans[i] != FP_NONE) {
			fp_span_add(&builder->profile.spans[maps->spans[i]], &span);
			continue;
		}
		span.node = maps->nodes[span.node];
		uint32_t added = fp_builder_hashed_span(builder, &span, maps->span_hashes[i]);
		if (builder->status == FP_OK &&
		    fp_index_add(&builder->span_shortcuts, shortcut_of(source, maps, i), added) ==
		            FP_NONE) {
			builder->status = FP_NO_MEMORY;
		}
	}
}

/*
 * A path that is there has its callers there too, so a node with nothing of its own is not looked
 * up unless a callee is missing. That spares most of the cache misses of a busy collector.
 * Returns whether nothing is missing.
 */
static bool find_sparse_nodes(const struct fp_builder *builder, const struct fp_profile *source,
                              const struct fp_merge_maps *maps)
{
	const uint32_t *parent = source->parent;
	bool *restrict needed = maps->needed;
	bool found_all = true;

	for (uint32_t i = 0; i < maps->wanted_count; i++) {
		fp_index_prefetch(&builder->node_index, maps->paths[maps->wanted[i]]);
	}
	for (uint32_t i = 0; maps->next != NULL && i < maps->wanted_count; i++) {
		fp_index_prefetch(&maps->next->node_index, maps->paths[maps->wanted[i]]);
	}
	const uint32_t wanted = find_spans(builder, source, maps, maps->wanted_count);
	memset(needed, false, source->node_count);
	for (uint32_t i = 0; i < wanted; i++) {
		needed[maps->wanted[i]] = true;
	}
	for (uint32_t i = 0; i < wanted; i++) {
		for (uint32_t node = maps->wanted[i]; maps->nodes[node] == FP_NONE;
		     node = parent[node]) {
			maps->nodes[node] = fp_index_find(&builder->node_index, maps->paths[node]);
			/* A caller that is needed is looked up in its own turn. */
			bool is_missing = maps->nodes[node] == FP_NONE;
			found_all &= !is_missing;
			if (is_missing) {
				fp_index_prefetch(&builder->frame_index,
				                  source->frames[source->frame[node]].id);
				fp_index_prefetch(&builder->node_index, maps->paths[parent[node]]);
			}
			if (!is_missing || needed[parent[node]]) {
				break;
			}
			needed[parent[node]] = true;
		}
	}
	return found_all;
}

static uint32_t map_frame(struct fp_builder *builder, const struct fp_profile *source,
                          const struct fp_merge_maps *maps, uint32_t node)
{
	uint32_t *frame = &maps->frames[source->frame[node]];

	if (*frame == FP_NONE) {
		*frame = fp_builder_frame(builder, &source->frames[source->frame[node]]);
	}
	return *frame;
}

/* Whether no two siblings are one function, which a record is free to have. */
static bool has_distinct_paths(struct fp_builder *builder, const struct fp_profile *source,
                               const struct fp_merge_maps *maps)
{
	const uint32_t count = source->node_count;
	uint32_t *last_child = calloc((size_t)count + source->frame_count + 1, sizeof(uint32_t));
	uint32_t *earlier_sibling = maps->wanted;
	bool distinct = true;

	if (last_child == NULL) {
		return false;
	}
	for (uint32_t node = 1; node < count; node++) {
		map_frame(builder, source, maps, node);
		earlier_sibling[node] = last_child[source->parent[node]];
		last_child[source->parent[node]] = node;
	}
	uint32_t *seen_under = last_child + count; /* for each frame, a parent plus 1 */
	for (uint32_t parent = 0; parent < count; parent++) {
		for (uint32_t node = last_child[parent]; node != 0; node = earlier_sibling[node]) {
			uint32_t *seen = &seen_under[maps->frames[source->frame[node]]];
			distinct &= *seen != parent + 1;
			*seen = parent + 1;
		}
	}
	free(last_child);
	return distinct;
}

/* The first profile needs no look-ups, and is often the only one. */
static void copy_nodes(struct fp_builder *builder, const struct fp_profile *source,
                       const struct fp_merge_maps *maps)
{
	for (uint32_t node = 1; node < source->node_count; node++) {
		maps->nodes[node] = fp_builder_append(builder, source->parent[node],
		                                      maps->frames[source->frame[node]]);
	}
}

static uint32_t add_node(struct fp_builder *builder, const struct fp_profile *source,
                         const struct fp_merge_maps *maps, uint32_t node)
{
	return fp_builder_child_at(builder, maps->nodes[source->parent[node]],
	                           map_frame(builder, source, maps, node), maps->paths[node]);
}

static void map_nodes(struct fp_builder *builder, const struct fp_profile *source,
                      const struct fp_merge_maps *maps)
{
	for (uint32_t i = 1; i < source->node_count && builder->status == FP_OK; i++) {
		if (!maps->needed[i] || maps->nodes[i] != FP_NONE) {
			continue;
		}
		/* Similar requests list their paths in the same order, so try the next node first.
		 */
		uint32_t next = maps->nodes[i - 1] + 1;
		if (next < builder->profile.node_count && builder->paths[next] == maps->paths[i]) {
			maps->nodes[i] = next;
			continue;
		}
		fp_index_prefetch(&builder->node_index,
		                  maps->paths[FP_MIN(i + NODES_AHEAD, source->node_count - 1)]);
		uint32_t known = fp_index_find(&builder->node_index, maps->paths[i]);
		maps->nodes[i] = known != FP_NONE ? known : add_node(builder, source, maps, i);
	}
}

/* Starts to fetch what the merge will add to, so that the waits for memory overlap. */
static void prefetch_targets(const struct fp_builder *builder, const struct fp_merge_maps *maps)
{
	const struct fp_profile *sum = &builder->profile;

	for (int metric = 0; metric < FP_METRIC_COUNT; metric++) {
		const double *sums = sum->self[metric];
		for (uint32_t i = 0; sums != NULL && i < maps->wanted_count; i++) {
			__builtin_prefetch(&sums[maps->nodes[maps->wanted[i]]]);
		}
	}
	for (uint32_t i = 0; sum->call_line != NULL && i < maps->wanted_count; i++) {
		__builtin_prefetch(&sum->parent[maps->nodes[maps->wanted[i]]]);
	}
}

static void map_sparse_nodes(struct fp_builder *builder, const struct fp_profile *source,
                             struct fp_merge_maps *maps, const struct fp_merge_maps *earlier)
{
	if (earlier->is_listed) {
		maps->paths = earlier->paths;
		maps->wanted = earlier->wanted;
		maps->wanted_count = earlier->wanted_count;
		maps->is_listed = true;
	} else {
		find_paths(source, maps);
		list_sparse_nodes(source, maps);
	}
	if (!find_sparse_nodes(builder, source, maps)) {
		for (uint32_t node = 1; node < source->node_count; node++) {
			if (maps->needed[node] && maps->nodes[node] == FP_NONE) {
				maps->nodes[node] = add_node(builder, source, maps, node);
			}
		}
	}
	if (builder->status == FP_OK) {
		prefetch_targets(builder, maps);
	}
}

bool fp_nodes_match(struct fp_builder *builder, const struct fp_profile *source, bool is_first,
                    struct fp_merge_maps *maps, const struct fp_merge_maps *earlier)
{
	if (!is_first) {
		fp_builder_index(builder);
	}
	if (!make_maps(builder, source, maps)) {
		return false;
	}
	if (earlier->span_hashes != NULL) {
		maps->span_hashes = earlier->span_hashes;
	}
	for (uint32_t i = 0; earlier->span_hashes == NULL && i < source->span_count; i++) {
		maps->span_hashes[i] = fp_span_hash(&source->spans[i]);
	}
	if (is_first && has_distinct_paths(builder, source, maps)) {
		copy_nodes(builder, source, maps);
	} else if (!is_first && is_sparse(source)) {
		map_sparse_nodes(builder, source, maps, earlier);
	} else {
		fp_builder_index(builder);
		find_paths(source, maps);
		map_nodes(builder, source, maps);
	}
	return builder->status == FP_OK;
}
