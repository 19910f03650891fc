/* How an order's traces are shared out between stations, none of which waits for another. */
#ifndef FP_SERVER_INGEST_QUOTA_H
#define FP_SERVER_INGEST_QUOTA_H

#include "server/ingest/rules.h"

/* What is known of the fleet. */
struct fp_census {
	const struct fp_progress *progress; /* at most one for each order and station */
	size_t progress_count;
	size_t stations; /* that have been heard from lately, whatever agents they have */
	int64_t now_unix_us;
};

/* By all the stations. */
uint32_t fp_quota_taken(const struct fp_census *census, const struct fp_agent_rule *order);

/* Sets the order's `taken` and `allowed` for one station. False if it is filled or has expired. */
bool fp_quota_allot(const struct fp_census *census, uint64_t station, struct fp_agent_rule *order);

#endif
