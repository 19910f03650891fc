#include "server/findings/regression/judge.h"

#include <math.h>

#include "server/findings/regression/trial.h"

/* The ages of a release: when it is first judged, when its caches are warm, and its last look. */
#define YOUNGEST_US (90 * FP_SECOND_US)
#define WARM_US (15 * FP_MINUTE_US)
#define OLDEST_US (120 * FP_MINUTE_US)
#define SHORTEST_BASELINE_MINUTES 15
#define SURVEY_MINUTES 5 /* between looks, but for those at a young release */

/* A young release passes once this is ruled out for routes with this share of its requests. */
#define RULED_OUT 0.1
#define COVERED_SHARE 0.8

#define LONE_SHARE 0.25 /* of a release's requests, from which one bad host could deceive */

void fp_judge_finish(struct fp_judge *judge)
{
	fp_survey_finish(&judge->survey);
	fp_survey_finish(&judge->last_minutes);
	fp_survey_finish(&judge->last_quarter);
	for (size_t i = 0; i < FP_COUNT_OF(judge->slices); i++) {
		fp_survey_finish(&judge->slices[i]);
	}
}

static bool has_stopped(const struct fp_timeline *timeline, const struct fp_rollout *rollout)
{
	for (size_t i = 0; i < timeline->rollouts.count; i++) {
		if (timeline->rollouts.items[i].last_unix_us >
		    rollout->last_unix_us + FP_STOPPED_US) {
			return true;
		}
	}
	return false;
}

/* The busiest of those that were serving as it began; or else the last to have served. */
static const struct fp_rollout *find_baseline(const struct fp_timeline *timeline,
                                              struct fp_rollout *rollout)
{
	const int64_t serving_unix_us = rollout->first_unix_us - FP_STOPPED_US;
	const struct fp_rollout *best = NULL;

	if (rollout->baseline != 0) {
		return fp_timeline_rollout(timeline, rollout->baseline);
	}
	for (size_t i = 0; i < timeline->rollouts.count; i++) {
		const struct fp_rollout *other = &timeline->rollouts.items[i];

		if (other->first_unix_us < rollout->first_unix_us &&
		    other->last_unix_us >
		            rollout->first_unix_us - FP_TIMELINE_MINUTES * FP_MINUTE_US &&
		    (best == NULL ||
		     (FP_MIN(other->last_unix_us, best->last_unix_us) >= serving_unix_us
		              ? other->requests > best->requests
		              : other->last_unix_us > best->last_unix_us))) {
			best = other;
		}
	}
	rollout->baseline = best != NULL ? best->id : 0;
	return best;
}

/* What it served, less the start, when its caches were cold. */
static struct fp_stretch warm_stretch(const struct fp_rollout *rollout)
{
	const int64_t cold_us =
		FP_MIN((rollout->last_unix_us - rollout->first_unix_us) / 2, WARM_US);

	return (struct fp_stretch){fp_minute_of(rollout->first_unix_us + cold_us),
	                           fp_minute_of(rollout->last_unix_us) + 1, rollout->id};
}

static double weight_of(const struct fp_survey *survey)
{
	return fmin(survey->requests[FP_BEFORE], survey->requests[FP_AFTER]);
}

/* From the minutes that the contrast takes of the later release, which may be its canary's. */
static void allow_for_hosts(struct fp_contrast *contrast, const struct fp_rollout *rollout)
{
	const int32_t began = fp_minute_of(rollout->first_unix_us);
	const int32_t end = contrast->sides[contrast->is_paired ? FP_BEFORE : FP_AFTER].to;
	double requests = 0;
	double deviations = 0;
	double lone = 0;

	for (int32_t at = FP_MAX(contrast->sides[FP_AFTER].from - began, 0);
	     at < FP_MIN(end - began, FP_HOSTING_MINUTES); at++) {
		const struct fp_hosting *hosting = &rollout->hosting[at];

		requests += hosting->requests;
		deviations += hosting->requests * hosting->deviation;
		lone += hosting->is_lone ? hosting->requests : 0;
	}
	contrast->host_variance =
		2 * (requests > 0 ? pow(deviations / requests, 2) : rollout->host_variance);
	contrast->rests_on_one_host = lone > LONE_SHARE * requests;
}

/* Over the same minutes if the releases share enough of them, and else one after the other. */
static bool survey_release(struct fp_trial *trial)
{
	struct fp_judge *judge = trial->judge;
	const struct fp_rollout *rollout = trial->rollouts[FP_AFTER];
	struct fp_contrast contrast = {
		{warm_stretch(trial->rollouts[FP_BEFORE]), warm_stretch(rollout)},
		.is_warming = rollout->last_unix_us - rollout->first_unix_us < WARM_US,
	};
	struct fp_stretch *before = &contrast.sides[FP_BEFORE];
	struct fp_stretch *after = &contrast.sides[FP_AFTER];

	trial->onset = fp_minute_of(rollout->first_unix_us);
	after->from = FP_MIN(after->from, after->to - 1);
	before->to = FP_MIN(before->to, after->to);
	const int32_t minutes = FP_MAX(2 * (after->to - after->from), SHORTEST_BASELINE_MINUTES);
	before->from = FP_MAX(before->from, FP_MIN(trial->onset, before->to) - minutes);
	before->from = FP_MIN(before->from, before->to - 1);
	allow_for_hosts(&contrast, rollout);
	if (!fp_trial_survey(trial, &judge->survey, &contrast)) {
		return false;
	}
	if (2 * before->to < after->from + after->to) {
		return true;
	}
	contrast.is_paired = true;
	*before = (struct fp_stretch){after->from, before->to, before->release};
	allow_for_hosts(&contrast, rollout);
	if (!fp_trial_survey(trial, &judge->slices[0], &contrast)) {
		return false;
	}
	if (weight_of(&judge->slices[0]) >= weight_of(&judge->survey) / 10) {
		const struct fp_survey paired = judge->slices[0];

		judge->slices[0] = judge->survey;
		judge->survey = paired;
	}
	return true;
}

