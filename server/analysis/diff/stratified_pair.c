#include "server/analysis/diff/stratified_pair.h"

#include <math.h>
#include <stdlib.h>

#include "server/analysis/diff/closures.h"
#include "server/analysis/diff/names.h"
#include "server/analysis/diff/route_changes.h"
#include "server/analysis/view.h"
#include "server/base/thread.h"

#define ROUTES_WORTH_A_THREAD 16

/* The other side's profile for the same route, or NULL unless both have finished requests. */
static struct fp_profile *counterpart(const struct fp_stratified_pair *stratified,
                                      enum fp_side side, const struct fp_profile *profile)
{
	struct fp_builder *other = fp_merge_set_find(&stratified->merge_sets[!side], profile);

	return other != NULL && fp_profile_requests(&other->profile) > 0 &&
	                       fp_profile_requests(profile) > 0
	               ? &other->profile
	               : NULL;
}

static void add_stratum(struct fp_stratified_pair *stratified, struct fp_profile *before,
                        struct fp_profile *after, double weight)
{
	const double sizes[] = {fp_profile_sample_size(before), fp_profile_sample_size(after)};

	stratified->strata[stratified->stratum_count++] = (struct fp_stratum){
		.sides = {before, after},
		.weight = weight,
		.variance_factor = 1 / sizes[FP_BEFORE] + 1 / sizes[FP_AFTER],
		.degrees = fp_degrees_of_freedom(sizes[FP_BEFORE], sizes[FP_AFTER]),
	};
}

static double sampling_period_us(const struct fp_stratified_pair *stratified)
{
	double period_us = 0;

	for (int side = 0; side < FP_SIDE_COUNT; side++) {
		double samples = fp_metric_sum(stratified->sides[side], FP_METRIC_SAMPLES);

		if (samples > 0) {
			period_us = fmax(period_us,
			                 fp_metric_sum(stratified->sides[side], FP_METRIC_WALL_NS) /
			                         FP_NS_PER_US / samples);
		}
	}
	return period_us;
}

/*
 * The variance between the requests of the mix is at least the weighted mean of its routes'. With
 * exact trees, the weight times the variance factor is the same for every route.
 */
static void join_strata(struct fp_stratified_pair *stratified)
{
	struct fp_stratum *whole = &stratified->whole;

	*whole = (struct fp_stratum){{stratified->sides[FP_BEFORE], stratified->sides[FP_AFTER]},
	                             .weight = 1,
	                             .period_us = sampling_period_us(stratified)};
	for (uint32_t i = 0; i < stratified->stratum_count; i++) {
		struct fp_stratum *stratum = &stratified->strata[i];

		stratum->period_us = whole->period_us;
		whole->variance_factor =
			fmax(whole->variance_factor, stratum->weight * stratum->variance_factor);
		whole->degrees += stratum->degrees;
	}
}

static void pair_routes(struct fp_stratified_pair *stratified)
{
	const struct fp_merge_set *before = &stratified->merge_sets[FP_BEFORE];
	double sum = 0;

	for (uint32_t i = 0; i < before->part_count; i++) {
		struct fp_profile *old = &before->parts[i].profile;
		struct fp_profile *new = counterpart(stratified, FP_BEFORE, old);

		if (new != NULL) {
			double weight =
				fp_route_weight(fp_profile_requests(old), fp_profile_requests(new));

			add_stratum(stratified, old, new, weight);
			sum += weight;
		}
	}
	for (uint32_t i = 0; i < stratified->stratum_count; i++) {
		stratified->strata[i].weight /= sum;
	}
	stratified->shares_routes = stratified->stratum_count > 0;
}

static bool merge_side(struct fp_stratified_pair *stratified, enum fp_side side,
                       struct fp_error *error)
{
	const struct fp_merge_set *merge_set = &stratified->merge_sets[side];
	struct fp_builder *merged = &stratified->merged[side];
	double requests = 0;
	double size = 0;
	double weight_squares = 0;

