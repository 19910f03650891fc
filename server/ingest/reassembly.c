#include "server/ingest/reassembly.h"

#include <stdlib.h>
#include <string.h>

#define PATIENCE_MS 5000

static void remove_puzzle(struct fp_reassembly *reassembly, size_t index)
{
	struct fp_puzzle *puzzle = &reassembly->puzzles[index];

	free(puzzle->bytes);
	puzzle->bytes = NULL;
	reassembly->bytes -= puzzle->size;
	reassembly->count--;
	memmove(puzzle, puzzle + 1, (reassembly->count - index) * sizeof(*puzzle));
}

void fp_reassembly_finish(struct fp_reassembly *reassembly)
{
	fp_reassembly_expire(reassembly, UINT64_MAX);
}

void fp_reassembly_expire(struct fp_reassembly *reassembly, uint64_t now_ms)
{
	for (size_t i = reassembly->count; i-- > 0;) {
		if (now_ms - reassembly->puzzles[i].touched_ms > PATIENCE_MS) {
			remove_puzzle(reassembly, i);
		}
	}
	free(reassembly->solved);
	reassembly->solved = NULL;
}

static struct fp_puzzle *find_or_start(struct fp_reassembly *reassembly,
                                       const struct fp_chunk *chunk)
{
	for (size_t i = reassembly->count; i-- > 0;) {
		struct fp_puzzle *puzzle = &reassembly->puzzles[i];
		if (puzzle->sender == chunk->sender && puzzle->sequence == chunk->sequence &&
		    puzzle->size == chunk->batch_size) {
			return puzzle;
		}
	}
	while (reassembly->count == FP_MAX_UDP_PARTIAL_BATCHES ||
	       reassembly->bytes + chunk->batch_size > FP_MAX_UDP_PARTIAL_BYTES) {
		remove_puzzle(reassembly, 0);
	}
	uint32_t chunks = (chunk->batch_size + FP_CHUNK_BYTES - 1) / FP_CHUNK_BYTES;
	uint8_t *bytes = malloc((size_t)chunk->batch_size + chunks);
	if (bytes == NULL) {
		return NULL;
	}
	memset(bytes + chunk->batch_size, 0, chunks);
	reassembly->bytes += chunk->batch_size;
	reassembly->puzzles[reassembly->count] = (struct fp_puzzle){
		.sender = chunk->sender,
		.sequence = chunk->sequence,
		.size = chunk->batch_size,
		.missing = chunks,
		.bytes = bytes,
	};
	return &reassembly->puzzles[reassembly->count++];
}

struct fp_bytes fp_reassembly_add(struct fp_reassembly *reassembly, const struct fp_chunk *chunk,
                                  uint64_t now_ms)
{
	if (chunk->payload.size == chunk->batch_size) {
		return chunk->payload;
	}
	struct fp_puzzle *puzzle = find_or_start(reassembly, chunk);
	if (puzzle == NULL || puzzle->bytes[puzzle->size + chunk->index]) {
		return (struct fp_bytes){0};
	}
	puzzle->bytes[puzzle->size + chunk->index] = 1;
	puzzle->touched_ms = now_ms;
	memcpy(puzzle->bytes + (size_t)chunk->index * FP_CHUNK_BYTES, chunk->payload.data,
	       chunk->payload.size);
	if (--puzzle->missing > 0) {
		return (struct fp_bytes){0};
	}
	free(reassembly->solved);
	reassembly->solved = puzzle->bytes;
	puzzle->bytes = NULL;
	remove_puzzle(reassembly, (size_t)(puzzle - reassembly->puzzles));
	return (struct fp_bytes){reassembly->solved, chunk->batch_size};
}
