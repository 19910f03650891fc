/* The table of functions, and the callers and callees of one of them. */
#include <math.h>
#include <stdlib.h>

#include "proto/totals.h"
#include "server/analysis/frames.h"
#include "server/analysis/json.h"
#include "server/analysis/report/ranking.h"
#include "server/analysis/stages.h"

static void write_function(struct fp_buffer *json, const struct fp_view *view,
                           const struct fp_functions *functions, uint32_t frame, double sum)
{
	enum fp_metric metric = view->options.metric;
	double self = functions->self[metric][frame];
	double total = functions->total[metric][frame];

	fp_json_open_frame(json, NULL, &view->profile.frames[frame]);
	fp_json_number(json, "self", self / fp_metric_scale(metric));
	fp_json_number(json, "total", total / fp_metric_scale(metric));
	fp_json_number(json, "share", self / sum);
	fp_json_number(json, "total_share", total / sum);
	for (size_t i = 0; i < FP_FUNCTION_FIELD_COUNT; i++) {
		enum fp_metric m = fp_function_fields[i].metric;
		double scale = fp_metric_scale(m);

		if (fp_function_fields[i].optional && functions->self[m] == NULL) {
			continue;
		}
		fp_json_number(json, fp_function_fields[i].self,
		               fp_value_at(functions->self[m], frame) / scale);
		if (fp_function_fields[i].total != NULL) {
			fp_json_number(json, fp_function_fields[i].total,
			               fp_value_at(functions->total[m], frame) / scale);
		}
	}
	fp_write_u8(json, '}');
}

bool fp_report_functions(const struct fp_view *view, cJSON *answer, struct fp_error *error)
{
	struct fp_profile profile = view->profile;
	enum fp_metric metric = view->options.metric;
	struct fp_functions functions = {0};
	struct fp_ranking ranking = {0};
	struct fp_buffer json = {0};

	profile.self[FP_METRIC_WALL_SQUARES] = NULL;
	bool ok =
		fp_check(error, fp_functions_init(&functions, &profile), "cannot add up functions");
	for (uint32_t frame = 0; ok && frame < profile.frame_count; frame++) {
		if (fp_function_has_cost(&functions, frame)) {
			fp_ranking_add(&ranking,
			               fp_ranking_value(view->options.order,
			                                functions.self[metric][frame],
			                                functions.total[metric][frame]),
			               profile.frames[frame].name, frame);
		}
	}
	if (ok && fp_ranking_sort(&ranking, view->options.limit, error)) {
		double sum = fp_metric_sum(&profile, metric);

		fp_write_u8(&json, '[');
		for (uint32_t i = 0; i < ranking.shown; i++) {
			write_function(&json, view, &functions, ranking.rows[i].index, sum);
		}
		fp_write_u8(&json, ']');
		cJSON_AddNumberToObject(answer, "function_count", ranking.count);
		ok = fp_json_attach(answer, "functions", &json, error);
	} else {
		ok = false;
	}
	fp_ranking_finish(&ranking);
	fp_functions_finish(&functions);
	return ok;
}

/* What passes between one frame and the chosen function. */
struct edge {
	double total;
	double calls;
};

struct neighbours {
	const struct fp_frame *function;
	double self, total, calls;
	struct edge *callers, *callees; /* for each frame */
};

/* Where a node lies relative to the chosen function. */
struct place {
	uint32_t caller; /* the frame that called its outermost run; FP_NONE outside it */
	uint32_t callee; /* the frame that its innermost run called; FP_NONE in the function itself
	                  */
};

static void add_node(struct neighbours *found, const struct fp_view *view, const bool *chosen,
                     struct place *places, uint32_t node)
{
	const struct fp_profile *profile = &view->profile;
	uint32_t frame = profile->frame[node];
	uint32_t parent_frame = profile->frame[profile->parent[node]];
	double value = profile->self[view->options.metric][node];
	double calls = fp_value_at(profile->self[FP_METRIC_CALLS], node);
	const double *pairs = fp_totals_of_pairs(profile, view->options.metric);
	struct place place =
		node > 0 ? places[profile->parent[node]] : (struct place){FP_NONE, FP_NONE};

