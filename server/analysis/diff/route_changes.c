#include "server/analysis/diff/route_changes.h"

#include <math.h>

#define NS_PER_US 1000.0

/* The mean, and each percentile at both edges of its bin. */
#define TESTS_PER_ROUTE (1 + 2 * FP_TIMING_PERCENTILES)

/* A little more than the width of a bucket in the store's histograms. */
#define LEAST_PERCENTILE_CHANGE 0.05

typedef const struct fp_timing *const timing_pair[FP_SIDE_COUNT];

/*
 * Of the difference of the means. Both sides are given the larger of their two variances, since a
 * small side may have missed the slow tail.
 */
static double variance_of(timing_pair pair)
{
	double variance = 0;
	double factor = 0;

	for (int side = 0; side < FP_SIDE_COUNT; side++) {
		const struct fp_timing *timing = pair[side];
		double own =
			fp_variance(timing->sum_ns / timing->requests,
		                    timing->squares / timing->requests, timing->effective_requests);

		variance = isnan(own) || own > variance ? own : variance;
		factor += 1 / timing->effective_requests;
	}
	return variance * factor / (NS_PER_US * NS_PER_US);
}

static double degrees_of(timing_pair pair)
{
	return fp_degrees_of_freedom(pair[FP_BEFORE]->effective_requests,
	                             pair[FP_AFTER]->effective_requests);
}

static void judge_mean(struct fp_route_change *change, double noise_us)
{
	const double *us = change->mean.us;

	change->noise_us = noise_us;
	if (!isnan(noise_us)) {
		change->mean.significance =
			fabs(us[FP_AFTER] - us[FP_BEFORE]) > noise_us &&
					fp_change_matters(us[FP_BEFORE], us[FP_AFTER], 0)
				? FP_SIGNIFICANT
				: FP_WITHIN_NOISE;
	}
}

/*
 * Mood's test: with no change, the same share of each side lies beyond the percentile of the two
 * together. It assumes nothing about the distribution, so a slow tail does not blind it. Returns
 * the better score of the two edges of that percentile's bin, in the direction of `sign`.
 */
static double score_percentile(timing_pair pair, double share, double sign)
{
	double sizes[FP_SIDE_COUNT];
	double beyond[FP_SIDE_COUNT];
	size_t next[FP_SIDE_COUNT] = {0};

	for (int side = 0; side < FP_SIDE_COUNT; side++) {
		sizes[side] = beyond[side] = pair[side]->effective_requests;
	}
	for (;;) {
		double outer[] = {beyond[FP_BEFORE], beyond[FP_AFTER]};
		double ns = INFINITY;

		for (int side = 0; side < FP_SIDE_COUNT; side++) {
			if (next[side] < pair[side]->bins.count) {
				ns = fmin(ns, pair[side]->bins.items[next[side]].ns);
			}
		}
		for (int side = 0; side < FP_SIDE_COUNT; side++) {
			const struct fp_timing *timing = pair[side];

			for (; next[side] < timing->bins.count &&
			       timing->bins.items[next[side]].ns <= ns;
			     next[side]++) {
				beyond[side] -= timing->bins.items[next[side]].requests *
				                sizes[side] / timing->requests;
			}
		}
		if (isinf(ns) || beyond[FP_BEFORE] + beyond[FP_AFTER] <=
		                         (1 - share) * (sizes[FP_BEFORE] + sizes[FP_AFTER])) {
			return fmax(sign * fp_share_score(outer, sizes),
			            sign * fp_share_score(beyond, sizes));
		}
	}
}

