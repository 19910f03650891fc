/*
 * Carries rules to the agents on one station's socket.
 *
 * An order has a socket of permits, one byte for each trace, whose reading end every matching
 * worker gets. So a host gives exactly as many traces as it is allowed, however its requests are
 * spread, and no worker waits to ask. Hold the ledger's lock.
 */
#ifndef FP_SERVER_INGEST_DISPATCH_H
#define FP_SERVER_INGEST_DISPATCH_H

#include "server/ingest/books.h"
#include "server/ingest/rules.h"

/* Zeroed, it knows no rules yet, and so leaves every agent as it is. */
struct fp_dispatch {
	struct fp_buffer rules;
	uint64_t generation; /* changes when agents have something new to hear */
	struct fp_permits {
		const struct fp_agent_rule *order; /* NULL for a free slot */
		int give, take;                    /* the two ends */
		uint32_t issued;                   /* those taken, and those still in the socket */
		uint32_t agents;
	} slots[FP_MAX_ORDERS];
};

/* What one agent has heard. Zeroed, nothing. */
struct fp_told {
	uint64_t generation;
	bool any_pause_or_resume;
	uint64_t orders[FP_MAX_ORDERS];
};

void fp_dispatch_finish(struct fp_dispatch *dispatch);

/* Takes over `rules`, and leaves it empty. */
void fp_dispatch_update(struct fp_dispatch *dispatch, struct fp_buffer *rules);

bool fp_dispatch_is_paused(const struct fp_dispatch *dispatch, const struct fp_account *account);

/* Sends what the agent has not heard, as far as its stream has room. Call again later. */
void fp_dispatch_tell(struct fp_dispatch *dispatch, int stream, struct fp_account *account,
                      struct fp_told *told);

/* For an agent that has gone. */
void fp_dispatch_forget(struct fp_dispatch *dispatch, const struct fp_told *told);

/* Sets `order`, `taken` and `agents` for each open order, and returns their number. */
size_t fp_dispatch_progress(const struct fp_dispatch *dispatch,
                            struct fp_progress progress[FP_MAX_ORDERS]);

#endif
