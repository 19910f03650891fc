/* The builder's look-ups for a caller that has their keys already. For merges alone. */
#ifndef FP_PROTO_BUILDER_KEYS_H
#define FP_PROTO_BUILDER_KEYS_H

#include "proto/builder.h"

/* As fp_builder_child(), in an indexed builder. `path` is the child's fp_path_id(). */
uint32_t fp_builder_child_at(struct fp_builder *builder, uint32_t parent, uint32_t frame,
                             uint64_t path);

/* Of a span's kind, text and lines, so it is the same in every builder. */
uint64_t fp_span_hash(const struct fp_span *span);

/* A span's key in `span_index`. */
static inline uint64_t fp_span_key(uint64_t hash, uint32_t node)
{
	return hash + (uint64_t)node * FP_SPAN_KIND_COUNT;
}

/* Its key in `span_shortcuts`, which needs no look-up of its node. */
static inline uint64_t fp_span_shortcut(uint64_t hash, uint64_t path)
{
	return hash ^ path;
}

static inline void fp_span_add(struct fp_span *sum, const struct fp_span *span)
{
	sum->count += span->count;
	sum->wall_ns += span->wall_ns;
	sum->most_in_request = FP_MAX(sum->most_in_request, span->most_in_request);
}

/* As fp_builder_span(). */
uint32_t fp_builder_hashed_span(struct fp_builder *builder, const struct fp_span *span,
                                uint64_t hash);

#endif
