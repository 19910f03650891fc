/* Hooks on what the engine does besides calls: compiling, collecting garbage, switching fibers. */
#ifndef FP_AGENT_PHP_HOOKS_ENGINE_H
#define FP_AGENT_PHP_HOOKS_ENGINE_H

#include "agent/php/worker.h"

/* As the module starts. */
void fp_engine_register(void);

/* At the first request, so as to be outside opcache's hooks; and at the very end. */
void fp_engine_install(void);
void fp_engine_uninstall(void);

/* Before one of PHP's fibers takes over. Returns its innermost call, or NULL if it is starting. */
const zend_execute_data *fp_engine_switch_fiber(struct fp_worker *worker, zend_fiber_context *from,
                                                zend_fiber_context *to);

#endif
