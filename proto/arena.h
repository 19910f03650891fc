/* Copies of strings that never move and are freed together. */
#ifndef FP_PROTO_ARENA_H
#define FP_PROTO_ARENA_H

#include <stddef.h>

/* Zeroed, it is empty. */
struct fp_arena {
	struct fp_arena_block *last;
	size_t used_bytes; /* of the last block */
	size_t all_bytes;
};

void fp_arena_finish(struct fp_arena *arena);

/* NULL if out of memory. */
const char *fp_arena_copy(struct fp_arena *arena, const char *text);
void *fp_arena_copy_bytes(struct fp_arena *arena, const void *bytes, size_t size);

#endif
