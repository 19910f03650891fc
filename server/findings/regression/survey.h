/*
 * How every series of an app moved between two stretches, and how far each might have moved with
 * nothing wrong. docs/findings.md#how-a-regression-is-judged gives the reasoning.
 *
 * Changes are logarithms of ratios, so 0.05 is about 5%.
 */
#ifndef FP_SERVER_FINDINGS_REGRESSION_SURVEY_H
#define FP_SERVER_FINDINGS_REGRESSION_SURVEY_H

#include "server/analysis/diff/statistics.h"
#include "server/findings/regression/consensus.h"
#include "server/findings/regression/timeline.h"

struct fp_stretch {
	int32_t from, to; /* in minutes; `to` is not in it */
	uint32_t release; /* 0 for all */
};

struct fp_contrast {
	struct fp_stretch sides[FP_SIDE_COUNT];
	bool is_paired;  /* both have the same minutes, and each minute weighs the same in both */
	bool is_warming; /* the later side is so soon after a deploy that caches may be cold */
	double host_variance;
	bool rests_on_one_host; /* much of the later side does, though the app had more */
};

/* Of one series. With no requests on a side, its variances are INFINITY. */
struct fp_shift {
	double requests[FP_SIDE_COUNT]; /* effective ones */
	double means[FP_SIDE_COUNT][FP_GAUGES];
	double change[FP_GAUGES], variance[FP_GAUGES]; /* the latter from sampling alone */
	double surge;                                  /* the change in its count of requests */
};

/* Zeroed, it is ready. It keeps its memory from one use to the next. */
struct fp_survey {
	struct fp_timeline *timeline;
	struct fp_contrast contrast;
	FP_ARRAY(struct fp_shift) shifts; /* by series */
	double requests[FP_SIDE_COUNT];
	double surge; /* of most series */
	struct fp_consensus consensus[FP_GAUGES];
	size_t voters;
	struct fp_votes votes;
};

/* A change, and the deviation that it would have with nothing wrong. */
struct fp_effect {
	double size, deviation;
	double sampling_deviation;
};

void fp_survey_finish(struct fp_survey *survey);

/* False if out of memory. */
bool fp_survey_take(struct fp_survey *survey, struct fp_timeline *timeline,
                    const struct fp_contrast *contrast);

/* What one series did beyond the others. With no others, the deviation is INFINITY. */
struct fp_effect fp_survey_own_effect(struct fp_survey *survey, size_t series, int gauge);

/* All that it did. */
struct fp_effect fp_survey_whole_effect(const struct fp_survey *survey, size_t series, int gauge);

/* The stretches that habits are learnt from are this long, and their middles this far apart. */
#define FP_HABIT_MINUTES 30
#define FP_HABIT_GAP_MINUTES 35

/* Learns the timeline's habits from a survey of such stretches. */
void fp_survey_learn(struct fp_survey *survey);

#endif
