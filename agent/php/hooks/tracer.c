#include "agent/php/hooks/tracer.h"

#include "agent/php/hooks/calls.h"

static void cut_if_too_deep(struct fp_worker *worker)
{
	if (worker->too_deep) {
		fp_recorder_cut(&worker->recorder, 0);
	}
}

void fp_tracer_start(struct fp_worker *worker, const zend_execute_data *call)
{
	/* Each function must be looked at again: see fp_php_forget_quick_getters(). */
	if (FP_PHP_HAS_PROPERTY_HOOKS) {
		fp_recorder_forget_code(&worker->recorder);
	}
	worker->tracing = true;
	fp_calls_update(worker);
	fp_recorder_skip(&worker->recorder);
	fp_stack_rebuild(worker, call);
	cut_if_too_deep(worker);
}

void fp_tracer_stop(struct fp_worker *worker)
{
	struct fp_recorder *recorder = &worker->recorder;

	if (worker->tracing) {
		fp_stack_locate(worker, EG(current_execute_data));
		fp_recorder_charge(recorder);
		fp_recorder_unwind(recorder, recorder->root);
	}
	worker->tracing = false;
	fp_calls_update(worker);
}

void fp_tracer_pause(struct fp_worker *worker)
{
	fp_stack_locate(worker, EG(current_execute_data));
	fp_recorder_charge(&worker->recorder);
	worker->tracing = false;
}

void fp_tracer_resume(struct fp_worker *worker, const zend_execute_data *call,
                      uint64_t others_cpu_ns)
{
	struct fp_recorder *recorder = &worker->recorder;

	worker->tracing = true;
	recorder->cpu_ns += others_cpu_ns;
	recorder->last_bytes = *recorder->heap_bytes;
	fp_stack_resume(worker, call);
	cut_if_too_deep(worker);
}

void fp_tracer_switch(struct fp_worker *worker, const zend_execute_data *call)
{
	fp_stack_switch(worker, call);
	cut_if_too_deep(worker);
}

struct fp_node *fp_tracer_find_renamed(struct fp_worker *worker, const zend_execute_data *call)
{
	const struct fp_recorder *recorder = &worker->recorder;
	uint64_t key;

	if (!(call->func->common.fn_flags & FP_ACC_RENAMED) || !fp_names_is_lasting(call->func) ||
	    recorder->top->mark != (uintptr_t)call->prev_execute_data ||
	    recorder->top >= recorder->deepest) {
		return NULL;
	}
	struct fp_node *node = fp_stack_renamed_node(worker, call, true, &key);
	return node->key == key ? node : NULL;
}

/* Puts `caller` on top. False if what it calls is too deep to record. */
FP_INLINE bool reach(struct fp_worker *worker, const zend_execute_data *caller)
{
	struct fp_recorder *recorder = &worker->recorder;

	if (FP_LIKELY(recorder->top->mark == (uintptr_t)caller)) {
		return true;
	}
	/* After a bailout the call that was cut is gone, and was never left. */
	if (fp_call_origin(recorder->top) != FP_CALL_CUT ||
	    (caller == NULL && CG(unclean_shutdown))) {
		fp_stack_follow(worker, caller);
	}
	return fp_call_origin(recorder->top) != FP_CALL_CUT;
}

bool fp_tracer_enter(struct fp_worker *worker, const zend_execute_data *call, uint64_t now)
{
	struct fp_recorder *recorder = &worker->recorder;

	if (!fp_names_is_shown(call) || !reach(worker, call->prev_execute_data)) {
		return false;
	}
	if (FP_UNLIKELY(recorder->top >= recorder->deepest || worker->too_deep)) {
		fp_recorder_charge(recorder);
		fp_recorder_cut(recorder, (uintptr_t)call);
		return true;
	}
	struct fp_node *node = fp_stack_node_of(worker, call, true);
	const uint32_t line = fp_lines_of_top(recorder, call->prev_execute_data);
	const bool is_resume = fp_tracer_is_resume(call);
	if (FP_UNLIKELY(is_resume)) {
		fp_tree_detail(&recorder->tree, node)->resumes++;
	}
	fp_recorder_enter(recorder, node, (uintptr_t)call, now);
	fp_recorder_called_from(recorder, line, !is_resume);
	return true;
}

