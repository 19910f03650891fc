/*
 * Decides from a timeline alone which routes have regressed, which have recovered, and which
 * releases have passed. It reads no store, so a simulation can run it as it is.
 */
#ifndef FP_SERVER_FINDINGS_REGRESSION_JUDGE_H
#define FP_SERVER_FINDINGS_REGRESSION_JUDGE_H

#include "server/findings/regression/survey.h"
#include "server/findings/watch.h"

/* What is borrowed lasts for the call that it is given to. */
struct fp_regression {
	const struct fp_timeline *timeline;
	const struct fp_series *series;
	enum fp_measure measure;
	struct fp_stretch sides[FP_SIDE_COUNT];
	const char *releases[FP_SIDE_COUNT]; /* NULL if it came with no release */
	double means[FP_SIDE_COUNT];
	double drift; /* the first mean is what was measured times this, to allow for load and hosts
	               */
	double cost_us;
	int64_t since_unix_us;
	bool is_app_wide;
	/* A canary's one host may be bad: it counts only if some function grew more than the rest.
	 */
	bool may_be_host;
};

#define FP_SLICES 6 /* of the time since a change, in each of which it must show */

/* It needs only the first two fields set. */
struct fp_judge {
	struct fp_watch *watch;
	/* Reports a symptom whose `detail` is the variant of the series. */
	bool (*raise)(struct fp_watch *watch, const struct fp_regression *regression);

	struct fp_survey survey;
	struct fp_survey slices[FP_SLICES];
	struct fp_survey last_minutes, last_quarter; /* with only that much before the release */
	size_t slice_count;                          /* 0 until they are needed */
};

void fp_judge_finish(struct fp_judge *judge);

/* Does what is due at the watch's time. The timeline must have every minute until then. */
bool fp_judge_look(struct fp_judge *judge, struct fp_timeline *timeline);

/* For minutes that are long past: it only learns from them. */
bool fp_judge_study(struct fp_judge *judge, struct fp_timeline *timeline, int32_t minute);

#endif
