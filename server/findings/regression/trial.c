#include "server/findings/regression/trial.h"

#include <math.h>

#define BLIP_US (10 * FP_MINUTE_US) /* the longest */
#define FEWEST_WHILE_WARMING 200
#define FEW_WITNESSES 8
#define SUSPECT_DEVIATIONS 3

/* For fp_threshold(). Busy and steady series matter most, and so get most of the room for error. */
#define TESTS 10000
#define TESTS_WITH_NO_RELEASE 100000
#define BUSY_TESTS 6
#define BUSY_SHARE 0.015
#define BUSY_DEVIATION 0.012

/* The least change that counts. */
#define LEAST_AFTER_RELEASE 0.035
#define LEAST_WHILE_WARMING 0.06
#define LEAST_APP_WIDE_WHILE_WARMING 0.2
#define LEAST_WITH_NO_RELEASE 0.2
#define LEAST_OF_MEMORY 0.1
const double fp_least_difference[FP_GAUGES] = {500, 500, 512 << 10};

#define COOLEST_MINUTES 25 /* until then, the coldest caches may still show */
#define STEADY_SHARE 0.6   /* of a change, that a part of the evidence must allow for */
#define MINUTE_JITTER 0.01
#define FADING_SHARE 0.15 /* of a change, that even a slow cache makes up for in a minute */

struct charge {
	size_t series;
	int gauge;
	bool is_own; /* it is the series' own effect that is too large, and not only its whole */
	double size, needed;
};

bool fp_trial_survey(const struct fp_trial *trial, struct fp_survey *survey,
                     const struct fp_contrast *contrast)
{
	return fp_survey_take(survey, trial->timeline, contrast) ||
	       fp_fail(trial->judge->watch->error, "out of memory");
}

static struct fp_effect effect_in(struct fp_survey *survey, const struct charge *charge)
{
	const struct fp_effect own =
		charge->is_own ? fp_survey_own_effect(survey, charge->series, charge->gauge)
			       : (struct fp_effect){.deviation = INFINITY};

	return isfinite(own.deviation)
	               ? own
	               : fp_survey_whole_effect(survey, charge->series, charge->gauge);
}

static bool survey_with_less_before(const struct fp_trial *trial, struct fp_survey *survey,
                                    int32_t minutes)
{
	struct fp_contrast part = trial->judge->survey.contrast;
	struct fp_stretch *before = &part.sides[FP_BEFORE];

	if (trial->rollouts[FP_AFTER] != NULL) {
		before->from = FP_MAX(before->from, FP_MIN(before->to, trial->onset) - minutes);
	}
	return fp_trial_survey(trial, survey, &part);
}

/*
 * Cuts the time since the onset into slices. Two more surveys compare with only the end of the
 * earlier side, in case the trouble began before the release.
 */
static bool take_slices(const struct fp_trial *trial)
{
	struct fp_judge *judge = trial->judge;
	struct fp_contrast part = judge->survey.contrast;
	const int32_t minutes = part.sides[FP_AFTER].to - trial->onset;
	const int32_t count = FP_MIN(minutes, FP_SLICES);

	if (judge->slice_count > 0) {
		return true;
	}
	for (int32_t i = 0; i < count; i++) {
		part.sides[FP_AFTER].from = trial->onset + minutes * i / count;
		part.sides[FP_AFTER].to = trial->onset + minutes * (i + 1) / count;
		if (!fp_trial_survey(trial, &judge->slices[i], &part)) {
			return false;
		}
	}
	judge->slice_count = (size_t)count;
	return survey_with_less_before(trial, &judge->last_minutes, 2) &&
	       survey_with_less_before(trial, &judge->last_quarter, 15);
}

static int smallest_first(const void *left, const void *right)
{
	return FP_COMPARE(((const struct fp_effect *)left)->size,
	                  ((const struct fp_effect *)right)->size);
}

/* The mean of the whole effect over some slices. */
static struct fp_effect pool_slices(const struct fp_judge *judge, const struct charge *charge,
                                    size_t first, size_t end)
{
	double precision = 0;
	double sum = 0;

	for (size_t i = first; i < end; i++) {
		const struct fp_shift *shift = &judge->slices[i].shifts.items[charge->series];
		const double weight =
			1 / (shift->variance[charge->gauge] + MINUTE_JITTER * MINUTE_JITTER);

		precision += weight;
		sum += weight * shift->change[charge->gauge];
	}
	return (struct fp_effect){precision > 0 ? sum / precision : 0,
	                          .sampling_deviation = 1 / sqrt(precision)};
}

