/*
 * What a collector says to an agent, back along its stream. Every message has the same size, so
 * that one read takes one message and the descriptor that came with it. See docs/protocol.md.
 */
#ifndef FP_PROTO_CONTROL_H
#define FP_PROTO_CONTROL_H

#include "proto/bytes.h"
#include "proto/limits.h"

#define FP_CONTROL_BYTES 288

enum fp_control_kind {
	FP_CONTROL_RESUME,
	FP_CONTROL_PAUSE,
	/*
	 * Comes with a socket that all the workers of a host share. It holds one byte for each
	 * trace still wanted, and a worker traces a request only if it can take one.
	 */
	FP_CONTROL_TRACE_REQUEST,
	FP_CONTROL_HEAP_REQUEST, /* the same, for heap snapshots in place of traces */
	FP_CONTROL_KIND_COUNT,
};

struct fp_control {
	enum fp_control_kind kind;

	/* Of a trace request. */
	uint8_t slot; /* under FP_MAX_TRACE_REQUESTS; it replaces the trace request that was there
	               */
	uint64_t id;
	uint32_t lifetime_s;
	uint64_t route; /* fp_control_hash() of the only route wanted, or 0 for any */
	char pattern[FP_MAX_PATTERN_BYTES + 1];
};

uint64_t fp_control_hash(const char *text);

void fp_control_encode(const struct fp_control *control, uint8_t bytes[FP_CONTROL_BYTES]);

/* False for a message that this version doesn't understand, which an agent skips. */
bool fp_control_decode(struct fp_control *control, const uint8_t bytes[FP_CONTROL_BYTES]);

#endif
