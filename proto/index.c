#include "proto/index.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

struct __attribute__((packed, aligned(4))) fp_index_slot {
	uint64_t key;
	uint32_t position; /* FP_NONE in a free slot */
};

void fp_index_finish(struct fp_index *index)
{
	free(index->slots);
	*index = (struct fp_index){0};
}

static uint32_t home_of(const struct fp_index *index, uint64_t key)
{
	uint64_t mixed = (key ^ key >> 29) * FP_HASH_MULTIPLIER;

	return (uint32_t)((mixed >> 32) * index->slot_count >> 32);
}

void fp_index_prefetch(const struct fp_index *index, uint64_t key)
{
	if (index->slots != NULL) {
		__builtin_prefetch(&index->slots[home_of(index, key)]);
	}
}

/* The slot that holds `key`, or the free one where it belongs. */
static struct fp_index_slot *probe(const struct fp_index *index, uint64_t key)
{
	uint32_t at = home_of(index, key);

	while (index->slots[at].position != FP_NONE && index->slots[at].key != key) {
		at = (at + 1) & (index->slot_count - 1);
	}
	return &index->slots[at];
}

bool fp_index_reserve(struct fp_index *index, uint32_t count)
{
	if (count <= index->slot_count / 2) {
		return true;
	}
	if (count > 1U << 30) {
		return false;
	}
	struct fp_index grown = {.slot_count = 16, .count = index->count};
	while (grown.slot_count / 2 < count) {
		grown.slot_count *= 2;
	}
	grown.slots = malloc(grown.slot_count * sizeof(*grown.slots));
	if (grown.slots == NULL) {
		return false;
	}
	memset(grown.slots, 0xff, grown.slot_count * sizeof(*grown.slots));
	/* Closing the gaps first spares a branch that can't be predicted. */
	for (uint32_t i = 0, used = 0; i < index->slot_count; i++) {
		index->slots[used] = index->slots[i];
		used += index->slots[i].position != FP_NONE;
	}
	for (uint32_t i = 0; i < index->count; i++) {
		*probe(&grown, index->slots[i].key) = index->slots[i];
	}
	free(index->slots);
	*index = grown;
	return true;
}

uint32_t fp_index_find(const struct fp_index *index, uint64_t key)
{
	return index->count == 0 ? FP_NONE : probe(index, key)->position;
}

uint32_t fp_index_add(struct fp_index *index, uint64_t key, uint32_t position)
{
	if (!fp_index_reserve(index, index->count + 1)) {
		return FP_NONE;
	}
	struct fp_index_slot *slot = probe(index, key);
	if (slot->position == FP_NONE) {
		*slot = (struct fp_index_slot){.key = key, .position = position};
		index->count++;
	}
	return slot->position;
}
