#include "agent/core/lines.h"

#include <string.h>

/* Samples use few, so that a worker which never traces touches few pages. */
#define SAMPLE_BUCKET_BITS 10
#define TRACE_BUCKET_BITS 14

/* A bucket is usually a cache miss, and the node is not. Most nodes have no more than this. */
#define MOST_CHAINED_TO_NODE 4

void fp_line_table_init(struct fp_line_table *table, struct fp_region *region, uint32_t path_limit)
{
	table->capacity = (uint32_t)fp_tree_capacity(path_limit);
	table->buckets = fp_region_take(region, 1U << TRACE_BUCKET_BITS, sizeof(*table->buckets));
	table->all = fp_region_take(region, table->capacity, sizeof(*table->all));
	table->entries = fp_region_take(region, table->capacity, sizeof(*table->entries));
	table->call_lines =
		fp_region_take(region, fp_tree_capacity(path_limit), sizeof(*table->call_lines));
}

static uint32_t *bucket_of(const struct fp_line_table *table, uint64_t key)
{
	return &table->buckets[key * FP_HASH_MULTIPLIER >> (64 - table->bucket_bits)];
}

void fp_line_table_reset(struct fp_line_table *table, enum fp_kind kind)
{
	if (table->uses_buckets) {
		memset(table->buckets, 0, sizeof(*table->buckets) << table->bucket_bits);
	}
	table->uses_buckets = false;
	table->count = 0;
	table->bucket_bits = kind == FP_KIND_TRACE ? TRACE_BUCKET_BITS : SAMPLE_BUCKET_BITS;
	table->script[0] = '\0';
	table->script_key = 0;
}

/* Adds to `length` the counts that it passes. */
static struct fp_line_count *search(const struct fp_line_table *table, uint32_t chain, uint64_t key,
                                    uint32_t *length)
{
	for (; chain != 0; chain = table->all[chain - 1].chain, ++*length) {
		if (table->all[chain - 1].key == key) {
			return &table->all[chain - 1];
		}
	}
	return NULL;
}

struct fp_line_count *fp_line_table_find(struct fp_line_table *table, struct fp_tree *tree,
                                         uint32_t node, uint32_t line, bool is_call)
{
	const uint64_t key = fp_line_key(node, line, is_call);
	uint32_t *chain = &tree->nodes[node].line_counts;
	uint32_t length = 0;
	struct fp_line_count *found = search(table, *chain, key, &length);

	if (found == NULL && length == MOST_CHAINED_TO_NODE) {
		table->uses_buckets = true;
		chain = bucket_of(table, key);
		found = search(table, *chain, key, &length);
	}
	if (found != NULL) {
		return found;
	}
	if (table->count == table->capacity) {
		return NULL;
	}
	table->all[table->count] = (struct fp_line_count){.key = key, .chain = *chain};
	*chain = ++table->count;
	return &table->all[table->count - 1];
}

struct fp_line_count *fp_line_table_call(struct fp_line_table *table, struct fp_tree *tree,
                                         struct fp_node *node, uint32_t line)
{
	if (node->line == FP_NONE || node->line == line) {
		node->line = line;
		return NULL;
	}
	struct fp_line_count *count =
		fp_line_table_find(table, tree, (uint32_t)(node - tree->nodes), line, true);
	node->line = count != NULL ? node->line : 0;
	return count;
}

void fp_line_table_sort(const struct fp_line_table *table, uint32_t *next, uint32_t node_count)
{
	uint32_t total = 0;

	memset(next, 0, node_count * sizeof(*next));
	for (uint32_t i = 0; i < table->count; i++) {
		next[(uint32_t)table->all[i].key >> 1]++;
	}
	for (uint32_t node = 0; node < node_count; node++) {
		total += next[node];
		next[node] = total - next[node];
	}
	for (uint32_t i = 0; i < table->count; i++) {
		table->all[i].place = next[(uint32_t)table->all[i].key >> 1]++;
	}
}
