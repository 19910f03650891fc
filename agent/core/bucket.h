/*
 * A bucket of a chained hash table: the index of its first entry, or 0, and above that a Bloom
 * filter of its keys. Following a chain is a cache miss, which most searches for a new key skip.
 */
#ifndef FP_AGENT_CORE_BUCKET_H
#define FP_AGENT_CORE_BUCKET_H

#include "proto/index.h"
#include "proto/limits.h"

#define FP_BUCKET_INDEX_BITS 24

_Static_assert(2 * FP_MAX_PATHS < 1 << FP_BUCKET_INDEX_BITS, "a bucket can hold any node");

/* The tables choose a bucket by higher bits of the same product. */
static inline uint32_t fp_bucket_filter_bit(uint64_t key)
{
	return 1U << (FP_BUCKET_INDEX_BITS + (key * FP_HASH_MULTIPLIER >> 32 & 7));
}

static inline uint32_t fp_bucket_first(uint32_t bucket)
{
	return bucket & ((1U << FP_BUCKET_INDEX_BITS) - 1);
}

/* The same, or 0 if `key` can't be in the chain. */
static inline uint32_t fp_bucket_search(uint32_t bucket, uint64_t key)
{
	return bucket & fp_bucket_filter_bit(key) ? fp_bucket_first(bucket) : 0;
}

/* Makes `index` the first entry, and returns the one that follows it. */
static inline uint32_t fp_bucket_push(uint32_t *bucket, uint64_t key, uint32_t index)
{
	const uint32_t next = fp_bucket_first(*bucket);

	*bucket = (*bucket ^ next) | fp_bucket_filter_bit(key) | index;
	return next;
}

#endif
