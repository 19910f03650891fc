/* Quick pseudo-random numbers, for ids and for fair choices. Not for secrets. */
#ifndef FP_AGENT_CORE_RANDOM_H
#define FP_AGENT_CORE_RANDOM_H

#include <stdint.h>
#include <xxhash.h>

/* Successive numbers give unrelated results. */
static inline uint64_t fp_random_mix(uint64_t number)
{
	return XXH3_64bits(&number, sizeof(number));
}

#endif
