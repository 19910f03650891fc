/*
 * The call paths of one recording, in fixed memory. Nothing here allocates or reads a clock.
 *
 * Once `path_limit` paths exist, a new one goes to an {overflow} node under its caller, for which
 * there is always room. So every recorded path keeps its right self and total values.
 */
#ifndef FP_AGENT_CORE_TREE_H
#define FP_AGENT_CORE_TREE_H

#include "agent/core/frames.h"

/* Most nodes have a few children, close by in memory. Only the rest pay for a hash table. */
#define FP_MOST_CHAINED_CHILDREN 8
#define FP_CHILD_COUNT_SHIFT 24
#define FP_CHILDREN_HASHED UINT32_MAX

/* What every call touches. A guess is 0, or a node whose `key` says if the guess is right. */
struct fp_node {
	uint64_t key; /* of its function; the root has 0 */
	uint64_t ticks;
	int64_t bytes;
	uint64_t runs;        /* calls and resumes; in a sampled tree, samples */
	void *code;           /* the hooks keep here what its calls run; NULL at first */
	uint32_t first_guess; /* the callee that came first last time */
	uint32_t next_guess;  /* the sibling that followed this one last time */
	uint32_t children;    /* their count, and below it the newest; or FP_CHILDREN_HASHED */
	uint32_t chain;       /* the next older node among its siblings, or in its bucket */
	uint32_t line;        /* of its caller, where it was first called; FP_NONE until then */
	uint32_t line_counts; /* the chain of its first few in the line table */
};

/* What few nodes have. */
struct fp_node_detail {
	uint32_t node;
	uint64_t wait_ns; /* time off the CPU */
	uint64_t resumes;
	uint64_t throws;
	int64_t unreturned; /* runs less returns */
	uint64_t allocations;
	uint64_t allocated_bytes;
	uint64_t live_bytes;
};

struct fp_tree {
	struct fp_node *nodes;
	uint32_t *parent;
	uint32_t *frame;
	uint32_t count;
	uint32_t path_limit;
	uint32_t *buckets;
	uint32_t bucket_count;
	uint32_t hashed_count, last_hashed_count;
	struct fp_node_detail *details;
	uint32_t detail_count;
	uint32_t *detail_of; /* by node; never cleared, so true only if the detail points back */
	bool overflowed;
};

/* The most nodes that a tree with this limit can have. */
static inline size_t fp_tree_capacity(uint32_t path_limit)
{
	return 2 * (size_t)path_limit;
}

void fp_tree_init(struct fp_tree *tree, struct fp_region *region, uint32_t path_limit);

/* Leaves only the root. */
void fp_tree_reset(struct fp_tree *tree);

static inline uint32_t *fp_tree_bucket(const struct fp_tree *tree, uint32_t parent, uint64_t key)
{
	return &tree->buckets[((key + parent) * FP_HASH_MULTIPLIER >> 40) &
	                      (tree->bucket_count - 1)];
}

static inline uint32_t fp_tree_newest_child(const struct fp_node *node)
{
	return node->children & ((1U << FP_CHILD_COUNT_SHIFT) - 1);
}

/* The node for `key` under `parent`, or 0. */
static inline uint32_t fp_tree_find(const struct fp_tree *tree, uint32_t parent, uint64_t key)
{
	uint32_t at = fp_tree_newest_child(&tree->nodes[parent]);
	bool is_hashed = tree->nodes[parent].children == FP_CHILDREN_HASHED;

	if (is_hashed) {
		at = fp_bucket_search(*fp_tree_bucket(tree, parent, key), key + parent);
	}
	for (; at != 0; at = tree->nodes[at].chain) {
		if (tree->nodes[at].key == key && (!is_hashed || tree->parent[at] == parent)) {
			break;
		}
	}
	return at;
}

/* Adds a node that was not found. Past the limit it is {overflow}, and below that, `parent`. */
uint32_t fp_tree_add(struct fp_tree *tree, uint32_t parent, uint64_t key, uint32_t frame);

struct fp_node_detail *fp_tree_detail(struct fp_tree *tree, struct fp_node *node);

#endif
