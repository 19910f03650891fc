/* Merges the trees of many rollups in groups, with a bounded number of them in memory.
 * Damaged trees are reported and left out, so a group may come out with no nodes. */
#ifndef FP_SERVER_STORE_PARALLEL_MERGE_H
#define FP_SERVER_STORE_PARALLEL_MERGE_H

#include "proto/array.h"
#include "proto/builder.h"
#include "server/store/rows.h"

struct fp_piece {
	const struct fp_rollup *rollup;
	uint64_t group;
	double weight;
};

FP_NAMED_ARRAY(fp_pieces, struct fp_piece);

/* Called on the caller's thread, once for each group. It may move `merged`, leaving it zeroed. */
typedef bool fp_merged_fn(void *context, const struct fp_piece *pieces, size_t count,
                          struct fp_builder *merged);

/* Sorts `pieces`. If `hurry`, different groups are merged on different cores. */
bool fp_parallel_merge(struct fp_store *store, struct fp_pieces *pieces, bool hurry,
                       bool with_lines, fp_merged_fn *visit, void *context, struct fp_error *error);

#endif
