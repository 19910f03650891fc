#include "agent/core/tree.h"

#include <string.h>

#define FEWEST_BUCKETS 256

void fp_tree_init(struct fp_tree *tree, struct fp_region *region, uint32_t path_limit)
{
	size_t capacity = fp_tree_capacity(path_limit);

	tree->nodes = fp_region_take(region, capacity, sizeof(*tree->nodes));
	tree->parent = fp_region_take(region, capacity, sizeof(*tree->parent));
	tree->frame = fp_region_take(region, capacity, sizeof(*tree->frame));
	tree->buckets =
		fp_region_take(region, 2 * capacity + FEWEST_BUCKETS, sizeof(*tree->buckets));
	tree->details = fp_region_take(region, capacity + 1, sizeof(*tree->details));
	tree->detail_of = fp_region_take(region, capacity, sizeof(*tree->detail_of));
	tree->path_limit = path_limit;
}

static void chain(struct fp_tree *tree, uint32_t index)
{
	struct fp_node *node = &tree->nodes[index];
	uint32_t *bucket = fp_tree_bucket(tree, node->parent, node->key);

	node->chain = *bucket;
	*bucket = index;
}

static void rehash(struct fp_tree *tree, uint32_t least_count)
{
	tree->bucket_count = FEWEST_BUCKETS;
	while (tree->bucket_count < least_count) {
		tree->bucket_count *= 2;
	}
	memset(tree->buckets, 0, tree->bucket_count * sizeof(*tree->buckets));
	for (uint32_t node = 1; node < tree->count; node++) {
		chain(tree, node);
	}
}

void fp_tree_reset(struct fp_tree *tree, uint32_t expected_count)
{
	tree->nodes[0] = (struct fp_node){0};
	tree->parent[0] = 0;
	tree->frame[0] = FP_MAIN_FRAME;
	tree->count = 1;
	tree->detail_count = 1;
	tree->overflowed = false;
	rehash(tree, FP_MIN(expected_count, tree->path_limit));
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
	tree->nodes[node] = (struct fp_node){.key = key, .parent = parent};
	tree->parent[node] = parent;
	tree->frame[node] = frame;
	if (node < tree->bucket_count) {
		chain(tree, node);
	} else {
		rehash(tree, tree->count);
	}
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
