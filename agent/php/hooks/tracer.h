/* Records every call that the hooks report. */
#ifndef FP_AGENT_PHP_HOOKS_TRACER_H
#define FP_AGENT_PHP_HOOKS_TRACER_H

#include "agent/php/hooks/stack.h"

enum fp_call_exit {
	FP_RETURNED,
	FP_THREW,
	FP_UNFINISHED, /* it yielded, or exit() or a fatal error ended it */
};

/* Starts or resumes on a recorder that holds a trace. `call` is the innermost running one. */
void fp_tracer_start(struct fp_worker *worker, const zend_execute_data *call);

/* Charges the time until now, and closes the open calls. */
void fp_tracer_stop(struct fp_worker *worker);

/* For a fiber that is about to run, whose innermost call is `call`. */
void fp_tracer_switch(struct fp_worker *worker, const zend_execute_data *call);

/*
 * The usual case: the call comes from the one on top, and its node was predicted. Otherwise NULL. A
 * closure, generator or trampoline is never predicted here, as its key is not its address.
 */
FP_INLINE struct fp_node *fp_tracer_predict(const struct fp_worker *worker,
                                            const zend_function *function,
                                            const zend_execute_data *caller)
{
	const struct fp_recorder *recorder = &worker->recorder;
	struct fp_node *guess = fp_recorder_guess(recorder);

	return FP_LIKELY(guess->key == (uintptr_t)function &&
	                 recorder->top->mark == (uintptr_t)caller &&
	                 recorder->top < recorder->deepest)
	               ? guess
	               : NULL;
}

/* The same, but it searches for the node, or adds it. */
FP_INLINE struct fp_node *fp_tracer_find(struct fp_worker *worker, const zend_function *function,
                                         const zend_execute_data *caller)
{
	const struct fp_recorder *recorder = &worker->recorder;

	if (!fp_names_is_steady(function) || recorder->top->mark != (uintptr_t)caller ||
	    recorder->top >= recorder->deepest) {
		return NULL;
	}
	struct fp_node *node = fp_stack_callee(worker, (uintptr_t)function, function);
	return node->key == (uintptr_t)function ? node : NULL;
}

/* The same for a function that fp_tracer_find() leaves alone because it has FP_ACC_RENAMED. */
struct fp_node *fp_tracer_find_renamed(struct fp_worker *worker, const zend_execute_data *call);

/* Whether the call is of a generator that has run before. */
FP_INLINE bool fp_tracer_is_resume(const zend_execute_data *call)
{
	return (ZEND_CALL_INFO(call) & ZEND_CALL_GENERATOR) &&
	       (EG(exception) != NULL || call->opline[-1].opcode != ZEND_GENERATOR_CREATE);
}

/*
 * Around a time in which other requests run. That time is a wait of `call`, the innermost of the
 * fiber that goes on. Call fp_calls_update() after either.
 */
void fp_tracer_pause(struct fp_worker *worker);
void fp_tracer_resume(struct fp_worker *worker, const zend_execute_data *call,
                      uint64_t others_cpu_ns);

/* Any case. Returns whether the call must be left. */
bool fp_tracer_enter(struct fp_worker *worker, const zend_execute_data *call, uint64_t now);

/* The call may be freed already. This is safe at any time, even if tracing has stopped. */
void fp_tracer_leave(struct fp_worker *worker, const zend_execute_data *call,
                     enum fp_call_exit outcome);

/* The outcome of a call that has ended with an exception, or with no value. */
enum fp_call_exit fp_tracer_failure(void);

/* For a call that has just returned or thrown. */
FP_INLINE void fp_tracer_end(struct fp_worker *worker, const zend_execute_data *call)
{
	if (FP_UNLIKELY(EG(exception) != NULL)) {
		fp_tracer_leave(worker, call, fp_tracer_failure());
	} else if (FP_LIKELY(worker->recorder.top->mark == (uintptr_t)call)) {
		fp_recorder_leave(&worker->recorder);
	} else {
		fp_tracer_leave(worker, call, FP_RETURNED);
	}
}

/*
 * Around work that has no frame, for the running call `caller`: a frameless call of `function`, or
 * with that NULL, the engine's FP_KEY_GC or FP_KEY_COMPILE.
 */
void fp_tracer_enter_frameless(struct fp_worker *worker, uint64_t key,
                               const zend_function *function, const zend_execute_data *caller);
void fp_tracer_leave_frameless(struct fp_worker *worker, const zend_execute_data *caller,
                               enum fp_call_exit outcome);

/* For each call that a hook sees while `worker->counting`. */
void fp_tracer_count(struct fp_worker *worker, const zend_execute_data *call);

#endif
