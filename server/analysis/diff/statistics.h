/*
 * The tests that tell a change from noise. They take plain numbers, and know nothing of profiles,
 * stores or answers. docs/analysis.md#significance gives the reasoning.
 *
 * A `size` is a number of independent requests: for an estimate, its effective sample size.
 */
#ifndef FP_SERVER_ANALYSIS_DIFF_STATISTICS_H
#define FP_SERVER_ANALYSIS_DIFF_STATISTICS_H

#include <stdbool.h>

enum fp_side {
	FP_BEFORE,
	FP_AFTER,
	FP_SIDE_COUNT,
};

extern const char *const fp_side_names[FP_SIDE_COUNT];

/* With fewer on a side, nothing is judged. */
#define FP_FEWEST_REQUESTS 5

enum fp_significance {
	FP_NOT_JUDGED,
	FP_WITHIN_NOISE, /* or too small to matter */
	FP_SIGNIFICANT,
};

/* Indexed by the above: "null", "false" and "true". */
extern const char *const fp_significance_json[];

/* Between requests. Of too few to tell, it is taken to be at least the square of their mean. */
double fp_variance(double mean, double mean_square, double size);

/* The degrees of freedom of a difference between two means. */
double fp_degrees_of_freedom(double before_size, double after_size);

/*
 * The number of standard errors that chance exceeds in any of `tests` tests, together, at most
 * once in a thousand times. `degrees` is INFINITY where the variance is known.
 */
double fp_threshold(double degrees, double tests);

/* By how many standard errors, at least, the share of `hits` rose. Negative if it fell. */
double fp_share_score(const double hits[FP_SIDE_COUNT], const double sizes[FP_SIDE_COUNT]);

/* Whether a change between two means is large enough to matter in a request of that length. */
bool fp_change_matters(double before, double after, double request);

#endif
