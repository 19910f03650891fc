/* Aggregates requests into fresh windows, in bounded memory. */
#ifndef FP_SERVER_STORE_WRITE_AGGREGATOR_H
#define FP_SERVER_STORE_WRITE_AGGREGATOR_H

#include "proto/array.h"
#include "server/store/write/reservoir.h"

/* Zeroed, it is empty. After a failure it can only be finished. */
struct fp_aggregator {
	struct fp_pending_change pending;
	FP_ARRAY(struct fp_bin *) bins;
	struct fp_index bin_index;
	FP_ARRAY(struct fp_reservoir) reservoirs;
	struct fp_index reservoir_index; /* by minute */
	struct fp_index names;           /* of routes, hosts and releases, by minute */
	struct fp_index name_counters;
	FP_ARRAY(uint32_t) name_counts;
	struct fp_arena strings;
	struct fp_buffer summary;     /* of the request at hand */
	struct fp_builder scratch[2]; /* only their scratch memory is used, by every merge */
	size_t bin_bytes;
	uint64_t large_nodes; /* of the large trees that have come */

	/* What a query has to read from the journal until this is committed. */
	uint64_t parts, entry_bytes;
};

void fp_aggregator_finish(struct fp_aggregator *aggregator);

/* `profile` starts at its filing time. */
bool fp_aggregator_add(struct fp_aggregator *aggregator, const struct fp_profile *profile,
                       struct fp_error *error);

/* Says that all of a journal entry has been added. */
void fp_aggregator_watermark(struct fp_aggregator *aggregator,
                             const struct fp_journal_entry *entry);

/* Whether it is time to commit, however young it is. */
bool fp_aggregator_is_full(const struct fp_aggregator *aggregator);

/* Moves everything into `aggregator->pending`. */
bool fp_aggregator_seal(struct fp_aggregator *aggregator, int64_t now_unix_us,
                        struct fp_error *error);

#endif
