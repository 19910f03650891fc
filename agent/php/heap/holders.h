/*
 * The tree that a snapshot fills: a node for each path of names, such as `App::$bus` and then
 * `Bus::$listeners`. Names are spelled out only at the end, and only for nodes that hold something.
 */
#ifndef FP_AGENT_PHP_HEAP_HOLDERS_H
#define FP_AGENT_PHP_HEAP_HOLDERS_H

#include "agent/php/worker.h"
#include "proto/array.h"
#include "proto/builder.h"

enum fp_holder_kind {
	FP_HOLDER_TEXT,      /* `text`, one of our own names */
	FP_HOLDER_PROPERTY,  /* Class::$name */
	FP_HOLDER_DYNAMIC,   /* Class::{properties}: their names can be data, so none is given */
	FP_HOLDER_CONSTANT,  /* NAME, or Class::NAME */
	FP_HOLDER_VARIABLE,  /* $name */
	FP_HOLDER_FUNCTION,  /* a frame, a closure or a function with static variables */
	FP_HOLDER_INSTANCES, /* {objects:Class}: the objects' own blocks */
};

/* One step of a path. What it points to must last until the profile is made. */
struct fp_holder {
	enum fp_holder_kind kind;
	bool may_be_data; /* the name is a table's key, which the script may have made up */
	const zend_class_entry *class;
	union {
		const zend_string *name;
		const zend_function *function;
		const char *text;
	};
};

struct fp_holder_node {
	struct fp_holder holder;
	uint64_t key;
	uint32_t parent;
	uint32_t owners; /* the objects, closures or frames that hold something under this name */
	size_t bytes, objects;
};

/* Node 0 is the root. */
struct fp_holders {
	FP_ARRAY(struct fp_holder_node) nodes;
	struct fp_index edges;
	bool is_full; /* some paths were charged to the longest start that had a node */
};

/* Finish it even if this fails. */
bool fp_holders_init(struct fp_holders *holders);
void fp_holders_finish(struct fp_holders *holders);

/* The node for `holder` under `parent`. A name that is on the path already folds back onto it. */
uint32_t fp_holders_child(struct fp_holders *holders, uint32_t parent, struct fp_holder holder);

/* Adds the nodes that hold something to a builder that has only its root. */
void fp_holders_write(struct fp_holders *holders, struct fp_worker *worker,
                      struct fp_builder *builder);

#endif
