#include "agent/php/hooks/takeover.h"

#include "agent/php/hooks/calls.h"
#include "agent/php/hooks/jit.h"
#include "agent/php/hooks/stack.h"

/* Only a process with one PHP thread takes calls over, so this is all the state there is. */
static struct {
	/*
	 * Opcodes that run on_trap(). They pass for ZEND_HANDLE_EXCEPTION, at which the JIT gives
	 * up a recording. An interrupt inside an opcode goes on at the second.
	 */
	zend_op traps[3];
	const zend_op *resume_at; /* in the call that has been sent to the traps */

	/* For the detour through an exception. */
	const zend_execute_data *detoured_call;
	zend_object *detour_exception;
	const void *exception_handler;

	/*
	 * The interpreter that we were called from waits in this frame, as the call that it was
	 * running will be freed.
	 */
	zend_execute_data stand_in;
	zend_op_array stand_in_code;
	bool is_new; /* the call that is being taken over has just begun */

	user_opcode_handler_t next_handler;
	bool has_retried;
} takeover;

static void raise_interrupt(void)
{
	if (!fp_php_breaks_on_interrupt()) {
		zend_atomic_bool_store_ex(&EG(vm_interrupt), true);
	}
}

/* What the caller's opcode does for a call that ran under a hook. */
static void finish_call(zend_execute_data *call, zend_function *function)
{
	zend_execute_data *caller = call->prev_execute_data;
	uint32_t info = ZEND_CALL_INFO(call);

	if (info & ZEND_CALL_RELEASE_THIS) {
		OBJ_RELEASE(Z_OBJ(call->This));
	}
	zend_vm_stack_free_call_frame(call);
	if (info & ZEND_CALL_CODE) {
		zend_destroy_static_vars(&function->op_array);
		destroy_op_array(&function->op_array);
		efree_size(function, sizeof(zend_op_array));
	}
	if (EG(exception) != NULL) {
		zend_rethrow_exception(caller);
	} else {
		caller->opline++;
	}
}

/* Returns what the interpreter must do next, as a user opcode does. */
static int run_calls(struct fp_worker *worker, zend_execute_data *call, bool is_new)
{
	const zend_execute_data *outer = worker->owned_call;
	uint32_t info;

	do {
		zend_execute_data *caller = call->prev_execute_data;
		zend_function *function = call->func;

		info = ZEND_CALL_INFO(call);
		ZEND_ADD_CALL_FLAG(call, ZEND_CALL_TOP);
		worker->owned_call = info & ZEND_CALL_TOP ? outer : caller;
		EG(current_execute_data) = call;
		fp_calls_take_over(worker, call, is_new);
		if (!(info & ZEND_CALL_TOP)) {
			finish_call(call, function);
		}
		call = caller;
		is_new = false;
	} while (!(info & ZEND_CALL_TOP) && call != outer && fp_calls_are_watched(worker));
	worker->owned_call = outer;
	fp_calls_update(worker);
	if (!(info & ZEND_CALL_TOP)) {
		return ZEND_USER_OPCODE_ENTER;
	}
	/* C code made the last call, and the interpreter returns to it. */
	if ((info & (ZEND_CALL_DYNAMIC | ZEND_CALL_GENERATOR)) == ZEND_CALL_DYNAMIC) {
		worker->busy_call = EG(current_execute_data);
	}
	takeover.stand_in.prev_execute_data = EG(current_execute_data);
	return ZEND_USER_OPCODE_RETURN;
}

static void end_detour(void)
{
	EG(exception_op)->handler = takeover.exception_handler;
	takeover.detoured_call = NULL;
}

static int enter_stand_in(const struct fp_worker *worker, zend_execute_data *call, bool is_new)
{
	/* An exception must reach its catch block first. */
	if (call->opline->opcode == ZEND_HANDLE_EXCEPTION || !worker->awaits_takeover) {
		raise_interrupt();
		return ZEND_USER_OPCODE_CONTINUE;
	}
	takeover.is_new = is_new;
	takeover.stand_in.prev_execute_data = call;
	EG(current_execute_data) = &takeover.stand_in;
	return ZEND_USER_OPCODE_ENTER;
}

/* Or for a generator, whether it has just been resumed. */
static bool has_just_begun(const zend_execute_data *call)
{
	if (!(ZEND_CALL_INFO(call) & ZEND_CALL_GENERATOR)) {
		return fp_stack_has_just_begun(call);
	}
	uint8_t last = call->opline[-1].opcode;
	return last == ZEND_GENERATOR_CREATE || last == ZEND_YIELD || last == ZEND_YIELD_FROM;
}

