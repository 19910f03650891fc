#include "server/analysis/walk.h"

#include <math.h>
#include <stdlib.h>

#include "proto/netting.h"
#include "proto/totals.h"

bool fp_walk_init(struct fp_walk *walk, const struct fp_profile *profile, struct fp_error *error)
{
	*walk = (struct fp_walk){.profile = profile, .order = fp_totals_depth_first(profile)};
	return walk->order != NULL || fp_fail(error, "out of memory");
}

void fp_walk_finish(struct fp_walk *walk)
{
	free(walk->order);
}

bool fp_walk_next(struct fp_walk *walk)
{
	const struct fp_profile *profile = walk->profile;

	if (walk->entered > 0 && !walk->entering && walk->node == 0) {
		return false;
	}

	uint32_t open = walk->entering ? walk->node : profile->parent[walk->node];
	walk->entering = walk->entered < profile->node_count &&
	                 profile->parent[walk->order[walk->entered]] == open;
	walk->node = walk->entering ? walk->order[walk->entered++] : open;
	return true;
}

bool fp_node_has_value(const struct fp_profile *profile, uint32_t node)
{
	for (int m = 0; m < FP_METRIC_COUNT; m++) {
		if (profile->self[m] != NULL && profile->self[m][node] != 0) {
			return true;
		}
	}
	return false;
}

bool fp_walk_check_size(const struct fp_profile *profile, uint64_t *entries, struct fp_error *error)
{
	uint32_t *depth = fp_array_create(profile->node_count, sizeof(*depth), error);

	*entries = 0;
	if (depth == NULL) {
		return false;
	}
	for (uint32_t node = 1; node < profile->node_count; node++) {
		depth[node] = depth[profile->parent[node]] + 1;
		*entries += fp_node_has_value(profile, node) ? depth[node] : 0;
	}
	free(depth);
	return *entries <= FP_MAX_STACK_ENTRIES ||
	       fp_fail_as(
		       error, FP_FAULT_TOO_LARGE,
		       "these stacks are too many and too deep to list one by one: first focus on "
		       "a part, hide some functions or collapse recursion");
}

int64_t fp_whole_weight(double value)
{
	return value > 0 ? llround(FP_MIN(value, 9e18)) : 0;
}

double *fp_whole_weights(const struct fp_profile *profile, enum fp_metric metric,
                         struct fp_error *error)
{
	bool is_netted = fp_netting_is_needed(profile, metric);
	double *weights = is_netted ? fp_netting_values(profile, metric)
	                            : calloc(profile->node_count, sizeof(*weights));
	const double *exact = is_netted ? weights : profile->self[metric];
	double carried = 0;

	if (weights == NULL) {
		fp_fail(error, "out of memory");
		return NULL;
	}
	for (uint32_t node = 0; node < profile->node_count; node++) {
		double value = exact[node] > 0 ? exact[node] + carried : 0;

		carried = exact[node] > 0 ? value - round(value) : carried;
		weights[node] = (double)fp_whole_weight(value);
	}
	return weights;
}
