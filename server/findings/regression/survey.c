#include "server/findings/regression/survey.h"

#include <math.h>

/* A minute this far over its stretch, beyond chance, is a blip and is left out. */
#define BLIP_SHARE 0.08
#define BLIP_DEVIATIONS 3
#define BLIP_PASSES 3

#define FEWEST_TO_VOTE 20
#define HEAVY_SHARE 0.01 /* of the requests */

/* How far a level wanders in FP_HABIT_GAP_MINUTES: at least, and until that has been learnt. */
struct wander {
	double least, presumed;
};

static const struct wander series_wander = {0.004, 0.02};
static const struct wander app_wander = {0.01, 0.04};
#define APP_TAILS 1.25 /* much can befall a whole app at once, so its moves are less normal */
#define PRESUMED_LOOKS 30
#define HABIT_MEMORY 0.999 /* what is left after a look */
#define OVERLAPPING_LOOKS 6
#define CLIPPED_DEVIATIONS 3 /* so that a real change teaches little */

/* How far a series may be from moving just as the app does, as a share of that move. */
#define PRESUMED_FOLLOWING 0.2
#define LEAST_FOLLOWING 0.03
#define HOST_FOLLOWING 0.12 /* a slower host is not slower at everything alike */
#define COLD_FOLLOWING 0.8  /* one route may depend on a cache far more than the others do */

/* What a change in the count of requests may do to their mean, as a share of it. */
#define MIX_SHARE 0.1 /* other visitors ask for other things */
#define USUAL_SURGE 0.12
#define USUAL_SURGE_GAPS 2.5 /* past this gap, it grows with the gap */
#define LOAD_SHARE 0.1       /* a busier fleet is slower */

/* Points, each times a weight. */
struct level {
	double requests, weighted_requests; /* the latter has the weights squared */
	double sums[FP_GAUGES], squares[FP_GAUGES], measured[FP_GAUGES];
};

static double squared(double value)
{
	return value * value;
}

static void add_point(struct level *level, const struct fp_point *point, double weight)
{
	level->requests += weight * point->requests;
	level->weighted_requests += weight * weight * point->requests;
	for (int gauge = 0; gauge < FP_GAUGES; gauge++) {
		level->sums[gauge] += weight * point->sums[gauge];
		level->squares[gauge] += weight * point->squares[gauge];
		level->measured[gauge] += weight * point->measured[gauge];
	}
}

static double relative_variance(const struct level *level, int gauge)
{
	return fmax(level->squares[gauge] * level->requests / squared(level->sums[gauge]) - 1, 0);
}

static bool is_in(const struct fp_stretch *stretch, const struct fp_point *point)
{
	return stretch->release == 0 || point->release == stretch->release;
}

/* `count` gets all its requests, blips included. */
static struct level level_of(const struct fp_series *series, const struct fp_stretch *stretch,
                             double *count)
{
	const size_t first = fp_series_seek(series, stretch->from);
	const size_t end = fp_series_seek(series, stretch->to);
	double highest_us = INFINITY;
	double variance = 0;
	struct level level = {0};

	for (int pass = 0; pass <= BLIP_PASSES; pass++) {
		struct level calm = {0};

		for (size_t i = first; i < end; i++) {
			const struct fp_point *point = &series->points.items[i];
			const double excess =
				point->sums[FP_MEASURE_TIME] - highest_us * point->requests;

			if (is_in(stretch, point) &&
			    (excess <= 0 || squared(excess) <= squared(BLIP_DEVIATIONS) * variance *
			                                               point->requests)) {
				add_point(&calm, point, 1);
			}
		}
		*count = pass == 0 ? calm.requests : *count;
		/* What most requests do is no blip. */
		if (calm.requests == level.requests || calm.requests < *count / 2) {
			break;
		}
		level = calm;
		const double mean_us = level.sums[FP_MEASURE_TIME] / level.requests;
		highest_us = (1 + BLIP_SHARE) * mean_us;
		variance = relative_variance(&level, FP_MEASURE_TIME) * squared(mean_us);
	}
	return level;
}

static void pair_levels(const struct fp_series *series, const struct fp_contrast *contrast,
                        struct level levels[FP_SIDE_COUNT], double counts[FP_SIDE_COUNT])
{
	const size_t end = fp_series_seek(series, contrast->sides[FP_AFTER].to);
	const struct fp_point *pair[FP_SIDE_COUNT] = {0};

