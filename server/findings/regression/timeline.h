/*
 * The last hours of one app, minute by minute, as the detector of regressions remembers them.
 *
 * Hosts are not kept apart. Instead each host's speed is learnt from its peers on the same release,
 * and divided out as a minute is added; a host that is far from its own speed is left out.
 */
#ifndef FP_SERVER_FINDINGS_REGRESSION_TIMELINE_H
#define FP_SERVER_FINDINGS_REGRESSION_TIMELINE_H

#include "proto/array.h"
#include "server/findings/finding.h"
#include "server/store/selection.h"

#define FP_TIMELINE_MINUTES 240
#define FP_HOSTING_MINUTES 128            /* a release is judged for less */
#define FP_GAUGES (FP_MEASURE_MEMORY + 1) /* the measures that each request has a value of */

/* One series on one host and release, in one minute. Times are in microseconds. */
struct fp_cell {
	uint32_t series, release;
	uint64_t host; /* any hash of its name */
	double requests;
	double sums[FP_GAUGES], squares[FP_GAUGES]; /* with no latency over the series' ceiling */
	double whole_us;                            /* the sum of the latencies as they were */
};

FP_NAMED_ARRAY(fp_cells, struct fp_cell);

/* One series on one release, in one minute. */
struct fp_point {
	int32_t minute; /* since 1970 */
	uint32_t release;
	float requests;
	float sums[FP_GAUGES], squares[FP_GAUGES]; /* as on a host of the usual speed */
	float measured[FP_GAUGES];                 /* the sums as they were */
};

/* How a level moves when nothing is wrong: see survey.h. Zeroed, nothing is known. */
struct fp_habit {
	double looks;
	double weight, excess;      /* of squared changes over what sampling explains */
	double leverage, following; /* of a fit to the changes of the whole app */
};

/* The requests of one route that have one method and status, and so are alike. */
struct fp_series {
	char *route, *variant;
	FP_ARRAY(struct fp_point) points; /* by minute */
	double requests, sum_us, squares; /* of the latencies of about the last hour */
	double ceiling_us; /* a few requests that took far longer would drown the rest */
	struct fp_habit habits[FP_GAUGES];
	struct fp_cell pool; /* scratch */
};

/* The hosts that counted for a release in one minute. */
struct fp_hosting {
	float requests;
	float deviation; /* of the release's level, from what is not known of them */
	bool is_lone;    /* there was one, though the app had more */
};

/* A release, from when it began to serve. */
struct fp_rollout {
	char name[FP_MAX_LABEL_VALUE_BYTES + 1];
	uint32_t id;
	int64_t first_unix_us, last_unix_us;
	double requests;
	struct fp_hosting hosting[FP_HOSTING_MINUTES]; /* of its first minutes */
	double host_variance;                          /* as in its latest minute */

	/* For the judge. */
	uint32_t baseline; /* the id of the release that it is compared with, or 0 */
	int64_t judged_unix_us;
	enum fp_review {
		FP_REVIEW_NONE,
		FP_REVIEW_WAITING,
		FP_REVIEW_PASSED,
		FP_REVIEW_FIRST, /* there is nothing to compare it with */
	} review;
	enum fp_review saved_review; /* for the detector */
};

/* Zeroed but for `app`, it is empty. */
struct fp_timeline {
	char app[FP_MAX_LABEL_VALUE_BYTES + 1];
	FP_ARRAY(struct fp_series) series;
	FP_ARRAY(struct fp_host) hosts;
	FP_ARRAY(struct fp_rollout) rollouts;
	struct fp_index series_index, host_index;
	uint32_t last_release;
	struct fp_habit habits[FP_GAUGES]; /* of the whole app */
	int32_t surveyed_minute;           /* for the judge */
};

static inline int32_t fp_minute_of(int64_t unix_us)
{
	return (int32_t)(unix_us / FP_MINUTE_US);
}

void fp_timeline_finish(struct fp_timeline *timeline);

/* The position of a series, which holds until the next trim. FP_NONE if there is none. */
uint32_t fp_timeline_series(struct fp_timeline *timeline, const char *route, const char *variant,
                            bool may_add);

/* Notes that a release served in a stretch, and gives its id; 0 if there is no room for it. */
uint32_t fp_timeline_release(struct fp_timeline *timeline, const char *name, int64_t first_unix_us,
                             int64_t last_unix_us);

/* NULL if it has been forgotten. */
struct fp_rollout *fp_timeline_rollout(const struct fp_timeline *timeline, uint32_t id);

/*
 * Adds the minute after the last. Unless it `is_final`, nothing is learnt from it, and it must be
 * taken back before it is added again. False if out of memory.
 */
bool fp_timeline_add(struct fp_timeline *timeline, int32_t minute, const struct fp_cells *cells,
                     bool is_final);

/* Takes back this minute and those after it. */
void fp_timeline_rewind(struct fp_timeline *timeline, int32_t minute);

/* Forgets what is too old by then, and the series that have nothing else. */
bool fp_timeline_trim(struct fp_timeline *timeline, int32_t minute);

/* The position of the first point that is not before `minute`. */
size_t fp_series_seek(const struct fp_series *series, int32_t minute);

#endif
