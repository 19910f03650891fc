/* How a trace request's traces are shared out between listeners, none of which waits for another.
 */
#ifndef FP_SERVER_INGEST_CONTROL_QUOTA_H
#define FP_SERVER_INGEST_CONTROL_QUOTA_H

#include "server/ingest/directives.h"

/* What is known of the fleet. */
struct fp_fleet_progress {
	const struct fp_progress *progress; /* at most one for each trace request and listener */
	size_t progress_count;
	size_t listeners; /* that have been heard from lately, whatever agents they have */
	int64_t now_unix_us;
};

/* By all the listeners. */
uint32_t fp_quota_taken(const struct fp_fleet_progress *fleet,
                        const struct fp_directive *trace_request);

/* Sets the trace request's `taken` and `allowed` for one listener. False if it is filled or has
 * expired. */
bool fp_quota_allot(const struct fp_fleet_progress *fleet, uint64_t listener,
                    struct fp_directive *trace_request);

#endif
