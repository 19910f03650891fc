/*
 * Chooses the requests that are kept whole. It decides as each arrives and never goes back on
 * it, so a request that has been listed can be opened.
 */
#ifndef FP_SERVER_STORE_WRITE_KEEP_H
#define FP_SERVER_STORE_WRITE_KEEP_H

#include "proto/array.h"
#include "proto/bytes.h"
#include "proto/profile.h"

/* Zeroed, it is ready. */
struct fp_keeper {
	struct fp_index index;
	FP_ARRAY(struct fp_keep_quota) quotas;
	int64_t since_unix_us;

	struct fp_index histogram_index; /* by route */
	FP_ARRAY(struct fp_recent_latencies) histograms;
};

void fp_keeper_finish(struct fp_keeper *keeper);

/* `profile` starts at its filing time. */
bool fp_keeper_wants(struct fp_keeper *keeper, const struct fp_profile *profile,
                     int64_t now_unix_us);

#endif
