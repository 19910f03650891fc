/*
 * The blocks that a trace has seen allocated and not yet freed, each with the node that made it.
 * The table is mapped outside any heap, and doubles as it fills.
 */
#ifndef FP_AGENT_CORE_LIVE_BLOCKS_H
#define FP_AGENT_CORE_LIVE_BLOCKS_H

#include "agent/core/region.h"

struct fp_live_block {
	uintptr_t address; /* 0 in a free slot */
	uint32_t node;
	uint32_t words; /* its size, in units of 8 bytes */
};

/* Zeroed, it is empty. */
struct fp_live_blocks {
	struct fp_region region;
	struct fp_live_block *slots;
	size_t slot_count, count;
	bool failed; /* memory ran out, so some are missing */
};

/* Leaves it empty. */
void fp_live_blocks_finish(struct fp_live_blocks *blocks);

/* The address must not be there yet. */
void fp_live_blocks_add(struct fp_live_blocks *blocks, struct fp_live_block block);

/* Returns what was there, or a block of zeros. */
struct fp_live_block fp_live_blocks_remove(struct fp_live_blocks *blocks, uintptr_t address);

#endif