static void judge(struct fp_route_change *change, timing_pair pair, double tests)
{
	if (fmin(pair[FP_BEFORE]->effective_requests, pair[FP_AFTER]->effective_requests) <
	    FP_FEWEST_REQUESTS) {
		return;
	}
	judge_mean(change, fp_threshold(degrees_of(pair), tests) * sqrt(variance_of(pair)));
	for (size_t p = 0; p < FP_TIMING_PERCENTILES; p++) {
		struct fp_figure *figure = &change->percentiles[p];
		double by_us = fp_figure_change(figure);

		if (!isnan(by_us)) {
			bool is_significant = fabs(by_us) > LEAST_PERCENTILE_CHANGE *
			                                            fmin(figure->us[FP_BEFORE],
			                                                 figure->us[FP_AFTER]) &&
			                      score_percentile(pair, fp_timing_percents[p] / 100.0,
			                                       copysign(1, by_us)) >
			                              fp_threshold(INFINITY, tests);

			figure->significance = is_significant ? FP_SIGNIFICANT : FP_WITHIN_NOISE;
		}
	}
}

/* Either side may be NULL. */
static struct fp_route_change describe(timing_pair pair)
{
	static const struct fp_timing none = {.sum_ns = NAN, .percentile_ns = {NAN, NAN}};
	struct fp_route_change change = {.route = pair[pair[FP_AFTER] != NULL]->route,
	                                 .noise_us = NAN};

	for (int side = 0; side < FP_SIDE_COUNT; side++) {
		const struct fp_timing *timing = pair[side] != NULL ? pair[side] : &none;

		change.requests[side] = timing->requests;
		change.is_estimate |= timing->effective_requests < timing->requests;
		change.mean.us[side] = timing->sum_ns / timing->requests / NS_PER_US;
		change.after_response_us[side] =
			(timing->wall_ns - timing->sum_ns) / timing->requests / NS_PER_US;
		for (size_t p = 0; p < FP_TIMING_PERCENTILES; p++) {
			change.percentiles[p].us[side] = timing->percentile_ns[p] / NS_PER_US;
		}
	}
	return change;
}

/* All the routes of a side as one. It borrows the bins if there is only one. */
static struct fp_timing join(const struct fp_timings *timings)
{
	struct fp_timing sum = {.route = "", .percentile_ns = {NAN, NAN}};
	double weight_squares = 0;

	if (timings->routes.count == 1) {
		return timings->routes.items[0];
	}
	for (size_t i = 0; i < timings->routes.count; i++) {
		const struct fp_timing *timing = &timings->routes.items[i];

		if (timing->requests > 0) {
			sum.requests += timing->requests;
			sum.sum_ns += timing->sum_ns;
			sum.squares += timing->squares;
			sum.wall_ns += timing->wall_ns;
			weight_squares +=
				timing->requests * (timing->requests / timing->effective_requests);
		}
	}
	sum.effective_requests = sum.requests * (sum.requests / weight_squares);
	return sum;
}

/* The weighted mean of several shared routes, with Satterthwaite's degrees of freedom. */
static void weigh_routes(struct fp_route_changes *changes,
                         const struct fp_timings *const timings[FP_SIDE_COUNT], double tests)
{
	struct fp_route_change *all = &changes->all;
	double sizes[FP_SIDE_COUNT] = {0};
	double variance = 0;
	double doubt = 0;

	*all = (struct fp_route_change){.route = "",
	                                .weight = 1,
	                                .percentiles = {{.us = {NAN, NAN}}, {.us = {NAN, NAN}}},
	                                .noise_us = NAN};
	for (size_t i = 0; i < changes->routes.count; i++) {
		const struct fp_route_change *route = &changes->routes.items[i];
		timing_pair pair = {fp_timings_find(timings[FP_BEFORE], route->route),
		                    fp_timings_find(timings[FP_AFTER], route->route)};

		if (pair[FP_BEFORE] == NULL || pair[FP_AFTER] == NULL) {
			continue;
		}
		for (int side = 0; side < FP_SIDE_COUNT; side++) {
			all->requests[side] += route->requests[side];
			all->mean.us[side] += route->weight * route->mean.us[side];
			all->after_response_us[side] +=
				route->weight * route->after_response_us[side];
			sizes[side] += pair[side]->effective_requests;
		}

		double part = route->weight * route->weight * variance_of(pair);
		variance += part;
		doubt += part * part / degrees_of(pair);
		all->is_estimate |= route->is_estimate;
	}
	if (fmin(sizes[FP_BEFORE], sizes[FP_AFTER]) >= FP_FEWEST_REQUESTS) {
		double degrees = doubt > 0 ? variance * variance / doubt : INFINITY;

		judge_mean(all, fp_threshold(degrees, tests) * sqrt(variance));
	}
}

