/*
 * Measures what Xdebug adds to a request, where it has been left on. Nothing is hooked otherwise.
 *
 * Now and then its work on a real call is timed, and that cost is multiplied by its own count of
 * calls. Its work for each statement is not seen.
 */
#ifndef FP_AGENT_PHP_COUNTERS_XDEBUG_H
#define FP_AGENT_PHP_COUNTERS_XDEBUG_H

#include <stdint.h>

/* At the first request, before our other hook on built-ins; and at the very end, after it. */
void fp_xdebug_install(void);
void fp_xdebug_uninstall(void);

/* As PHP's own request begins. */
void fp_xdebug_activate(void);

/* After a sample: the next calls of the function that is running are timed. */
void fp_xdebug_notice_sample(void);

/* The running total of its cost; 0 without it. */
int64_t fp_xdebug_total_ns(void);

#endif
