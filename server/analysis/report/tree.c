/* The reports that follow the tree down: the flame graph and the hottest path. */
#include <stdlib.h>

#include "server/analysis/json.h"
#include "server/analysis/report/top_nodes.h"
#include "server/analysis/stages.h"

bool fp_report_flame(const struct fp_view *view, cJSON *answer, struct fp_error *error)
{
	const struct fp_profile *profile = &view->profile;
	enum fp_metric metric = view->options.metric;
	struct fp_top_nodes top;
	bool ok = fp_top_nodes_init(&top, profile, profile->self[metric], NULL, &view->options,
	                            error) &&
	          fp_top_nodes_write_shape(&top, answer, error) &&
	          fp_top_nodes_write_metric(&top, profile, metric, answer, error) &&
	          fp_top_nodes_write_calls(&top, profile, view->inverted, answer, error);
	cJSON *also = cJSON_AddObjectToObject(answer, "also");

	for (int m = 0; ok && m < FP_METRIC_COUNT; m++) {
		if ((view->options.also_mask & FP_BIT(m)) != 0 && profile->self[m] != NULL) {
			ok = fp_top_nodes_write_metric(
				&top, profile, m, cJSON_AddObjectToObject(also, fp_metrics[m].name),
				error);
		}
	}
	fp_top_nodes_finish(&top);
	return ok;
}

bool fp_report_path(const struct fp_view *view, cJSON *answer, struct fp_error *error)
{
	const struct fp_profile *profile = &view->profile;
	enum fp_metric metric = view->options.metric;
	double scale = fp_metric_scale(metric);
	double *total = fp_node_totals(profile, metric, error);
	uint64_t *keys = fp_node_keys(profile, error);
	uint32_t *hottest = fp_array_create(profile->node_count, sizeof(*hottest), error);
	const double *calls = view->inverted ? NULL : profile->self[FP_METRIC_CALLS];
	struct fp_buffer json = {0};
	bool ok = total != NULL && keys != NULL && hottest != NULL;

	if (ok) {
		uint32_t node = 0;

		for (uint32_t child = 1; child < profile->node_count; child++) {
			uint32_t *best = &hottest[profile->parent[child]];

			if (total[child] > (*best != 0 ? total[*best] : 0)) {
				*best = child;
			}
		}
		fp_write_u8(&json, '[');
		do {
			fp_json_open_frame(&json, NULL, fp_node_frame(profile, node));
			fp_json_number(&json, "key", (double)keys[node]);
			fp_json_number(&json, "self", profile->self[metric][node] / scale);
			fp_json_number(&json, "total", total[node] / scale);
			fp_json_number(&json, "total_share", total[node] / total[0]);
			fp_json_number(&json, "calls", fp_value_at(calls, node));
			fp_write_u8(&json, '}');
			node = hottest[node];
		} while (node != 0);
		fp_write_u8(&json, ']');
		ok = fp_json_attach(answer, "path", &json, error);
	}
	free(total);
	free(keys);
	free(hottest);
	return ok;
}
