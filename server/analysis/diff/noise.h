/*
 * How far a function's mean self time may differ between two sides by chance, judged from how it
 * varies between requests. docs/analysis.md gives the reasoning.
 */
#ifndef FP_SERVER_ANALYSIS_DIFF_NOISE_H
#define FP_SERVER_ANALYSIS_DIFF_NOISE_H

#include "server/analysis/diff/stratified_pair.h"

/*
 * The column in which each node carries its share of its function's standard error, in
 * microseconds. Transforms add columns up, and a sum of standard errors is an upper bound for
 * that of a sum, however the parts depend on each other.
 */
#define FP_METRIC_STANDARD_ERROR FP_METRIC_WALL_SQUARES

struct fp_noise {
	bool is_known;
	double *columns[FP_SIDE_COUNT]; /* for the pair's two profiles; NULL unless known */
	double degrees_of_freedom;
	/* Of a difference, for each microsecond of a mean. It is 0 for traces. */
	double sampling_variance;
};

/* Finish it even if this fails. */
bool fp_noise_init(struct fp_noise *noise, const struct fp_stratified_pair *stratified,
                   struct fp_error *error);
void fp_noise_finish(struct fp_noise *noise);

/* Whether both sides have enough requests, and the squares of their times. */
bool fp_noise_can_be_known(const struct fp_stratum *stratum);

/*
 * The variance between requests of a time with these means and mean squares. It is the larger of
 * the two sides': a small side may never have sampled a function at all, and would otherwise seem
 * certain that it takes no time.
 */
double fp_noise_variance(const struct fp_stratum *stratum, const double mean_us[FP_SIDE_COUNT],
                         const double mean_squares[FP_SIDE_COUNT]);

#endif
