#include "server/analysis/report/cost.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "server/analysis/frames.h"
#include "server/analysis/report/span_callers.h"

static bool find_function(const struct fp_profile *profile, const char *name, struct fp_cost *cost,
                          struct fp_error *error)
{
	const double *values = profile->self[cost->metric];
	const double *calls = profile->self[FP_METRIC_CALLS];
	bool *is_named = fp_array_create(profile->frame_count, sizeof(*is_named), error);
	bool *is_inside = fp_array_create(profile->node_count, sizeof(*is_inside), error);
	const bool ok = is_named != NULL && is_inside != NULL;

	for (uint32_t frame = 0; ok && frame < profile->frame_count; frame++) {
		is_named[frame] = fp_frame_is_named(&profile->frames[frame], name);
	}
	cost->calls = calls != NULL ? 0 : NAN;
	for (uint32_t node = 0; ok && node < profile->node_count; node++) {
		const bool is_own = is_named[profile->frame[node]];
		is_inside[node] = is_own || is_inside[profile->parent[node]];
		cost->total += is_inside[node] ? values[node] : 0;
		if (is_own) {
			cost->name = fp_node_frame(profile, node)->name;
			cost->self += values[node];
			cost->calls += fp_value_at(calls, node);
		}
	}
	cost->may_be_cut = cost->name == NULL && (profile->flags & FP_FLAG_PRUNED);
	free(is_named);
	free(is_inside);
	return ok;
}

static bool find_span(const struct fp_profile *profile, const struct fp_cost_subject *subject,
                      struct fp_cost *cost, struct fp_error *error)
{
	struct fp_span_caller *callers =
		subject->caller != NULL ? fp_span_callers(profile, error) : NULL;

	if (subject->caller != NULL && callers == NULL) {
		return false;
	}
	for (uint32_t i = 0; i < profile->span_count; i++) {
		const struct fp_span *span = &profile->spans[i];
		if (strcmp(span->text, subject->span) == 0 &&
		    (callers == NULL ||
		     fp_frame_is_named(fp_node_frame(profile, callers[i].node), subject->caller))) {
			cost->name = span->text;
			cost->total += span->wall_ns;
			cost->calls += span->count;
		}
	}
	cost->self = cost->total;
	cost->may_be_cut = cost->name == NULL &&
	                   (profile->flags & (FP_FLAG_SPANS | FP_FLAG_SPANS_CUT)) != FP_FLAG_SPANS;
	free(callers);
	return true;
}

bool fp_cost_find(const struct fp_view *view, const struct fp_cost_subject *subject,
                  struct fp_cost *cost, struct fp_error *error)
{
	const bool is_span = subject->span != NULL;

	*cost = (struct fp_cost){.metric = is_span ? FP_METRIC_WALL_NS : view->options.metric};
	const bool ok = is_span ? find_span(&view->profile, subject, cost, error)
	                        : find_function(&view->profile, subject->function, cost, error);
	if (cost->may_be_cut) {
		cost->self = cost->total = cost->calls = NAN;
	}
	return ok;
}