static int on_trap(zend_execute_data *call)
{
	struct fp_worker *worker = fp_worker();
	uintptr_t step = ((uintptr_t)call->opline - (uintptr_t)takeover.traps) / sizeof(zend_op);

	if (call == &takeover.stand_in) {
		if (worker->has_put_off_interrupt) {
			worker->has_put_off_interrupt = false;
			raise_interrupt();
		}
		return run_calls(worker, call->prev_execute_data, takeover.is_new);
	}
	if (step < FP_COUNT_OF(takeover.traps)) {
		call->opline = takeover.resume_at + step;
		return enter_stand_in(worker, call, has_just_begun(call));
	}
	if (call == takeover.detoured_call) {
		end_detour();
		/* Otherwise a destructor has thrown, and its exception has replaced ours. */
		if (EG(exception) == takeover.detour_exception) {
			EG(exception) = NULL;
			OBJ_RELEASE(takeover.detour_exception);
			call->opline = EG(opline_before_exception) + 1;
		}
		return enter_stand_in(worker, call, false);
	}
	return takeover.next_handler != NULL ? takeover.next_handler(call)
	                                     : ZEND_USER_OPCODE_DISPATCH;
}

static void prepare_traps(void)
{
	if (zend_get_user_opcode_handler(ZEND_HANDLE_EXCEPTION) == on_trap) {
		return;
	}
	takeover.next_handler = zend_get_user_opcode_handler(ZEND_HANDLE_EXCEPTION);
	zend_set_user_opcode_handler(ZEND_HANDLE_EXCEPTION, on_trap);
	for (size_t i = 0; i < FP_COUNT_OF(takeover.traps); i++) {
		takeover.traps[i].opcode = ZEND_HANDLE_EXCEPTION;
		zend_vm_set_opcode_handler(&takeover.traps[i]);
	}
	takeover.stand_in_code.type = ZEND_USER_FUNCTION;
	takeover.stand_in_code.filename = ZSTR_EMPTY_ALLOC();
	takeover.stand_in_code.opcodes = takeover.traps;
	takeover.stand_in.opline = takeover.traps;
	takeover.stand_in.func = (zend_function *)&takeover.stand_in_code;
	ZEND_CALL_INFO(&takeover.stand_in) = ZEND_CALL_TOP_FUNCTION;
}

/* Whether `call`, of an internal function, has just returned to an opcode of the interpreter. */
static bool has_returned_to_interpreter(const zend_execute_data *call)
{
	const zend_execute_data *caller = call != NULL ? call->prev_execute_data : NULL;

	/* While it still runs, the frame of the callback that it has just called lies above it. */
	return caller != NULL && FP_PHP_INTERRUPTS_INTERNALS && call->func != NULL &&
	       !(ZEND_CALL_INFO(call) & ZEND_CALL_TOP) && fp_php_runs_user_code(caller) &&
	       !fp_jit_may_run(&caller->func->op_array) &&
	       (const char *)EG(vm_stack_top) ==
	               (const char *)call +
	                       zend_vm_calc_used_stack(ZEND_CALL_NUM_ARGS(call), call->func);
}

/*
 * From PHP 8.4, the interrupt after an internal call comes inside the opcode, which then asks only
 * whether there is an exception. So there is one, which on_trap() gets and withdraws.
 */
static void start_detour(const zend_execute_data *caller)
{
	takeover.detoured_call = caller;
	takeover.exception_handler = EG(exception_op)->handler;
	takeover.detour_exception = EG(exception) = zend_create_graceful_exit();
	EG(exception_op)->handler = takeover.traps->handler;
}

bool fp_takeover_is_under_way(const zend_execute_data *call)
{
	return call != NULL && fp_php_runs_user_code(call) &&
	       (call->opline == takeover.traps ||
	        (call == takeover.detoured_call && call->opline == EG(exception_op)));
}

static void interrupt_internal_call(struct fp_worker *worker, const zend_execute_data *call)
{
	fp_calls_update(worker);
	if (worker->awaits_takeover && !worker->compiling && EG(exception) == NULL &&
	    has_returned_to_interpreter(call)) {
		start_detour(call->prev_execute_data);
	}
}

void fp_takeover_interrupt(struct fp_worker *worker, zend_execute_data *call)
{
	const bool is_inside_opcode =
		call == worker->busy_call || (worker->compiling && call == worker->compiling_call);

	worker->busy_call = NULL;
	if (takeover.detoured_call != NULL) {
		return;
	}
	prepare_traps();
	if (call == NULL || !fp_php_runs_user_code(call)) {
		interrupt_internal_call(worker, call);
	} else if (is_inside_opcode || call == worker->owned_call) {
		fp_calls_update(worker);
	} else if (EG(exception) != NULL && call->opline->opcode != ZEND_CATCH) {
		/* Between two opcodes PHP would come back at once, so this must not repeat. */
		takeover.has_retried = !takeover.has_retried;
		if (takeover.has_retried) {
			raise_interrupt();
		}
	} else {
		takeover.resume_at = EG(opline_before_exception) = call->opline;
		call->opline = takeover.traps;
	}
}

void fp_takeover_request(const struct fp_worker *worker)
{
	/* Even a PHP that can't take an interrupt between opcodes takes this one. */
	if (worker->awaits_takeover) {
		zend_atomic_bool_store_ex(&EG(vm_interrupt), true);
	}
}

void fp_takeover_deactivate(void)
{
	if (takeover.detoured_call != NULL) {
		end_detour();
	}
}
