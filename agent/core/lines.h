/*
 * What one recording knows of lines, in fixed memory. Each node has the line that it was first
 * called from. This table has the rest: its calls from other lines, and its own samples by line.
 */
#ifndef FP_AGENT_CORE_LINES_H
#define FP_AGENT_CORE_LINES_H

#include "agent/core/tree.h"

#define FP_SCRIPT_BYTES 512

struct fp_line_count {
	uint64_t key;  /* fp_line_key() */
	uint64_t runs; /* calls, or samples */
	uint64_t time; /* in a trace, ticks with callees; in samples, nanoseconds off the CPU */
	uint32_t chain;
	uint32_t place; /* in a trace's `entries` */
};

struct fp_line_table {
	struct fp_line_count *all;
	uint32_t count, capacity;
	uint32_t *buckets; /* for what a node's own chain can't hold: an index plus one, or 0 */
	uint32_t bucket_bits;
	bool uses_buckets;

	/* The file that the root's lines are in; empty if there is none, or more than one. */
	char script[FP_SCRIPT_BYTES];
	uintptr_t script_key; /* the caller's name for it, or 0 */

	uint32_t *call_lines;    /* for a snapshot */
	struct fp_line *entries; /* the same */
};

void fp_line_table_init(struct fp_line_table *table, struct fp_region *region, uint32_t path_limit);
void fp_line_table_reset(struct fp_line_table *table, enum fp_kind kind);

/* Finds or adds a count. NULL if the table is full. */
struct fp_line_count *fp_line_table_find(struct fp_line_table *table, struct fp_tree *tree,
                                         uint32_t node, uint32_t line, bool is_call);

/*
 * The count for a call of `node` from `line`, or NULL if that is the node's own line, as the first
 * becomes. Once the table is full, such a node's own line is no longer known.
 */
struct fp_line_count *fp_line_table_call(struct fp_line_table *table, struct fp_tree *tree,
                                         struct fp_node *node, uint32_t line);

/* Sets each `place` to list them by node, which compresses better. `next` is scratch for each node.
 */
void fp_line_table_sort(const struct fp_line_table *table, uint32_t *next, uint32_t node_count);

#endif
