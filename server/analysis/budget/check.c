/* Judges a source by a budget: each rule for all of it, or for each route that the rule names. */

#include "proto/text.h"
#include "server/analysis/budget/judge.h"
#include "server/analysis/view.h"

/* The source or the baseline. */
struct side {
	const struct fp_budget_source *source; /* NULL for a baseline that was not given */
	struct fp_merge_set routes;
	struct fp_builder whole;
	bool is_command; /* see FP_REST_ROUTE */
};

struct check {
	struct side sides[FP_SIDE_COUNT];
	struct fp_subject whole;
	struct fp_stratified_pair stratified;
	cJSON *rows;
	enum fp_verdict worst;
	uint32_t new_routes; /* the most that one rule passed over, as the baseline lacks them */
	struct fp_error *error;
};

/* A budget for [request] is for all of a command, however many tests it ran. */
static void count_as_commands(struct fp_profile *whole, const struct fp_profile *rest)
{
	static const enum fp_counter of_command[] = {FP_COUNTER_REQUESTS, FP_COUNTER_ERRORS,
	                                             FP_COUNTER_PEAK_BYTES};

	for (size_t i = 0; i < FP_COUNT_OF(of_command); i++) {
		whole->counters[of_command[i]] = rest->counters[of_command[i]];
	}
	whole->self[FP_METRIC_WALL_SQUARES] = NULL;
}

static bool read_side(struct side *side, struct fp_error *error)
{
	const struct fp_profile *rest = NULL;

	if (side->source == NULL) {
		return true;
	}
	if (!fp_merge_set_init(&side->routes, &side->source->profiles, FP_MERGE_BY_ROUTE, error)) {
		return false;
	}
	for (uint32_t i = 0; i < side->routes.part_count; i++) {
		const struct fp_profile *part = &side->routes.parts[i].profile;
		fp_builder_merge(&side->whole, part);
		rest = strcmp(fp_profile_route(part), FP_REST_ROUTE) == 0 ? part : rest;
	}
	side->is_command = rest != NULL;
	return fp_check(error, side->whole.status, "cannot merge the routes");
}

static bool feed_profile(void *profile, struct fp_merge_set *merge_set, struct fp_error *error)
{
	return fp_check(error, fp_merge_set_add(merge_set, profile), "cannot merge the routes");
}

static cJSON *add_row(struct check *check, const struct fp_rule *rule, const char *route)
{
	cJSON *row = fp_cjson_append(check->rows, cJSON_CreateObject());

	fp_cjson_add_text(row, "function", rule->function);
	fp_cjson_add_text(row, "route_pattern", rule->route);
	fp_cjson_add_text(row, "route", route);
	cJSON_AddStringToObject(row, "key", rule->measure.key);
	cJSON_AddStringToObject(row, "unit", fp_unit_name(rule->measure.unit));
	cJSON_AddNumberToObject(row, "line", (double)rule->line);
	return row;
}

/* `route` is NULL for the whole source. */
static bool judge(struct check *check, const struct fp_rule *rule, struct fp_subject subject,
                  const char *route)
{
	enum fp_verdict verdict = FP_UNJUDGED;

	for (int side = 0; side < FP_SIDE_COUNT; side++) {
		const struct fp_budget_source *source = check->sides[side].source;
		subject.percentiles[side] =
			fp_latencies_get(source != NULL ? source->latencies : NULL, route);
	}
	const bool ok =
		fp_judge(rule, &subject, add_row(check, rule, route), &verdict, check->error);
	check->worst = FP_MAX(check->worst, verdict);
	return ok;
}

/* `old` is the same route in the baseline, if the rule needs that. */
static bool judge_route(struct check *check, const struct fp_rule *rule, struct fp_profile *part,
                        struct fp_profile *old)
{
	struct fp_stratified_pair pair = {0};
	const bool ok =
		(old == NULL ||
	         fp_stratified_pair_init(&pair, &(struct fp_source){feed_profile, old},
	                                 &(struct fp_source){feed_profile, part}, check->error)) &&
		judge(check, rule,
	              (struct fp_subject){.profile = part,
	                                  .stratified = old != NULL ? &pair : NULL},
	              fp_profile_route(part));

	fp_stratified_pair_finish(&pair);
	return ok;
}

static void leave_unjudged(struct check *check, const struct fp_rule *rule, const char *reason)
{
	cJSON *row = add_row(check, rule, NULL);

	cJSON_AddStringToObject(row, "verdict", fp_verdict_names[FP_UNJUDGED]);
	cJSON_AddNullToObject(row, "value");
	cJSON_AddNullToObject(row, "limit");
	cJSON_AddNullToObject(row, "baseline");
	cJSON_AddStringToObject(row, "reason", reason);
	check->worst = FP_MAX(check->worst, FP_UNJUDGED);
}

/* What ran outside the tests is no test, so only its exact name picks it. */
static bool is_named_by(const struct fp_profile *part, const char *pattern)
{
	const char *route = fp_profile_route(part);

	return fp_profile_requests(part) > 0 &&
	       (strcmp(route, FP_REST_ROUTE) == 0 ? strcmp(pattern, route) == 0
	                                          : fp_text_matches(pattern, route));
}

