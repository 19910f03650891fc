/*
 * A growable hash table from 64-bit keys to positions in an array that the caller keeps.
 * A key is an exact number or the 64-bit hash of a text; equal keys are the same entry.
 */
#ifndef FP_PROTO_INDEX_H
#define FP_PROTO_INDEX_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define FP_NONE UINT32_MAX

/* 2^64 over the golden ratio: a product with it has every bit of the key in its top bits. */
#define FP_HASH_MULTIPLIER 0x9e3779b97f4a7c15ULL

/* Zeroed, it is empty. */
struct fp_index {
	struct fp_index_slot *slots;
	uint32_t slot_count;
	uint32_t count;
};

void fp_index_finish(struct fp_index *index);

/* Makes room for `count` keys in all, which saves growing step by step. */
bool fp_index_reserve(struct fp_index *index, uint32_t count);

/* Starts to fetch the memory that looking `key` up will need. */
void fp_index_prefetch(const struct fp_index *index, uint64_t key);

/* The position stored for `key`, or FP_NONE. */
uint32_t fp_index_find(const struct fp_index *index, uint64_t key);

/* The position stored for `key`, which is `position` if it is new; FP_NONE if out of memory. */
uint32_t fp_index_add(struct fp_index *index, uint64_t key, uint32_t position);

#endif
