/* What tracing must know of opcache's JIT. Opcache exports none of it. */
#ifndef FP_AGENT_PHP_HOOKS_JIT_H
#define FP_AGENT_PHP_HOOKS_JIT_H

#include "agent/php/worker.h"

/* From the configuration. `opcache.jit=off` with a buffer counts: a script can turn it on. */
bool fp_jit_is_possible(void);

/* Whether it is on for this request. */
bool fp_jit_is_on(void);

/* At the first request, and at the very end. */
void fp_jit_install(void);
void fp_jit_uninstall(void);

/* The addresses of the interpreter's own opcode handlers. Any other may be the JIT's. */
extern __attribute__((visibility("hidden"))) struct fp_address_range {
	uintptr_t start, size;
} fp_jit_interpreter;

FP_INLINE bool fp_jit_may_handle(const zend_op *op)
{
	return (uintptr_t)op->handler - fp_jit_interpreter.start >= fp_jit_interpreter.size;
}

/* In some kinds of VM the JIT's counters are C functions, which may lie in that range too. */
bool fp_jit_may_hide_handlers(const zend_op_array *code);

/* Whether a call of this code may be running as machine code, or be about to. */
bool fp_jit_may_run(const zend_op_array *code);

/* Makes the JIT treat a copy of some code as none of its business. */
void fp_jit_disown(zend_op_array *copy);

/* As a request starts, and before PHP compiles: either may follow a change of `opcache.jit`. */
void fp_jit_make_interruptible(void);

/* After PHP has compiled a file or a string, also if that failed. */
void fp_jit_after_compiling(void);

#endif
