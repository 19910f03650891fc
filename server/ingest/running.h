/*
 * The fleet's running requests. A listener's own are in its memory. Those of relays, and of other
 * collectors of a shared store, are states that last a few seconds and exist only while something
 * is running.
 *
 * A list is sections: requests, as proto/running.h writes them, and the workers of each agent.
 */
#ifndef FP_SERVER_INGEST_RUNNING_H
#define FP_SERVER_INGEST_RUNNING_H

#include "server/ingest/listen/listener.h"

/* The PHP threads of one agent. Over UDP it counts as one, which is busy only if it is listed. */
struct fp_workers {
	struct fp_label labels[FP_MAX_LABELS];
	uint32_t label_count;
	uint32_t count, busy;
};

/* Takes the next off a list, skipping the requests. False at its end. */
bool fp_workers_next(struct fp_reader *list, struct fp_workers *workers);

/*
 * Appends the listener's list, compressed, to be sent or stored. Appends nothing if it is empty and
 * was so before.
 */
void fp_running_pack(struct fp_listener *listener, bool *was_empty, struct fp_buffer *out);

/* Stores what some listener has packed. */
bool fp_running_store(struct fp_journal *journal, uint64_t listener, struct fp_bytes packed,
                      struct fp_error *error);

/* Appends the lists of this listener and of all others, with ages as of now. */
bool fp_running_gather(struct fp_journal *journal, struct fp_listener *listener,
                       struct fp_buffer *list, struct fp_error *error);

#endif
