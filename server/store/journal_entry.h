/* The requests in a journal entry, which were all checked when it arrived. */
#ifndef FP_SERVER_STORE_JOURNAL_ENTRY_H
#define FP_SERVER_STORE_JOURNAL_ENTRY_H

#include "proto/batch.h"
#include "server/store/rows.h"

/* How long an aggregated journal entry may stay, to answer for short ranges exactly. */
#define FP_JOURNAL_US (5 * FP_MINUTE_US)
/* How far ahead an agent's clock may be. */
#define FP_CLOCK_SLACK_US (5 * FP_MINUTE_US)

/* Zeroed, it is ready. */
struct fp_unpacker {
	struct fp_codec codec;
	struct fp_decoder decoder;
};

void fp_unpacker_finish(struct fp_unpacker *unpacker);

/* Whether a request's start is in the future, or before 2001. */
bool fp_clock_is_wrong(const struct fp_profile *head, int64_t arrived_unix_us);

/*
 * The time that a request counts at: its start, or its end if it ran for over a minute, or its
 * arrival if its clock is wrong.
 */
int64_t fp_filing_time(const struct fp_profile *head, int64_t arrived_unix_us);

/* `head` starts at its filing time. Returning false ends the visit. */
typedef bool fp_head_fn(void *context, const struct fp_profile *head, struct fp_bytes record);

/* As fp_batch_next(), but on failure `input` moves on to the next sound batch, or to its end. */
enum fp_status fp_batch_next_or_skip(struct fp_bytes *input, struct fp_batch *batch);

/* Damaged batches are reported and skipped. */
bool fp_journal_entry_visit(struct fp_unpacker *unpacker, const struct fp_journal_entry *entry,
                            fp_head_fn *visit, void *context, struct fp_error *error);

/* The rest of what a visitor was given. NULL on failure. */
const struct fp_profile *fp_journal_entry_open(struct fp_unpacker *unpacker,
                                               const struct fp_profile *head,
                                               struct fp_bytes record, struct fp_error *error);

#endif
