#include "server/store/query/estimate.h"

#include <math.h>

#define Z 1.96
#define FEWEST_FOR_MEAN 4 /* effective requests */
/* Calibrating changes the ratio of two weights by at most e to this power. */
#define MOST_TILT 6

/* Student's t, and more for a small sample, since latencies have long tails. */
static double z_for(double sample_size)
{
	return Z + 10 / fmax(sample_size - 1, 0.5);
}

/* A sample may well have missed this share of the requests, and their time is not in its spread. */
static double unseen_share(double sample_size)
{
	return 3 / sample_size;
}

/* A count that is estimated from few requests is more often too low than the normal law says. */
static double count_margin(double variance, double usual_weight)
{
	return Z * sqrt(variance) + 3 * usual_weight;
}

void fp_variances_add(struct fp_variances *variances, const struct fp_sums *one, double weight)
{
	double factor = weight * (weight - 1) * one->requests;

	variances->requests += factor;
	variances->errors += factor * one->errors;
	variances->latency_ns += factor * one->latency_ns;
	variances->latency_squares += factor * one->latency_squares;
}

void fp_estimate_group(struct fp_group *group, const struct fp_variances *timed,
                       const struct fp_variances *untimed, double usual_weight)
{
	group->requests_margin = count_margin(timed->requests + untimed->requests, usual_weight);
	group->errors_margin = count_margin(timed->errors + untimed->errors, usual_weight);
	if (group->timed == 0) {
		return;
	}
	double mean_ns = group->summary.sums.latency_ns / group->timed;
	double spread = timed->latency_squares - 2 * mean_ns * timed->latency_ns +
	                mean_ns * mean_ns * timed->requests;
	/* Kish's: the squared sum of the weights, over the sum of their squares. */
	group->effective_requests = group->timed * group->timed / (timed->requests + group->timed);
	group->mean_margin_ns =
		group->effective_requests < FEWEST_FOR_MEAN
			? NAN
			: z_for(group->effective_requests) * sqrt(fmax(spread, 0)) / group->timed +
				  mean_ns * unseen_share(group->effective_requests);
}

/* Woodruff's interval: the latencies at the ends of the margin of the share itself. */
double fp_group_percentile_ns(const struct fp_group *group, double share, double *margin_ns)
{
	const struct fp_summary *summary = &group->summary;
	double latency_ns = fp_summary_percentile_ns(summary, share);
	double size = group->effective_requests;

	*margin_ns = 0;
	if (group->timed > 0 && group->requests_margin == 0) {
		return latency_ns;
	}
	double reach = size > 0 ? z_for(size) * sqrt(share * (1 - share) / size) : 1;
	if (share - reach <= 0 || share + reach >= 1) {
		return *margin_ns = NAN;
	}
	*margin_ns = fmax(fp_summary_percentile_ns(summary, share + reach) - latency_ns,
	                  latency_ns - fp_summary_percentile_ns(summary, share - reach));
	return latency_ns;
}

static double tilted(const struct fp_pick *pick, double mean_ns, double tilt)
{
	return pick->weight * exp(tilt * pick->wall_ns / (pick->wall_ns + mean_ns));
}

/* Slow requests are given more or less weight, until the weighted mean is the exact one. */
void fp_estimate_calibrate(struct fp_pick *picks, size_t count, const struct fp_sums *exact)
{
	double mean_ns = fmax(exact->wall_ns / exact->parts, 1);
	double tilt = 0;
	double sum = 0;

	for (int halvings = 1; halvings <= 20; halvings++) {
		double excess_ns = 0;
		for (size_t i = 0; i < count; i++) {
			excess_ns +=
				tilted(&picks[i], mean_ns, tilt) * (picks[i].wall_ns - mean_ns);
		}
		tilt -= copysign(ldexp(MOST_TILT, -halvings), excess_ns);
	}
	for (size_t i = 0; i < count; i++) {
		sum += picks[i].weight = tilted(&picks[i], mean_ns, tilt);
	}
	for (size_t i = 0; i < count; i++) {
		picks[i].weight *= exact->parts / sum;
	}
}

struct fp_tree_estimate fp_estimate_tree(const struct fp_pick *picks, size_t count,
                                         const struct fp_sums *exact, double usual_weight)
{
	double weights = 0;
	double weight_squares = 0;
	double tree_ns = 0;
	double tree_squares = 0;
	double spread = 0;

	for (size_t i = 0; i < count; i++) {
		weights += picks[i].weight;
		weight_squares += pow(picks[i].weight, 2);
		tree_ns += picks[i].weight * picks[i].tree_ns;
		tree_squares += pow(picks[i].weight * picks[i].tree_ns, 2);
	}
	for (size_t i = 0; i < count; i++) {
		spread += pow(picks[i].weight * (picks[i].tree_ns - tree_ns / weights), 2);
	}
	double size = weights * weights / weight_squares;
	double z = z_for(size);
	double all_ns = fmax(tree_ns + exact->wall_ns, 1);
	return (struct fp_tree_estimate){
		.effective_requests =
			pow(weights + exact->parts, 2) / (weight_squares + exact->parts),
		/* A share varies most if it is a half, and each request has all of it or none. */
		.share_margin = tree_squares > 0 ? fmin(z / 2 * sqrt(tree_squares) / all_ns, 1) : 1,
		.mean_margin = (z * sqrt(spread) + tree_ns * unseen_share(size)) / all_ns,
		.requests_margin = usual_weight > 0 ? count_margin(weight_squares - weights,
	                                                           fmax(usual_weight,
	                                                                weight_squares / weights))
	                                            : 0,
	};
}
