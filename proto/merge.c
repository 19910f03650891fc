/*
 * The builder's operations on whole profiles. A merge matches nodes by a hash of their paths. It
 * has two shortcuts: copying the first profile halves its time, and looking up only the nodes of a
 * sampled request that have values saves a quarter.
 */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "proto/column.h"
#include "proto/merge_lines.h"

#define NODES_AHEAD 8

static void *scratch(struct fp_builder *builder, struct fp_buffer *buffer, size_t size)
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

/* The nodes that are not left out, listed once so that no loop over them has a branch. */
struct mapped {
	const uint32_t *node_map;
	uint32_t *nodes;
	uint32_t count;
	bool is_whole; /* it is a merge, and no node is left out */
};

static struct mapped list_mapped(const struct fp_profile *source, const uint32_t *node_map,
                                 uint32_t *nodes)
{
	uint32_t count = 0;

	for (uint32_t node = 0; node < source->node_count; node++) {
		nodes[count] = node;
		count += node_map[node] != FP_NONE;
	}
	return (struct mapped){node_map, nodes, count, false};
}

/* Where many nodes go to one, it goes node by node, so that the columns' additions overlap. */
static void add_values(struct fp_profile *sum, const struct fp_profile *source,
                       struct mapped mapped, double weight)
{
	const double *from[FP_METRIC_COUNT];
	double *to[FP_METRIC_COUNT];
	int shared = 0;

	for (int metric = 0; metric < FP_METRIC_COUNT; metric++) {
		from[shared] = source->self[metric];
		to[shared] = sum->self[metric];
		shared += from[shared] != NULL && to[shared] != NULL;
	}
	/* In a merge of a whole tree each target comes once, and some columns are all zeros. */
	for (int column = 0; mapped.is_whole && column < shared; column++) {
		const double *restrict values = from[column];
		double *restrict sums = to[column];
		for (uint32_t node = fp_values_are_zeros(values, mapped.count) ? mapped.count : 0;
		     node < mapped.count; node++) {
			sums[mapped.node_map[node]] += values[node] * weight;
		}
	}
	for (uint32_t i = 0; !mapped.is_whole && i < mapped.count; i++) {
		uint32_t node = mapped.nodes[i];
		uint32_t target = mapped.node_map[node];
		for (int column = 0; column < shared; column++) {
			to[column][target] += from[column][node] * weight;
		}
	}
}

static void add_events(struct fp_builder *builder, const struct fp_profile *source,
                       const uint32_t *node_map, const uint32_t *span_map)
{
	struct fp_profile *sum = &builder->profile;

	sum->events =
		scratch(builder, &builder->events, source->event_count * sizeof(*sum->events));
	for (uint32_t i = 0; sum->events != NULL && i < source->event_count; i++) {
		struct fp_event event = source->events[i];
		bool is_call = event.span == FP_NONE;
		if (node_map[event.node] != FP_NONE &&
		    (is_call || span_map[event.span] != FP_NONE)) {
			event.node = node_map[event.node];
			event.span = is_call ? FP_NONE : span_map[event.span];
			sum->events[sum->event_count++] = event;
		}
	}
}

enum purpose {
	FIRST_MERGE,
	LATER_MERGE,
	TRANSFORM, /* the nodes may have new paths */
};

static struct mapped add(struct fp_builder *builder, const struct fp_profile *source,
                         const uint32_t *node_map, double weight, enum purpose purpose)
{
	uint32_t *span_map =
		scratch(builder, &builder->add_maps,
	                ((size_t)source->span_count + source->node_count) * sizeof(uint32_t));
	if (span_map == NULL) {
		return (struct mapped){0};
	}
	struct mapped mapped = list_mapped(source, node_map, span_map + source->span_count);
	mapped.is_whole = purpose != TRANSFORM && mapped.count == source->node_count;
	add_values(&builder->profile, source, mapped, weight);
	for (uint32_t i = 0; i < source->span_count; i++) {
		struct fp_span span = source->spans[i];
		span.node = node_map[span.node];
		span.count *= weight;
		span.wall_ns *= weight;
		span_map[i] = span.node == FP_NONE ? FP_NONE
		              : purpose == TRANSFORM
		                      ? fp_builder_mapped_span(builder, source, &source->spans[i],
		                                               node_map)
		                      : fp_builder_span(builder, &span);
	}
	builder->profile.event_count = 0;
	if (purpose != LATER_MERGE && source->event_count > 0) {
		add_events(builder, source, node_map, span_map);
	}
	return mapped;
}

