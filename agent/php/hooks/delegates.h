/* Generators that wait in `yield from`. PHP's chain of calls has one stand-in for them all. */
#ifndef FP_AGENT_PHP_HOOKS_DELEGATES_H
#define FP_AGENT_PHP_HOOKS_DELEGATES_H

#include "agent/php/hooks/namer.h"

/* Their `prev_execute_data` is stale, and must not be followed. */
struct fp_delegates {
	uint32_t count;
	const zend_execute_data *calls[FP_MAX_DELEGATES]; /* outermost first */
};

/* Finds those that `call` stands in for, if any. */
void fp_delegates_find(struct fp_namer *namer, const zend_execute_data *call,
                       struct fp_delegates *delegates);

#endif
