/*
 * The store's single writer. Listeners and uploads hand it deliveries; its threads commit them
 * in groups, roll them up and expire what is old. Any thread may call it, and every call blocks.
 */
#ifndef FP_SERVER_STORE_WRITE_JOURNAL_H
#define FP_SERVER_STORE_WRITE_JOURNAL_H

#include "proto/batch.h"
#include "server/store/store.h"
#include "server/store/write/route_counters.h"

struct fp_journal_config {
	struct fp_store_config store; /* its strings must outlive the journal */
	uint64_t max_bytes;           /* --max-size; 0 for no limit */
	int64_t retain_us;            /* --retain; 0 for no limit */
};

struct fp_journal;

/* Creates or opens the store. Reading stores can be opened once this has returned. */
struct fp_journal *fp_journal_create(const struct fp_journal_config *config,
                                     struct fp_error *error);

/* No other call may be under way. */
void fp_journal_destroy(struct fp_journal *journal);

/*
 * An origin sends its deliveries in order and one at a time, so its highest sequence tells a
 * repeat, to any collector. A batch with no sender is an import: each of its profiles is kept,
 * and is counted too if it is a single request that the store does not have yet.
 */
struct fp_delivery {
	uint64_t origin, sequence; /* the sequence starts at 1 */
	struct fp_bytes batches;   /* may be empty; what does not decode is skipped and counted */
	const struct fp_state *states; /* committed with the batches, even with a repeat */
	size_t state_count;
	struct fp_buffer *ids; /* if not NULL, gets FP_ID_BYTES for each imported profile */
	/* Past FP_MAX_INTAKE_BYTES, a file is refused whole. Of any other, the rest is rejected. */
	bool is_file;

	/* Set by the journal. */
	bool repeated;
	uint64_t requests, rejected;
};

/* Returns once it is durable. FP_FAULT_TRY_LATER if overloaded or the store can't be written. */
bool fp_journal_append(struct fp_journal *journal, struct fp_delivery *delivery,
                       struct fp_error *error);

/* A delivery of states alone. */
bool fp_journal_put_states(struct fp_journal *journal, const struct fp_state *states, size_t count,
                           struct fp_error *error);

/* The unexpired states whose keys start with `prefix`. */
bool fp_journal_scan_states(struct fp_journal *journal, const char *prefix, fp_state_fn *visit,
                            void *context, struct fp_error *error);

/* Pinning a request that was not kept is FP_FAULT_NOT_FOUND. */
bool fp_journal_pin(struct fp_journal *journal, const uint8_t id[FP_ID_BYTES], bool pinned,
                    struct fp_error *error);

/* Deletes a profile and its pin, as removal.h describes. `reader` is the calling thread's. */
bool fp_journal_remove(struct fp_journal *journal, struct fp_store *reader,
                       const uint8_t id[FP_ID_BYTES], bool *counted, struct fp_error *error);

/* Since the journal was created. */
struct fp_journal_stats {
	uint64_t stored, rejected; /* requests */
	uint64_t kept;
	uint64_t wrong_clock; /* requests from the future or before 2001, filed under their arrival
	                       */
	bool is_leading;      /* of the collectors of its store, this one rolls up, for now */
	char problem[512];    /* why the store can't be written or maintained right now, or "" */
};

void fp_journal_stats(struct fp_journal *journal, struct fp_journal_stats *stats);

/* Appends what this collector has stored of each route, since the journal was created. */
void fp_journal_route_counters(struct fp_journal *journal, struct fp_route_counter_list *list);

#endif