	for (size_t i = fp_series_seek(series, contrast->sides[FP_AFTER].from); i < end; i++) {
		const struct fp_point *point = &series->points.items[i];
		const int side = is_in(&contrast->sides[FP_AFTER], point) ? FP_AFTER : FP_BEFORE;
		const struct fp_point *other = pair[!side];

		if (!is_in(&contrast->sides[side], point)) {
			continue;
		}
		pair[side] = point;
		counts[side] += point->requests;
		if (other != NULL && other->minute == point->minute) {
			const double both = point->requests + other->requests;

			add_point(&levels[side], point, other->requests / both);
			add_point(&levels[!side], other, point->requests / both);
		}
	}
}

static struct fp_shift shift_of(const struct fp_series *series, const struct fp_contrast *contrast)
{
	struct level levels[FP_SIDE_COUNT] = {0};
	double counts[FP_SIDE_COUNT] = {0};
	struct fp_shift shift = {.variance = {INFINITY, INFINITY, INFINITY}};
	const struct level *before = &levels[FP_BEFORE];
	const struct level *after = &levels[FP_AFTER];

	if (contrast->is_paired) {
		pair_levels(series, contrast, levels, counts);
	}
	for (int side = 0; side < FP_SIDE_COUNT && !contrast->is_paired; side++) {
		levels[side] = level_of(series, &contrast->sides[side], &counts[side]);
	}
	if (before->requests == 0 || after->requests == 0) {
		return shift;
	}
	for (int side = 0; side < FP_SIDE_COUNT; side++) {
		shift.requests[side] =
			squared(levels[side].requests) / levels[side].weighted_requests;
		for (int gauge = 0; gauge < FP_GAUGES; gauge++) {
			shift.means[side][gauge] =
				levels[side].measured[gauge] / levels[side].requests;
		}
	}
	shift.surge = log(counts[FP_AFTER] / counts[FP_BEFORE]);
	for (int gauge = 0; gauge < FP_GAUGES; gauge++) {
		if (before->sums[gauge] > 0 && after->sums[gauge] > 0) {
			shift.change[gauge] = log(after->sums[gauge] / after->requests /
			                          (before->sums[gauge] / before->requests));
			shift.variance[gauge] =
				fmax(relative_variance(before, gauge),
			             relative_variance(after, gauge)) *
				(1 / shift.requests[FP_BEFORE] + 1 / shift.requests[FP_AFTER]);
		}
	}
	return shift;
}

static bool may_vote(const struct fp_shift *shift, int gauge)
{
	return fmin(shift->requests[FP_BEFORE], shift->requests[FP_AFTER]) >= FEWEST_TO_VOTE &&
	       isfinite(shift->variance[gauge]);
}

/* How far a series moves when the whole app moves by 1, and the variance of that. */
static double following_of(const struct fp_habit *habit, double *variance)
{
	const double presumed = 1 / squared(PRESUMED_FOLLOWING);

	*variance = fmax(1 / (habit->leverage + presumed), squared(LEAST_FOLLOWING));
	return (habit->following + presumed) / (habit->leverage + presumed);
}

static double learnt_variance(const struct fp_habit *habit, const struct wander *wander)
{
	/* What is presumed fades as the looks add up. */
	const double presumed = squared(PRESUMED_LOOKS) / (PRESUMED_LOOKS + habit->looks);
	const double seen = habit->weight > 0 ? habit->excess / habit->weight : 0;

	return fmax((habit->looks * seen + presumed * squared(wander->presumed)) /
	                    (habit->looks + presumed),
	            squared(wander->least));
}

/* In units of FP_HABIT_GAP_MINUTES. */
static double gap_of(const struct fp_contrast *contrast)
{
	const struct fp_stretch *before = &contrast->sides[FP_BEFORE];
	const struct fp_stretch *after = &contrast->sides[FP_AFTER];

	return (after->from + after->to - before->from - before->to) / 2.0 / FP_HABIT_GAP_MINUTES;
}

