#include "server/http/history.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum column {
	REQUESTS,
	MEAN_TOTAL,
	MEAN_SELF,
	MEAN_CALLS,
	MARGIN,
	COLUMN_COUNT,
};

static const char *const column_names[COLUMN_COUNT] = {"requests", "mean_total", "mean_self",
                                                       "mean_calls", "margin"};

struct costs {
	const struct fp_history *history;
	struct fp_error *error;
	struct fp_notes notes;
	double (*steps)[COLUMN_COUNT];
	enum fp_metric metric;
	char name[FP_MAX_TEXT_BYTES + 1]; /* "" until a step has the subject */
	bool has_cut_steps;
};

bool fp_history_init(struct fp_history *history, struct fp_http_call *call)
{
	struct fp_cost_subject *subject = &history->subject;

	subject->function = fp_http_call_take(call, "function", NULL);
	subject->span = fp_http_call_take(call, "span", NULL);
	subject->caller = fp_http_call_take(call, "caller", NULL);
	if (subject->function != NULL && subject->span != NULL) {
		return fp_fail_as(&call->error, FP_FAULT_INPUT,
		                  "a series is of a function or of a span, not of both");
	}
	if (subject->caller != NULL && subject->span == NULL) {
		return fp_fail_as(
			&call->error, FP_FAULT_INPUT,
			"caller needs a span: for a label of that name, write label:caller");
	}
	return !fp_history_is_wanted(history) ||
	       fp_http_call_take_pipeline(call, &history->pipeline);
}

void fp_history_finish(struct fp_history *history)
{
	fp_pipeline_finish(&history->pipeline);
}

/* The subject's share may be off, and so may the whole that it is a share of. */
static double margin_of(const struct fp_view *view, const struct fp_cost *cost,
                        const struct fp_tree_estimate *estimate)
{
	const double whole = fmax(fabs(fp_metric_sum(&view->profile, cost->metric)), cost->total);

	return estimate->effective_requests > 0
	               ? estimate->share_margin * whole + estimate->mean_margin * fabs(cost->total)
	               : NAN;
}

static bool measure(void *context, size_t step, const struct fp_profile *merged,
                    const struct fp_tree_estimate *estimate)
{
	struct costs *costs = context;
	const double requests = merged->counters[FP_COUNTER_REQUESTS];
	double *row = costs->steps[step];
	struct fp_view view;
	struct fp_cost cost;
	const bool ok =
		fp_view_init(&view, &costs->history->pipeline, merged, false, costs->error) &&
		fp_cost_find(&view, &costs->history->subject, &cost, costs->error);

	if (ok) {
		/* Requests with sampling off have their spans, but no time in their tree. */
		const bool is_known = requests > 0 && (costs->history->subject.span != NULL ||
		                                       !(merged->flags & FP_FLAG_UNSAMPLED));
		const double share = is_known ? 1 / requests : NAN;
		const double scale = share / fp_metric_scale(cost.metric);

		row[REQUESTS] = round(requests);
		row[MEAN_TOTAL] = cost.total * scale;
		row[MEAN_SELF] = cost.self * scale;
		row[MEAN_CALLS] = cost.calls * share;
		row[MARGIN] =
			costs->notes.estimated ? margin_of(&view, &cost, estimate) * scale : 0;
		costs->metric = cost.metric;
		costs->has_cut_steps |= cost.may_be_cut;
		if (cost.name != NULL) {
			snprintf(costs->name, sizeof(costs->name), "%s", cost.name);
		}
	}
	fp_view_finish(&view);
	return ok;
}

static void write_costs(const struct costs *costs, size_t step_count, cJSON *cost)
{
	fp_cjson_add_text(cost, "name", costs->name);
	cJSON_AddStringToObject(cost, "kind", fp_kinds[costs->notes.kind].name);
	cJSON_AddStringToObject(cost, "metric", fp_metrics[costs->metric].name);
	cJSON_AddStringToObject(cost, "unit", fp_metric_unit(costs->metric));
	for (enum column column = 0; column < (costs->notes.estimated ? COLUMN_COUNT : MARGIN);
	     column++) {
		cJSON *values = cJSON_AddArrayToObject(cost, column_names[column]);
		for (size_t step = 0; step < step_count; step++) {
			fp_cjson_append(
				values,
				cJSON_CreateNumber(round(costs->steps[step][column] * 1e4) / 1e4));
		}
	}
}

static void add_notes(const struct costs *costs, cJSON *answer)
{
	const struct fp_cost_subject *subject = &costs->history->subject;

	if (*costs->name == '\0' && !costs->notes.empty) {
		fp_answer_note(answer,
		               subject->span != NULL ? "No span here has the text \"%s\"."
		                                     : "No function here is called \"%s\".",
		               subject->span != NULL ? subject->span : subject->function);
	} else if (costs->has_cut_steps) {
		fp_answer_note(answer, "In some steps it did not run or was too small to be kept, "
		                       "so they have no figure.");
	}
}

bool fp_history_add(const struct fp_history *history, struct fp_http_call *call,
                    const struct fp_selection *selection, const struct fp_groups *series)
{
	struct costs costs = {
		.history = history,
		.error = &call->error,
		.steps = fp_array_create(series->count, sizeof(*costs.steps), &call->error),
	};

	for (size_t step = 0; costs.steps != NULL && step < series->count; step++) {
		for (enum column column = MEAN_TOTAL; column < COLUMN_COUNT; column++) {
			costs.steps[step][column] = NAN;
		}
	}
	bool ok = costs.steps != NULL &&
	          fp_query_step_profiles(call->store, selection, series, measure, &costs,
	                                 &costs.notes, &call->error);
	if (ok) {
		cJSON *cost = cJSON_AddObjectToObject(call->json, "cost");
		ok = fp_http_call_explain(call, selection, &costs.notes, cost, "");
		cJSON_DeleteItemFromObject(cost, "requests");
		write_costs(&costs, series->count, cost);
		add_notes(&costs, call->json);
	}
	free(costs.steps);
	return ok;
}
