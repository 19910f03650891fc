/* The builder's operations on whole profiles. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "proto/builder.h"

static void *scratch(struct fp_builder *builder, struct fp_buffer *buffer, size_t size)
{
	void *memory = builder->status == FP_OK ? fp_buffer_reserve(buffer, size) : NULL;

	if (memory == NULL && builder->status == FP_OK) {
		builder->status = FP_NO_MEMORY;
	}
	return memory;
}

static void add_values(struct fp_profile *sum, const struct fp_profile *source,
                       const uint32_t *node_map, double weight)
{
	for (int metric = 0; metric < FP_METRIC_COUNT; metric++) {
		const double *from = source->self[metric];
		double *to = sum->self[metric];
		for (uint32_t i = 0; from != NULL && to != NULL && i < source->node_count; i++) {
			if (node_map[i] != FP_NONE) {
				to[node_map[i]] += from[i] * weight;
			}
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

static void add(struct fp_builder *builder, const struct fp_profile *source,
                const uint32_t *node_map, double weight, bool with_events)
{
	uint32_t *span_map =
		scratch(builder, &builder->span_map, source->span_count * sizeof(*span_map));
	if (span_map == NULL) {
		return;
	}
	add_values(&builder->profile, source, node_map, weight);
	for (uint32_t i = 0; i < source->span_count; i++) {
		struct fp_span span = source->spans[i];
		span.node = node_map[span.node];
		span.count *= weight;
		span.wall_ns *= weight;
		span_map[i] = span.node == FP_NONE ? FP_NONE : fp_builder_span(builder, &span);
	}
	builder->profile.event_count = 0;
	if (with_events && source->event_count > 0) {
		add_events(builder, source, node_map, span_map);
	}
}

void fp_builder_add_mapped(struct fp_builder *builder, const struct fp_profile *source,
                           const uint32_t *node_map)
{
	add(builder, source, node_map, 1, true);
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
static void add_squares(double *squares, const struct fp_profile *source, const uint32_t *node_map,
                        double weight, double *frame_ns)
{
	const double *wall_ns = source->self[FP_METRIC_WALL_NS];

	memset(frame_ns, 0, source->frame_count * sizeof(*frame_ns));
	for (uint32_t i = 0; i < source->node_count; i++) {
		frame_ns[source->frame[i]] += wall_ns[i];
	}
	for (uint32_t i = 0; i < source->node_count; i++) {
		double square_us = wall_ns[i] * frame_ns[source->frame[i]] * 1e-6;
		/* Whole numbers add up the same in any order. */
		squares[node_map[i]] +=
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
		sum->order = 0;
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

static void map_nodes(struct fp_builder *builder, const struct fp_profile *source,
                      uint32_t *node_map, uint32_t *frame_map)
{
	const struct fp_profile *sum = &builder->profile;

	memset(frame_map, 0xff, source->frame_count * sizeof(*frame_map));
	node_map[0] = 0;
	for (uint32_t i = 1; i < source->node_count && builder->status == FP_OK; i++) {
		uint32_t *frame = &frame_map[source->frame[i]];
		if (*frame == FP_NONE) {
			*frame = fp_builder_frame(builder, &source->frames[source->frame[i]]);
		}
		/* Like requests list their paths in like order, which saves most look-ups. */
		uint32_t parent = node_map[source->parent[i]];
		uint32_t next = node_map[i - 1] + 1;
		bool follows = next < sum->node_count && sum->parent[next] == parent &&
		               sum->frame[next] == *frame;
		node_map[i] = follows ? next : fp_builder_child(builder, parent, *frame);
	}
}

enum fp_status fp_builder_merge_weighted(struct fp_builder *builder,
                                         const struct fp_profile *source, double weight)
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
	} else if (sum->kind == source->kind) {
		merge_heads(sum, source, weight);
	} else {
		return FP_MIXED_KINDS;
	}

	size_t size = source->frame_count * (sizeof(double) + sizeof(uint32_t)) +
	              source->node_count * sizeof(uint32_t);
	double *frame_ns = scratch(builder, &builder->merge_maps, size);
	if (frame_ns == NULL) {
		return builder->status;
	}
	uint32_t *frame_map = (uint32_t *)(frame_ns + source->frame_count);
	uint32_t *node_map = frame_map + source->frame_count;
	map_nodes(builder, source, node_map, frame_map);
	add(builder, source, node_map, weight, is_first);
	double *squares = sum->self[FP_METRIC_WALL_SQUARES];
	if (builder->status == FP_OK && squares != NULL && squares_follow(source)) {
		add_squares(squares, source, node_map, weight, frame_ns);
	}
	return builder->status;
}

enum fp_status fp_builder_merge(struct fp_builder *builder, const struct fp_profile *source)
{
	return fp_builder_merge_weighted(builder, source, 1);
}
