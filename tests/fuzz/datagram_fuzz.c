#include <stdlib.h>
#include <string.h>

#include "proto/batch.h"
#include "server/ingest/listen/reassembly.h"

#define HEADER_BYTES 32

/* The input is datagram headers, each followed by its payload's size as a varint. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct fp_reassembly reassembly;
	static const struct fp_key key;
	struct fp_reader in = {.at = data, .left = size};

	for (uint64_t now_ms = 0; in.left > HEADER_BYTES; now_ms += 1000) {
		const uint8_t *header = fp_read(&in, HEADER_BYTES);
		size_t datagram_size = HEADER_BYTES + fp_read_varint(&in) % FP_DATAGRAM_BYTES;
		uint8_t *datagram = calloc(1, datagram_size);
		struct fp_chunk chunk;
		struct fp_batch batch;
		if (datagram == NULL) {
			abort();
		}
		memcpy(datagram, header, HEADER_BYTES);
		fp_datagram_decode(&chunk, &key, datagram, datagram_size);
		if (fp_datagram_decode(&chunk, NULL, datagram, datagram_size) == FP_DATAGRAM_OK) {
			struct fp_bytes whole = fp_reassembly_add(&reassembly, &chunk, now_ms);
			fp_batch_next(&whole, &batch);
		}
		fp_reassembly_expire(&reassembly, now_ms);
		free(datagram);
	}
	fp_reassembly_finish(&reassembly);
	if (reassembly.bytes != 0) {
		abort();
	}
	return 0;
}
