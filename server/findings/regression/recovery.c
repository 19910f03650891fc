/* Decides which regressions have gone. */
#include <math.h>

#include "server/findings/regression/trial.h"

#define RECOVERY_DEVIATIONS 4
#define BEYOND_LOAD 0.2 /* a smaller rise could be hidden by a quiet hour */

enum fate {
	LASTS,
	MENDED,
	WITHDRAWN,
};

/* How much longer than a release the one before it has served; INT64_MIN if that is not known. */
static int64_t outlived_us(const struct fp_timeline *timeline, const char *release)
{
	for (size_t i = 0; *release != '\0' && i < timeline->rollouts.count; i++) {
		const struct fp_rollout *rollout = &timeline->rollouts.items[i];
		const struct fp_rollout *baseline =
			fp_timeline_rollout(timeline, rollout->baseline);

		if (baseline != NULL && strcmp(rollout->name, release) == 0) {
			return baseline->last_unix_us - rollout->last_unix_us;
		}
	}
	return INT64_MIN;
}

static bool has_fallen(struct fp_effect effect, double size)
{
	return -effect.size > fmax(size / 2, RECOVERY_DEVIATIONS * effect.deviation);
}

static enum fate fate_of(const struct fp_trial *trial, const struct fp_symptom *symptom)
{
	struct fp_survey *survey = &trial->judge->survey;
	const struct fp_rollout *rollout = trial->rollouts[FP_AFTER];
	const double size = log(symptom->after / symptom->before);
	const int gauge = symptom->measure;
	const uint32_t series =
		fp_timeline_series(trial->timeline, symptom->route, symptom->detail, false);

	if (series == FP_NONE || gauge >= FP_GAUGES) {
		return LASTS;
	}
	const struct fp_shift *shift = &survey->shifts.items[series];
	if (fmin(shift->requests[FP_BEFORE], shift->requests[FP_AFTER]) < FP_FEWEST_TO_JUDGE ||
	    !isfinite(shift->variance[gauge])) {
		return LASTS;
	}
	const struct fp_effect whole = fp_survey_whole_effect(survey, series, gauge);
	const struct fp_effect own = fp_survey_own_effect(survey, series, gauge);
	if (rollout != NULL && strcmp(rollout->name, symptom->release) == 0) {
		return (isfinite(own.deviation) && fp_effect_may_be(own, size / 3)) ||
		                       fp_effect_may_be(whole, size / 3)
		               ? LASTS
		               : WITHDRAWN;
	}
	/* Only what came after it can show its end, and a canary is lost among all releases. */
	if ((survey->contrast.sides[FP_AFTER].from + 1) * FP_MINUTE_US < symptom->since_unix_us ||
	    (rollout != NULL && rollout->first_unix_us < symptom->since_unix_us) ||
	    (rollout == NULL && outlived_us(trial->timeline, symptom->release) > -FP_MINUTE_US)) {
		return LASTS;
	}
	const double left = log(shift->means[FP_AFTER][gauge] / symptom->before);
	const bool is_back =
		size > log1p(BEYOND_LOAD) && left + 2 * whole.sampling_deviation < size / 4;
	return is_back || has_fallen(own, size) || has_fallen(whole, size) ? MENDED : LASTS;
}

void fp_trial_clear_recovered(struct fp_watch *watch, const struct fp_timeline *timeline,
                              const struct fp_trial *trial)
{
	for (size_t i = 0; i < watch->findings.count; i++) {
		const struct fp_finding *finding = &watch->findings.items[i];

		for (size_t at = finding->symptoms.count;
		     finding->closed_unix_us == 0 && at-- > 0;) {
			const struct fp_symptom *symptom = &finding->symptoms.items[at];

			if (symptom->kind != FP_FINDING_REGRESSION ||
			    strcmp(symptom->app, timeline->app) != 0) {
				break;
			}
			const enum fate fate =
				trial != NULL ? fate_of(trial, symptom)
				: outlived_us(timeline, symptom->release) > FP_STOPPED_US ? MENDED
											  : LASTS;
			if (fate != LASTS) {
				fp_watch_clear(watch, symptom, fate == WITHDRAWN);
			}
		}
	}
}
