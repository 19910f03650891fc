#include "proto/datagram.h"

#include <sodium.h>
#include <string.h>

#include "proto/limits.h"

#define MAGIC "FD"
#define MAGIC_BYTES 2
#define DATAGRAM_VERSION 1
#define HEADER_BYTES 32
#define SEAL_BYTES crypto_aead_xchacha20poly1305_ietf_ABYTES

/* The header ends with sender, sequence, index and time: never the same for different bytes. */
#define NONCE_OFFSET (HEADER_BYTES - crypto_aead_xchacha20poly1305_ietf_NPUBBYTES)

_Static_assert(HEADER_BYTES + FP_CHUNK_BYTES + SEAL_BYTES == FP_DATAGRAM_BYTES, "a chunk fits");

size_t fp_datagram_encode(const struct fp_chunk *chunk, const struct fp_key *key,
                          uint8_t datagram[FP_DATAGRAM_BYTES])
{
	struct fp_buffer out = fp_buffer_fixed(datagram, FP_DATAGRAM_BYTES);

	fp_write(&out, MAGIC, MAGIC_BYTES);
	fp_write_u8(&out, DATAGRAM_VERSION);
	fp_write_u8(&out, key != NULL);
	fp_write_u32(&out, chunk->batch_size);
	fp_write_u64(&out, chunk->sender);
	fp_write_u64(&out, chunk->sequence);
	fp_write_u32(&out, chunk->index);
	fp_write_u32(&out, chunk->sent_unix_s);
	if (key == NULL) {
		fp_write(&out, chunk->payload.data, chunk->payload.size);
		return out.size;
	}
	crypto_aead_xchacha20poly1305_ietf_encrypt(
		datagram + HEADER_BYTES, NULL, chunk->payload.data, chunk->payload.size, datagram,
		HEADER_BYTES, NULL, datagram + NONCE_OFFSET, key->bytes);
	return HEADER_BYTES + chunk->payload.size + SEAL_BYTES;
}

enum fp_datagram_verdict fp_datagram_decode(struct fp_chunk *chunk, const struct fp_key *key,
                                            uint8_t *datagram, size_t size)
{
	if (size < HEADER_BYTES || memcmp(datagram, MAGIC, MAGIC_BYTES) != 0) {
		return FP_DATAGRAM_FOREIGN;
	}
	struct fp_reader in = {.at = datagram + MAGIC_BYTES, .left = size - MAGIC_BYTES};
	if (fp_read_u8(&in) != DATAGRAM_VERSION) {
		return FP_DATAGRAM_NEWER;
	}
	if (fp_read_u8(&in) != (key != NULL)) {
		return FP_DATAGRAM_WRONG_SECRET;
	}
	chunk->batch_size = fp_read_u32(&in);
	chunk->sender = fp_read_u64(&in);
	chunk->sequence = fp_read_u64(&in);
	chunk->index = fp_read_u32(&in);
	chunk->sent_unix_s = fp_read_u32(&in);

	uint64_t offset = (uint64_t)chunk->index * FP_CHUNK_BYTES;
	if (chunk->batch_size > FP_MAX_UDP_BATCH_BYTES || offset >= chunk->batch_size) {
		return FP_DATAGRAM_MALFORMED;
	}
	uint8_t *payload = datagram + HEADER_BYTES;
	chunk->payload.data = payload;
	chunk->payload.size = FP_MIN(FP_CHUNK_BYTES, chunk->batch_size - offset);
	if (in.left != chunk->payload.size + (key != NULL ? SEAL_BYTES : 0)) {
		return FP_DATAGRAM_MALFORMED;
	}
	if (key != NULL && crypto_aead_xchacha20poly1305_ietf_decrypt(
				   payload, NULL, NULL, payload, in.left, datagram, HEADER_BYTES,
				   datagram + NONCE_OFFSET, key->bytes) != 0) {
		return FP_DATAGRAM_WRONG_SECRET;
	}
	return FP_DATAGRAM_OK;
}