/*
 * Cold caches warm up. Where other series show that the app is not cold, it is enough that no fall
 * is seen; otherwise a fall must be ruled out.
 */
static bool may_be_fading(const struct fp_judge *judge, const struct charge *charge)
{
	const size_t count = judge->slice_count;
	const struct fp_effect earlier =
		pool_slices(judge, charge, count / 4, count / 2 + (count > 3));
	const struct fp_effect later = pool_slices(judge, charge, count / 2 + (count > 3), count);
	const double noise = hypot(earlier.sampling_deviation, later.sampling_deviation);
	const double fall = earlier.size - later.size;

	if (!judge->survey.contrast.is_warming) {
		return judge->survey.contrast.sides[FP_AFTER].release != 0 &&
		       judge->slices[count - 1].contrast.sides[FP_AFTER].to -
		                       judge->slices[0].contrast.sides[FP_AFTER].from <
		               COOLEST_MINUTES &&
		       fall > charge->size / 2;
	}
	return charge->is_own ? fall > fmax(FADING_SHARE * charge->size, 1.5 * noise)
	                      : fall + 3 * noise > FADING_SHARE * charge->size;
}

/* Whether the series was already as slow before the release. Far slower, it was in a blip. */
static bool began_earlier(struct fp_judge *judge, const struct charge *charge, double half)
{
	const struct fp_effect last = effect_in(&judge->last_minutes, charge);
	const struct fp_effect recent = effect_in(&judge->last_quarter, charge);

	return (last.size > -charge->size && !fp_effect_may_be(last, half)) ||
	       recent.size + recent.sampling_deviation < STEADY_SHARE * charge->size;
}

/* Many series together tell a young release's blip from its regression far better than one. */
static bool is_app_steady(const struct fp_judge *judge, int gauge)
{
	const double change = fp_consensus_change(&judge->survey.consensus[gauge]);

	for (size_t i = 0; i < judge->slice_count; i++) {
		if (judge->slices[i].voters > FEW_WITNESSES &&
		    fp_consensus_change(&judge->slices[i].consensus[gauge]) <
		            STEADY_SHARE * change) {
			return false;
		}
	}
	return true;
}

/* A blip shows in only some slices, and a regression in all. */
static bool is_steady(struct fp_judge *judge, const struct charge *charge)
{
	const bool is_warming = judge->survey.contrast.is_warming;
	const double half = fmin(charge->size / 2, charge->needed);
	const double least = is_warming ? STEADY_SHARE * charge->size : half;
	struct fp_effect effects[FP_SLICES];
	size_t count = 0;
	double lower_sum = 0;

	if (began_earlier(judge, charge, least) || may_be_fading(judge, charge) ||
	    (is_warming && !charge->is_own && !is_app_steady(judge, charge->gauge))) {
		return false;
	}
	for (size_t i = 0; i < judge->slice_count; i++) {
		effects[count] = effect_in(&judge->slices[i], charge);
		if (!fp_effect_may_be(effects[count], least)) {
			return false;
		}
		/* A slice in which the whole app was upset says little. */
		count += effects[count].sampling_deviation < charge->size;
	}
	qsort(effects, count, sizeof(*effects), smallest_first);
	const size_t lower = (count + 1) / 2;
	for (size_t i = 0; i < lower; i++) {
		lower_sum += effects[i].size;
	}
	/* Only a blip of this series that began with a release could deceive, which is rare. */
	const bool is_lenient =
		charge->is_own && judge->survey.contrast.sides[FP_AFTER].release != 0;
	return 2 * count >= judge->slice_count &&
	       lower_sum >= (is_lenient ? 1 : 1.5) * half * (double)lower;
}

/* In a rolling deploy, some hosts are cold well after the first are warm. */
static bool may_be_cold(const struct fp_trial *trial)
{
	return trial->judge->survey.contrast.sides[FP_AFTER].to - trial->onset < COOLEST_MINUTES;
}

static double least_change(const struct fp_trial *trial, const struct charge *charge)
{
	const struct fp_contrast *contrast = &trial->judge->survey.contrast;
	const double least = trial->rollouts[FP_AFTER] == NULL       ? LEAST_WITH_NO_RELEASE
	                     : !charge->is_own && may_be_cold(trial) ? LEAST_APP_WIDE_WHILE_WARMING
	                     : contrast->is_warming                  ? LEAST_WHILE_WARMING
	                                                             : LEAST_AFTER_RELEASE;

	return log1p(charge->gauge == FP_MEASURE_MEMORY ? fmax(least, LEAST_OF_MEMORY) : least);
}

