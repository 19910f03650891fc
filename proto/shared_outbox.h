/*
 * The outbox of a worker, as its collector sees it. The worker shares this memory once it is
 * connected, so that if it is killed, as FPM does on a reload, its last requests are not lost,
 * and those that it was running are counted.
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

/* Each part of a slot has two buffers. They follow the second half, slot by slot. */
#define FP_SLOT_BUFFER_BYTES (48U << 10)

enum fp_slot_part {
	FP_SLOT_REQUEST, /* as running.h writes it; empty between requests */
	FP_SLOT_SAMPLES, /* a record of those that have not been sent */
	FP_SLOT_PART_COUNT,
};

/* A request that a PHP thread is running. */
struct fp_shared_slot {
	/* 1; or for a further request of one thread, 2 plus the number of that thread's slot. */
	uint64_t is_attached;
	uint64_t start_ns; /* on CLOCK_MONOTONIC */
	/* As it ends: once the agent has finished this many requests, this one is among them. */
	uint64_t finished_with;
	uint64_t parts[FP_SLOT_PART_COUNT]; /* twice the size, plus the number of the buffer */
};

struct fp_shared_outbox {
	uint64_t version;
	uint64_t half_bytes;
	struct fp_outbox_half heads[2];
	uint64_t slot_count; /* 0 from an older agent */
	struct fp_shared_slot slots[FP_MAX_WATCHED_THREADS];
};

/* With `slot_count` as the slot, this is the size of the whole. */
static inline uint64_t fp_slot_buffer_offset(uint64_t half_bytes, uint64_t slot,
                                             enum fp_slot_part part, unsigned buffer)
{
	return FP_SHARED_OUTBOX_OFFSET + 2 * half_bytes +
	       ((slot * FP_SLOT_PART_COUNT + part) * 2 + buffer) * FP_SLOT_BUFFER_BYTES;
}

#endif