void fp_builder_add_mapped(struct fp_builder *builder, const struct fp_profile *source,
                           const uint32_t *node_map)
{
	add(builder, source, node_map, 1, TRANSFORM);
	if (builder->profile.call_line != NULL && builder->status == FP_OK) {
		fp_lines_add_mapped(builder, source, node_map);
	}
}

/* One request, or a stretch of one, is enough to work the squares out. */
static bool squares_follow(const struct fp_profile *profile)
{
	return profile->self[FP_METRIC_WALL_SQUARES] == NULL &&
	       profile->self[FP_METRIC_WALL_NS] != NULL &&
	       profile->counters[FP_COUNTER_REQUESTS] <= 1;
}

static uint32_t mergeable_metrics(const struct fp_profile *profile)
{
	return fp_profile_metrics(profile) |
	       (squares_follow(profile) ? FP_BIT(FP_METRIC_WALL_SQUARES) : 0);
}

/* Each node takes its share of the square of its frame's time. */
static void add_squares(double *squares, const struct fp_profile *source, struct mapped mapped,
                        double weight, double *frame_ns)
{
	const double *wall_ns = source->self[FP_METRIC_WALL_NS];

	memset(frame_ns, 0, source->frame_count * sizeof(*frame_ns));
	for (uint32_t i = 0; i < mapped.count; i++) {
		frame_ns[source->frame[mapped.nodes[i]]] += wall_ns[mapped.nodes[i]];
	}
	for (uint32_t i = 0; i < mapped.count; i++) {
		uint32_t node = mapped.nodes[i];
		double square_us = wall_ns[node] * frame_ns[source->frame[node]] * 1e-6;
		/* Whole numbers add up the same in any order. */
		squares[mapped.node_map[node]] +=
			(square_us < 0x1p52 ? (double)llrint(square_us) : square_us) * weight;
	}
}

static void keep_common_labels(struct fp_profile *sum, const struct fp_profile *source)
{
	uint32_t kept = 0;

	for (uint32_t i = 0; i < sum->label_count; i++) {
		const char *value =
			fp_label_find(source->labels, source->label_count, sum->labels[i].key);
		if (strcmp(value, sum->labels[i].value) == 0) {
			sum->labels[kept++] = sum->labels[i];
		}
	}
	sum->label_count = kept;
}

static bool differ_in(const struct fp_profile *one, const struct fp_profile *other, const char *key)
{
	return strcmp(fp_label_find(one->labels, one->label_count, key),
	              fp_label_find(other->labels, other->label_count, key)) != 0;
}

static void merge_heads(struct fp_profile *sum, const struct fp_profile *source, double weight)
{
	/* These two claim something of the whole, so they hold only if they hold for each part. */
	const uint32_t of_all = FP_FLAG_PROGRESS | FP_FLAG_SPANS;
	uint32_t metrics = mergeable_metrics(source);

	sum->flags = ((sum->flags | source->flags) & ~of_all) | (sum->flags & source->flags);
	sum->start_unix_us = FP_MIN(sum->start_unix_us, source->start_unix_us);
	if (memcmp(sum->id, source->id, FP_ID_BYTES) != 0) {
		memset(sum->id, 0, FP_ID_BYTES);
		sum->http_status = 0;
		sum->method = "";
		sum->trace_request = 0;
		sum->trace = (struct fp_trace_context){0};
	} else if (fp_trace_has_id(&source->trace)) {
		sum->trace = source->trace;
	}
	if (differ_in(sum, source, "release") || differ_in(sum, source, "app")) {
		sum->flags |= FP_FLAG_MIXED_CODE;
	}
	keep_common_labels(sum, source);
	sum->counter_mask &= source->counter_mask;
	for (int i = 0; i < FP_COUNTER_COUNT; i++) {
		bool counted = sum->counter_mask & FP_BIT(i);
		sum->counters[i] = counted ? sum->counters[i] + source->counters[i] * weight : 0;
	}
	for (int metric = 0; metric < FP_METRIC_COUNT; metric++) {
		if (!(metrics & FP_BIT(metric))) {
			free(sum->self[metric]);
			sum->self[metric] = NULL;
		}
	}
}

