#include "agent/core/tree.h"

#include <string.h>

#define FEWEST_BUCKETS 1024
#define NODES_AHEAD 8 /* fetched into the cache before they are needed */

void fp_tree_init(struct fp_tree *tree, struct fp_region *region, uint32_t path_limit)
{
	size_t capacity = fp_tree_capacity(path_limit);

	tree->nodes = fp_region_take(region, capacity + NODES_AHEAD, sizeof(*tree->nodes));
	tree->parent = fp_region_take(region, capacity, sizeof(*tree->parent));
	tree->frame = fp_region_take(region, capacity, sizeof(*tree->frame));
	tree->buckets =
		fp_region_take(region, 4 * capacity + FEWEST_BUCKETS, sizeof(*tree->buckets));
	tree->details = fp_region_take(region, capacity + 1, sizeof(*tree->details));
	tree->detail_of = fp_region_take(region, capacity, sizeof(*tree->detail_of));
	tree->path_limit = path_limit;
}

void fp_tree_reset(struct fp_tree *tree)
{
	tree->nodes[0] = (struct fp_node){0};
	tree->parent[0] = 0;
	tree->frame[0] = FP_MAIN_FRAME;
	tree->count = 1;
	tree->bucket_count = 0;
	tree->last_hashed_count = tree->hashed_count;
	tree->hashed_count = 0;
	tree->detail_count = 1;
	tree->overflowed = false;
}

static void hash_chain(struct fp_tree *tree, uint32_t at)
{
	while (at != 0) {
		struct fp_node *node = &tree->nodes[at];
		uint32_t *bucket = fp_tree_bucket(tree, tree->parent[at], node->key);
		uint32_t next = node->chain;
		node->chain = fp_bucket_push(bucket, node->key + tree->parent[at], at);
		at = next;
	}
}

/* Growing keeps the low bits of each hash, so a bucket's nodes stay in it or move to a new one. */
static void grow_buckets(struct fp_tree *tree)
{
	uint32_t old_count = tree->bucket_count;

	/* A tree that has a hub at all is likely to be as large as the last. */
	tree->bucket_count = old_count > 0 ? 2 * old_count : FEWEST_BUCKETS;
	while (old_count == 0 && tree->bucket_count < 2 * tree->last_hashed_count) {
		tree->bucket_count *= 2;
	}
	memset(tree->buckets + old_count, 0,
	       (tree->bucket_count - old_count) * sizeof(*tree->buckets));
	for (uint32_t i = 0; i < old_count; i++) {
		uint32_t chain = fp_bucket_first(tree->buckets[i]);
		tree->buckets[i] = 0;
		hash_chain(tree, chain);
	}
}

static void link_child(struct fp_tree *tree, struct fp_node *parent, uint32_t child)
{
	uint32_t count = 1;

	if (parent->children != FP_CHILDREN_HASHED) {
		count += parent->children >> FP_CHILD_COUNT_SHIFT;
		tree->nodes[child].chain = fp_tree_newest_child(parent);
		parent->children = count << FP_CHILD_COUNT_SHIFT | child;
		if (count <= FP_MOST_CHAINED_CHILDREN) {
			return;
		}
		parent->children = FP_CHILDREN_HASHED;
	}
	tree->hashed_count += count;
	if (2 * tree->hashed_count > tree->bucket_count) {
		grow_buckets(tree);
	}
	hash_chain(tree, child);
}

uint32_t fp_tree_add(struct fp_tree *tree, uint32_t parent, uint64_t key, uint32_t frame)
{
	if (tree->count >= tree->path_limit || frame == FP_OVERFLOW_FRAME ||
	    tree->nodes[parent].key == FP_OVERFLOW_KEY) {
		tree->overflowed |= tree->count >= tree->path_limit;
		key = FP_OVERFLOW_KEY;
		frame = FP_OVERFLOW_FRAME;
		uint32_t known =
			tree->nodes[parent].key == key ? parent : fp_tree_find(tree, parent, key);
		if (known != 0) {
			return known;
		}
	}
	uint32_t node = tree->count++;
	tree->nodes[node] = (struct fp_node){.key = key, .line = FP_NONE};
	__builtin_prefetch(&tree->nodes[node + NODES_AHEAD], 1);
	tree->parent[node] = parent;
	tree->frame[node] = frame;
	link_child(tree, &tree->nodes[parent], node);
	return node;
}

struct fp_node_detail *fp_tree_detail(struct fp_tree *tree, struct fp_node *node)
{
	uint32_t index = (uint32_t)(node - tree->nodes);
	uint32_t *detail = &tree->detail_of[index];

	if (*detail == 0 || *detail >= tree->detail_count || tree->details[*detail].node != index) {
		*detail = tree->detail_count++;
		tree->details[*detail] = (struct fp_node_detail){.node = index};
	}
	return &tree->details[*detail];
}
