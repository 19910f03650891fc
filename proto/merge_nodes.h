/* How a merge matches the nodes of a profile with those of a builder. For merge.c alone. */
#ifndef FP_PROTO_MERGE_NODES_H
#define FP_PROTO_MERGE_NODES_H

#include "proto/merge_lines.h"

/* Scratch for one merge. */
struct fp_merge_maps {
	uint64_t *paths; /* by node of the source, as are the next two */
	uint32_t *nodes;
	bool *needed;
	uint32_t *wanted; /* a list of nodes, with room for one more for each span */
	uint32_t wanted_count;
	bool is_listed; /* `paths` and `wanted` are those of a sparse source */
	uint32_t *frames;
	double *frame_ns;
	uint64_t *span_hashes; /* fp_span_hash() of each span of the source */
	uint32_t *spans;       /* of a sparse source: the builder's span for each, or FP_NONE */
	struct fp_main_calls main_calls;
	const struct fp_builder *next; /* where the source is merged after this, or NULL */
};

/* Room in one of the builder's buffers, or NULL if the builder has failed or does so now. */
void *fp_builder_scratch(struct fp_builder *builder, struct fp_buffer *buffer, size_t size);

/*
 * Fills `maps` and adds the paths that the builder lacks. A node that only leads to others, or to
 * spans that are in `spans`, may be left at FP_NONE.
 * `earlier` is from a merge of the same source into another builder, or zeroed.
 * Returns whether the builder is still sound.
 */
bool fp_nodes_match(struct fp_builder *builder, const struct fp_profile *source, bool is_first,
                    struct fp_merge_maps *maps, const struct fp_merge_maps *earlier);

/* Adds the spans of a source that was matched with `is_listed` set. */
void fp_nodes_add_sparse_spans(struct fp_builder *builder, const struct fp_profile *source,
                               const struct fp_merge_maps *maps, double weight);

#endif