static bool judge_routes(struct check *check, const struct fp_rule *rule)
{
	const struct fp_merge_set *routes = &check->sides[FP_AFTER].routes;
	const struct side *baseline = &check->sides[FP_BEFORE];
	const bool is_relative = rule->kind != FP_LIMIT_ABSOLUTE;
	uint32_t matched = 0;
	uint32_t unpaired = 0;

	if (is_relative && baseline->source == NULL) {
		leave_unjudged(check, rule, "a limit with + needs --baseline");
		return true;
	}
	for (uint32_t i = 0; i < routes->part_count; i++) {
		struct fp_profile part = routes->parts[i].profile;
		if (!is_named_by(&part, rule->route)) {
			continue;
		}
		struct fp_builder *old =
			is_relative ? fp_merge_set_find(&baseline->routes, &part) : NULL;
		/* The request that was lost may have been of any route. */
		part.flags |= check->whole.profile->flags & FP_FLAG_INCOMPLETE;
		matched++;
		if (is_relative && (old == NULL || fp_profile_requests(&old->profile) == 0)) {
			unpaired++;
		} else if (!judge_route(check, rule, &part, old != NULL ? &old->profile : NULL)) {
			return false;
		}
	}
	check->new_routes = FP_MAX(check->new_routes, unpaired);
	if (matched == unpaired) {
		leave_unjudged(check, rule,
		               matched == 0 ? "no route in the profile matches"
		                            : "the baseline has none of the routes that match");
	}
	return true;
}

static bool feed_routes(void *context, struct fp_merge_set *merge_set, struct fp_error *error)
{
	const struct fp_merge_set *routes = context;
	bool ok = true;

	for (uint32_t i = 0; ok && i < routes->part_count; i++) {
		ok = feed_profile(&routes->parts[i].profile, merge_set, error);
	}
	merge_set->traces_left_out = routes->traces_left_out;
	return ok;
}

static bool pair_sides(struct check *check, struct fp_profile *totals)
{
	struct fp_source sources[FP_SIDE_COUNT];

	for (int i = 0; i < FP_SIDE_COUNT; i++) {
		struct side *side = &check->sides[i];
		sources[i] = side->is_command ? (struct fp_source){feed_profile, &totals[i]}
		                              : (struct fp_source){feed_routes, &side->routes};
	}
	check->whole.stratified = &check->stratified;
	return fp_stratified_pair_init(&check->stratified, &sources[FP_BEFORE], &sources[FP_AFTER],
	                               check->error);
}

static struct fp_profile total_of(const struct side *side)
{
	const struct fp_profile like = {.labels = {{"route", FP_REST_ROUTE}}, .label_count = 1};
	struct fp_profile total = side->whole.profile;

	if (side->is_command) {
		count_as_commands(&total, &fp_merge_set_find(&side->routes, &like)->profile);
	}
	return total;
}

static bool judge_all(struct check *check, const struct fp_budget *budget, cJSON *answer)
{
	bool ok = true;

	if (check->whole.stratified != NULL) {
		fp_stratified_pair_describe(&check->stratified, answer);
	} else {
		fp_merge_set_describe(&check->sides[FP_AFTER].routes, "", answer);
	}
	cJSON_AddBoolToObject(answer, "whole_command", check->sides[FP_AFTER].is_command);
	check->rows = cJSON_AddArrayToObject(answer, "rules");
	for (size_t i = 0; ok && i < budget->rule_count; i++) {
		const struct fp_rule *rule = &budget->rules[i];
		ok = rule->route != NULL ? judge_routes(check, rule)
		                         : judge(check, rule, check->whole, NULL);
	}
	if (check->new_routes > 0) {
		fp_answer_note(answer,
		               "Limits with + leave out the routes that the baseline lacks: %u.",
		               check->new_routes);
	}
	cJSON_AddStringToObject(answer, "verdict", fp_verdict_names[check->worst]);
	return ok;
}

cJSON *fp_budget_check(const struct fp_budget *budget, const struct fp_budget_source *source,
                       const struct fp_budget_source *baseline, struct fp_error *error)
{
	static const struct fp_pipeline no_stages;
	struct check check = {.sides = {{.source = baseline}, {.source = source}}, .error = error};
	struct side *sides = check.sides;
	struct fp_view view = {0};
	cJSON *answer = NULL;
	bool ok = read_side(&sides[FP_AFTER], error) &&
	          (fp_profile_requests(&sides[FP_AFTER].whole.profile) > 0 ||
	           fp_fail_as(error, FP_FAULT_NOT_FOUND,
	                      "there are no finished requests to check")) &&
	          read_side(&sides[FP_BEFORE], error);
	struct fp_profile totals[] = {total_of(&sides[FP_BEFORE]), total_of(&sides[FP_AFTER])};

	check.whole.profile = &totals[FP_AFTER];
	if (ok && fp_view_init(&view, &no_stages, &sides[FP_AFTER].whole.profile, false, error) &&
	    (baseline == NULL || pair_sides(&check, totals))) {
		answer = fp_answer_create(error);
	}
	if (answer != NULL) {
		fp_view_describe(&view, answer);
		if (!judge_all(&check, budget, answer)) {
			cJSON_Delete(answer);
			answer = NULL;
		}
	}
	fp_view_finish(&view);
	fp_stratified_pair_finish(&check.stratified);
	for (int side = 0; side < FP_SIDE_COUNT; side++) {
		fp_merge_set_finish(&sides[side].routes);
		fp_builder_finish(&sides[side].whole);
	}
	return answer;
}
