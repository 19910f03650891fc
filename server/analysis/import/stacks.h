/* Makes a tree of many stacks at once, which needs no look-up in a hash table for each frame. */
#ifndef FP_SERVER_ANALYSIS_IMPORT_STACKS_H
#define FP_SERVER_ANALYSIS_IMPORT_STACKS_H

#include "proto/array.h"
#include "proto/builder.h"

struct fp_stack_span {
	uint32_t at, end; /* in `frames` */
	uint32_t node;    /* set by fp_stacks_place() */
};

/* Zeroed, it is empty. */
struct fp_stacks {
	/* of every stack in turn, outermost first and without the root */
	FP_ARRAY(uint32_t) frames;
	FP_ARRAY(struct fp_stack_span) spans;
};

void fp_stacks_finish(struct fp_stacks *stacks);

/* Gives each stack its node in `out`, which must have only its root. */
enum fp_status fp_stacks_place(struct fp_stacks *stacks, struct fp_builder *out);

#endif
