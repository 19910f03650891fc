/*
 * The outbox of a worker, as its collector sees it. The worker shares this memory once it is
 * connected, so that if it is killed, as FPM does on a reload, its last requests are not lost.
 *
 * Both sides are on one machine, so numbers are in its own order. The worker may die between any
 * two stores, and each leaves a head that is true. It never reads a head back.
 */
#ifndef FP_PROTO_SHARED_OUTBOX_H
#define FP_PROTO_SHARED_OUTBOX_H

#include "proto/batch.h"

#define FP_SHARED_OUTBOX_VERSION 1
#define FP_SHARED_OUTBOX_OFFSET (64U << 10) /* of the first half's records; the second's follow */

struct fp_outbox_half {
	uint64_t sequence; /* of the batch that these records are for; 0 if the head is void */
	uint64_t filled;   /* their bytes in the high half, and their requests in the low */
	uint64_t earlier;  /* the requests in all the batches before */
	uint64_t dropped[FP_DROP_CAUSE_COUNT]; /* as in struct fp_sender */
};

struct fp_shared_outbox {
	uint64_t version;
	uint64_t half_bytes;
	struct fp_outbox_half heads[2];
};

#endif
