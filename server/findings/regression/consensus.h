/*
 * What the series of an app did together, as a fit that those which went their own way can't bend.
 *
 * A series' change is taken to be `following * load + offset`. The load moves each series by a
 * share of its own, and the offset, which comes of other hosts, moves all alike.
 */
#ifndef FP_SERVER_FINDINGS_REGRESSION_CONSENSUS_H
#define FP_SERVER_FINDINGS_REGRESSION_CONSENSUS_H

#include "proto/array.h"

struct fp_vote {
	double change, variance;
	double following, doubt; /* the latter is the variance of the former */
};

FP_NAMED_ARRAY(fp_votes, struct fp_vote);

struct fp_consensus {
	double load, offset;
	double load_variance, offset_variance, covariance; /* the first is INFINITY with no votes */
	double dissent; /* the variance between series, beyond what each has by itself */
};

/* The median of the changes, with the more precise weighing more. It reorders the votes. */
double fp_votes_median(struct fp_votes *all);

/* `offset_variance` is what is expected of the offset. It reorders the votes. */
struct fp_consensus fp_consensus_of(struct fp_votes *votes, double offset_variance);

/* The change of a series that follows the load in full. */
static inline double fp_consensus_change(const struct fp_consensus *consensus)
{
	return consensus->load + consensus->offset;
}

/* The variance of the change that it expects of a series. */
static inline double fp_consensus_variance(const struct fp_consensus *consensus, double following)
{
	return consensus->load_variance * following * following + consensus->offset_variance +
	       2 * consensus->covariance * following;
}

#endif
