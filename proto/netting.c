#include "proto/netting.h"

#include <math.h>
#include <stdlib.h>

#include "proto/totals.h"

/* A node that keeps something. */
struct keeper {
	uint32_t parent, node;
	double total;
};

static int by_parent_and_size(const void *left, const void *right)
{
	const struct keeper *a = left;
	const struct keeper *b = right;
	int order = a->parent != b->parent ? FP_COMPARE(a->parent, b->parent)
	                                   : FP_COMPARE(a->total, b->total);

	return order != 0 ? order : FP_COMPARE(a->node, b->node);
}

double *fp_netting_values(const struct fp_profile *profile, enum fp_metric metric)
{
	double *values = calloc(profile->node_count, sizeof(*values));
	struct keeper *keepers = calloc(profile->node_count, sizeof(*keepers));
	size_t count = 0;

	if (values == NULL || keepers == NULL) {
		free(values);
		free(keepers);
		return NULL;
	}
	fp_totals_of_nodes(profile, metric, values);
	values[0] = fmax(values[0], 0);
	for (uint32_t node = 1; node < profile->node_count; node++) {
		if (values[node] > 0) {
			keepers[count++] =
				(struct keeper){profile->parent[node], node, values[node]};
		}
		values[node] = 0;
	}
	/* Each node hands its total down, to its smallest callees first, and keeps what is left. */
	qsort(keepers, count, sizeof(*keepers), by_parent_and_size);
	for (const struct keeper *keeper = keepers; keeper < keepers + count; keeper++) {
		values[keeper->node] = fmin(keeper->total, values[keeper->parent]);
		values[keeper->parent] -= values[keeper->node];
	}
	free(keepers);
	return values;
}

bool fp_netting_is_needed(const struct fp_profile *profile, enum fp_metric metric)
{
	const double *self = fp_metrics[metric].is_signed ? profile->self[metric] : NULL;

	for (uint32_t node = 0; self != NULL && node < profile->node_count; node++) {
		if (self[node] < 0) {
			return true;
		}
	}
	return false;
}
