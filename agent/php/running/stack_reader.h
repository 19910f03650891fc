/*
 * Reads a PHP thread's stack, with the span that it is in, as proto/stack.h holds it.
 *
 * The helper thread can do so while PHP is blocked. It never follows a pointer of PHP's: the kernel
 * copies each struct through a pipe, and so answers a stale address with an error and not a crash.
 */
#ifndef FP_AGENT_PHP_RUNNING_STACK_READER_H
#define FP_AGENT_PHP_RUNNING_STACK_READER_H

#include "agent/php/hooks/describe.h"

/* Too large for a fiber's C stack. */
struct fp_stack_reading {
	struct fp_bytes stack; /* too deep a stack has {overflow} for its outer calls */
	enum fp_span_kind span_kind;
	char span[FP_MAX_SPAN_TEXT_BYTES + 1];

	struct fp_description description;
	uint8_t stack_memory[FP_MAX_STACK_BYTES];
	char name[FP_MAX_TEXT_BYTES + 1], file[FP_MAX_TEXT_BYTES + 1];
	uint8_t frame_memory[2 * (FP_MAX_TEXT_BYTES + 1 + FP_VARINT_BYTES)];
};

/* On the worker's own thread. */
void fp_stack_read_own(struct fp_worker *worker, struct fp_stack_reading *reading);
void fp_stack_read_from(struct fp_worker *worker, const zend_execute_data *call,
                        struct fp_stack_reading *reading);

/* On any other. False unless two readings in a row made sense, and were the same. */
bool fp_stack_read_other(const struct fp_shown *shown, bool is_parked,
                         struct fp_stack_reading *reading);

/*
 * For making a stack from another source, innermost frame first: the frame of the reading's
 * description, at that line of PHP's, or with 0 at its first. It lasts until the next.
 */
struct fp_frame fp_stack_frame_of(struct fp_stack_reading *reading, struct fp_namer *namer,
                                  uint32_t line);

/* False if the stack is full. */
bool fp_stack_add_caller(struct fp_stack_reading *reading, const struct fp_frame *frame);

/* Adds {main}, and {overflow} under it if calls were left out. There is always room. */
void fp_stack_add_root(struct fp_stack_reading *reading, bool is_cut);

/* The parts as one printable string in `memory`. */
const char *fp_stack_join_text(char memory[FP_MAX_TEXT_BYTES + 1], const struct fp_bytes *parts,
                               size_t count);

#endif
