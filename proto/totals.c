#include "proto/totals.h"

#include <stdlib.h>
#include <string.h>

const struct fp_function_field fp_function_fields[FP_FUNCTION_FIELD_COUNT] = {
	{"calls", NULL, FP_METRIC_CALLS, false},
	{"resumes", NULL, FP_METRIC_RESUMES, false},
	{"returns", NULL, FP_METRIC_RETURNS, false},
	{"throws", NULL, FP_METRIC_THROWS, false},
	{"self_us", "total_us", FP_METRIC_WALL_NS, false},
	{"self_cpu_us", "total_cpu_us", FP_METRIC_CPU_NS, false},
	{"self_bytes", "total_bytes", FP_METRIC_MEMORY_BYTES, false},
	{"self_samples", "total_samples", FP_METRIC_SAMPLES, true},
	{"self_allocations", "total_allocations", FP_METRIC_ALLOCATIONS, true},
	{"self_allocated_bytes", "total_allocated_bytes", FP_METRIC_ALLOCATED_BYTES, true},
	{"self_live_bytes", "total_live_bytes", FP_METRIC_LIVE_BYTES, true},
};

void fp_totals_of_nodes(const struct fp_profile *profile, enum fp_metric metric, double *total)
{
	memcpy(total, profile->self[metric], profile->node_count * sizeof(*total));
	for (uint32_t node = profile->node_count - 1; node > 0; node--) {
		total[profile->parent[node]] += total[node];
	}
}

uint32_t *fp_totals_depth_first(const struct fp_profile *profile)
{
	uint32_t count = profile->node_count;
	uint32_t *order = calloc(count, sizeof(*order));
	/* First the number of nodes below each; then the place of its next child. */
	uint32_t *cursor = calloc(count, sizeof(*cursor));

	if (order == NULL || cursor == NULL) {
		free(order);
		free(cursor);
		return NULL;
	}
	for (uint32_t node = count - 1; node > 0; node--) {
		cursor[profile->parent[node]] += cursor[node] + 1;
	}
	cursor[0] = 1;
	for (uint32_t node = 1; node < count; node++) {
		uint32_t place = cursor[profile->parent[node]];
		order[place] = node;
		cursor[profile->parent[node]] += cursor[node] + 1;
		cursor[node] = place + 1;
	}
	free(cursor);
	return order;
}

bool *fp_totals_outermost(const struct fp_profile *profile)
{
	bool *outermost = calloc(profile->node_count, sizeof(*outermost));
	uint32_t *open = calloc(profile->frame_count, sizeof(*open));
	uint32_t *order = fp_totals_depth_first(profile);

	if (outermost != NULL && open != NULL && order != NULL) {
		uint32_t top = 0;
		for (uint32_t i = 0; i < profile->node_count; i++) {
			uint32_t node = order[i];
			for (; top != profile->parent[node]; top = profile->parent[top]) {
				open[profile->frame[top]]--;
			}
			outermost[node] = open[profile->frame[node]]++ == 0;
			top = node;
		}
	} else {
		free(outermost);
		outermost = NULL;
	}
	free(open);
	free(order);
	return outermost;
}

void fp_totals_drop_pairs(struct fp_profile *profile)
{
	for (int metric = 0; metric < FP_METRIC_COUNT; metric++) {
		if (fp_metrics[metric].pair_totals != 0) {
			profile->self[fp_metrics[metric].pair_totals] = NULL;
		}
	}
}

/* Fills `total` with what each node adds to the total of its function. */
static void totals_of_calls(const struct fp_profile *profile, enum fp_metric metric,
                            const bool *outermost, double *total)
{
	const double *stated = fp_totals_of_pairs(profile, metric);

	if (stated != NULL) {
		memcpy(total, stated, profile->node_count * sizeof(*total));
		return;
	}
	fp_totals_of_nodes(profile, metric, total);
	for (uint32_t node = 0; node < profile->node_count; node++) {
		total[node] = outermost[node] ? total[node] : 0;
	}
}

enum fp_status fp_functions_init(struct fp_functions *functions, const struct fp_profile *profile)
{
	bool *outermost = fp_totals_outermost(profile);
	double *node_total = calloc(profile->node_count, sizeof(*node_total));
	bool ok = outermost != NULL && node_total != NULL;

	*functions = (struct fp_functions){0};
	for (int metric = 0; ok && metric < FP_METRIC_COUNT; metric++) {
		if (profile->self[metric] == NULL) {
			continue;
		}
		double *self = calloc(2 * (size_t)profile->frame_count, sizeof(*self));
		ok = self != NULL;
		if (!ok) {
			break;
		}
		double *total = self + profile->frame_count;
		totals_of_calls(profile, metric, outermost, node_total);
		for (uint32_t node = 0; node < profile->node_count; node++) {
			self[profile->frame[node]] += profile->self[metric][node];
			total[profile->frame[node]] += node_total[node];
		}
		functions->self[metric] = self;
		functions->total[metric] = total;
	}
	free(outermost);
	free(node_total);
	if (!ok) {
		fp_functions_finish(functions);
	}
	return ok ? FP_OK : FP_NO_MEMORY;
}

void fp_functions_finish(struct fp_functions *functions)
{
	for (int metric = 0; metric < FP_METRIC_COUNT; metric++) {
		free(functions->self[metric]);
	}
	*functions = (struct fp_functions){0};
}