/* A series wanders about its level, so its variance soon stops growing with the gap. */
static double series_variance(const struct fp_survey *survey, size_t series, int gauge)
{
	const struct fp_habit *habit = &survey->timeline->series.items[series].habits[gauge];
	const double scale = fmin(fmax(gap_of(&survey->contrast), 0.25), 1);

	return survey->contrast.is_paired ? squared(series_wander.least)
	                                  : scale * learnt_variance(habit, &series_wander);
}

/* The app drifts with the day's load, so its deviation grows as the gap does. */
static double app_variance(const struct fp_survey *survey, int gauge)
{
	const struct fp_contrast *contrast = &survey->contrast;
	const struct fp_stretch *before = &contrast->sides[FP_BEFORE];
	const struct fp_stretch *after = &contrast->sides[FP_AFTER];
	const double load = survey->surge -
	                    log((double)(after->to - after->from) / (before->to - before->from));

	return contrast->host_variance +
	       (contrast->is_paired
	                ? 0
	                : squared(fmax(gap_of(contrast), 1)) *
	                                  learnt_variance(&survey->timeline->habits[gauge],
	                                                  &app_wander) +
	                          squared(LOAD_SHARE * fmax(load, 0)));
}

static double mix_variance(const struct fp_survey *survey, size_t series)
{
	const double surge = fabs(survey->shifts.items[series].surge - survey->surge);
	/* Routes have their rush hours at different times, which changes no mix. */
	const double usual = USUAL_SURGE * fmax(gap_of(&survey->contrast) / USUAL_SURGE_GAPS, 1);

	return surge > usual ? squared(MIX_SHARE * surge) * fmin(surge / usual - 1, 1) : 0;
}

static struct fp_vote vote_of(const struct fp_survey *survey, size_t series, int gauge)
{
	const struct fp_shift *shift = &survey->shifts.items[series];
	struct fp_vote vote = {shift->change[gauge],
	                       shift->variance[gauge] + series_variance(survey, series, gauge) +
	                               mix_variance(survey, series)};

	vote.following =
		following_of(&survey->timeline->series.items[series].habits[gauge], &vote.doubt);
	return vote;
}

static struct fp_consensus consensus_without(struct fp_survey *survey, int gauge, size_t absent)
{
	survey->votes.count = 0;
	for (size_t i = 0; i < survey->shifts.count; i++) {
		if (i != absent && may_vote(&survey->shifts.items[i], gauge)) {
			survey->votes.items[survey->votes.count++] = vote_of(survey, i, gauge);
		}
	}
	return fp_consensus_of(&survey->votes, survey->contrast.host_variance);
}

/* The busiest series would pull a fit of all towards themselves. */
static struct fp_consensus consensus_for(struct fp_survey *survey, size_t series, int gauge)
{
	return survey->shifts.items[series].requests[FP_AFTER] <
	                       HEAVY_SHARE * survey->requests[FP_AFTER]
	               ? survey->consensus[gauge]
	               : consensus_without(survey, gauge, series);
}

void fp_survey_finish(struct fp_survey *survey)
{
	fp_array_finish(&survey->shifts);
	fp_array_finish(&survey->votes);
}

bool fp_survey_take(struct fp_survey *survey, struct fp_timeline *timeline,
                    const struct fp_contrast *contrast)
{
	const size_t count = timeline->series.count;

	survey->timeline = timeline;
	survey->contrast = *contrast;
	memset(survey->requests, 0, sizeof(survey->requests));
	fp_array_clear(&survey->shifts);
	fp_array_clear(&survey->votes);
	if (!fp_array_reserve(&survey->shifts, count) || !fp_array_reserve(&survey->votes, count)) {
		return false;
	}
	for (size_t i = 0; i < count; i++) {
		const struct fp_shift shift = shift_of(&timeline->series.items[i], contrast);

		survey->shifts.items[survey->shifts.count++] = shift;
		survey->requests[FP_BEFORE] += shift.requests[FP_BEFORE];
		survey->requests[FP_AFTER] += shift.requests[FP_AFTER];
		if (may_vote(&shift, FP_MEASURE_TIME)) {
			survey->votes.items[survey->votes.count++] =
				(struct fp_vote){shift.surge, 1 / shift.requests[FP_AFTER]};
		}
	}
	survey->voters = survey->votes.count;
	survey->surge = fp_votes_median(&survey->votes);
	for (int gauge = 0; gauge < FP_GAUGES; gauge++) {
		survey->consensus[gauge] = consensus_without(survey, gauge, SIZE_MAX);
	}
	return true;
}

