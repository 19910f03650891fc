/*
 * Reads a worker's shared outbox: see proto/shared_outbox.h. `outbox` is the descriptor that the
 * worker passed, and is not trusted. Hold the commit buffer's lock.
 */
#ifndef FP_SERVER_INGEST_LISTEN_CRASH_RECOVERY_H
#define FP_SERVER_INGEST_LISTEN_CRASH_RECOVERY_H

#include "server/ingest/listen/commit_buffer.h"

/*
 * For a worker that has died: takes in what it had finished and not yet sent, and counts what it
 * was running as killed. Nothing is lost then, so the agent is marked as finished.
 */
void fp_recover_outbox(struct fp_commit_buffer *commit_buffer, struct fp_agent_stats *agent_stats,
                       int outbox);

/* Sets the agent's `workers` and `busy_workers`. */
void fp_count_workers(struct fp_agent_stats *agent_stats, int outbox);

#endif
