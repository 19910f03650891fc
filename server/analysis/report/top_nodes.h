/* The largest nodes of a tree, in the order in which a flame graph draws them. */
#ifndef FP_SERVER_ANALYSIS_REPORT_TOP_NODES_H
#define FP_SERVER_ANALYSIS_REPORT_TOP_NODES_H

#include "server/analysis/view.h"

struct fp_top_nodes {
	const struct fp_profile *tree;
	uint32_t *nodes; /* depth first, the largest sibling first */
	uint32_t count;
	uint32_t *position; /* in `nodes`, for each node of the tree; FP_NONE if it was left out */
	uint32_t under;     /* the node that `options->under` names */
	uint32_t wanted;    /* how many nodes there would be with no limit */
	uint64_t *keys;
};

/*
 * A node's size is that of its own values in `self`, and in `other_self` unless that is NULL, with
 * its callees'. Borrows `tree`. Finish the outline even if this fails.
 */
bool fp_top_nodes_init(struct fp_top_nodes *top, const struct fp_profile *tree, const double *self,
                       const double *other_self, const struct fp_view_options *options,
                       struct fp_error *error);
void fp_top_nodes_finish(struct fp_top_nodes *top);

/* Adds "frames", "parent", "frame", "key" and the counts to `object`. */
bool fp_top_nodes_write_shape(const struct fp_top_nodes *top, cJSON *object,
                              struct fp_error *error);

/* Adds "self", "total" and "pruned". `values` has the shape of the outline's tree. */
bool fp_top_nodes_write_metric(const struct fp_top_nodes *top, const struct fp_profile *values,
                               enum fp_metric metric, cJSON *object, struct fp_error *error);

/* Adds "calls". */
bool fp_top_nodes_write_calls(const struct fp_top_nodes *top, const struct fp_profile *values,
                              bool inverted, cJSON *object, struct fp_error *error);

#endif
