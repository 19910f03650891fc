#include "server/analysis/diff/noise.h"

#include <math.h>
#include <stdlib.h>

#include "server/analysis/view.h"

#define LONG_REQUEST_NS 5e9 /* half the period of progress reports */
#define ROUNDING 0.01

struct function {
	/* In the stratum at hand. */
	double mean_us[FP_SIDE_COUNT], mean_squares[FP_SIDE_COUNT];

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

static double mean_us(const struct fp_profile *profile, uint32_t node)
{
	return profile->self[FP_METRIC_WALL_NS][node] / FP_NS_PER_US / fp_profile_requests(profile);
}

double fp_noise_variance(const struct fp_stratum *stratum, const double mean_us[FP_SIDE_COUNT],
                         const double mean_squares[FP_SIDE_COUNT])
{
	double variance = 0;

	for (int side = 0; side < FP_SIDE_COUNT; side++) {
		const struct fp_profile *profile = stratum->sides[side];
		double square = mean_us[side] * mean_us[side];

		variance = fmax(variance, fp_variance(mean_us[side], mean_squares[side],
		                                      fp_profile_sample_size(profile)));
		/*
		 * A request that was reported in stretches has the squares of those, which are too
		 * small. Its spread is then taken to be as large as its mean.
		 */
		if (profile->counters[FP_COUNTER_WALL_NS] >
		            LONG_REQUEST_NS * fp_profile_requests(profile) ||
		    square > (1 + ROUNDING) * mean_squares[side]) {
			variance = fmax(variance, square);
		}
	}
	/* A few requests can all have one number of samples, so allow for one that differs. */
	return variance + stratum->period_us * stratum->period_us * stratum->variance_factor / 2;
}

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

			function->mean_us[side] += mean_us(profile, node);
			function->mean_squares[side] +=
				profile->self[FP_METRIC_WALL_SQUARES][node] /
				fp_profile_requests(profile);
		}
	}
	for (int side = 0; side < FP_SIDE_COUNT; side++) {
		for (uint32_t i = 0; i < stratum->sides[side]->frame_count; i++) {
			struct function *function = &table->functions[table->of_frame[side][i]];

			/* Most only call others, and so have no time of their own to vary. */
			if (function->mean_us[FP_BEFORE] + function->mean_us[FP_AFTER] == 0) {
				continue;
			}
			double variance = fp_noise_variance(stratum, function->mean_us,
			                                    function->mean_squares);

			/* This clears its sums, so a function on both sides is added once. */
			*function = (struct function){.variance = function->variance +
			                                          factor * variance};
		}
	}
	return true;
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

bool fp_noise_can_be_known(const struct fp_stratum *stratum)
{
	for (int side = 0; side < FP_SIDE_COUNT; side++) {
		const struct fp_profile *profile = stratum->sides[side];

		/* A merge has a column only if all its parts have. */
		if (fp_profile_sample_size(profile) < FP_FEWEST_REQUESTS ||
		    profile->self[FP_METRIC_WALL_NS] == NULL ||
		    profile->self[FP_METRIC_WALL_SQUARES] == NULL) {
			return false;
		}
	}
	return fp_stratum_has_trees(stratum);
}

bool fp_noise_init(struct fp_noise *noise, const struct fp_stratified_pair *stratified,
                   struct fp_error *error)
{
	size_t frame_count = (size_t)stratified->sides[FP_BEFORE]->frame_count +
	                     stratified->sides[FP_AFTER]->frame_count;

	*noise = (struct fp_noise){.is_known = fp_noise_can_be_known(&stratified->whole),
	                           .degrees_of_freedom = stratified->whole.degrees};
	if (!noise->is_known) {
		return true;
	}

	struct table table = {
		.functions = calloc(frame_count, sizeof(struct function)),
		.of_frame = {calloc(frame_count, sizeof(uint32_t)),
	                     calloc(frame_count, sizeof(uint32_t))},
	};
	bool ok = table.functions != NULL && table.of_frame[FP_BEFORE] != NULL &&
	          table.of_frame[FP_AFTER] != NULL;

	for (uint32_t i = 0; ok && i < stratified->stratum_count; i++) {
		const struct fp_stratum *stratum = &stratified->strata[i];
		double factor = stratum->weight * stratum->weight * stratum->variance_factor;

		ok = add_stratum(&table, stratum, factor);
		/* Counting samples has a variance of their period times the mean. */
		noise->sampling_variance += factor * stratum->period_us;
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
