/*
 * Counts the requests of workers that died. On a stream the death is seen at once, and the shared
 * outbox says what was running: see crash_recovery.h. Over UDP there is only silence.
 *
 * Hold the commit buffer's lock.
 */
#ifndef FP_SERVER_INGEST_LISTEN_KILLED_H
#define FP_SERVER_INGEST_LISTEN_KILLED_H

#include "server/ingest/listen/commit_buffer.h"

#define FP_REMEMBERED_KILLS 1024

/* The latest requests that were taken for killed, in case their workers were only out of reach. */
struct fp_presumed_kills {
	struct fp_presumed_kill {
		uint64_t agent;
		uint8_t id[FP_ID_BYTES];
	} all[FP_REMEMBERED_KILLS];
	size_t count; /* of all so far */
};

/* Stores it as a failed request. `saved` is the samples that it had not sent, or NULL. */
void fp_killed_count(struct fp_commit_buffer *commit_buffer,
                     const struct fp_agent_stats *agent_stats, const struct fp_running *request,
                     const struct fp_profile *saved);

/* Counts the running requests of UDP agents that have fallen silent. */
void fp_killed_presume(struct fp_commit_buffer *commit_buffer, struct fp_presumed_kills *presumed);

/* As fp_commit_buffer_add(), less the end of any request that has been counted as killed. */
void fp_killed_add_batch(struct fp_commit_buffer *commit_buffer, struct fp_presumed_kills *presumed,
                         struct fp_agent_stats *agent_stats, const struct fp_batch *batch);

#endif
