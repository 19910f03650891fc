#include "server/analysis/budget/judge.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "server/analysis/frames.h"
#include "server/analysis/json.h"
#include "server/analysis/view.h"

#define ROUNDING 1e-9 /* weighting routes must not break a limit that is met exactly */

const char *const fp_verdict_names[] = {"pass", "unjudged", "broken"};

/* What one profile says about one rule, as means per request. */
struct reading {
	const struct fp_profile *profile;
	double value;  /* NAN if it was not recorded */
	double *parts; /* what each node adds to it */
	bool has_function;
};

enum reach {
	OUTSIDE,
	BELOW,
	IN_FUNCTION
};

static uint8_t *find_reach(const struct fp_profile *profile, const char *function,
                           bool *has_function, struct fp_error *error)
{
	uint8_t *reach = fp_array_create(profile->node_count, sizeof(*reach), error);
	bool *matches = fp_array_create(profile->frame_count, sizeof(*matches), error);

	if (reach == NULL || matches == NULL) {
		free(reach);
		free(matches);
		return NULL;
	}
	for (uint32_t i = 0; i < profile->frame_count; i++) {
		matches[i] = function == NULL || fp_frame_matches(&profile->frames[i], function);
	}
	for (uint32_t node = 0; node < profile->node_count; node++) {
		if (matches[profile->frame[node]]) {
			reach[node] = IN_FUNCTION;
			*has_function = true;
		} else if (reach[profile->parent[node]] != OUTSIDE) {
			reach[node] = BELOW;
		}
	}
	free(matches);
	return reach;
}

static double read_counter(const struct fp_profile *profile, enum fp_counter counter)
{
	bool holds_hooks = counter == FP_COUNTER_WALL_NS || counter == FP_COUNTER_CPU_NS ||
	                   counter == FP_COUNTER_RESPONSE_NS;

	if ((profile->counter_mask & FP_BIT(counter)) == 0) {
		return NAN;
	}
	return holds_hooks
	               ? fmax(profile->counters[counter] - profile->counters[FP_COUNTER_HOOK_NS], 0)
	               : profile->counters[counter];
}

/* Fills `parts` with sums, and returns whether the profile recorded them. */
static bool read_parts(const struct fp_profile *profile, const struct fp_measure *measure,
                       const uint8_t *reach, double *parts)
{
	if (measure->kind == FP_MEASURE_SPAN_COUNT || measure->kind == FP_MEASURE_SPAN_TIME) {
		for (uint32_t i = 0; i < profile->span_count; i++) {
			const struct fp_span *span = &profile->spans[i];

			if (span->kind == measure->span && reach[span->node] != OUTSIDE) {
				parts[span->node] += measure->kind == FP_MEASURE_SPAN_COUNT
				                             ? span->count
				                             : span->wall_ns;
			}
		}
		return (profile->flags & FP_FLAG_SPANS) != 0;
	}

	const double *self =
		measure->metric != FP_METRIC_COUNT ? profile->self[measure->metric] : NULL;
	enum reach least = measure->kind == FP_MEASURE_SELF ? IN_FUNCTION : BELOW;
	for (uint32_t node = 0; self != NULL && node < profile->node_count; node++) {
		parts[node] = reach[node] >= least ? self[node] : 0;
	}
	return self != NULL;
}

static bool take_reading(struct reading *reading, const struct fp_profile *profile,
                         const struct fp_rule *rule, struct fp_error *error)
{
	const struct fp_measure *measure = &rule->measure;
	double divisor = fp_profile_requests(profile) * fp_unit_scale(measure->unit);

	*reading = (struct reading){
		.profile = profile,
		.parts = fp_array_create(profile->node_count, sizeof(double), error),
	};

	uint8_t *reach = find_reach(profile, rule->function, &reading->has_function, error);
	if (reach == NULL || reading->parts == NULL) {
		free(reach);
		return false;
	}

	double sum = read_parts(profile, measure, reach, reading->parts) ? 0 : NAN;
	for (uint32_t node = 0; node < profile->node_count; node++) {
		sum += reading->parts[node];
		reading->parts[node] /= divisor;
	}
	if (measure->kind == FP_MEASURE_COUNTER) {
		sum = read_counter(profile, measure->counter);
	}
	reading->value = sum / divisor;
	free(reach);
	return true;
}

/* Takes from each of the reading's parts what the same call path has in the baseline. */
static bool subtract(struct reading *reading, const struct reading *baseline,
                     struct fp_error *error)
{
	uint64_t *keys = fp_node_keys(reading->profile, error);
	uint64_t *old_keys = fp_node_keys(baseline->profile, error);
	struct fp_index index = {0};
	bool ok = keys != NULL && old_keys != NULL;

	for (uint32_t node = 0; ok && node < baseline->profile->node_count; node++) {
		ok = fp_index_add(&index, old_keys[node], node) != FP_NONE;
	}
	for (uint32_t node = 0; ok && node < reading->profile->node_count; node++) {
		uint32_t old = fp_index_find(&index, keys[node]);

		reading->parts[node] -= old != FP_NONE ? baseline->parts[old] : 0;
	}
	fp_index_finish(&index);
	free(keys);
	free(old_keys);
	return ok || fp_fail(error, "out of memory");
}