/* Scratch for one merge. */
struct maps {
	uint64_t *paths; /* by node of the source, as are the next two */
	uint32_t *nodes;
	bool *needed;
	uint32_t *wanted; /* a list of nodes */
	uint32_t wanted_count;
	bool is_listed; /* `paths` and `wanted` are those of a sparse source */
	uint32_t *frames;
	double *frame_ns;
	struct fp_main_calls main_calls;
};

static bool make_maps(struct fp_builder *builder, const struct fp_profile *source,
                      struct maps *maps)
{
	size_t nodes = source->node_count;
	size_t frames = source->frame_count;

	maps->paths = scratch(builder, &builder->merge_maps,
	                      (nodes + frames) * (sizeof(uint64_t) + sizeof(uint32_t)) +
	                              nodes * (sizeof(uint32_t) + 1));
	if (maps->paths == NULL) {
		return false;
	}
	maps->frame_ns = (double *)(maps->paths + nodes);
	maps->nodes = (uint32_t *)(maps->frame_ns + frames);
	maps->frames = maps->nodes + nodes;
	maps->wanted = maps->frames + frames;
	maps->needed = (bool *)(maps->wanted + nodes);
	memset(maps->nodes, 0xff, (nodes + frames) * sizeof(uint32_t));
	maps->nodes[0] = 0;
	return true;
}

static void find_paths(const struct fp_profile *source, const struct maps *maps)
{
	memset(maps->needed, true, source->node_count);
	maps->paths[0] = 0;
	for (uint32_t i = 1; i < source->node_count; i++) {
		maps->paths[i] = fp_path_id(maps->paths[source->parent[i]],
		                            source->frames[source->frame[i]].id);
	}
}

/* The leaves, and the nodes that have a value or a span. */
static void list_sparse_nodes(const struct fp_profile *source, struct maps *maps)
{
	const uint32_t count = source->node_count;
	const uint32_t *parent = source->parent;
	bool *restrict needed = maps->needed;
	uint32_t wanted = 0;

	for (uint32_t node = 1; node < count; node++) {
		needed[parent[node]] = false;
	}
	for (int metric = 0; metric < FP_METRIC_COUNT; metric++) {
		const double *values = source->self[metric];
		for (uint32_t node = 0; values != NULL && node < count; node++) {
			needed[node] |= values[node] != 0;
		}
	}
	for (uint32_t i = 0; i < source->span_count; i++) {
		needed[source->spans[i].node] = true;
	}
	for (uint32_t node = 1; node < count; node++) {
		maps->wanted[wanted] = node;
		wanted += needed[node];
	}
	maps->wanted_count = wanted;
	maps->is_listed = true;
}

/*
 * A path that is there has its callers there too, so a node with nothing of its own is not looked
 * up unless a callee is missing. That spares most of the cache misses of a busy collector.
 * Returns whether nothing is missing.
 */
static bool find_sparse_nodes(const struct fp_builder *builder, const struct fp_profile *source,
                              const struct maps *maps)
{
	const uint32_t *parent = source->parent;
	const uint32_t wanted = maps->wanted_count;
	bool *restrict needed = maps->needed;
	bool found_all = true;

	memset(needed, false, source->node_count);
	for (uint32_t i = 0; i < wanted; i++) {
		needed[maps->wanted[i]] = true;
		fp_index_prefetch(&builder->node_index, maps->paths[maps->wanted[i]]);
	}
	for (uint32_t i = 0; i < wanted; i++) {
		for (uint32_t node = maps->wanted[i]; maps->nodes[node] == FP_NONE;
		     node = parent[node]) {
			maps->nodes[node] = fp_index_find(&builder->node_index, maps->paths[node]);
			/* A caller that is needed has been looked up already. */
			bool is_missing = maps->nodes[node] == FP_NONE;
			found_all &= !is_missing;
			if (!is_missing || needed[parent[node]]) {
				break;
			}
			needed[parent[node]] = true;
		}
	}
	return found_all;
}

static uint32_t map_frame(struct fp_builder *builder, const struct fp_profile *source,
                          const struct maps *maps, uint32_t node)
{
	uint32_t *frame = &maps->frames[source->frame[node]];

	if (*frame == FP_NONE) {
		*frame = fp_builder_frame(builder, &source->frames[source->frame[node]]);
	}
	return *frame;
}