static double count_tests(const struct fp_trial *trial, const struct charge *charge,
                          double deviation)
{
	const struct fp_survey *survey = &trial->judge->survey;
	const double share = survey->shifts.items[charge->series].requests[FP_AFTER] /
	                     survey->requests[FP_AFTER];

	if (trial->rollouts[FP_AFTER] == NULL) {
		return TESTS_WITH_NO_RELEASE;
	}
	if (survey->contrast.is_warming || !charge->is_own || charge->gauge != FP_MEASURE_TIME) {
		return TESTS;
	}
	return fmin(BUSY_TESTS *
	                    pow(fmax(fmax(BUSY_SHARE / share, deviation / BUSY_DEVIATION), 1), 8),
	            TESTS);
}

/* When all of a young release is slower, a blip or a cold host is as likely a cause. */
static bool is_too_soon(const struct fp_trial *trial, const struct charge *charge, double requests)
{
	const struct fp_contrast *contrast = &trial->judge->survey.contrast;
	const struct fp_rollout *rollout = trial->rollouts[FP_AFTER];

	return rollout != NULL && contrast->is_warming &&
	       (requests < FEWEST_WHILE_WARMING ||
	        (!charge->is_own && rollout->last_unix_us - rollout->first_unix_us < BLIP_US &&
	         trial->timeline->hosts.count > 1));
}

/* If the other series agree that the app has not changed much, only an own effect counts. */
static bool has_witnesses(const struct fp_survey *survey, int gauge, double change)
{
	const struct fp_consensus *all = &survey->consensus[gauge];

	return survey->voters > FEW_WITNESSES && fp_consensus_change(all) < change / 2 &&
	       sqrt(all->dissent) < change / 6;
}

/* Whether the change is beyond doubt, and large enough to matter. */
static bool is_proven(struct fp_trial *trial, struct charge *charge)
{
	struct fp_survey *survey = &trial->judge->survey;
	const struct fp_shift *shift = &survey->shifts.items[charge->series];
	const double after = shift->means[FP_AFTER][charge->gauge];
	const double fewest = fmin(shift->requests[FP_BEFORE], shift->requests[FP_AFTER]);

	if (fewest < FP_FEWEST_TO_JUDGE ||
	    (!charge->is_own &&
	     has_witnesses(survey, charge->gauge, shift->change[charge->gauge]))) {
		return false;
	}
	const struct fp_effect effect =
		charge->is_own ? fp_survey_own_effect(survey, charge->series, charge->gauge)
			       : fp_survey_whole_effect(survey, charge->series, charge->gauge);
	const double before = after * exp(-effect.size);
	if (!(effect.size >=
	      fmax(SUSPECT_DEVIATIONS * effect.deviation, log1p(LEAST_AFTER_RELEASE))) ||
	    (trial->rollouts[FP_AFTER] == NULL && shift->change[charge->gauge] < effect.size / 2) ||
	    after - before < fp_least_difference[charge->gauge] ||
	    (charge->gauge == FP_MEASURE_CPU &&
	     !fp_change_matters(before, after, shift->means[FP_BEFORE][FP_MEASURE_TIME]))) {
		return false;
	}
	trial->has_suspects = true;
	charge->size = effect.size;
	charge->needed =
		fmax(least_change(trial, charge),
	             effect.deviation * fp_threshold(fp_degrees_of_freedom(fewest, fewest),
	                                             count_tests(trial, charge, effect.deviation)));
	/* One series that is a little over the rest does not make the app's change count. */
	const bool is_app_large_enough = charge->is_own || survey->voters <= FEW_WITNESSES ||
	                                 !may_be_cold(trial) ||
	                                 fp_consensus_change(&survey->consensus[charge->gauge]) >=
	                                         least_change(trial, charge);
	return effect.size >= charge->needed && is_app_large_enough &&
	       !is_too_soon(trial, charge, fewest);
}

/* The minute at which a series most likely stepped up. */
static int32_t find_step(const struct fp_series *series, int gauge,
                         const struct fp_contrast *contrast, const struct fp_shift *shift)
{
	const double middle = (shift->means[FP_BEFORE][gauge] + shift->means[FP_AFTER][gauge]) / 2;
	const size_t end = fp_series_seek(series, contrast->sides[FP_AFTER].to);
	int32_t step = contrast->sides[FP_AFTER].from;
	double sum = 0;
	double lowest = INFINITY;

	for (size_t i = fp_series_seek(series, contrast->sides[FP_BEFORE].from); i < end; i++) {
		const struct fp_point *point = &series->points.items[i];

		if (sum < lowest) {
			lowest = sum;
			step = point->minute;
		}
		sum += point->measured[gauge] - middle * point->requests;
	}
	return step;
}

