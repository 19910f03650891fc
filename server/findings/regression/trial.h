/* One comparison of two stretches, and what follows from it. For judge.c, which says when. */
#ifndef FP_SERVER_FINDINGS_REGRESSION_TRIAL_H
#define FP_SERVER_FINDINGS_REGRESSION_TRIAL_H

#include "server/findings/regression/judge.h"

#define FP_FEWEST_TO_JUDGE 30 /* requests of a series, on each side */
#define FP_STOPPED_US                                                                              \
	(2 * FP_MINUTE_US) /* a release has, if others have served this much longer                \
	                    */

/* The least rise of a mean that counts. */
extern const double fp_least_difference[FP_GAUGES];

/* Its survey is the judge's. */
struct fp_trial {
	struct fp_judge *judge;
	struct fp_timeline *timeline;
	const struct fp_rollout *rollouts[FP_SIDE_COUNT]; /* NULL with no release */
	int32_t onset;     /* the minute from which a change would have to show */
	bool has_suspects; /* some series looks worse */
	bool has_proof;    /* and is beyond doubt, even if its host may be the cause */
};

bool fp_trial_survey(const struct fp_trial *trial, struct fp_survey *survey,
                     const struct fp_contrast *contrast);

/* Raises each that is new, and sets `has_suspects` and `has_proof`. */
bool fp_trial_find_regressions(struct fp_trial *trial);

/* Clears the symptoms that have gone. With no trial, only those of releases that were rolled back.
 */
void fp_trial_clear_recovered(struct fp_watch *watch, const struct fp_timeline *timeline,
                              const struct fp_trial *trial);

static inline bool fp_effect_may_be(struct fp_effect effect, double size)
{
	return effect.size + 2 * effect.sampling_deviation >= size;
}

#endif
