/*
 * One call stack as bytes, outermost frame first, of at most FP_MAX_STACK_BYTES. It needs no tree,
 * so transforms and pruning leave it whole. A frame's `line` is the one that it was running.
 */
#ifndef FP_PROTO_STACK_H
#define FP_PROTO_STACK_H

#include "proto/profile.h"

/* Appends a frame, whose name must not be empty. Its `id` is not used. */
void fp_stack_write(struct fp_buffer *out, const struct fp_frame *frame);

/* Takes the next frame, with an `id` of 0 and strings that point into the stack. False at the end.
 */
bool fp_stack_next(struct fp_reader *stack, struct fp_frame *frame);

bool fp_stack_is_valid(struct fp_bytes stack);

/* Sets a failure's file and line to the innermost line of PHP in its stack, if that has one. */
void fp_failure_locate(struct fp_failure *failure);

#endif
