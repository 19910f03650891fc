/*
 * Where batches gather, and are counted, until they are stored. A thread of its own commits them
 * several times a second, together with the delivery stats, so that after a crash the two still
 * agree.
 *
 * Hold `lock` to touch the delivery stats, and for the functions that say so.
 */
#ifndef FP_SERVER_INGEST_LISTEN_COMMIT_BUFFER_H
#define FP_SERVER_INGEST_LISTEN_COMMIT_BUFFER_H

#include "server/base/periodic_task.h"
#include "server/ingest/listen/running_table.h"
#include "server/ingest/stats/delivery_stats.h"
#include "server/store/write/journal.h"

#define FP_DELIVERY_STATS_PREFIX "books/"
#define FP_STATE_KEY_BYTES 64

/* Delivery stats that others read are written this often, and their listener is lost after the
 * second. */
#define FP_DELIVERY_STATS_REFRESH_US (15 * FP_SECOND_US)
#define FP_LISTENER_SILENCE_US (60 * FP_SECOND_US)
/* After this much silence it is no longer listed, and only its totals are kept. */
#define FP_LISTENER_RETIRED_US (7 * FP_DAY_US)

/* As fp_journal_append(): a collector's journal, or a relay's spool. */
typedef bool fp_sink_fn(void *context, struct fp_delivery *delivery, struct fp_error *error);

struct fp_commit_buffer {
	uv_mutex_t lock;
	struct fp_delivery_stats stats;
	struct fp_running_table running;
	char fault[sizeof(((struct fp_error *)NULL)->message)]; /* why commits fail, or "" */

	/* Set before the start. */
	fp_sink_fn *sink;
	void *sink_context;
	bool shared;          /* other collectors read the delivery stats */
	uv_async_t *has_room; /* sent, if not NULL, when it stops being full */

	struct fp_buffer waiting;
	uint64_t waiting_requests;
	uint64_t changes, committed_changes;
	bool idle;
	uv_cond_t committed;
	struct fp_periodic_task committer;

	/* The committer's. A delivery that failed is tried again just as it was. */
	struct fp_delivery delivery;
	struct fp_buffer batches, encoded_stats;
	struct fp_codec codec;
	uint64_t delivery_requests, delivery_changes, swept_ns;
	bool delivering;
};

/* Prepares a zeroed commit buffer. Fill in the delivery stats and the sink, then start it. */
void fp_commit_buffer_init(struct fp_commit_buffer *commit_buffer);
bool fp_commit_buffer_start(struct fp_commit_buffer *commit_buffer, struct fp_error *error);

/* Commits what is left. Nothing may be entered afterwards. */
void fp_commit_buffer_stop(struct fp_commit_buffer *commit_buffer);
void fp_commit_buffer_finish(struct fp_commit_buffer *commit_buffer);

/* Waits, briefly, until what has been entered so far is stored. */
void fp_commit_buffer_await(struct fp_commit_buffer *commit_buffer);

/* The state that holds encoded delivery stats. `key` is filled, and borrowed. */
struct fp_state fp_delivery_stats_state(const struct fp_delivery_stats *stats,
                                        struct fp_bytes encoded, char key[FP_STATE_KEY_BYTES]);

struct fp_contents {
	uint64_t profiles, requests;
};

/* Decodes and adds every profile. It stops with FP_TOO_LARGE past FP_MAX_UPLOAD_PROFILES. */
enum fp_status fp_batches_count(struct fp_bytes batches, struct fp_contents *contents);

/* Hold the lock for the rest. */

/* Whether listeners should stop reading, so that agents hold on to what they have. */
bool fp_commit_buffer_is_full(const struct fp_commit_buffer *commit_buffer);

/* The sender's stats, which are created if it is new. NULL, counted, if the delivery stats are
 * full. */
struct fp_agent_stats *fp_commit_buffer_agent(struct fp_commit_buffer *commit_buffer,
                                              const struct fp_sender *sender);

/* Takes a batch unless it is a repeat. `agent_stats` is NULL for one that has no sender. */
void fp_commit_buffer_add(struct fp_commit_buffer *commit_buffer,
                          struct fp_agent_stats *agent_stats, const struct fp_batch *batch);

/* Stores a batch whose requests the delivery stats already count as received. */
void fp_commit_buffer_store(struct fp_commit_buffer *commit_buffer, struct fp_bytes batch,
                            uint64_t requests);

void fp_commit_buffer_count_upload(struct fp_commit_buffer *commit_buffer, uint64_t requests);
void fp_commit_buffer_reject(struct fp_commit_buffer *commit_buffer, enum fp_rejection cause,
                             const char *source);
enum fp_rejection fp_rejection_of(enum fp_status status);

/* After any other change to the delivery stats. */
void fp_commit_buffer_touch(struct fp_commit_buffer *commit_buffer);

#endif
