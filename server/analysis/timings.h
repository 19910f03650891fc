/*
 * How long the requests of each route took to answer. These times are measured, where a sampled
 * tree only estimates them. Merging profiles loses their spread, so they are kept beside the trees.
 */
#ifndef FP_SERVER_ANALYSIS_TIMINGS_H
#define FP_SERVER_ANALYSIS_TIMINGS_H

#include "proto/arena.h"
#include "proto/array.h"
#include "proto/profile.h"

#define FP_TIMING_PERCENTILES 2

extern const unsigned fp_timing_percents[FP_TIMING_PERCENTILES];

/* One request, or a bucket of a histogram. */
struct fp_timing_bin {
	double ns;
	double requests;
};

/* What is not known is NAN. */
struct fp_timing {
	const char *route;
	double requests;
	double effective_requests; /* fewer, if the figures are estimated from a sample */
	double sum_ns, squares;
	double wall_ns; /* the sum, with what ran after the response */
	double percentile_ns[FP_TIMING_PERCENTILES];
	FP_ARRAY(struct fp_timing_bin) bins; /* shortest first; of use only with the percentiles */
};

/* Zeroed, it is empty. */
struct fp_timings {
	FP_ARRAY(struct fp_timing) routes;
	struct fp_index index;
	struct fp_arena strings;
};

void fp_timings_finish(struct fp_timings *timings);

/* NULL unless the route has finished requests. */
const struct fp_timing *fp_timings_find(const struct fp_timings *timings, const char *route);

/* Finds the route, or adds it with no requests. NULL if out of memory. */
struct fp_timing *fp_timings_route(struct fp_timings *timings, const char *route);

/* A trace counts without the tracer's cost. Of merged requests, only the mean is known. */
bool fp_timings_add(struct fp_timings *timings, const struct fp_profile *profile);

/* After the last fp_timings_add(): sorts the bins, and finds the percentiles by nearest rank. */
void fp_timings_rank(struct fp_timings *timings);

#endif