/* Whether no two siblings are one function, which a record is free to have. */
static bool has_distinct_paths(struct fp_builder *builder, const struct fp_profile *source,
                               const struct maps *maps)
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
                       const struct maps *maps)
{
	for (uint32_t node = 1; node < source->node_count; node++) {
		maps->nodes[node] = fp_builder_append(builder, source->parent[node],
		                                      maps->frames[source->frame[node]]);
	}
}

static void map_nodes(struct fp_builder *builder, const struct fp_profile *source,
                      const struct maps *maps)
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
		maps->nodes[i] = known != FP_NONE
		                         ? known
		                         : fp_builder_child(builder, maps->nodes[source->parent[i]],
		                                            map_frame(builder, source, maps, i));
	}
}

/* `earlier` is from a merge of the same source into another builder, or zeroed. */
static void map_sparse_nodes(struct fp_builder *builder, const struct fp_profile *source,
                             struct maps *maps, const struct maps *earlier)
{
	if (earlier->is_listed) {
		maps->paths = earlier->paths;
		maps->wanted = earlier->wanted;
		maps->wanted_count = earlier->wanted_count;
	} else {
		find_paths(source, maps);
		list_sparse_nodes(source, maps);
	}
	if (!find_sparse_nodes(builder, source, maps)) {
		map_nodes(builder, source, maps);
	}
}

/* `last` is as `earlier` above, and gets this merge's maps. */
static enum fp_status merge(struct fp_builder *builder, const struct fp_profile *source,
                            double weight, struct maps *last)
{
	struct fp_profile *sum = &builder->profile;
	bool is_first = sum->node_count == 0;

	if (builder->status != FP_OK || source->node_count == 0) {
		return builder->status;
	}
	if (is_first) {
		fp_builder_start(builder, source, mergeable_metrics(source));
		fp_builder_reserve(builder, source->node_count);
		for (int i = 0; i < FP_COUNTER_COUNT; i++) {
			sum->counters[i] *= weight;
		}
		for (uint32_t i = 0; i < sum->failure_count; i++) {
			sum->failures[i].count *= weight;
		}
	} else if (sum->kind == source->kind) {
		merge_heads(sum, source, weight);
		if (source->script != NULL &&
		    (sum->script == NULL || strcmp(sum->script, source->script) != 0)) {
			fp_builder_script(builder, sum->script == NULL ? source->script : "");
		}
		for (uint32_t i = 0; i < source->failure_count; i++) {
			struct fp_failure failure = source->failures[i];
			failure.count *= weight;
			fp_builder_failure(builder, &failure);
		}
	} else {
		return FP_MIXED_KINDS;
	}

	struct maps maps = {.main_calls = last->main_calls};
	if (source->call_line != NULL) {
		fp_builder_use_lines(builder);
	}
	if (!is_first) {
		fp_builder_index(builder);
	}
	if (!make_maps(builder, source, &maps)) {
		return builder->status;
	}
	if (is_first && has_distinct_paths(builder, source, &maps)) {
		copy_nodes(builder, source, &maps);
	} else if (!is_first && is_sparse(source)) {
		map_sparse_nodes(builder, source, &maps, last);
	} else {
		fp_builder_index(builder);
		find_paths(source, &maps);
		map_nodes(builder, source, &maps);
	}
	struct mapped mapped =
		add(builder, source, maps.nodes, weight, is_first ? FIRST_MERGE : LATER_MERGE);
	double *squares = sum->self[FP_METRIC_WALL_SQUARES];
	if (builder->status == FP_OK && squares != NULL && squares_follow(source)) {
		add_squares(squares, source, mapped, weight, maps.frame_ns);
	}
	if (builder->status == FP_OK && sum->call_line != NULL) {
		fp_lines_merge(builder, source, maps.nodes, mapped.is_whole, weight,
		               &maps.main_calls);
	}
	*last = maps;
	return builder->status;
}

enum fp_status fp_builder_merge_weighted(struct fp_builder *builder,
                                         const struct fp_profile *source, double weight)
{
	return merge(builder, source, weight, &(struct maps){0});
}

enum fp_status fp_builder_merge_both(struct fp_builder *one, struct fp_builder *other,
                                     const struct fp_profile *source)
{
	struct maps last = {0};
	enum fp_status status = merge(one, source, 1, &last);

	return status != FP_OK ? status : merge(other, source, 1, &last);
}

enum fp_status fp_builder_merge(struct fp_builder *builder, const struct fp_profile *source)
{
	return fp_builder_merge_weighted(builder, source, 1);
}
