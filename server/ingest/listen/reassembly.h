/*
 * Puts batches back together from UDP chunks, in whatever order they come. Its memory is bounded:
 * when it is short, the oldest unfinished batch is given up, and the delivery stats show it as
 * lost.
 */
#ifndef FP_SERVER_INGEST_LISTEN_REASSEMBLY_H
#define FP_SERVER_INGEST_LISTEN_REASSEMBLY_H

#include "proto/datagram.h"
#include "proto/limits.h"

/* Zeroed, it is empty. */
struct fp_reassembly {
	struct fp_partial {
		uint64_t sender, sequence;
		uint32_t size, missing;
		uint64_t touched_ms;
		uint8_t *bytes;                 /* the batch, and then a flag for each chunk */
	} partials[FP_MAX_UDP_PARTIAL_BATCHES]; /* the oldest first */
	size_t count, bytes;
	uint8_t *completed;
};

void fp_reassembly_finish(struct fp_reassembly *reassembly);

/* The batch that this chunk completes, which lasts until the next call; or else no bytes. */
struct fp_bytes fp_reassembly_add(struct fp_reassembly *reassembly, const struct fp_chunk *chunk,
                                  uint64_t now_ms);

/* Gives up the batches that have had no chunk for some seconds. */
void fp_reassembly_expire(struct fp_reassembly *reassembly, uint64_t now_ms);

#endif
