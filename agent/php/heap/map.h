/*
 * Which addresses are in PHP's heap, and which of its blocks a snapshot has counted.
 *
 * A snapshot may find the heap in mid-change, so it follows no pointer without asking here first.
 * A stale pointer can then give a wrong size, but never a read outside the heap.
 */
#ifndef FP_AGENT_PHP_HEAP_MAP_H
#define FP_AGENT_PHP_HEAP_MAP_H

#include "agent/php/compat.h"
#include "proto/array.h"
#include "proto/index.h"

/* A chunk of small and large blocks, or one huge block. */
struct fp_heap_area {
	uintptr_t base;
	size_t size;
	size_t first_mark; /* a chunk has a bit for each 8 bytes, and a huge block one */
	bool is_huge;
};

struct fp_heap_map {
	FP_ARRAY(struct fp_heap_area) areas;
	struct fp_index by_base;
	const struct fp_heap_area *last; /* the one last looked up */
	uint64_t *marks;
	size_t mark_words;
};

/* PHP's own allocator must be in use. Finish the map even if this fails. */
bool fp_heap_map_init(struct fp_heap_map *map);
void fp_heap_map_finish(struct fp_heap_map *map);

/* How many bytes can be read at `address`: 0 outside the heap, or far inside a huge block. */
size_t fp_heap_map_room(struct fp_heap_map *map, const void *address);

/* Marks a block as counted, and returns its size; or 0 if it is marked already, or no block. */
size_t fp_heap_map_mark(struct fp_heap_map *map, const void *block);

bool fp_heap_map_is_marked(struct fp_heap_map *map, const void *block);

#endif
