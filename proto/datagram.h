/*
 * A batch over UDP: cut into chunks that need no fragmenting, each sealed on its own when there
 * is a secret. See docs/protocol.md.
 */
#ifndef FP_PROTO_DATAGRAM_H
#define FP_PROTO_DATAGRAM_H

#include "proto/bytes.h"
#include "proto/key.h"

#define FP_DATAGRAM_BYTES 1400
#define FP_CHUNK_BYTES 1352 /* what the header and the seal leave */
#define FP_DATAGRAM_KEY_USE "fleetprof datagram"

struct fp_chunk {
	uint64_t sender, sequence; /* those of the batch */
	uint32_t batch_size;
	uint32_t index;
	uint32_t sent_unix_s;
	struct fp_bytes payload; /* FP_CHUNK_BYTES, or what is left for the last chunk */
};

enum fp_datagram_verdict {
	FP_DATAGRAM_OK,
	FP_DATAGRAM_FOREIGN,
	FP_DATAGRAM_NEWER,
	FP_DATAGRAM_MALFORMED,
	FP_DATAGRAM_WRONG_SECRET, /* also when only one side has a secret, or a byte was changed */
};

/* Returns the datagram's size. `key` is NULL if there is no secret. */
size_t fp_datagram_encode(const struct fp_chunk *chunk, const struct fp_key *key,
                          uint8_t datagram[FP_DATAGRAM_BYTES]);

/* Opens the seal in place: the payload points into `datagram`. */
enum fp_datagram_verdict fp_datagram_decode(struct fp_chunk *chunk, const struct fp_key *key,
                                            uint8_t *datagram, size_t size);

#endif
