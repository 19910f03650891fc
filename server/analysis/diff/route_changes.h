/* How the response time of each route changed between two sides, and whether by more than noise. */
#ifndef FP_SERVER_ANALYSIS_DIFF_ROUTE_CHANGES_H
#define FP_SERVER_ANALYSIS_DIFF_ROUTE_CHANGES_H

#include "server/analysis/diff/statistics.h"
#include "server/analysis/timings.h"
#include "server/base/error.h"

/* A mean or a percentile. NAN on a side where it is not known. */
struct fp_figure {
	double us[FP_SIDE_COUNT];
	enum fp_significance significance;
};

struct fp_route_change {
	const char *route;
	double requests[FP_SIDE_COUNT];
	double weight; /* all add up to 1; it is 0 for a route that ran on one side only */
	struct fp_figure mean, percentiles[FP_TIMING_PERCENTILES];
	double noise_us;                         /* of the mean; NAN if that is not judged */
	double after_response_us[FP_SIDE_COUNT]; /* the mean time that requests ran on */
	bool is_estimate;
};

struct fp_route_changes {
	/* Significant regressions, significant gains, then the rest; each by its effect on `all`.
	 */
	FP_ARRAY(struct fp_route_change) routes;
	/*
	 * The shared routes by their weights; or, if there are none, each side as it is. It has
	 * percentiles only where it stands for one route.
	 */
	struct fp_route_change all;
	bool shares_routes;
};

/* Borrows the routes' names. Finish it even if this fails. */
bool fp_route_changes_init(struct fp_route_changes *changes, const struct fp_timings *before,
                           const struct fp_timings *after, struct fp_error *error);
void fp_route_changes_finish(struct fp_route_changes *changes);

static inline double fp_figure_change(const struct fp_figure *figure)
{
	return figure->us[FP_AFTER] - figure->us[FP_BEFORE];
}

/* The first significant one of its mean and percentiles, or NULL. */
const struct fp_figure *fp_route_change_proof(const struct fp_route_change *change);

/*
 * A route weighs as the harmonic mean of its two counts. That gives the least noise, and a route
 * that one side hardly saw can't swamp the result.
 */
static inline double fp_route_weight(double before_requests, double after_requests)
{
	return 1 / (1 / before_requests + 1 / after_requests);
}

#endif
