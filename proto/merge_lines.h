/* How merges and transforms carry lines from a profile into a builder. For merge.c alone. */
#ifndef FP_PROTO_MERGE_LINES_H
#define FP_PROTO_MERGE_LINES_H

#include "proto/builder.h"

/* For each node of one source, what it has at its `call_line`. Zeroed, it is not worked out yet. */
struct fp_main_calls {
	double (*values)[FP_LINE_VALUE_COUNT]; /* in the scratch memory of some builder */
};

/* After the nodes of a merge are matched, with the callers of all that have a line. */
void fp_lines_merge(struct fp_builder *builder, const struct fp_profile *source,
                    const uint32_t *node_map, double weight, struct fp_main_calls *main_calls);

/* For a transform, which may leave nodes out or charge them to their callers. */
void fp_lines_add_mapped(struct fp_builder *builder, const struct fp_profile *source,
                         const uint32_t *node_map);

#endif
