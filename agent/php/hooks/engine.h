/* Hooks on what the engine does besides calls: compiling, collecting garbage, switching fibers. */
#ifndef FP_AGENT_PHP_HOOKS_ENGINE_H
#define FP_AGENT_PHP_HOOKS_ENGINE_H

/* As the module starts. */
void fp_engine_register(void);

/* At the first request, so as to be outside opcache's hooks; and at the very end. */
void fp_engine_install(void);
void fp_engine_uninstall(void);

#endif
