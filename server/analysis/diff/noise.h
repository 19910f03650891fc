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
	double *columns[FP_SIDE_COUNT]; /* for the mix's two profiles; NULL unless known */
	double degrees_of_freedom;
	double sampling_variance; /* of a difference, for each microsecond of a mean; 0 for traces
	                           */
};

/* Finish it even if this fails. */
bool fp_noise_init(struct fp_noise *noise, const struct fp_stratified_pair *stratified,
                   struct fp_error *error);
void fp_noise_finish(struct fp_noise *noise);

/* How many standard errors chance hardly ever reaches in any of `count` comparisons. */
double fp_noise_threshold(const struct fp_noise *noise, uint32_t count);

/* Whether a change between two means, beyond noise or not, is large enough to matter. */
bool fp_change_matters(double before, double after, double request);

#endif