enum fp_call_exit fp_tracer_failure(void)
{
	const zend_object *thrown = EG(exception);

	return thrown == NULL || zend_is_unwind_exit(thrown) || zend_is_graceful_exit(thrown)
	               ? FP_UNFINISHED
	               : FP_THREW;
}

static void close_call(struct fp_recorder *recorder, struct fp_call *call,
                       enum fp_call_exit outcome)
{
	enum fp_call_origin origin = fp_call_origin(call);
	bool was_run = origin <= FP_CALL_ENGINE;
	int unreturned = was_run - (outcome == FP_RETURNED);

	while (recorder->top > call && fp_call_origin(recorder->top) >= FP_CALL_FOUND) {
		fp_recorder_pop(recorder);
	}
	fp_recorder_charge(recorder);
	fp_recorder_unwind(recorder, call);
	if ((was_run || origin == FP_CALL_RESUMED) && (unreturned != 0 || outcome == FP_THREW)) {
		struct fp_node_detail *detail = fp_tree_detail(&recorder->tree, call->node);
		detail->unreturned += unreturned;
		detail->throws += outcome == FP_THREW;
	}
	do {
		fp_recorder_pop(recorder);
	} while (fp_call_origin(recorder->top) == FP_CALL_DELEGATE);
}

void fp_tracer_leave(struct fp_worker *worker, const zend_execute_data *call,
                     enum fp_call_exit outcome)
{
	struct fp_recorder *recorder = &worker->recorder;

	for (struct fp_call *known = recorder->top; worker->tracing && known > recorder->root;
	     known--) {
		if (fp_call_address(known) == (uintptr_t)call &&
		    fp_call_origin(known) != FP_CALL_ENGINE) {
			close_call(recorder, known, outcome);
			return;
		}
	}
}

void fp_tracer_enter_frameless(struct fp_worker *worker, uint64_t key,
                               const zend_function *function, const zend_execute_data *caller)
{
	struct fp_recorder *recorder = &worker->recorder;

	if (reach(worker, caller) && recorder->top < recorder->deepest) {
		fp_recorder_enter_from(recorder, fp_stack_callee(worker, key, function),
		                       (uintptr_t)caller | FP_CALL_ENGINE, fp_clock_counter(),
		                       fp_lines_of_top(recorder, caller));
	}
}

void fp_tracer_leave_frameless(struct fp_worker *worker, const zend_execute_data *caller,
                               enum fp_call_exit outcome)
{
	struct fp_recorder *recorder = &worker->recorder;
	struct fp_call *known = recorder->top;

	while (fp_call_origin(known) >= FP_CALL_FOUND) {
		known--;
	}
	if (known->mark == ((uintptr_t)caller | FP_CALL_ENGINE)) {
		close_call(recorder, known, outcome);
	}
}

void fp_tracer_count(struct fp_worker *worker, const zend_execute_data *call)
{
	const zend_execute_data *caller = call->prev_execute_data;
	/* The block's own call is ours. */
	bool is_ours = caller != NULL && caller->func != NULL &&
	               caller->func->type == ZEND_INTERNAL_FUNCTION &&
	               caller->func->internal_function.module == fp_module;

	if (!is_ours && fp_names_is_shown(call) && call->func->common.function_name != NULL &&
	    !fp_tracer_is_resume(call)) {
		worker->counts.running
			.of[call->func->type == ZEND_INTERNAL_FUNCTION ? FP_COUNTER_INTERNAL_CALLS
		                                                       : FP_COUNTER_USER_CALLS]++;
	}
}
