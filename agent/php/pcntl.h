/*
 * Keeps our interrupts from running the script's signal handlers. pcntl dispatches its queue on any
 * VM interrupt, but raises one only for a signal that arrives while async signals are on. Any other
 * signal must wait for pcntl_signal_dispatch(), a tick, or the next signal that does raise one.
 * It also prepares the process for pcntl_unshare() and pcntl_exec().
 */
#ifndef FP_AGENT_PHP_PCNTL_H
#define FP_AGENT_PHP_PCNTL_H

#include "agent/php/compat.h"

/* At the first request. */
void fp_pcntl_install(void);

/* Calls a chain of interrupt handlers. If pcntl raised no interrupt, it dispatches nothing. */
void fp_pcntl_run_interrupt(void (*handlers)(zend_execute_data *call), zend_execute_data *call);

#endif
