/* The builder's operations on whole profiles: merging one in, and adding a transformed one. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "proto/builder_keys.h"
#include "proto/column.h"
#include "proto/merge_nodes.h"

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

	sum->events = fp_builder_scratch(builder, &builder->events,
	                                 source->event_count * sizeof(*sum->events));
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
	SPARSE_MERGE, /* a later one, whose spans are added apart */
	TRANSFORM,    /* the nodes may have new paths */
};

/* A transform has no `span_hashes`. */
static struct mapped add(struct fp_builder *builder, const struct fp_profile *source,
                         const uint32_t *node_map, const uint64_t *span_hashes, double weight,
                         enum purpose purpose)
{
	uint32_t *span_map = fp_builder_scratch(builder, &builder->add_maps,
	                                        ((size_t)source->span_count + source->node_count) *
	                                                sizeof(uint32_t));
	if (span_map == NULL) {
		return (struct mapped){0};
	}
	struct mapped mapped = list_mapped(source, node_map, span_map + source->span_count);
	mapped.is_whole = purpose != TRANSFORM && mapped.count == source->node_count;
	for (uint32_t i = 0; purpose == LATER_MERGE && i < source->span_count; i++) {
		uint32_t known =
			fp_index_find(&builder->span_index,
		                      fp_span_key(span_hashes[i], node_map[source->spans[i].node]));
		if (known < builder->profile.span_count) {
			__builtin_prefetch(&builder->profile.spans[known].wall_ns);
		}
	}
	add_values(&builder->profile, source, mapped, weight);
	for (uint32_t i = 0; purpose != SPARSE_MERGE && i < source->span_count; i++) {
		struct fp_span span = source->spans[i];
		span.node = node_map[span.node];
		span.count *= weight;
		span.wall_ns *= weight;
		span_map[i] = span.node == FP_NONE ? FP_NONE
		              : purpose == TRANSFORM
		                      ? fp_builder_mapped_span(builder, source, &source->spans[i],
		                                               node_map)
		                      : fp_builder_hashed_span(builder, &span, span_hashes[i]);
	}
	builder->profile.event_count = 0;
	if ((purpose == FIRST_MERGE || purpose == TRANSFORM) && source->event_count > 0) {
		add_events(builder, source, node_map, span_map);
	}
	return mapped;
}

void fp_builder_add_mapped(struct fp_builder *builder, const struct fp_profile *source,
                           const uint32_t *node_map)
{
	add(builder, source, node_map, NULL, 1, TRANSFORM);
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

/*
 * Maps the callers that were not looked up, for the sake of their lines. It climbs from all nodes
 * at once, with `mapped` as its queue, so that the waits for memory overlap.
 */
static void map_callers(const struct fp_profile *sum, const struct fp_profile *source,
                        uint32_t *node_map, struct mapped mapped)
{
	for (uint32_t i = 0; i < mapped.count; i++) {
		const uint32_t node = mapped.nodes[i];
		const uint32_t caller = source->parent[node];

		__builtin_prefetch(&sum->call_line[node_map[node]]);
		if (node_map[caller] == FP_NONE &&
		    (source->call_line == NULL || source->call_line[node] != FP_NONE)) {
			node_map[caller] = sum->parent[node_map[node]];
			mapped.nodes[mapped.count++] = caller;
		}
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

/* `last` is zeroed, or from a merge of the same source. It gets this merge's maps. */
static enum fp_status merge(struct fp_builder *builder, const struct fp_profile *source,
                            double weight, const struct fp_builder *next,
                            struct fp_merge_maps *last)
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

	struct fp_merge_maps maps = {.main_calls = last->main_calls, .next = next};
	if (source->call_line != NULL) {
		fp_builder_use_lines(builder);
	}
	if (!fp_nodes_match(builder, source, is_first, &maps, last)) {
		return builder->status;
	}
	struct mapped mapped = add(builder, source, maps.nodes, maps.span_hashes, weight,
	                           is_first         ? FIRST_MERGE
	                           : maps.is_listed ? SPARSE_MERGE
	                                            : LATER_MERGE);
	if (maps.is_listed) {
		fp_nodes_add_sparse_spans(builder, source, &maps, weight);
	}
	double *squares = sum->self[FP_METRIC_WALL_SQUARES];
	if (builder->status == FP_OK && squares != NULL && squares_follow(source)) {
		add_squares(squares, source, mapped, weight, maps.frame_ns);
	}
	if (builder->status == FP_OK && sum->call_line != NULL) {
		if (!mapped.is_whole) {
			map_callers(sum, source, maps.nodes, mapped);
		}
		fp_lines_merge(builder, source, maps.nodes, weight, &maps.main_calls);
	}
	*last = maps;
	return builder->status;
}

enum fp_status fp_builder_merge_weighted(struct fp_builder *builder,
                                         const struct fp_profile *source, double weight)
{
	return merge(builder, source, weight, NULL, &(struct fp_merge_maps){0});
}

enum fp_status fp_builder_merge_both(struct fp_builder *one, struct fp_builder *other,
                                     const struct fp_profile *source)
{
	struct fp_merge_maps last = {0};
	enum fp_status status = merge(one, source, 1, other, &last);

	return status != FP_OK ? status : merge(other, source, 1, NULL, &last);
}

enum fp_status fp_builder_merge(struct fp_builder *builder, const struct fp_profile *source)
{
	return fp_builder_merge_weighted(builder, source, 1);
}
