/* The weights and errors of estimates. Every margin holds at least 95% of the time. */
#ifndef FP_SERVER_STORE_QUERY_ESTIMATE_H
#define FP_SERVER_STORE_QUERY_ESTIMATE_H

#include "server/store/query/query.h"

/* Sums over the sampled requests of a group, each times weight * (weight - 1). Zeroed, it is empty.
 */
struct fp_variances {
	double requests, errors, latency_ns, latency_squares;
};

void fp_variances_add(struct fp_variances *variances, const struct fp_sums *one, double weight);

/*
 * Sets a group's margins, from the requests that are in its latencies and from the others.
 * `usual_weight` is about what a request that was not drawn would weigh.
 */
void fp_estimate_group(struct fp_group *group, const struct fp_variances *timed,
                       const struct fp_variances *untimed, double usual_weight);

/* A request whose tree goes into an estimate. */
struct fp_pick {
	size_t position; /* the caller's */
	uint32_t part;   /* its route, if the answer is split by route */
	double weight;
	double wall_ns, tree_ns;
};

FP_NAMED_ARRAY(fp_picks, struct fp_pick);

/* Adjusts the weights, so that they add up to the exact count and come close to the exact time. */
void fp_estimate_calibrate(struct fp_pick *picks, size_t count, const struct fp_sums *exact);

/*
 * `exact` are the requests that go into the tree beside the picks, each with a weight of 1.
 * `usual_weight` is as above, or 0 if the count of requests is known.
 */
struct fp_tree_estimate fp_estimate_tree(const struct fp_pick *picks, size_t count,
                                         const struct fp_sums *exact, double usual_weight);

#endif