static bool has_passed(const struct fp_trial *trial)
{
	const struct fp_survey *survey = &trial->judge->survey;
	double covered = 0;

	for (size_t i = 0; i < survey->shifts.count; i++) {
		const struct fp_shift *shift = &survey->shifts.items[i];
		const struct fp_effect effect = fp_survey_whole_effect(survey, i, FP_MEASURE_TIME);
		const double most =
			fmax(log1p(RULED_OUT), log1p(fp_least_difference[FP_MEASURE_TIME] /
		                                     shift->means[FP_BEFORE][FP_MEASURE_TIME]));

		if (fmin(shift->requests[FP_BEFORE], shift->requests[FP_AFTER]) >=
		            FP_FEWEST_TO_JUDGE &&
		    !fp_effect_may_be(effect, most)) {
			covered += shift->requests[FP_AFTER];
		}
	}
	return !trial->has_suspects && weight_of(survey) >= FP_FEWEST_TO_JUDGE &&
	       (!survey->contrast.is_warming ||
	        covered >= COVERED_SHARE * survey->requests[FP_AFTER]);
}

static bool judge_release(struct fp_judge *judge, struct fp_timeline *timeline,
                          struct fp_rollout *rollout)
{
	const int64_t now_unix_us = judge->watch->now_unix_us;
	const int64_t age_us = now_unix_us - rollout->first_unix_us;
	const bool is_last_look = age_us > OLDEST_US;

	rollout->review = rollout->review == FP_REVIEW_NONE ? FP_REVIEW_WAITING : rollout->review;
	if (age_us < YOUNGEST_US || rollout->judged_unix_us - rollout->first_unix_us > OLDEST_US ||
	    (age_us > WARM_US + FP_MINUTE_US &&
	     now_unix_us - rollout->judged_unix_us < SURVEY_MINUTES * FP_MINUTE_US)) {
		return true;
	}
	rollout->judged_unix_us = now_unix_us;
	struct fp_trial trial = {judge, timeline, {find_baseline(timeline, rollout), rollout}};
	if (trial.rollouts[FP_BEFORE] == NULL) {
		rollout->review = rollout->baseline == 0 ? FP_REVIEW_FIRST : rollout->review;
		return true;
	}
	if (has_stopped(timeline, rollout)) {
		return true;
	}
	if (!survey_release(&trial) || !fp_trial_find_regressions(&trial)) {
		return false;
	}
	fp_trial_clear_recovered(judge->watch, timeline, &trial);
	if ((is_last_look && !trial.has_proof) || has_passed(&trial)) {
		rollout->review = FP_REVIEW_PASSED;
	}
	return true;
}

/* Compares the last half hour with an earlier one, if that is due. */
static bool survey_past(struct fp_trial *trial, int32_t minute, bool *is_due)
{
	const int32_t earlier = minute - FP_HABIT_GAP_MINUTES;
	struct fp_contrast contrast = {
		{{earlier - FP_HABIT_MINUTES, earlier}, {minute - FP_HABIT_MINUTES, minute}}};

	*is_due = abs(minute - trial->timeline->surveyed_minute) >= SURVEY_MINUTES;
	if (!*is_due) {
		return true;
	}
	for (size_t i = 0; i < trial->timeline->rollouts.count; i++) {
		const struct fp_rollout *rollout = &trial->timeline->rollouts.items[i];

		/* A deploy may have brought other hosts. */
		if (fp_minute_of(rollout->first_unix_us) >
		    contrast.sides[FP_BEFORE].from - FP_HABIT_MINUTES) {
			contrast.host_variance =
				fmax(contrast.host_variance, 2 * rollout->host_variance);
		}
	}
	trial->timeline->surveyed_minute = minute;
	trial->onset = contrast.sides[FP_AFTER].from;
	return fp_trial_survey(trial, &trial->judge->survey, &contrast);
}

bool fp_judge_study(struct fp_judge *judge, struct fp_timeline *timeline, int32_t minute)
{
	bool is_due;
	const bool ok = survey_past(&(struct fp_trial){judge, timeline}, minute, &is_due);

	if (ok && is_due) {
		fp_survey_learn(&judge->survey);
	}
	return ok;
}

bool fp_judge_look(struct fp_judge *judge, struct fp_timeline *timeline)
{
	struct fp_trial trial = {judge, timeline};
	bool is_due;

	for (size_t i = 0; i < timeline->rollouts.count; i++) {
		if (!judge_release(judge, timeline, &timeline->rollouts.items[i])) {
			return false;
		}
	}
	fp_trial_clear_recovered(judge->watch, timeline, NULL);
	if (!survey_past(&trial, fp_minute_of(judge->watch->now_unix_us), &is_due) ||
	    (is_due && !fp_trial_find_regressions(&trial))) {
		return false;
	}
	if (is_due) {
		fp_trial_clear_recovered(judge->watch, timeline, &trial);
		fp_survey_learn(&judge->survey);
	}
	return true;
}
