/*
 * Tells the files that PHP really compiles from those that opcache gives it, and times the former.
 * While opcache has them all, no clock is read.
 */
#ifndef FP_AGENT_PHP_HOOKS_PARSING_H
#define FP_AGENT_PHP_HOOKS_PARSING_H

#include "agent/php/worker.h"

void fp_parsing_install(void);
void fp_parsing_uninstall(void);

/* Around the compiler's work on a file. `code` is NULL if there is none. */
static inline void fp_parsing_begin(struct fp_parsing *parsing)
{
	parsing->is_in_file = true;
	parsing->start_ns = 0;
	if (parsing->timed_left > 0) {
		parsing->timed_left--;
		parsing->start_ns = fp_clock_ns(CLOCK_MONOTONIC);
	}
}

void fp_parsing_count(struct fp_worker *worker, const zend_op_array *code);

static inline void fp_parsing_end(struct fp_worker *worker, const zend_op_array *code)
{
	worker->parsing.is_in_file = false;
	if (FP_UNLIKELY(worker->parsing.has_parsed)) {
		fp_parsing_count(worker, code);
	}
}

#endif
