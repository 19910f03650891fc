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
	tree->path_limit = path_limit;
}

static uint32_t *bucket_of(const struct fp_tree *tree, uint32_t parent, uint32_t frame)
{
	/* New paths hang on recent nodes, so adding the parent keeps a function's buckets close. */
	return &tree->buckets[(parent + (frame * 0x9e3779b1U >> 10)) & (tree->bucket_count - 1)];
}

static void chain(struct fp_tree *tree, uint32_t node)
{
	uint32_t *bucket = bucket_of(tree, tree->parent[node], tree->frame[node]);

	tree->nodes[node].chain = *bucket;
	*bucket = node;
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

static uint32_t find(const struct fp_tree *tree, uint32_t parent, uint32_t frame)
{
	uint32_t node = *bucket_of(tree, parent, frame);

	/* A chain runs from new to old, and a child is newer than its parent. */
	while (node > parent) {
		if (tree->parent[node] == parent && tree->frame[node] == frame) {
			return node;
		}
		node = tree->nodes[node].chain;
	}
	return 0;
}

static uint32_t add(struct fp_tree *tree, uint32_t parent, uint32_t frame)
{
	uint32_t node = tree->count++;

	tree->nodes[node] = (struct fp_node){0};
	tree->parent[node] = parent;
	tree->frame[node] = frame;
	if (node < tree->bucket_count) {
		chain(tree, node);
	} else {
		rehash(tree, tree->count);
	}
	return node;
}

uint32_t fp_tree_child(struct fp_tree *tree, uint32_t parent, uint32_t frame)
{
	if (tree->frame[parent] == FP_OVERFLOW_FRAME) {
		return parent;
	}
	uint32_t node = find(tree, parent, frame);
	if (node == 0 && tree->count >= tree->path_limit) {
		tree->overflowed = true;
		frame = FP_OVERFLOW_FRAME;
		node = find(tree, parent, frame);
	}
	return node != 0 ? node : add(tree, parent, frame);
}

struct fp_node_detail *fp_tree_detail(struct fp_tree *tree, struct fp_node *node)
{
	if (node->detail == 0) {
		node->detail = tree->detail_count++;
		tree->details[node->detail] =
			(struct fp_node_detail){.node = (uint32_t)(node - tree->nodes)};
	}
	return &tree->details[node->detail];
}
