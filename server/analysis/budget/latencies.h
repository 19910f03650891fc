/* The percentiles of a source's latency, for all of it and for each route. Merging loses them. */
#ifndef FP_SERVER_ANALYSIS_BUDGET_LATENCIES_H
#define FP_SERVER_ANALYSIS_BUDGET_LATENCIES_H

#include "server/analysis/budget/budget.h"

struct fp_percentiles {
	double us[FP_PERCENTILE_COUNT]; /* NAN if not known */
};

/* Zeroed, it knows none. In each function, a `route` of NULL stands for the whole source. */
struct fp_latencies {
	FP_ARRAY(struct fp_percentiles) rows;
	struct fp_index index;
};

void fp_latencies_finish(struct fp_latencies *latencies);

bool fp_latencies_set(struct fp_latencies *latencies, const char *route,
                      struct fp_percentiles percentiles, struct fp_error *error);

/* `latencies` may be NULL. */
struct fp_percentiles fp_latencies_get(const struct fp_latencies *latencies, const char *route);

/*
 * Sets them exactly, by nearest rank, from a file's single requests: its samples, or else its
 * traces less the tracer's cost. Where a file has merged requests, they are not known.
 */
bool fp_latencies_read(struct fp_latencies *latencies, const struct fp_file *file,
                       struct fp_error *error);

#endif