const struct fp_figure *fp_route_change_proof(const struct fp_route_change *change)
{
	if (change->mean.significance == FP_SIGNIFICANT) {
		return &change->mean;
	}
	for (size_t p = 0; p < FP_TIMING_PERCENTILES; p++) {
		if (change->percentiles[p].significance == FP_SIGNIFICANT) {
			return &change->percentiles[p];
		}
	}
	return NULL;
}

static int class_of(const struct fp_route_change *change)
{
	const struct fp_figure *proof = fp_route_change_proof(change);

	if (proof != NULL) {
		return fp_figure_change(proof) > 0 ? 0 : 1;
	}
	return change->weight > 0 ? 2 : 3;
}

static double effect_of(const struct fp_route_change *change)
{
	double effect = change->weight * fabs(fp_figure_change(&change->mean));

	return isnan(effect) ? 0 : effect;
}

static int worst_first(const void *left, const void *right)
{
	const struct fp_route_change *a = left;
	const struct fp_route_change *b = right;
	int order = class_of(a) - class_of(b);

	order = order != 0 ? order : FP_COMPARE(effect_of(b), effect_of(a));
	return order != 0 ? order : strcmp(a->route, b->route);
}

/* Adds a row for each route, and returns how many are shared. */
static size_t list_routes(struct fp_route_changes *changes,
                          const struct fp_timings *const timings[FP_SIDE_COUNT], double tests)
{
	size_t shared = 0;
	double weights = 0;

	for (int side = 0; side < FP_SIDE_COUNT; side++) {
		for (size_t i = 0; i < timings[side]->routes.count; i++) {
			const char *route = timings[side]->routes.items[i].route;
			timing_pair pair = {fp_timings_find(timings[FP_BEFORE], route),
			                    fp_timings_find(timings[FP_AFTER], route)};

			if (pair[side] == NULL || (side == FP_AFTER && pair[FP_BEFORE] != NULL)) {
				continue;
			}

			struct fp_route_change change = describe(pair);
			if (pair[!side] != NULL) {
				judge(&change, pair, tests);
				change.weight = fp_route_weight(change.requests[FP_BEFORE],
				                                change.requests[FP_AFTER]);
				weights += change.weight;
				shared++;
			}
			fp_array_add(&changes->routes, change);
		}
	}
	for (size_t i = 0; shared > 0 && i < changes->routes.count; i++) {
		changes->routes.items[i].weight /= weights;
	}
	return shared;
}

bool fp_route_changes_init(struct fp_route_changes *changes, const struct fp_timings *before,
                           const struct fp_timings *after, struct fp_error *error)
{
	const struct fp_timings *const timings[] = {before, after};
	double tests =
		1 + TESTS_PER_ROUTE * (double)FP_MIN(before->routes.count, after->routes.count);

	*changes = (struct fp_route_changes){0};

	size_t shared = list_routes(changes, timings, tests);
	if (changes->routes.failed) {
		return fp_fail(error, "out of memory");
	}
	fp_array_sort(&changes->routes, worst_first);
	changes->shares_routes = shared > 0;
	if (shared == 0) {
		const struct fp_timing joined[] = {join(before), join(after)};
		timing_pair pair = {&joined[FP_BEFORE], &joined[FP_AFTER]};

		changes->all = describe(pair);
		judge(&changes->all, pair, tests);
	} else if (shared == 1) {
		changes->all = changes->routes.items[0];
	} else {
		weigh_routes(changes, timings, tests);
	}
	return true;
}

void fp_route_changes_finish(struct fp_route_changes *changes)
{
	fp_array_finish(&changes->routes);
}
