/* The lines that PHP's frames are running. Line 0 is one that is not known. */
#ifndef FP_AGENT_PHP_HOOKS_LINES_H
#define FP_AGENT_PHP_HOOKS_LINES_H

#include "agent/php/worker.h"

/* The opcode that `opline` points to, or NULL if it is not in `code`: the JIT may not have set it.
 */
const zend_op *fp_lines_opcode(const zend_op_array *code, uintptr_t opline);

/* Of any running call, or of NULL. */
uint32_t fp_lines_of_call(const zend_execute_data *call);

/* The same, and quicker, for a call that the hooks run. */
FP_INLINE uint32_t fp_lines_of_hooked(const zend_execute_data *call)
{
	return call != NULL && ZEND_USER_CODE(call->func->type) ? call->opline->lineno : 0;
}

/* The line of the call on top of the recorder's stack, if that is `call` or its first shown caller.
 */
uint32_t fp_lines_of_top(const struct fp_recorder *recorder, const zend_execute_data *call);

/*
 * Fills `lines` for up to `most` calls of the recorder's stack, from its top down, and returns how
 * many. `call` is the innermost of PHP's.
 */
uint32_t fp_lines_of_stack(const struct fp_recorder *recorder, const zend_execute_data *call,
                           uint32_t *lines, uint32_t most);

/* The lines of a span, in `room`, just after fp_stack_locate() for `call`. They end where it is
 * full. */
struct fp_bytes fp_lines_of_span(const struct fp_recorder *recorder, const zend_execute_data *call,
                                 uint8_t *room, size_t room_bytes);

#define FP_SPAN_LINES_BYTES (3 * FP_MAX_SPAN_LINES)

/* Turns the lines of compiled templates into those of their sources, in a fresh snapshot. */
void fp_lines_move_to_sources(const struct fp_recorder *recorder, struct fp_profile *profile);

/* For a main script, whose lines are the root's. */
void fp_lines_note_script(struct fp_worker *worker, const zend_string *file);

#endif
