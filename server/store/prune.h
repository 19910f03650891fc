/* Bounds the size of a rollup's tree. Every total of the whole stays as it was. */
#ifndef FP_SERVER_STORE_PRUNE_H
#define FP_SERVER_STORE_PRUNE_H

#include "proto/builder.h"

/*
 * Fills an empty builder with at most `max_nodes` nodes and FP_MAX_ROLLUP_SPANS spans. The heaviest
 * paths stay. The rest go under an {overflow} in their deepest caller that stays, where the
 * functions with the most time of their own still have a node each, so that their self times stay
 * exact.
 */
enum fp_status fp_prune(const struct fp_profile *tree, uint32_t max_nodes,
                        struct fp_builder *result);

bool fp_prune_is_needed(const struct fp_profile *tree, uint32_t max_nodes);

/* Appends the record of a tree, pruned if it needs that. */
enum fp_status fp_prune_and_encode(const struct fp_profile *tree, uint32_t max_nodes,
                                   struct fp_buffer *out);

/* What the trees that are being merged may take: well within the limits of one profile. */
#define FP_MERGING_BYTES (80 << 20)

/* An estimate of a builder's memory for this tree, but for its text. */
size_t fp_tree_bytes(const struct fp_profile *tree);

/* As fp_builder_merge_weighted(), for any number of rollups: `sum` is pruned when too large. */
enum fp_status fp_prune_and_merge(struct fp_builder *sum, const struct fp_profile *rollup,
                                  double weight);

#endif
