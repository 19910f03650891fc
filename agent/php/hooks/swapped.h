/*
 * Call hooks that are set only while they are needed. docs/architecture.md gives the rules.
 *
 * With `zend_execute_ex` set while PHP compiles, every call of PHP code becomes an opcode that
 * tests it as it runs. It can then be cleared, and set again at any moment. Internal functions are
 * left to builtins.h.
 */
#ifndef FP_AGENT_PHP_HOOKS_SWAPPED_H
#define FP_AGENT_PHP_HOOKS_SWAPPED_H

#include "agent/php/worker.h"

/* At the first request, when other extensions have set their hooks. */
void fp_swapped_install(void);

/* Sets the hooks from the worker's state. Call it after any change to that. */
void fp_swapped_update(const struct fp_worker *worker);

/* Sets how much of the C stack the hooks may use, for the fiber that is about to run. */
void fp_swapped_use_stack(struct fp_worker *worker, const zend_fiber_context *context);

/* Whether the hooks can be set while `call` and its callers are running. */
bool fp_swapped_can_start(const zend_execute_data *call);

#endif
