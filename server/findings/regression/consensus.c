#include "server/findings/regression/consensus.h"

#include <math.h>

#define EVEN_VOTE 0.02     /* in the median, series that are known better weigh about the same */
#define LEAST_OFFSET 0.005 /* its deviation, even on the same hosts */
#define IGNORED_DEVIATIONS 4.7 /* from the fit, where Tukey's weight reaches 0 */
#define CLIPPED_DEVIATIONS 2.5
#define ROUNDS 4

static double weight_of(const struct fp_vote *vote)
{
	return 1 / (vote->variance + EVEN_VOTE * EVEN_VOTE);
}

double fp_votes_median(struct fp_votes *all)
{
	struct fp_vote *votes = all->items;
	size_t count = all->count;
	double wanted = 0; /* the weight that must lie below the answer */
	double pivot = 0;

	for (size_t i = 0; i < count; i++) {
		wanted += weight_of(&votes[i]) / 2;
	}
	while (count > 0) {
		size_t lower = 0;
		size_t higher = count;
		double below = 0;
		double equal = 0;

		pivot = votes[count / 2].change;
		for (size_t i = 0; i < higher;) {
			const struct fp_vote vote = votes[i];

			if (vote.change < pivot) {
				below += weight_of(&vote);
				votes[i++] = votes[lower];
				votes[lower++] = vote;
			} else if (vote.change > pivot) {
				votes[i] = votes[--higher];
				votes[higher] = vote;
			} else {
				equal += weight_of(&votes[i++]);
			}
		}
		if (wanted < below) {
			count = lower;
		} else if (wanted < below + equal) {
			break;
		} else {
			wanted -= below + equal;
			votes += higher;
			count -= higher;
		}
	}
	return pivot;
}

static double residual_of(const struct fp_consensus *fit, const struct fp_vote *vote)
{
	return vote->change - vote->following * fit->load - fit->offset;
}

static double variance_of(const struct fp_consensus *fit, const struct fp_vote *vote)
{
	return vote->variance + vote->doubt * fit->load * fit->load;
}

/* One standard error is taken off, so that chance alone seldom makes any. */
static double find_dissent(const struct fp_consensus *fit, const struct fp_votes *votes)
{
	double excess = 0;
	double precision = 0;

	for (const struct fp_vote *vote = votes->items; vote < votes->items + votes->count;
	     vote++) {
		const double own = variance_of(fit, vote);
		const double all = own + fit->dissent;
		const double residual = residual_of(fit, vote);
		const double square =
			fmin(residual * residual, CLIPPED_DEVIATIONS * CLIPPED_DEVIATIONS * all);

		excess += (square - own) / (all * all);
		precision += 1 / (all * all);
	}
	return fmax(excess / precision - sqrt(2 / precision), 0);
}

/* A step of weighted least squares. If no vote is near the fit, that stays as it is. */
static void refit(struct fp_consensus *fit, const struct fp_votes *votes, double offset_variance)
{
	double ones = 1 / (offset_variance + LEAST_OFFSET * LEAST_OFFSET);
	double followings = 0;
	double squares = 0;
	double changes = 0;
	double products = 0;

	for (const struct fp_vote *vote = votes->items; vote < votes->items + votes->count;
	     vote++) {
		const double variance = variance_of(fit, vote) + fit->dissent;
		const double residual = residual_of(fit, vote);
		const double near =
			fmax(1 - residual * residual /
		                             (IGNORED_DEVIATIONS * IGNORED_DEVIATIONS * variance),
		             0);
		const double weight = near * near / variance;

		ones += weight;
		followings += weight * vote->following;
		squares += weight * vote->following * vote->following;
		changes += weight * vote->change;
		products += weight * vote->following * vote->change;
	}
	const double determinant = squares * ones - followings * followings;
	if (determinant > 0) {
		*fit = (struct fp_consensus){
			.load = (products * ones - changes * followings) / determinant,
			.offset = (changes * squares - products * followings) / determinant,
			.load_variance = ones / determinant,
			.offset_variance = squares / determinant,
			.covariance = -followings / determinant,
			.dissent = fit->dissent,
		};
	}
}

struct fp_consensus fp_consensus_of(struct fp_votes *votes, double offset_variance)
{
	struct fp_consensus fit = {.load = fp_votes_median(votes), .load_variance = INFINITY};

	for (int round = 0; votes->count > 0 && round < ROUNDS; round++) {
		refit(&fit, votes, offset_variance);
		fit.dissent = find_dissent(&fit, votes);
	}
	return fit;
}