struct fp_effect fp_survey_own_effect(struct fp_survey *survey, size_t series, int gauge)
{
	const struct fp_consensus others = consensus_for(survey, series, gauge);
	const struct fp_vote vote = vote_of(survey, series, gauge);
	const double common = fp_consensus_change(&others);
	const double fit_variance = fp_consensus_variance(&others, vote.following);
	/* If the others were made faster, that is no fault of this one. */
	const double gain = fmax(-3 * sqrt(app_variance(survey, gauge)) - common, 0);
	const double of_hosts = hypot(survey->contrast.is_paired ? common : 0,
	                              sqrt(survey->contrast.host_variance));
	double unsteady = vote.doubt * squared(others.load) +
	                  fmax(others.dissent, squared(HOST_FOLLOWING * of_hosts));
	const double passing =
		survey->shifts.items[series].variance[gauge] + fit_variance + unsteady;

	if (survey->contrast.is_warming) {
		unsteady =
			fmax(unsteady,
		             squared(common * (common > 0 ? COLD_FOLLOWING : PRESUMED_FOLLOWING)));
	}
	return (struct fp_effect){
		vote.change - vote.following * others.load - others.offset - gain,
		sqrt(vote.variance + fit_variance + unsteady),
		sqrt(passing),
	};
}

struct fp_effect fp_survey_whole_effect(const struct fp_survey *survey, size_t series, int gauge)
{
	const struct fp_vote vote = vote_of(survey, series, gauge);

	return (struct fp_effect){
		vote.change,
		sqrt(vote.variance +
	             squared(APP_TAILS * fmax(vote.following, 1)) * app_variance(survey, gauge)),
		sqrt(survey->shifts.items[series].variance[gauge]),
	};
}

/* Gives the change, clipped. */
static double learn_wander(struct fp_habit *habit, const struct wander *wander, double change,
                           double sampling)
{
	const double most = CLIPPED_DEVIATIONS * sqrt(sampling + learnt_variance(habit, wander));
	const double clipped = fmax(fmin(change, most), -most);
	/* A look with few requests, or while the whole app moved, tells less. */
	const double weight = 1 / squared(sampling + squared(2 * wander->least));

	habit->looks = habit->looks * HABIT_MEMORY + 1;
	habit->weight = habit->weight * HABIT_MEMORY + weight;
	habit->excess = habit->excess * HABIT_MEMORY + weight * (squared(clipped) - sampling);
	return clipped;
}

static void learn_series(struct fp_survey *survey, size_t series, int gauge)
{
	const struct fp_consensus others = consensus_for(survey, series, gauge);
	const struct fp_vote vote = vote_of(survey, series, gauge);
	struct fp_habit *habit = &survey->timeline->series.items[series].habits[gauge];
	const double expected = vote.following * others.load;
	const double explained = survey->shifts.items[series].variance[gauge] +
	                         fp_consensus_variance(&others, vote.following) +
	                         vote.doubt * squared(others.load) + others.dissent;

	if (!isfinite(explained) || mix_variance(survey, series) > vote.variance / 2) {
		return;
	}
	const double change =
		expected + learn_wander(habit, &series_wander,
	                                vote.change - others.offset - expected, explained);
	const double weight = others.load / (vote.variance + others.dissent) / OVERLAPPING_LOOKS;
	habit->leverage = habit->leverage * HABIT_MEMORY + weight * others.load;
	habit->following = habit->following * HABIT_MEMORY + weight * change;
}

void fp_survey_learn(struct fp_survey *survey)
{
	for (int gauge = 0; gauge < FP_GAUGES; gauge++) {
		const struct fp_consensus *all = &survey->consensus[gauge];

		for (size_t i = 0; i < survey->shifts.count; i++) {
			if (may_vote(&survey->shifts.items[i], gauge)) {
				learn_series(survey, i, gauge);
			}
		}
		if (isfinite(all->load_variance)) {
			learn_wander(&survey->timeline->habits[gauge], &app_wander,
			             fp_consensus_change(all),
			             fp_consensus_variance(all, 1) +
			                     survey->contrast.host_variance);
		}
	}
}
