/* From PHP 8.4, some internal functions are called with no frame, and so past every hook. */
#ifndef FP_AGENT_PHP_HOOKS_FRAMELESS_H
#define FP_AGENT_PHP_HOOKS_FRAMELESS_H

#include <stdbool.h>

/* Puts a wrapper into PHP's table of them, or takes it out. The compiler must not see it. */
void fp_frameless_watch(bool watch);

#endif