	stratified->sides[side] = &merged->profile;
	if (merge_set->part_count == 1) {
		stratified->sides[side] = &merge_set->parts[0].profile;
	} else if (!stratified->shares_routes) {
		for (uint32_t i = 0; i < merge_set->part_count; i++) {
			const struct fp_profile *route = &merge_set->parts[i].profile;
			double own = fp_profile_requests(route);

			fp_builder_merge(merged, route);
			requests += own;
			weight_squares += own > 0 ? own * (own / fp_profile_sample_size(route)) : 0;
		}
		merged->profile.effective_requests =
			requests > 0 ? requests * (requests / weight_squares) : 0;
	} else {
		for (uint32_t i = 0; i < stratified->stratum_count; i++) {
			requests += fp_profile_requests(stratified->strata[i].sides[side]);
			size += fp_profile_sample_size(stratified->strata[i].sides[side]);
		}
		for (uint32_t i = 0; i < stratified->stratum_count; i++) {
			const struct fp_profile *route = stratified->strata[i].sides[side];

			fp_builder_merge_weighted(merged, route,
			                          stratified->strata[i].weight * requests /
			                                  fp_profile_requests(route));
		}
		merged->profile.counters[FP_COUNTER_REQUESTS] = requests;
		merged->profile.effective_requests = size;
	}
	if (!fp_check(error, merged->status, "cannot merge the routes")) {
		return false;
	}
	return fp_profile_requests(stratified->sides[side]) > 0 ||
	       fp_fail_as(error, FP_FAULT_NOT_FOUND, "the \"%s\" side has no finished requests",
	                  fp_side_names[side]);
}

static bool merge_before(void *stratified, struct fp_error *error)
{
	return merge_side(stratified, FP_BEFORE, error);
}

static bool merge_after(void *stratified, struct fp_error *error)
{
	return merge_side(stratified, FP_AFTER, error);
}

static bool follow_closures(struct fp_stratified_pair *stratified, struct fp_error *error)
{
	struct fp_merge_set *before = &stratified->merge_sets[FP_BEFORE];
	struct fp_renames renames;
	bool ok = fp_renames_init(&renames, stratified->sides[FP_BEFORE],
	                          stratified->sides[FP_AFTER], error);

	if (ok) {
		fp_renames_apply(&renames, &stratified->merged[FP_BEFORE].profile);
		for (uint32_t i = 0; i < before->part_count; i++) {
			fp_renames_apply(&renames, &before->parts[i].profile);
		}
	}
	fp_renames_finish(&renames);
	return ok;
}

static bool match_foreign(struct fp_stratified_pair *stratified, struct fp_error *error)
{
	uint32_t shared = ~FP_BIT(FP_METRIC_WALL_SQUARES);

	for (int side = 0; side < FP_SIDE_COUNT; side++) {
		shared &= fp_profile_metrics(&stratified->merge_sets[side].parts[0].profile);
		if (!fp_names_identify(&stratified->merge_sets[side], error)) {
			return false;
		}
	}
	return shared != 0 ||
	       fp_fail_as(error, FP_FAULT_INPUT,
	                  "the two sides have no metric in common. For folded stacks, say with "
	                  "--sample-ms how long one sample is");
}

