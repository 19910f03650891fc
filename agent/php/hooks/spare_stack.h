/*
 * More C stack for deep recursion. A hooked call recurses in C, where PHP's own does not, and where
 * threads share the hook it can't be unset.
 */
#ifndef FP_AGENT_PHP_HOOKS_SPARE_STACK_H
#define FP_AGENT_PHP_HOOKS_SPARE_STACK_H

#include "agent/php/worker.h"

/* Calls `run(call)` on a new stack, which PHP knows as a fiber context of our own kind. */
void fp_spare_stack_run(struct fp_worker *worker, void (*run)(zend_execute_data *call),
                        zend_execute_data *call);

bool fp_spare_stack_is(const zend_fiber_context *context);

/* Whether a switch only moves to a spare stack or back, and so is none between PHP's fibers. */
bool fp_spare_stack_is_switching(const zend_fiber_context *from, const zend_fiber_context *to);

#endif
