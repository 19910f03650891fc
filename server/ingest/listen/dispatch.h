/*
 * Carries directives to the agents on one listener's socket.
 *
 * A trace request has a socket of credits, one byte for each trace, whose reading end every
 * matching worker gets. So a host gives exactly as many traces as it is allowed, however its
 * requests are spread, and no worker waits to ask. Hold the commit buffer's lock.
 */
#ifndef FP_SERVER_INGEST_LISTEN_DISPATCH_H
#define FP_SERVER_INGEST_LISTEN_DISPATCH_H

#include "server/ingest/directives.h"
#include "server/ingest/stats/delivery_stats.h"

/* Zeroed, it knows no directives yet, and so leaves every agent as it is. */
struct fp_dispatch {
	struct fp_directives directives;
	uint64_t generation; /* changes when agents have something new to hear */
	struct fp_credits {
		const struct fp_directive *trace_request; /* NULL for a free slot */
		int give, take;                           /* the two ends */
		uint32_t issued; /* those taken, and those still in the socket */
		uint32_t agents;
	} slots[FP_MAX_TRACE_REQUESTS];
};

/* What one agent has heard. Zeroed, nothing. */
struct fp_dispatched {
	uint64_t generation;
	bool any_pause_or_resume;
	uint64_t trace_requests[FP_MAX_TRACE_REQUESTS];
};

void fp_dispatch_finish(struct fp_dispatch *dispatch);

/* Takes over `directives`, and leaves it empty. */
void fp_dispatch_update(struct fp_dispatch *dispatch, struct fp_directives *directives);

bool fp_dispatch_is_paused(const struct fp_dispatch *dispatch,
                           const struct fp_agent_stats *agent_stats);

/* Sends what the agent has not heard, as far as its stream has room. Call again later. */
void fp_dispatch_tell(struct fp_dispatch *dispatch, int stream, struct fp_agent_stats *agent_stats,
                      struct fp_dispatched *dispatched);

/* For an agent that has gone. */
void fp_dispatch_forget(struct fp_dispatch *dispatch, const struct fp_dispatched *dispatched);

/* Sets `trace_request`, `taken` and `agents` for each open trace request, and returns their number.
 */
size_t fp_dispatch_progress(const struct fp_dispatch *dispatch,
                            struct fp_progress progress[FP_MAX_TRACE_REQUESTS]);

#endif