/* The call path that adds most, or that grew most. */
static bool add_stack(const struct reading *reading, cJSON *row, struct fp_error *error)
{
	struct fp_buffer json = {0};
	uint32_t worst = 0;

	for (uint32_t node = 1; node < reading->profile->node_count; node++) {
		worst = reading->parts[node] > reading->parts[worst] ? node : worst;
	}
	if (reading->parts[worst] <= 0) {
		return true;
	}
	fp_json_stack(&json, NULL, reading->profile, worst);
	return fp_json_attach(row, "stack", &json, error);
}

static const char *why_not_recorded(const struct fp_measure *measure, const struct reading *reading)
{
	if (measure->kind == FP_MEASURE_PERCENTILE) {
		return "a percentile needs each request's time, and this has only merged ones";
	}
	if (measure->kind == FP_MEASURE_SPAN_COUNT || measure->kind == FP_MEASURE_SPAN_TIME) {
		return "spans were not recorded: they need profiler.spans=1";
	}
	if (measure->metric == FP_METRIC_ALLOCATIONS ||
	    measure->metric == FP_METRIC_ALLOCATED_BYTES) {
		return "this was not recorded: it needs a trace with profiler.allocations=1";
	}
	return reading->profile->kind == FP_KIND_SAMPLE ? "samples don't record this: use a trace"
	                                                : "this was not recorded";
}

static const char *why_incomplete(const struct fp_profile *profile, const struct fp_rule *rule)
{
	if (fp_profile_is_truncated(profile)) {
		return "the data is truncated";
	}
	if (profile->counters[FP_COUNTER_ERRORS] >= fp_profile_requests(profile) &&
	    rule->measure.counter != FP_COUNTER_ERRORS) {
		return "every request failed, and so did only part of its work";
	}
	return NULL;
}

/* Why the rule can't be judged at all, or NULL. `baseline` has no profile if there is none. */
static const char *why_unjudged(const struct fp_rule *rule, const struct reading *reading,
                                const struct reading *baseline)
{
	if (!reading->has_function && !baseline->has_function) {
		return "no function in the profile has this name";
	}
	if (isnan(reading->value)) {
		return why_not_recorded(&rule->measure, reading);
	}
	if (rule->kind == FP_LIMIT_ABSOLUTE) {
		return NULL;
	}
	if (baseline->profile == NULL) {
		return "a limit with + needs --baseline";
	}
	if (isnan(baseline->value)) {
		return "the baseline did not record this";
	}
	return why_incomplete(baseline->profile, rule) != NULL
	               ? "the baseline is truncated, or all its requests failed"
	               : NULL;
}

static double limit_of(const struct fp_rule *rule, double baseline)
{
	if (rule->kind == FP_LIMIT_PLUS_PERCENT) {
		return baseline + fabs(baseline) * rule->amount / 100;
	}
	return rule->amount + (rule->kind == FP_LIMIT_PLUS ? baseline : 0);
}

/* A relative rule reads the pair, whose routes are weighted; any other reads the source as it is.
 */
bool fp_judge(const struct fp_rule *rule, const struct fp_subject *subject, cJSON *row,
              enum fp_verdict *verdict, struct fp_error *error)
{
	const struct fp_profile *whole = subject->profile;
	const struct fp_stratified_pair *stratified = subject->stratified;
	bool is_relative = rule->kind != FP_LIMIT_ABSOLUTE && stratified != NULL;
	struct reading reading = {0};
	struct reading baseline = {.value = NAN};
	bool ok = take_reading(&reading, is_relative ? stratified->sides[FP_AFTER] : whole, rule,
	                       error) &&
	          (stratified == NULL ||
	           take_reading(&baseline, stratified->sides[FP_BEFORE], rule, error));

	if (rule->measure.kind == FP_MEASURE_PERCENTILE) {
		const enum fp_percentile percentile = rule->measure.percentile;
		reading.value = subject->percentiles[FP_AFTER].us[percentile];
		baseline.value = subject->percentiles[FP_BEFORE].us[percentile];
	}
	if (ok) {
		double limit = limit_of(rule, baseline.value);
		const char *reason = why_unjudged(rule, &reading, &baseline);

		if (reason == NULL && reading.value > limit + fabs(limit) * ROUNDING) {
			*verdict = FP_BROKEN;
			ok = (!is_relative || subtract(&reading, &baseline, error)) &&
			     add_stack(&reading, row, error);
		} else {
			reason = reason != NULL ? reason : why_incomplete(whole, rule);
			*verdict = reason != NULL ? FP_UNJUDGED : FP_PASS;
		}
		cJSON_AddStringToObject(row, "verdict", fp_verdict_names[*verdict]);
		cJSON_AddNumberToObject(row, "value", reading.value);
		cJSON_AddNumberToObject(row, "limit", limit);
		cJSON_AddNumberToObject(row, "baseline", is_relative ? baseline.value : NAN);
		fp_cjson_add_text(row, "reason", reason);
	}
	free(reading.parts);
	free(baseline.parts);
	return ok;
}
