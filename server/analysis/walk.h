/* Visits a tree depth first, without recursion, for the formats that list stacks. */
#ifndef FP_SERVER_ANALYSIS_WALK_H
#define FP_SERVER_ANALYSIS_WALK_H

#include "server/analysis/view.h"

struct fp_walk {
	uint32_t node;
	bool entering; /* or else leaving it, after its callees */

	const struct fp_profile *profile;
	uint32_t *order;
	uint32_t entered;
};

/* Finish it even if this fails. */
bool fp_walk_init(struct fp_walk *walk, const struct fp_profile *profile, struct fp_error *error);
void fp_walk_finish(struct fp_walk *walk);

/* Enters or leaves the next node; false after leaving the root. */
bool fp_walk_next(struct fp_walk *walk);

bool fp_node_has_value(const struct fp_profile *profile, uint32_t node);

/* Adds up the depths of the nodes that have a value, and fails if that is too many to list. */
bool fp_walk_check_size(const struct fp_profile *profile, uint64_t *entries,
                        struct fp_error *error);

/* A value for a format that has only whole numbers and no negative ones. */
int64_t fp_whole_weight(double value);

/*
 * Such a value for each node, with the same total: a signed metric is netted, and what is rounded
 * off goes to the next node. The caller frees it.
 */
double *fp_whole_weights(const struct fp_profile *profile, enum fp_metric metric,
                         struct fp_error *error);

#endif
