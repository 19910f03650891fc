/*
 * The walk behind a heap snapshot. It charges each block once, to the shortest path of names that
 * reaches it: arrays and references add no name, so they are followed at once, and objects wait
 * their turn in a queue.
 *
 * It only reads. It runs no PHP code and no handler of a class, since those can allocate.
 */
#ifndef FP_AGENT_PHP_HEAP_WALK_H
#define FP_AGENT_PHP_HEAP_WALK_H

#include "agent/php/heap/holders.h"
#include "agent/php/heap/map.h"
#include "agent/php/hooks/copies.h"

/* A run of values that is being visited. */
struct fp_heap_cursor {
	const char *at, *end;
	size_t stride;
	bool has_keys; /* they are a hash table's buckets */
};

struct fp_queued_object {
	uint32_t handle, node;
};

struct fp_heap_walk {
	struct fp_heap_map map;
	struct fp_holders holders;
	FP_ARRAY(struct fp_heap_cursor) cursors;
	FP_ARRAY(struct fp_queued_object) queue;
	struct fp_index known_handlers; /* by address: 1 if they can be read */
	size_t charged_bytes;

	/* While this is set, nothing is charged or queued: references are counted, by handle. */
	uint32_t *references;

	uint64_t deadline_ns;
	uint32_t steps;
	bool is_out_of_time;
};

/* values.c */

/* Charges a block to `node`. False if it was charged before, or is not in the heap. */
bool fp_heap_charge(struct fp_heap_walk *walk, const void *block, uint32_t node);

/* Charges all that a value holds to `node`, and queues its objects. */
void fp_heap_walk_value(struct fp_heap_walk *walk, const zval *value, uint32_t node);
void fp_heap_walk_object(struct fp_heap_walk *walk, const zend_object *object, uint32_t node);

/* The same, under the child `holder` of `parent`. */
void fp_heap_walk_named(struct fp_heap_walk *walk, const zval *value, uint32_t parent,
                        struct fp_holder holder);

/* `count` values, one every `stride` bytes, as far as they are in the heap. */
void fp_heap_walk_values(struct fp_heap_walk *walk, const zval *first, size_t count, size_t stride,
                         uint32_t node);

/* The contents of a table that is a part of something else. */
void fp_heap_walk_table(struct fp_heap_walk *walk, const HashTable *table, uint32_t node);

/* Charges the block of a table's buckets, and returns those in use; none if it was charged before.
 */
struct fp_heap_cursor fp_heap_open_table(struct fp_heap_walk *walk, const HashTable *table,
                                         uint32_t node);

/* False once the deadline has passed. Any loop whose length follows the heap's size asks. */
bool fp_heap_walk_goes_on(struct fp_heap_walk *walk);

/* objects.c */

/* Visits the queued objects, and those that they lead to. */
void fp_heap_walk_queue(struct fp_heap_walk *walk);

/* Charges the objects that no root reaches: to {cycles}, or to {extensions} if C code holds them.
 */
void fp_heap_walk_unreached(struct fp_heap_walk *walk);

/* internals.c */

/* What an object of a class that is written in C holds beside its properties. */
void fp_heap_walk_internals(struct fp_heap_walk *walk, const zend_object *object, uint32_t node);

/* variables.c */

/* A table of variables: the globals, a function's static ones, or those that a closure captured. */
void fp_heap_walk_variables(struct fp_heap_walk *walk, const HashTable *table, uint32_t node,
                            bool names_may_be_data);

/* A running or suspended call, under a child of `parent` that is named after its function. */
void fp_heap_walk_frame(struct fp_heap_walk *walk, const zend_execute_data *call, uint32_t parent);

/* roots.c */

/* Static properties and variables, globals, constants and the running calls. */
void fp_heap_walk_roots(struct fp_heap_walk *walk);

/* engine.c */

/* Before the roots, since values share these strings with the code. */
void fp_heap_walk_interned(struct fp_heap_walk *walk);

/* After the roots: compiled code, and the engine's own tables and buffers. */
void fp_heap_walk_engine(struct fp_heap_walk *walk);

static inline uint32_t fp_heap_text_node(struct fp_heap_walk *walk, uint32_t parent,
                                         const char *text)
{
	return fp_holders_child(&walk->holders, parent,
	                        (struct fp_holder){FP_HOLDER_TEXT, .text = text});
}

static inline uint32_t fp_heap_function_node(struct fp_heap_walk *walk, uint32_t parent,
                                             const zend_function *function)
{
	return fp_holders_child(&walk->holders, parent,
	                        (struct fp_holder){FP_HOLDER_FUNCTION, .function = function});
}

#endif
