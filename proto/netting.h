/* A signed metric, such as memory, for the formats that have no negative values. */
#ifndef FP_PROTO_NETTING_H
#define FP_PROTO_NETTING_H

#include "proto/profile.h"

/*
 * A value for each node, none of them negative, with the same total, or 0 if that is negative.
 * What a node or its callees free is taken from the node's own value, and then from its largest
 * callees, which leaves most totals as they were. The caller frees it. NULL if out of memory.
 */
double *fp_netting_values(const struct fp_profile *profile, enum fp_metric metric);

/* Whether any node's value is negative, so that netting changes something. */
bool fp_netting_is_needed(const struct fp_profile *profile, enum fp_metric metric);

#endif
