/*
 * All that the journal does to the store, without its threads and its clock.
 *
 * One thread may commit and flush while another does maintenance.
 */
#ifndef FP_SERVER_STORE_WRITE_WRITER_H
#define FP_SERVER_STORE_WRITE_WRITER_H

#include <pthread.h>

#include "server/store/write/intake.h"
#include "server/store/write/retention.h"

struct fp_writer {
	struct fp_store *store;
	pthread_mutex_t store_lock;

	/* For committing. With a store of its own, a collector aggregates requests on arrival. */
	struct fp_intake intake;
	struct fp_aggregator aggregator;
	struct fp_route_counters route_counters;
	bool behind; /* some journal entries may be in neither a window nor `aggregator` */

	/* For maintenance. */
	struct fp_store *reader;
	struct fp_retention retention;
	int64_t caught_up_unix_us, damage_loaded_unix_us;
	bool is_leading;
};

/* The writer must not move. */
bool fp_writer_init(struct fp_writer *writer, const struct fp_journal_config *config,
                    struct fp_error *error);
void fp_writer_finish(struct fp_writer *writer);

/*
 * Stores the first deliveries, durably, and returns how many: fewer than all if they take much
 * memory, and a file only by itself. On failure it stores none, and returns 0.
 */
size_t fp_writer_commit(struct fp_writer *writer, struct fp_delivery *const *deliveries,
                        size_t count, int64_t now_unix_us, struct fp_error *error);

/* Writes what has been aggregated as fresh windows. */
bool fp_writer_flush(struct fp_writer *writer, int64_t now_unix_us, struct fp_error *error);

/* Takes one step of rolling up and one of expiring. `busy` says that more may be due at once. */
bool fp_writer_maintain(struct fp_writer *writer, int64_t now_unix_us, bool *busy,
                        struct fp_error *error);

#endif
