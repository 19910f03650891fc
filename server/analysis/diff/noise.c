#include "server/analysis/diff/noise.h"

#include <math.h>
#include <stdlib.h>

#include "server/analysis/view.h"

#define FEWEST_REQUESTS 5
#define FALSE_ALARM_RATE 0.001 /* of a whole diff */
#define LEAST_SHARE_OF_REQUEST 0.005
#define LEAST_SHARE_OF_FUNCTION 0.02
#define LONG_REQUEST_NS 5e9 /* half the period of progress reports */
#define ROUNDING 0.01

struct function {
	/* In the stratum at hand. */
	double sum_us[FP_SIDE_COUNT], squares[FP_SIDE_COUNT];

	double variance; /* of the difference of its means */
	double means_us; /* the two, added */
};

struct table {
	struct fp_index index;
	struct function *functions;
	uint32_t *of_frame[FP_SIDE_COUNT]; /* for the frames of the profile at hand */
};

static bool index_frames(struct table *table, enum fp_side side, const struct fp_profile *profile)
{
	for (uint32_t i = 0; i < profile->frame_count; i++) {
		table->of_frame[side][i] =
			fp_index_add(&table->index, profile->frames[i].id, table->index.count);
		if (table->of_frame[side][i] == FP_NONE) {
			return false;
		}
	}
	return true;
}

/* Where the spread can't be seen, it is taken to be as large as the value. */
static double variance_of(const struct function *function, const struct fp_profile *profile,
                          enum fp_side side)
{
	double requests = fp_profile_requests(profile);
	double mean = function->sum_us[side] / requests;
	double excess = function->squares[side] - requests * mean * mean;
	double variance = requests > 1 ? fmax(excess, 0) / (requests - 1) : mean * mean;

	/* A request that was reported in stretches has the squares of those, which are too small.
	 */
	if (profile->counters[FP_COUNTER_WALL_NS] > LONG_REQUEST_NS * requests ||
	    excess < -ROUNDING * function->squares[side]) {
		return fmax(variance, mean * mean);
	}
	return variance;
}

/*
 * Both sides are given the larger of their two variances. A small side may never have sampled a
 * function at all, and would otherwise seem certain that it takes no time.
 */
static bool add_stratum(struct table *table, const struct fp_stratum *stratum, double factor)
{
	for (int side = 0; side < FP_SIDE_COUNT; side++) {
		const struct fp_profile *profile = stratum->sides[side];

		if (!index_frames(table, side, profile)) {
			return false;
		}
		for (uint32_t node = 0; node < profile->node_count; node++) {
			struct function *function =
				&table->functions[table->of_frame[side][profile->frame[node]]];

			function->sum_us[side] +=
				profile->self[FP_METRIC_WALL_NS][node] / FP_NS_PER_US;
			function->squares[side] += profile->self[FP_METRIC_WALL_SQUARES][node];
		}
	}
	for (int side = 0; side < FP_SIDE_COUNT; side++) {
		for (uint32_t i = 0; i < stratum->sides[side]->frame_count; i++) {
			struct function *function = &table->functions[table->of_frame[side][i]];

			/* Most only call others, and so have no time of their own to vary. */
			if (function->sum_us[FP_BEFORE] + function->sum_us[FP_AFTER] +
			            function->squares[FP_BEFORE] + function->squares[FP_AFTER] ==
			    0) {
				continue;
			}
			double variance =
				fmax(variance_of(function, stratum->sides[FP_BEFORE], FP_BEFORE),
			             variance_of(function, stratum->sides[FP_AFTER], FP_AFTER));

			/* This clears its sums, so a function on both sides is added once. */
			*function = (struct function){.variance = function->variance +
			                                          factor * variance};
		}
	}
	return true;
}

static double mean_us(const struct fp_profile *profile, uint32_t node)
{
	return profile->self[FP_METRIC_WALL_NS][node] / FP_NS_PER_US / fp_profile_requests(profile);
}

