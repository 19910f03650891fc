/*
 * Which of the application's own functions a change in wall time comes from. Each is charged with
 * its own time, and with that of the built-in functions and packages that it calls.
 */
#ifndef FP_SERVER_ANALYSIS_DIFF_CAUSES_H
#define FP_SERVER_ANALYSIS_DIFF_CAUSES_H

#include "server/analysis/diff/stratified_pair.h"

#define FP_MOST_CAUSES 10

/* The frames are borrowed from the profiles. */
struct fp_cause {
	/*
	 * The function to look at. It is `nearest`, unless that is a helper whose cost changed for
	 * only one of its callers.
	 */
	const struct fp_frame *frame;
	const struct fp_frame *nearest; /* the innermost of the application's own */
	const struct fp_frame *through; /* where most of the changed time is spent */
	double change_us;               /* for each request */
	enum fp_significance significance;
};

/* Significant regressions first, then significant gains, then the rest; each by size. */
struct fp_causes {
	struct fp_cause items[FP_MOST_CAUSES];
	uint32_t count;
};

/*
 * Finds the significant causes. If the requests are known to have changed by `known_us`, which is
 * otherwise 0, it also finds the likely ones that would account for much of that.
 */
bool fp_causes_find(struct fp_causes *causes, const struct fp_stratum *stratum, double known_us,
                    struct fp_error *error);

/* Writes them as an array. */
void fp_causes_write(const struct fp_causes *causes, struct fp_buffer *json, const char *name);

#endif
