/* Sums over a profile's tree: for each node with its callees, and for each function. */
#ifndef FP_PROTO_TOTALS_H
#define FP_PROTO_TOTALS_H

#include "proto/profile.h"
#include "proto/status.h"

/* Fills `total`, one value for each node, with its own value and all its callees'. */
void fp_totals_of_nodes(const struct fp_profile *profile, enum fp_metric metric, double *total);

/*
 * The nodes in depth-first order, siblings as they come in the profile. The caller frees it.
 * NULL if out of memory.
 */
uint32_t *fp_totals_depth_first(const struct fp_profile *profile);

/*
 * For each node, whether no node above it has the same frame. Adding up only those counts
 * recursion once. The caller frees it. NULL if out of memory.
 */
bool *fp_totals_outermost(const struct fp_profile *profile);

/* The column of a metric's `pair_totals` (schema.h), or NULL. It overrules the tree's totals. */
static inline const double *fp_totals_of_pairs(const struct fp_profile *profile,
                                               enum fp_metric metric)
{
	return fp_metrics[metric].pair_totals != 0 ? profile->self[fp_metrics[metric].pair_totals]
	                                           : NULL;
}

/* Takes those columns from a view of a profile, which does not own them. */
void fp_totals_drop_pairs(struct fp_profile *profile);

/* Arrays indexed by frame; NULL for a metric that the profile lacks. */
struct fp_functions {
	double *self[FP_METRIC_COUNT];
	double *total[FP_METRIC_COUNT]; /* with callees, recursion counted once */
};

enum fp_status fp_functions_init(struct fp_functions *functions, const struct fp_profile *profile);
void fp_functions_finish(struct fp_functions *functions);

/* The fields of a function's row, in /api/functions and profiler_functions(). */
#define FP_FUNCTION_FIELD_COUNT 11
extern const struct fp_function_field {
	const char *self, *total;
	enum fp_metric metric;
	bool optional; /* left out, rather than null, where it was not recorded */
} fp_function_fields[FP_FUNCTION_FIELD_COUNT];

#endif