static bool spread_over_nodes(struct fp_noise *noise, struct table *table,
                              const struct fp_stratified_pair *stratified)
{
	for (int side = 0; side < FP_SIDE_COUNT; side++) {
		const struct fp_profile *profile = stratified->sides[side];

		noise->columns[side] = calloc(profile->node_count, sizeof(double));
		if (noise->columns[side] == NULL || !index_frames(table, side, profile)) {
			return false;
		}
		for (uint32_t node = 0; node < profile->node_count; node++) {
			table->functions[table->of_frame[side][profile->frame[node]]].means_us +=
				mean_us(profile, node);
		}
	}
	for (int side = 0; side < FP_SIDE_COUNT; side++) {
		const struct fp_profile *profile = stratified->sides[side];

		for (uint32_t node = 0; node < profile->node_count; node++) {
			const struct function *function =
				&table->functions[table->of_frame[side][profile->frame[node]]];

			if (function->means_us > 0) {
				noise->columns[side][node] = sqrt(function->variance) *
				                             mean_us(profile, node) /
				                             function->means_us;
			}
		}
	}
	return true;
}

static bool can_be_known(const struct fp_stratified_pair *stratified)
{
	for (int side = 0; side < FP_SIDE_COUNT; side++) {
		const struct fp_profile *profile = stratified->sides[side];

		/* A merge has a column only if all its parts have. */
		if (fp_profile_requests(profile) < FEWEST_REQUESTS ||
		    profile->self[FP_METRIC_WALL_NS] == NULL ||
		    profile->self[FP_METRIC_WALL_SQUARES] == NULL) {
			return false;
		}
	}
	return true;
}

/* Counting samples of one period each has a variance of that period times the mean. */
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

bool fp_noise_init(struct fp_noise *noise, const struct fp_stratified_pair *stratified,
                   struct fp_error *error)
{
	size_t frame_count = (size_t)stratified->sides[FP_BEFORE]->frame_count +
	                     stratified->sides[FP_AFTER]->frame_count;

	*noise = (struct fp_noise){.is_known = can_be_known(stratified)};
	if (!noise->is_known) {
		return true;
	}

	struct table table = {
		.functions = calloc(frame_count, sizeof(struct function)),
		.of_frame = {calloc(frame_count, sizeof(uint32_t)),
	                     calloc(frame_count, sizeof(uint32_t))},
	};
	double period_us = sampling_period_us(stratified);
	bool ok = table.functions != NULL && table.of_frame[FP_BEFORE] != NULL &&
	          table.of_frame[FP_AFTER] != NULL;

	for (uint32_t i = 0; ok && i < stratified->stratum_count; i++) {
		const struct fp_stratum *stratum = &stratified->strata[i];
		double before = fp_profile_requests(stratum->sides[FP_BEFORE]);
		double after = fp_profile_requests(stratum->sides[FP_AFTER]);
		double factor = stratum->weight * stratum->weight * (1 / before + 1 / after);

		ok = add_stratum(&table, stratum, factor);
		noise->sampling_variance += factor * period_us;
		noise->degrees_of_freedom += fmax(2 * fmin(before, after) - 2, 1);
	}
	ok = ok && spread_over_nodes(noise, &table, stratified);
	fp_index_finish(&table.index);
	free(table.functions);
	free(table.of_frame[FP_BEFORE]);
	free(table.of_frame[FP_AFTER]);
	return ok || fp_fail(error, "out of memory");
}

void fp_noise_finish(struct fp_noise *noise)
{
	free(noise->columns[FP_BEFORE]);
	free(noise->columns[FP_AFTER]);
}

double fp_noise_threshold(const struct fp_noise *noise, uint32_t count)
{
	double tails = FALSE_ALARM_RATE / FP_MAX(count, 1); /* Bonferroni's correction */
	double degrees = noise->degrees_of_freedom;
	double z = 0;

	for (int halvings = 0; halvings < 16; halvings++) {
		double step = ldexp(8, -halvings);

		z += erfc((z + step) / M_SQRT2) > tails ? step : 0;
	}
	/* From the normal to Student's distribution, by Wallace's bound, which errs on the high
	 * side. */
	return sqrt(degrees * expm1(z * z / (degrees - 0.5)));
}

bool fp_change_matters(double before, double after, double request)
{
	double change = fabs(after - before);

	return change >= LEAST_SHARE_OF_REQUEST * request &&
	       change >= LEAST_SHARE_OF_FUNCTION * fmin(before, after);
}
