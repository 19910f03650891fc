/*
 * Calls of internal functions, as the sampler and the tracer see them.
 *
 * Before PHP 8.4 an interrupt is served only once such a call is over. PHP's quickest opcode for it
 * skips `zend_execute_internal`, so when a process first samples, each plain function gets a
 * wrapper, for good. Methods never use that opcode, and neither do the copies that a trace runs.
 */
#ifndef FP_AGENT_PHP_HOOKS_BUILTINS_H
#define FP_AGENT_PHP_HOOKS_BUILTINS_H

#include "agent/php/worker.h"

/* As the module starts; at the first request, after all our other wrappers are on; at the end. */
void fp_builtins_register(void);
void fp_builtins_install(void);
void fp_builtins_uninstall(void);

/* Part of fp_calls_update(). */
void fp_builtins_update(const struct fp_worker *worker, bool are_watched);

/* Whether no other extension has hooked these calls. */
bool fp_builtins_are_alone(void);

/* For a function with a probe, which has a wrapper of its own: runs `handler` as ours would. */
void fp_builtins_run(zend_execute_data *call, zval *result, zif_handler handler);

#endif
