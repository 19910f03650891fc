#include "proto/arena.h"

#include <stdlib.h>
#include <string.h>

#include "proto/bytes.h"

#define FIRST_BLOCK_BYTES 512
#define LARGEST_BLOCK_BYTES 65536

struct fp_arena_block {
	struct fp_arena_block *previous;
	size_t capacity;
	char bytes[];
};

void fp_arena_finish(struct fp_arena *arena)
{
	while (arena->last != NULL) {
		struct fp_arena_block *previous = arena->last->previous;
		free(arena->last);
		arena->last = previous;
	}
	*arena = (struct fp_arena){0};
}

void *fp_arena_copy_bytes(struct fp_arena *arena, const void *bytes, size_t size)
{
	if (arena->last == NULL || size > arena->last->capacity - arena->used_bytes) {
		size_t doubled =
			arena->last == NULL ? FIRST_BLOCK_BYTES : 2 * arena->last->capacity;
		size_t capacity = FP_MAX(size, FP_MIN(doubled, LARGEST_BLOCK_BYTES));
		struct fp_arena_block *block = malloc(sizeof(*block) + capacity);
		if (block == NULL) {
			return NULL;
		}
		block->previous = arena->last;
		block->capacity = capacity;
		*arena = (struct fp_arena){.last = block, .all_bytes = arena->all_bytes + capacity};
	}
	char *copy = arena->last->bytes + arena->used_bytes;
	arena->used_bytes += size;
	return memcpy(copy, bytes, size);
}

const char *fp_arena_copy(struct fp_arena *arena, const char *text)
{
	return fp_arena_copy_bytes(arena, text, strlen(text) + 1);
}