	if (node > 0 && chosen[parent_frame]) {
		place.callee = frame;
		found->callees[frame].calls += calls;
	}
	if (pairs != NULL) {
		found->total += chosen[frame] ? pairs[node] : 0;
		found->callers[parent_frame].total += chosen[frame] && node > 0 ? pairs[node] : 0;
		found->callees[frame].total += chosen[parent_frame] && node > 0 ? pairs[node] : 0;
	}
	if (chosen[frame]) {
		found->function = &profile->frames[frame];
		found->self += value;
		found->calls += calls;
		found->callers[parent_frame].calls += node > 0 ? calls : 0;
		place.callee = FP_NONE;
		if (place.caller == FP_NONE) {
			/* The root has no caller, so it gets the spare entry past the frames. */
			place.caller = node > 0 ? parent_frame : profile->frame_count;
		}
	}
	if (pairs == NULL && place.caller != FP_NONE) {
		found->total += value;
		found->callers[place.caller].total += value;
	}
	if (pairs == NULL && place.callee != FP_NONE) {
		found->callees[place.callee].total += value;
	}
	places[node] = place;
}

static bool write_edges(const struct fp_view *view, const struct edge *edges, double whole,
                        cJSON *answer, const char *name, struct fp_error *error)
{
	const struct fp_profile *profile = &view->profile;
	struct fp_ranking ranking = {0};
	struct fp_buffer json = {0};

	for (uint32_t frame = 0; frame < profile->frame_count; frame++) {
		if (edges[frame].total != 0 || edges[frame].calls > 0) {
			fp_ranking_add(&ranking, edges[frame].total, profile->frames[frame].name,
			               frame);
		}
	}

	bool ok = fp_ranking_sort(&ranking, view->options.limit, error);
	fp_write_u8(&json, '[');
	for (uint32_t i = 0; i < ranking.shown; i++) {
		const struct edge *edge = &edges[ranking.rows[i].index];

		fp_json_open_frame(&json, NULL, &profile->frames[ranking.rows[i].index]);
		fp_json_number(&json, "total", edge->total / fp_metric_scale(view->options.metric));
		fp_json_number(&json, "share", edge->total / whole);
		fp_json_number(&json, "calls", edge->calls);
		fp_write_u8(&json, '}');
	}
	fp_write_u8(&json, ']');
	fp_ranking_finish(&ranking);
	return fp_json_attach(answer, name, &json, error) && ok;
}

static bool write_neighbours(const struct fp_view *view, const struct neighbours *found,
                             cJSON *answer, struct fp_error *error)
{
	double scale = fp_metric_scale(view->options.metric);
	struct fp_buffer json = {0};

	if (found->function == NULL) {
		fp_write_text(&json, "null");
		fp_answer_note(answer, "No function here is called \"%s\".",
		               view->options.function);
	} else {
		fp_json_open_frame(&json, NULL, found->function);
		fp_json_number(&json, "self", found->self / scale);
		fp_json_number(&json, "total", found->total / scale);
		fp_json_number(&json, "calls", found->calls);
		fp_write_u8(&json, '}');
	}
	return fp_json_attach(answer, "function", &json, error) &&
	       write_edges(view, found->callers, found->total, answer, "callers", error) &&
	       write_edges(view, found->callees, found->total, answer, "callees", error);
}

bool fp_report_callers(const struct fp_view *view, cJSON *answer, struct fp_error *error)
{
	const struct fp_profile *profile = &view->profile;

	if (view->options.function == NULL) {
		return fp_fail_as(error, FP_FAULT_INPUT, "the callers report needs function=NAME");
	}

	bool *chosen = fp_array_create(profile->frame_count, sizeof(*chosen), error);
	struct place *places = fp_array_create(profile->node_count, sizeof(*places), error);
	struct neighbours found = {
		.callers = fp_array_create(profile->frame_count + 1, sizeof(struct edge), error),
		.callees = fp_array_create(profile->frame_count, sizeof(struct edge), error),
	};
	bool ok =
		chosen != NULL && places != NULL && found.callers != NULL && found.callees != NULL;

	for (uint32_t frame = 0; ok && frame < profile->frame_count; frame++) {
		chosen[frame] = fp_frame_is_named(&profile->frames[frame], view->options.function);
	}
	for (uint32_t node = 0; ok && node < profile->node_count; node++) {
		add_node(&found, view, chosen, places, node);
	}
	ok = ok && write_neighbours(view, &found, answer, error);
	free(chosen);
	free(places);
	free(found.callers);
	free(found.callees);
	return ok;
}
