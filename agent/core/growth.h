/*
 * Tells when a worker's memory keeps growing from job to job. It follows the lowest level in each
 * window of jobs, since garbage and large jobs raise the level for a while, and a leak for good.
 */
#ifndef FP_AGENT_CORE_GROWTH_H
#define FP_AGENT_CORE_GROWTH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Zeroed, it has seen no job. */
struct fp_growth {
	uint32_t jobs;  /* in this window */
	uint32_t rises; /* windows that were higher than the one before, with no fall since */
	size_t low_bytes, last_low_bytes;
	size_t base_bytes; /* the level that growth is measured from */
};

/* Takes the memory in use after a job. True at the end of each window while it has grown enough. */
bool fp_growth_add(struct fp_growth *growth, size_t bytes);

/* Measures from the present level. */
void fp_growth_restart(struct fp_growth *growth);

#endif