static bool raise_charge(struct fp_trial *trial, const struct charge *charge)
{
	const struct fp_survey *survey = &trial->judge->survey;
	const struct fp_shift *shift = &survey->shifts.items[charge->series];
	const struct fp_stretch *after = &survey->contrast.sides[FP_AFTER];
	const struct fp_rollout *rollout = trial->rollouts[FP_AFTER];
	struct fp_regression regression = {
		.timeline = trial->timeline,
		.series = &trial->timeline->series.items[charge->series],
		.measure = charge->gauge,
		.may_be_host = !charge->is_own && charge->gauge != FP_MEASURE_MEMORY &&
	                       survey->contrast.rests_on_one_host,
		.is_app_wide = survey->voters > 1 &&
	                       fp_consensus_change(&survey->consensus[charge->gauge]) >
	                               shift->change[charge->gauge] / 2,
	};
	double served_us = (double)(after->to - after->from) * FP_MINUTE_US;

	for (int side = 0; side < FP_SIDE_COUNT; side++) {
		regression.sides[side] = survey->contrast.sides[side];
		regression.releases[side] = rollout != NULL ? trial->rollouts[side]->name : NULL;
		regression.means[side] = shift->means[side][charge->gauge];
	}
	const double drift =
		log(regression.means[FP_AFTER] / regression.means[FP_BEFORE]) - charge->size;
	regression.drift = fabs(drift) > charge->size / 3 ? exp(drift) : 1;
	regression.means[FP_BEFORE] *= regression.drift;
	if (rollout != NULL) {
		regression.since_unix_us = rollout->first_unix_us;
		served_us = (double)(rollout->last_unix_us -
		                     FP_MAX(rollout->first_unix_us, after->from * FP_MINUTE_US));
	} else {
		regression.since_unix_us =
			FP_MINUTE_US *
			find_step(regression.series, charge->gauge, &survey->contrast, shift);
	}
	const double added = regression.means[FP_AFTER] - regression.means[FP_BEFORE];
	regression.cost_us = shift->requests[FP_AFTER] * FP_HOUR_US /
	                     fmax(served_us, FP_SECOND_US) *
	                     (charge->gauge == FP_MEASURE_MEMORY
	                              ? added / regression.means[FP_AFTER] *
	                                        shift->means[FP_AFTER][FP_MEASURE_TIME]
	                              : added);
	trial->has_proof = true;
	return trial->judge->raise(trial->judge->watch, &regression);
}

/* Time and CPU mostly rise together, so a route has at most one symptom for the two. */
static bool is_known(const struct fp_trial *trial, const struct charge *charge)
{
	const struct fp_findings *findings = &trial->judge->watch->findings;
	const char *route = trial->timeline->series.items[charge->series].route;
	const struct fp_rollout *rollout = trial->rollouts[FP_AFTER];
	const int64_t from_unix_us =
		rollout != NULL
			? rollout->first_unix_us - FP_HABIT_GAP_MINUTES * FP_MINUTE_US
			: trial->judge->survey.contrast.sides[FP_BEFORE].from * FP_MINUTE_US;

	for (size_t i = 0; i < findings->count; i++) {
		const struct fp_finding *finding = &findings->items[i];

		for (size_t at = 0; finding->closed_unix_us == 0 && at < finding->symptoms.count;
		     at++) {
			const struct fp_symptom *known = &finding->symptoms.items[at];

			if (known->kind == FP_FINDING_REGRESSION &&
			    (known->measure == FP_MEASURE_MEMORY) ==
			            (charge->gauge == FP_MEASURE_MEMORY) &&
			    strcmp(known->route, route) == 0 &&
			    strcmp(known->app, trial->timeline->app) == 0 &&
			    (rollout != NULL && *known->release != '\0'
			             ? strcmp(known->release, rollout->name) == 0
			             : known->since_unix_us >= from_unix_us)) {
				return true;
			}
		}
	}
	return false;
}

bool fp_trial_find_regressions(struct fp_trial *trial)
{
	struct fp_judge *judge = trial->judge;

	judge->slice_count = 0;
	for (size_t series = 0; series < judge->survey.shifts.count; series++) {
		for (int test = 0; test < 2 * FP_GAUGES; test++) {
			struct charge charge = {series, test / 2, .is_own = test % 2 == 0};

			if (is_proven(trial, &charge) && !is_known(trial, &charge) &&
			    (!take_slices(trial) ||
			     (is_steady(judge, &charge) && !raise_charge(trial, &charge)))) {
				return false;
			}
		}
	}
	return true;
}
