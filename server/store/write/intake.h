/* Turns a group of deliveries into one arrival: checks each record, and keeps or aggregates it. */
#ifndef FP_SERVER_STORE_WRITE_INTAKE_H
#define FP_SERVER_STORE_WRITE_INTAKE_H

#include "proto/array.h"
#include "server/store/journal_entry.h"
#include "server/store/kept.h"
#include "server/store/write/aggregator.h"
#include "server/store/write/journal.h"
#include "server/store/write/keep.h"
#include "server/store/write/route_counters.h"

/* It needs only the first three fields set. */
struct fp_intake {
	struct fp_store *store;           /* for reading */
	struct fp_aggregator *aggregator; /* NULL if aggregating is left to whoever leads */
	struct fp_route_counters *route_counters;

	/* The arrival so far. */
	FP_ARRAY(struct fp_journal_entry) entries;
	struct fp_buffer batches, states;
	struct fp_rows requests;
	struct fp_index imported;
	uint64_t wrong_clock;
	size_t other_bytes; /* held for it, beside the requests and the aggregator */

	struct fp_keeper keeper;
	struct fp_unpacker unpacker;
	struct fp_packer packer;
	struct fp_buffer counted; /* the records of one batch that go into the journal */
};

void fp_intake_finish(struct fp_intake *intake);

/* Starts a new arrival. */
void fp_intake_clear(struct fp_intake *intake);

/* About how much memory the arrival takes, beyond the size of its deliveries. */
size_t fp_intake_bytes(const struct fp_intake *intake);

/* `delivery->repeated` is set already. It must outlast the arrival. */
bool fp_intake_add(struct fp_intake *intake, struct fp_delivery *delivery, int64_t now_unix_us,
                   struct fp_error *error);

bool fp_intake_arrival(struct fp_intake *intake, struct fp_arrival *arrival,
                       struct fp_error *error);

#endif
