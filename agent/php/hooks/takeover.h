/*
 * Gets hold of calls that were running before calls were watched.
 *
 * A running call can move to a copy only between two opcodes. So while `worker->awaits_takeover`,
 * PHP's interrupt is raised. There the call is sent to an opcode of ours, which runs the rest of it
 * under the hook, then the rest of its caller, and so on for as long as calls are watched.
 */
#ifndef FP_AGENT_PHP_HOOKS_TAKEOVER_H
#define FP_AGENT_PHP_HOOKS_TAKEOVER_H

#include "agent/php/worker.h"

/* If so, an interrupt must only set `worker->has_put_off_interrupt`, and it will be raised again.
 */
bool fp_takeover_is_under_way(const zend_execute_data *call);

/* The last thing in PHP's interrupt, while `worker->awaits_takeover`. */
void fp_takeover_interrupt(struct fp_worker *worker, zend_execute_data *call);

/* At the end of a function of ours that may have started a trace. */
void fp_takeover_request(const struct fp_worker *worker);

/* As PHP's own request ends. */
void fp_takeover_deactivate(void);

#endif
