#include "agent/php/heap/map.h"

#define MARK_BYTES 8
#define WORD_BITS 64

/* The starts of two private structs of Zend/zend_alloc.c. */
struct chunk {
	const void *heap;
	const struct chunk *next;
};

struct huge_block {
	const void *start;
	size_t size;
	const struct huge_block *next;
};

static void add_area(struct fp_heap_map *map, const void *start, size_t size, bool is_huge)
{
	struct fp_heap_area area = {(uintptr_t)start, size, map->mark_words * WORD_BITS, is_huge};

	map->mark_words += is_huge ? 1 : size / MARK_BYTES / WORD_BITS;
	map->areas.failed |= fp_index_add(&map->by_base, area.base / ZEND_MM_CHUNK_SIZE,
	                                  (uint32_t)map->areas.count) == FP_NONE;
	fp_array_add(&map->areas, area);
}

bool fp_heap_map_init(struct fp_heap_map *map)
{
	const void *const *field = (const void *const *)zend_mm_get_heap();
	const struct chunk *first =
		(const struct chunk *)((uintptr_t)field & ~(ZEND_MM_CHUNK_SIZE - 1));
	const struct chunk *chunk = first;

	*map = (struct fp_heap_map){0};
	do {
		add_area(map, chunk, ZEND_MM_CHUNK_SIZE, false);
		chunk = chunk->next;
	} while (chunk != first);

	/*
	 * The heap's fields move from version to version, but the list of huge blocks is always
	 * just before the pointer to the first chunk.
	 */
	while (field[1] != first) {
		field++;
	}
	for (const struct huge_block *block = *field; block != NULL; block = block->next) {
		add_area(map, block->start, block->size, true);
	}
	map->marks = calloc(map->mark_words, sizeof(*map->marks));
	map->last = map->areas.items;
	return map->marks != NULL && !map->areas.failed;
}

void fp_heap_map_finish(struct fp_heap_map *map)
{
	fp_array_finish(&map->areas);
	fp_index_finish(&map->by_base);
	free(map->marks);
}

static const struct fp_heap_area *find(struct fp_heap_map *map, uintptr_t address)
{
	if (address - map->last->base >= map->last->size) {
		uint32_t at = fp_index_find(&map->by_base, address / ZEND_MM_CHUNK_SIZE);
		if (at == FP_NONE) {
			return NULL;
		}
		map->last = &map->areas.items[at];
	}
	size_t offset = address - map->last->base;
	/* A chunk's first page is the allocator's own. */
	bool is_block = offset % MARK_BYTES == 0 && offset < map->last->size &&
	                (map->last->is_huge || offset >= ZEND_MM_PAGE_SIZE);
	return is_block ? map->last : NULL;
}

size_t fp_heap_map_room(struct fp_heap_map *map, const void *address)
{
	const struct fp_heap_area *area = find(map, (uintptr_t)address);

	return area != NULL ? area->base + area->size - (uintptr_t)address : 0;
}

static size_t mark_of(const struct fp_heap_area *area, const void *block)
{
	return area->first_mark +
	       (area->is_huge ? 0 : ((uintptr_t)block - area->base) / MARK_BYTES);
}

static bool is_set(const struct fp_heap_map *map, size_t mark)
{
	return (map->marks[mark / WORD_BITS] >> mark % WORD_BITS & 1) != 0;
}

size_t fp_heap_map_mark(struct fp_heap_map *map, const void *block)
{
	const struct fp_heap_area *area = find(map, (uintptr_t)block);
	size_t mark = area != NULL ? mark_of(area, block) : 0;

	if (area == NULL || is_set(map, mark)) {
		return 0;
	}
	map->marks[mark / WORD_BITS] |= 1ULL << mark % WORD_BITS;
	return area->is_huge ? area->size : zend_mem_block_size((void *)block);
}

bool fp_heap_map_is_marked(struct fp_heap_map *map, const void *block)
{
	const struct fp_heap_area *area = find(map, (uintptr_t)block);

	return area == NULL || is_set(map, mark_of(area, block));
}