bool fp_stratified_pair_init(struct fp_stratified_pair *stratified, const struct fp_source *before,
                             const struct fp_source *after, struct fp_error *error)
{
	const struct fp_source *sources[FP_SIDE_COUNT] = {before, after};
	enum fp_kind kinds[FP_SIDE_COUNT];

	*stratified = (struct fp_stratified_pair){0};
	for (int side = 0; side < FP_SIDE_COUNT; side++) {
		if (!fp_merge_set_init(&stratified->merge_sets[side], sources[side],
		                       FP_MERGE_BY_ROUTE | FP_MERGE_TIMINGS, error)) {
			return false;
		}
		if (stratified->merge_sets[side].part_count == 0) {
			return fp_fail_as(error, FP_FAULT_NOT_FOUND,
			                  "no profiles match the \"%s\" side", fp_side_names[side]);
		}
		kinds[side] = stratified->merge_sets[side].parts[0].profile.kind;
	}
	if (fp_names_are_foreign(&stratified->merge_sets[FP_BEFORE]) ||
	    fp_names_are_foreign(&stratified->merge_sets[FP_AFTER])) {
		if (!match_foreign(stratified, error)) {
			return false;
		}
	} else if (kinds[FP_BEFORE] != kinds[FP_AFTER]) {
		return fp_fail_as(
			error, FP_FAULT_INPUT,
			"cannot compare a %s with a %s: a trace times every call, and is "
			"slowed by it, while a sample only estimates; choose one kind for both",
			fp_kinds[kinds[FP_BEFORE]].name, fp_kinds[kinds[FP_AFTER]].name);
	}
	stratified->strata = fp_array_create(stratified->merge_sets[FP_BEFORE].part_count,
	                                     sizeof(*stratified->strata), error);
	if (stratified->strata == NULL) {
		return false;
	}
	pair_routes(stratified);
	if (!fp_thread_run_both(merge_before, merge_after, stratified,
	                        stratified->stratum_count >= ROUTES_WORTH_A_THREAD, error)) {
		return false;
	}
	if (!stratified->shares_routes) {
		add_stratum(stratified, stratified->sides[FP_BEFORE], stratified->sides[FP_AFTER],
		            1);
	}
	join_strata(stratified);
	return follow_closures(stratified, error);
}

void fp_stratified_pair_finish(struct fp_stratified_pair *stratified)
{
	for (int side = 0; side < FP_SIDE_COUNT; side++) {
		fp_merge_set_finish(&stratified->merge_sets[side]);
		fp_builder_finish(&stratified->merged[side]);
	}
	free(stratified->strata);
}

const struct fp_stratum *fp_stratified_pair_find(const struct fp_stratified_pair *stratified,
                                                 const char *route)
{
	for (uint32_t i = 0; stratified->shares_routes && i < stratified->stratum_count; i++) {
		if (strcmp(fp_profile_route(stratified->strata[i].sides[FP_BEFORE]), route) == 0) {
			return &stratified->strata[i];
		}
	}
	return NULL;
}

static void describe_unpaired(const struct fp_stratified_pair *stratified, enum fp_side side,
                              cJSON *answer)
{
	const struct fp_timings *timings = &stratified->merge_sets[side].timings;
	const char *example = NULL;
	uint32_t count = 0;

	for (size_t i = 0; i < timings->routes.count; i++) {
		const char *route = timings->routes.items[i].route;

		if (fp_timings_find(timings, route) != NULL &&
		    fp_timings_find(&stratified->merge_sets[!side].timings, route) == NULL) {
			example = route;
			count++;
		}
	}
	if (count > 0 && stratified->shares_routes) {
		fp_answer_note(answer, "Routes that ran only %s are left out: %u, such as \"%s\".",
		               fp_side_names[side], count, example);
	}
}

void fp_stratified_pair_describe(const struct fp_stratified_pair *stratified, cJSON *answer)
{
	for (int side = 0; side < FP_SIDE_COUNT; side++) {
		describe_unpaired(stratified, side, answer);
		fp_merge_set_describe(&stratified->merge_sets[side],
		                      side == FP_BEFORE ? "Before: " : "After: ", answer);
	}
	if (stratified->sides[FP_BEFORE]->kind != stratified->sides[FP_AFTER]->kind) {
		fp_answer_note(answer,
		               "One side is a trace, which slows every call, and the other is "
		               "sampled, so some of the change comes from the profilers.");
	}
	if (!fp_stratum_has_trees(&stratified->whole)) {
		fp_answer_note(answer, "A side has no samples, so functions are not compared.");
	}
	if (!stratified->shares_routes) {
		fp_answer_note(answer, "The two sides share no route, so each is taken as it is.");
	}
}
