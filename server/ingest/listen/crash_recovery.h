/* Takes in what a worker that died had finished and not yet sent: see proto/shared_outbox.h. */
#ifndef FP_SERVER_INGEST_LISTEN_CRASH_RECOVERY_H
#define FP_SERVER_INGEST_LISTEN_CRASH_RECOVERY_H

#include "server/ingest/listen/commit_buffer.h"

/* `outbox` is the descriptor that the worker passed, and is not trusted. Hold the commit buffer's
 * lock. */
void fp_recover_outbox(struct fp_commit_buffer *commit_buffer, struct fp_agent_stats *agent_stats,
                       int outbox);

#endif
