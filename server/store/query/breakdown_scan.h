/* Exact counts under any filter, from the breakdowns of the rollups. */
#ifndef FP_SERVER_STORE_QUERY_BREAKDOWN_SCAN_H
#define FP_SERVER_STORE_QUERY_BREAKDOWN_SCAN_H

#include "server/store/query/source.h"

/* Zeroed, it is ready. */
struct fp_breakdown_scan {
	/* Anything but the first stops the scan, so the visitor has seen only some of the counts.
	 */
	enum {
		FP_SCAN_EXACT,
		FP_SCAN_MISSING,  /* some rollups have no breakdown, nor any part in the fair sample
		                   */
		FP_SCAN_GAVE_WAY, /* `key` did */
		FP_SCAN_BAND,     /* some row has requests on both sides of `min_ms` or `max_ms` */
	} outcome;
	char key[FP_MAX_LABEL_KEY_BYTES + 1];
	int64_t missing_unix_us; /* the last time of a rollup that has no breakdown */

	/* If it is exact. */
	double parts;
	struct fp_rows whole; /* the rollups whose requests all match, to merge the trees of */
	bool has_partial;     /* some other rollup has a request that matches */
};

void fp_breakdown_scan_finish(struct fp_breakdown_scan *scan);

/* Visits the rows that answer the source's question. `visitor` may be NULL. */
bool fp_breakdown_scan(struct fp_breakdown_scan *scan, struct fp_query_source *source,
                       const struct fp_count_visitor *visitor);

#endif
