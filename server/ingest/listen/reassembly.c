#include "server/ingest/listen/reassembly.h"

#include <stdlib.h>
#include <string.h>

#define PATIENCE_MS 5000

static void remove_partial(struct fp_reassembly *reassembly, size_t index)
{
	struct fp_partial *partial = &reassembly->partials[index];

	free(partial->bytes);
	partial->bytes = NULL;
	reassembly->bytes -= partial->size;
	reassembly->count--;
	memmove(partial, partial + 1, (reassembly->count - index) * sizeof(*partial));
}

void fp_reassembly_finish(struct fp_reassembly *reassembly)
{
	fp_reassembly_expire(reassembly, UINT64_MAX);
}

void fp_reassembly_expire(struct fp_reassembly *reassembly, uint64_t now_ms)
{
	for (size_t i = reassembly->count; i-- > 0;) {
		if (now_ms - reassembly->partials[i].touched_ms > PATIENCE_MS) {
			remove_partial(reassembly, i);
		}
	}
	free(reassembly->completed);
	reassembly->completed = NULL;
}

static struct fp_partial *find_or_start(struct fp_reassembly *reassembly,
                                        const struct fp_chunk *chunk)
{
	for (size_t i = reassembly->count; i-- > 0;) {
		struct fp_partial *partial = &reassembly->partials[i];
		if (partial->sender == chunk->sender && partial->sequence == chunk->sequence &&
		    partial->size == chunk->batch_size) {
			return partial;
		}
	}
	while (reassembly->count == FP_MAX_UDP_PARTIAL_BATCHES ||
	       reassembly->bytes + chunk->batch_size > FP_MAX_UDP_PARTIAL_BYTES) {
		remove_partial(reassembly, 0);
	}
	uint32_t chunks = (chunk->batch_size + FP_CHUNK_BYTES - 1) / FP_CHUNK_BYTES;
	uint8_t *bytes = malloc((size_t)chunk->batch_size + chunks);
	if (bytes == NULL) {
		return NULL;
	}
	memset(bytes + chunk->batch_size, 0, chunks);
	reassembly->bytes += chunk->batch_size;
	reassembly->partials[reassembly->count] = (struct fp_partial){
		.sender = chunk->sender,
		.sequence = chunk->sequence,
		.size = chunk->batch_size,
		.missing = chunks,
		.bytes = bytes,
	};
	return &reassembly->partials[reassembly->count++];
}

struct fp_bytes fp_reassembly_add(struct fp_reassembly *reassembly, const struct fp_chunk *chunk,
                                  uint64_t now_ms)
{
	if (chunk->payload.size == chunk->batch_size) {
		return chunk->payload;
	}
	struct fp_partial *partial = find_or_start(reassembly, chunk);
	if (partial == NULL || partial->bytes[partial->size + chunk->index]) {
		return (struct fp_bytes){0};
	}
	partial->bytes[partial->size + chunk->index] = 1;
	partial->touched_ms = now_ms;
	memcpy(partial->bytes + (size_t)chunk->index * FP_CHUNK_BYTES, chunk->payload.data,
	       chunk->payload.size);
	if (--partial->missing > 0) {
		return (struct fp_bytes){0};
	}
	free(reassembly->completed);
	reassembly->completed = partial->bytes;
	partial->bytes = NULL;
	remove_partial(reassembly, (size_t)(partial - reassembly->partials));
	return (struct fp_bytes){reassembly->completed, chunk->batch_size};
}
