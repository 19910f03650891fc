/*
 * A profile that grows on the heap: the result of every merge, transform and import.
 *
 * The builder copies each string that it is given. Failure is sticky: afterwards calls do
 * nothing and return index 0, so test `status` once, at the end, before reading `profile`.
 * Adding to the builder may move the profile's arrays, but never its strings.
 */
#ifndef FP_PROTO_BUILDER_H
#define FP_PROTO_BUILDER_H

#include "proto/arena.h"
#include "proto/bytes.h"
#include "proto/profile.h"
#include "proto/status.h"

/* Zeroed, it is empty: its profile has no nodes until the first start or merge. May be moved. */
struct fp_builder {
	struct fp_profile profile;
	enum fp_status status;

	struct fp_arena strings;
	struct fp_index frame_index, file_index, node_index, span_index, line_index;
	struct fp_index span_shortcuts; /* by fp_span_shortcut(), for spans of sampled requests */
	struct fp_buffer frames, spans, events, failures, lines;
	struct fp_buffer add_maps, merge_maps, main_calls; /* scratch */
	uint64_t *paths;        /* fp_path_id() of each node, which is its key in `node_index` */
	uint32_t indexed_count; /* the nodes from here on are in neither yet */
	uint32_t node_capacity;
	uint32_t started_metrics; /* a merge may have dropped some of them since */
	uint32_t next_line;       /* the entry after the one that was last added to */
};

/* Leaves it zeroed, ready for use again. */
void fp_builder_finish(struct fp_builder *builder);

/*
 * Adds `source`, path by path. The result keeps the labels, metrics and counters that every
 * part has, since a sum over only some of the parts would mislead. Kinds can't be mixed:
 * FP_MIXED_KINDS leaves the builder as it was.
 */
enum fp_status fp_builder_merge(struct fp_builder *builder, const struct fp_profile *source);

/* Into two builders, which is quicker than one after the other. */
enum fp_status fp_builder_merge_both(struct fp_builder *one, struct fp_builder *other,
                                     const struct fp_profile *source);

/* As fp_builder_merge(), as if each request of `source` had happened `weight` times. */
enum fp_status fp_builder_merge_weighted(struct fp_builder *builder,
                                         const struct fp_profile *source, double weight);

/*
 * Starts an empty builder with everything of `like` but its frames, nodes, lines, spans and events:
 * only the root, with a zero for each metric in `metric_mask`. It uses lines if `like` does.
 */
void fp_builder_start(struct fp_builder *builder, const struct fp_profile *like,
                      uint32_t metric_mask);

/* Makes room for this many nodes in a started builder, which saves growing step by step. */
void fp_builder_reserve(struct fp_builder *builder, uint32_t node_count);

/* The same, for merges that are likely to bring this many. An empty builder is left alone. */
void fp_builder_expect(struct fp_builder *builder, uint32_t node_count);

/* Enters every node into `paths` and `node_index`. A builder that is only read never needs it. */
void fp_builder_index(struct fp_builder *builder);

/* Frees that index and the scratch memory, about half of all. The next merge makes them again. */
void fp_builder_trim(struct fp_builder *builder);

/* Finds or adds a frame. An `id` of 0 is worked out here. */
uint32_t fp_builder_frame(struct fp_builder *builder, const struct fp_frame *frame);

/* Finds or adds the node for `frame` under `parent`. */
uint32_t fp_builder_child(struct fp_builder *builder, uint32_t parent, uint32_t frame);

/* The same, and much quicker, for a node that is known not to be there yet. */
uint32_t fp_builder_append(struct fp_builder *builder, uint32_t parent, uint32_t frame);

/*
 * Adds the values, lines, spans and events of `source` to the nodes that `node_map` names, one for
 * each node of `source`. FP_NONE leaves a node out. A transform is a start, a map and this.
 */
void fp_builder_add_mapped(struct fp_builder *builder, const struct fp_profile *source,
                           const uint32_t *node_map);

/* Adds to the span with the same node, kind, text and lines, and returns its index. */
uint32_t fp_builder_span(struct fp_builder *builder, const struct fp_span *span);

/* The same for a span of `source`, whose node and lines follow `node_map`. Its node must be mapped.
 */
uint32_t fp_builder_mapped_span(struct fp_builder *builder, const struct fp_profile *source,
                                const struct fp_span *span, const uint32_t *node_map);

/* Gives a started builder lines, if it has none: those of its nodes so far are not known. */
void fp_builder_use_lines(struct fp_builder *builder);

/*
 * Says which line some of a node's values belong to; the values themselves are added elsewhere.
 * Give it every call of a node or none: the first line becomes its `call_line`.
 */
void fp_builder_line(struct fp_builder *builder, const struct fp_line *line);

/* Adds to the failure with the same kind, class, file and line, which keeps its first stack. */
void fp_builder_failure(struct fp_builder *builder, const struct fp_failure *failure);

void fp_builder_script(struct fp_builder *builder, const char *script);

/* Sets or replaces a label. */
void fp_builder_label(struct fp_builder *builder, const char *key, const char *value);

#endif
