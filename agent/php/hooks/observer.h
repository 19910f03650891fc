/* Call hooks through PHP's observer API. They cost something even while nothing is traced. */
#ifndef FP_AGENT_PHP_HOOKS_OBSERVER_H
#define FP_AGENT_PHP_HOOKS_OBSERVER_H

/* Only as the module starts. */
void fp_observer_register(void);

#endif
