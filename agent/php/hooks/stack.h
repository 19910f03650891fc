/* Keeps the recorder's stack true to PHP's, where the hooks alone don't. */
#ifndef FP_AGENT_PHP_HOOKS_STACK_H
#define FP_AGENT_PHP_HOOKS_STACK_H

#include "agent/php/hooks/copies.h"
#include "agent/php/hooks/lines.h"
#include "agent/php/hooks/names.h"

/* For fp_stack_callee(). */
uint32_t fp_stack_name(struct fp_worker *worker, uint64_t key, const zend_function *function);

/* The node for a call of `function` from the top of the stack. See fp_names_add(). */
FP_INLINE struct fp_node *fp_stack_callee(struct fp_worker *worker, uint64_t key,
                                          const zend_function *function)
{
	struct fp_recorder *recorder = &worker->recorder;

	__builtin_prefetch(fp_frame_bucket(&recorder->frames.by_key, key));
	struct fp_node *node = fp_recorder_find(recorder, key);

	if (node != NULL) {
		return node;
	}
	const struct fp_frame_link *link = fp_frame_link_of(&recorder->frames.by_key, key);
	if (FP_LIKELY(link != NULL && link->is_first)) {
		node = fp_recorder_add_first(recorder, key, link->frame);
		node->code = link->code;
		return node;
	}
	return fp_recorder_add(recorder, key,
	                       link != NULL ? link->frame : fp_stack_name(worker, key, function));
}

/* For fp_stack_node_of(), of a function that has FP_ACC_RENAMED. It also gives the call's key. */
struct fp_node *fp_stack_renamed_node(struct fp_worker *worker, const zend_execute_data *call,
                                      bool is_new, uint64_t *key);

/* The node for a frame of PHP's, which is beginning if `is_new`. A main script's is the root. */
FP_INLINE struct fp_node *fp_stack_node_of(struct fp_worker *worker, const zend_execute_data *call,
                                           bool is_new)
{
	const zend_function *function = fp_copies_original(call->func);
	struct fp_node *guess = fp_recorder_guess(&worker->recorder);

	if (FP_UNLIKELY(call->prev_execute_data == NULL) &&
	    function->common.function_name == NULL &&
	    worker->recorder.top == worker->recorder.root) {
		if (ZEND_USER_CODE(function->type)) {
			fp_lines_note_script(worker, function->op_array.filename);
		}
		return worker->recorder.root->node;
	}
	uint64_t key = (uintptr_t)function;
	if (!fp_names_is_steady(function)) {
		if (function->common.fn_flags & FP_ACC_RENAMED) {
			return fp_stack_renamed_node(worker, call, is_new, &key);
		}
		key = fp_names_unsteady_key(worker, function);
	}
	return guess->key == key ? guess : fp_stack_callee(worker, key, function);
}

/* Starts again from PHP's stack, with `call` on top: for a sample, or as tracing starts. */
void fp_stack_rebuild(struct fp_worker *worker, const zend_execute_data *call);

/* At a fiber switch, which gives the fiber's frames new callers: the next rebuild starts afresh. */
void fp_stack_forget_sampled(struct fp_worker *worker);

/* PHP looks for interrupts as it enters a function. Whether this call is at that point. */
bool fp_stack_has_just_begun(const zend_execute_data *call);

/* While tracing: puts `call`, which is running, on top. */
void fp_stack_follow(struct fp_worker *worker, const zend_execute_data *call);

/* The same, for the innermost call of a fiber that is about to run. */
void fp_stack_switch(struct fp_worker *worker, const zend_execute_data *call);

/* The same after other requests have run: `call` gets the time since the last event. */
void fp_stack_resume(struct fp_worker *worker, const zend_execute_data *call);

/* The node of `call`'s path, in a trace or a sample. It lasts until the next sample is taken. */
uint32_t fp_stack_locate(struct fp_worker *worker, const zend_execute_data *call);

#endif
