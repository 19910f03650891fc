/*
 * The store's single writer. Listeners and uploads hand it batches; its threads check them,
 * commit them in groups, roll them up and expire what is old. Any thread may call it.
 *
 * A batch that is named by a sender and a sequence counts once, however often it comes. One with
 * no sender is an import: each of its profiles is kept, and counted once if it is one request.
 */
#ifndef FP_SERVER_INGEST_JOURNAL_H
#define FP_SERVER_INGEST_JOURNAL_H

#include "proto/batch.h"
#include "server/store/store.h"

enum fp_outcome {
	FP_OUTCOME_STORED,
	FP_OUTCOME_REPEATED, /* it was stored before */
	FP_OUTCOME_REJECTED, /* its records are bad; none of it was stored */
	FP_OUTCOME_FAILED,   /* the store could not be written; it may be sent again */
};

struct fp_receipt {
	const struct fp_batch *batch;
	enum fp_outcome outcome;
	enum fp_status cause; /* of a rejection */
	uint64_t requests;    /* in the batch, as far as it could be read */
	uint64_t tag;         /* as given with the batch */
};

/* Called on the journal's thread, for each batch in order, after its commit. Must not block. */
typedef void fp_receipt_fn(void *context, const struct fp_receipt *receipt);

struct fp_journal_config {
	struct fp_store_config store; /* its strings must outlive the journal */
	uint64_t max_bytes;           /* --max-size; 0 for no limit */
	int64_t retain_us;            /* --retain; 0 for no limit */
	fp_receipt_fn *on_receipt;    /* may be NULL */
	void *context;
};

struct fp_journal;

/* Creates or opens the store. Reading stores can be opened once this has returned. */
struct fp_journal *fp_journal_create(const struct fp_journal_config *config,
                                     struct fp_error *error);

/* Commits what is queued first. No other call may be under way. */
void fp_journal_destroy(struct fp_journal *journal);

/*
 * Queues a copy of a batch from fp_batch_next(), and never blocks. False if the queue is full:
 * then there will be no receipt, so count the drop, or stop reading and offer it again.
 */
bool fp_journal_offer(struct fp_journal *journal, const struct fp_batch *batch, uint64_t tag);

/* Zeroed before the call. Counts are of requests. */
struct fp_upload {
	uint64_t stored, repeated;
	uint64_t rejected_batches; /* with a sender, but bad inside: sending again won't help */
	struct fp_buffer ids; /* FP_ID_BYTES for each imported profile; the caller finishes it */
};

/*
 * Stores batches laid end to end, and waits until they are durable. Fails with FP_FAULT_INPUT,
 * having stored nothing, if they are cut off or an import is bad; with FP_FAULT_TRY_LATER if
 * the queue is full or the store can't be written.
 */
bool fp_journal_upload(struct fp_journal *journal, struct fp_bytes batches, uint64_t tag,
                       struct fp_upload *upload, struct fp_error *error);

/* Writes shared state at once, blocking for a commit: keep it off an event loop. */
bool fp_journal_put_states(struct fp_journal *journal, const struct fp_state *states, size_t count,
                           struct fp_error *error);

/* Blocks likewise. Pinning a request that was not kept is FP_FAULT_NOT_FOUND. */
bool fp_journal_pin(struct fp_journal *journal, const uint8_t id[FP_ID_BYTES], bool pinned,
                    struct fp_error *error);

/* Since the journal was created. */
struct fp_journal_stats {
	uint64_t stored, repeated, failed; /* requests */
	uint64_t rejected_batches;
	uint64_t kept;
	uint64_t wrong_clock; /* requests from the future or before 2001, filed under their arrival
	                       */
	uint64_t queued_bytes;
	char problem[512]; /* why the store can't be written or tidied right now, or "" */
};

void fp_journal_stats(struct fp_journal *journal, struct fp_journal_stats *stats);

#endif
