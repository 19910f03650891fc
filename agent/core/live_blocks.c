#include "agent/core/live_blocks.h"

#include "proto/bytes.h"
#include "proto/index.h"

#define FIRST_SLOTS 4096

void fp_live_blocks_finish(struct fp_live_blocks *blocks)
{
	fp_region_finish(&blocks->region);
	*blocks = (struct fp_live_blocks){0};
}

static size_t home_of(const struct fp_live_blocks *blocks, uintptr_t address)
{
	return (address * FP_HASH_MULTIPLIER >> 32) & (blocks->slot_count - 1);
}

/* The slot that has the address, or else the free one that would get it. */
static size_t find(const struct fp_live_blocks *blocks, uintptr_t address)
{
	size_t slot = home_of(blocks, address);

	while (blocks->slots[slot].address != address && blocks->slots[slot].address != 0) {
		slot = (slot + 1) & (blocks->slot_count - 1);
	}
	return slot;
}

static bool grow(struct fp_live_blocks *blocks)
{
	struct fp_live_blocks larger = {.slot_count = FP_MAX(2 * blocks->slot_count, FIRST_SLOTS),
	                                .count = blocks->count};

	fp_region_take(&larger.region, larger.slot_count, sizeof(*larger.slots));
	if (!fp_region_map(&larger.region)) {
		return false;
	}
	larger.slots = fp_region_take(&larger.region, larger.slot_count, sizeof(*larger.slots));
	for (size_t i = 0; i < blocks->slot_count; i++) {
		if (blocks->slots[i].address != 0) {
			larger.slots[find(&larger, blocks->slots[i].address)] = blocks->slots[i];
		}
	}
	fp_live_blocks_finish(blocks);
	*blocks = larger;
	return true;
}

void fp_live_blocks_add(struct fp_live_blocks *blocks, struct fp_live_block block)
{
	blocks->failed =
		blocks->failed || (2 * blocks->count >= blocks->slot_count && !grow(blocks));
	if (!blocks->failed) {
		blocks->slots[find(blocks, block.address)] = block;
		blocks->count++;
	}
}

struct fp_live_block fp_live_blocks_remove(struct fp_live_blocks *blocks, uintptr_t address)
{
	const size_t mask = blocks->slot_count - 1;
	size_t hole = blocks->count > 0 ? find(blocks, address) : 0;

	if (blocks->count == 0 || blocks->slots[hole].address == 0) {
		return (struct fp_live_block){0};
	}
	struct fp_live_block found = blocks->slots[hole];

	/* Later blocks that passed the hole on their way from home move back into it. */
	for (size_t slot = (hole + 1) & mask; blocks->slots[slot].address != 0;
	     slot = (slot + 1) & mask) {
		size_t home = home_of(blocks, blocks->slots[slot].address);
		if (((slot - home) & mask) >= ((slot - hole) & mask)) {
			blocks->slots[hole] = blocks->slots[slot];
			hole = slot;
		}
	}
	blocks->slots[hole].address = 0;
	blocks->count--;
	return found;
}
