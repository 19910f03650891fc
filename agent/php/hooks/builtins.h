/*
 * Calls of internal functions, as the sampler and the swapped hooks see them.
 *
 * PHP's quickest opcode for such a call skips `zend_execute_internal`, and code keeps that
 * opcode. So once calls are first watched, each plain function gets a wrapper, for good. Methods
 * never use that opcode, and the hook is enough for them.
 */
#ifndef FP_AGENT_PHP_HOOKS_BUILTINS_H
#define FP_AGENT_PHP_HOOKS_BUILTINS_H

#include "agent/php/worker.h"

/* At the first request, after all our other wrappers are on; and at the very end. */
void fp_builtins_install(void);
void fp_builtins_uninstall(void);

/* Part of fp_swapped_update(). */
void fp_builtins_update(const struct fp_worker *worker);

/* For a function with a probe, which has a wrapper of its own: runs `handler` as ours would. */
void fp_builtins_run(zend_execute_data *call, zval *result, zif_handler handler);

#endif
