/* Draws the fair sample of one fresh window, as its requests come. See fair_sample.h. */
#ifndef FP_SERVER_STORE_WRITE_RESERVOIR_H
#define FP_SERVER_STORE_WRITE_RESERVOIR_H

#include "server/store/fair_sample.h"
#include "server/store/write/pending_change.h"

/* Zeroed, it is empty. */
struct fp_reservoir {
	struct fp_candidates candidates; /* their positions are in `members` */
	struct fp_rows members;          /* each with its record, not yet a batch, as its tree */
	double threshold;                /* the highest priority that has been turned away */
	struct fp_index strata;
	FP_ARRAY(uint32_t) stratum_counts;
	uint64_t offered;
	struct fp_buffer details, summary, record;
};

void fp_reservoir_finish(struct fp_reservoir *reservoir);

/* `route` is the rollup that the request is counted in. */
bool fp_reservoir_offer(struct fp_reservoir *reservoir, const struct fp_rollup *route,
                        const struct fp_profile *profile, const struct fp_details *details,
                        struct fp_error *error);

/* Adds the sample to the window that is open. */
bool fp_reservoir_write(struct fp_reservoir *reservoir, struct fp_pending_change *pending,
                        struct fp_error *error);

#endif
