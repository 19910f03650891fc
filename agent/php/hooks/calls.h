/*
 * The hook on calls of PHP code. docs/architecture.md gives the rules.
 *
 * Calls are watched while a trace runs, while profiler_delta() counts, and while a worker waits for
 * a job. Only then is `zend_execute_ex` set, and each call that it sees is moved to a private copy
 * of its code. A call that the hook runs is "owned"; takeover.h gets hold of the others.
 */
#ifndef FP_AGENT_PHP_HOOKS_CALLS_H
#define FP_AGENT_PHP_HOOKS_CALLS_H

#include "agent/php/worker.h"

/* As the module starts; at the first request, when other extensions have set their hooks. */
void fp_calls_register(void);
void fp_calls_install(void);

/* As PHP's own request starts and ends. */
void fp_calls_activate(struct fp_worker *worker);
void fp_calls_deactivate(struct fp_worker *worker);

/* Sets the hooks from the worker's state. Call it after any change to that. */
void fp_calls_update(struct fp_worker *worker);

FP_INLINE bool fp_calls_are_watched(const struct fp_worker *worker)
{
	return (worker->tracing || worker->counting || worker->watching_jobs) &&
	       !worker->too_deep && !worker->preloading;
}

/* Whether a call would now pass through our hooks and no others. */
bool fp_calls_are_alone(const struct fp_worker *worker);

/*
 * Runs the rest of a call that PHP began without the hook, and that has ZEND_CALL_TOP by now.
 * `is_new` says that none of it has run, so that it counts as a call.
 */
void fp_calls_take_over(struct fp_worker *worker, zend_execute_data *call, bool is_new);

/* Before a fiber switch. Returns the innermost call of `to`, or NULL if it has yet to start. */
const zend_execute_data *fp_calls_switch_fiber(struct fp_worker *worker, zend_fiber_context *from,
                                               zend_fiber_context *to);

#endif
