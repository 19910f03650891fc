/*
 * A relay's batches on disk, until the collector has them: one SQLite file of bounded size.
 * A full spool refuses more, so nothing that was made durable is ever thrown away to make room.
 * Any thread may call these.
 */
#ifndef FP_SERVER_INGEST_RELAY_SPOOL_H
#define FP_SERVER_INGEST_RELAY_SPOOL_H

#include "server/ingest/stats/delivery_stats.h"
#include "server/store/write/journal.h"

#define FP_SPOOL_APPLICATION_ID 0x46505350 /* "FPSP" */

struct fp_spool;

struct fp_spool *fp_spool_create(const char *path, uint64_t max_bytes, struct fp_error *error);
void fp_spool_destroy(struct fp_spool *spool);

/* For a relay that is stopping: what it has taken from workers may go past the limit. */
void fp_spool_lift_limit(struct fp_spool *spool);

/* An fp_sink_fn. The delivery's one state, if it has any, is the delivery stats. */
bool fp_spool_append(void *context, struct fp_delivery *delivery, struct fp_error *error);

/*
 * Fills zeroed delivery stats as they were last stored, if ever. For others to read, `as_forwarded`
 * adds what is still here and what had to be given up.
 */
bool fp_spool_stats(struct fp_spool *spool, bool as_forwarded, struct fp_delivery_stats *stats,
                    struct fp_error *error);

/* `*version` changes whenever the batches or the delivery stats do. */
bool fp_spool_is_empty(struct fp_spool *spool, uint64_t *version);

/* The oldest batches, under a name that stays theirs, across restarts too, until it is settled. */
struct fp_load {
	uint64_t origin, sequence;
	struct fp_buffer batches; /* empty if the spool is, or if all of them were damaged */
	bool divisible;
};

/*
 * A new load is at most `max_bytes`, unless its first piece alone is more. Damaged batches are
 * left out, and their requests are counted as given up.
 */
bool fp_spool_load(struct fp_spool *spool, size_t max_bytes, struct fp_load *load,
                   struct fp_error *error);

enum fp_load_result {
	FP_LOAD_DELIVERED,
	FP_LOAD_RETURNED, /* surely not stored, so its batches may go again in other loads */
	FP_LOAD_GIVEN_UP,
};

bool fp_spool_settle(struct fp_spool *spool, enum fp_load_result outcome, struct fp_error *error);

#endif
