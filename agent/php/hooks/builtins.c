#include "agent/php/hooks/builtins.h"

#include "agent/php/counters/counters.h"
#include "agent/php/hooks/hooks.h"
#include "agent/php/hooks/sampler.h"
#include "agent/php/hooks/tracer.h"

/* What a call needs from us. Looking for a sample is as cheap as asking whether to. */
static enum need {
	SAMPLES,
	TRACE,
	CARE, /* it must be counted, or a trace is waiting to start */
} need;

static void (*next_hook)(zend_execute_data *call, zval *result); /* another extension's */
static bool are_wrapped;
static uint32_t known_modules; /* dl() adds functions */

static __attribute__((noinline)) void take_sample(const zend_execute_data *call)
{
	struct fp_worker *worker = fp_worker();

	/* Opcache's optimiser calls functions too, from frames that it has made up. */
	if (!worker->compiling) {
		fp_sampler_take(worker, call, 0);
	}
}

static __attribute__((noinline)) void sample_around(zend_execute_data *call, zval *result,
                                                    zif_handler handler)
{
	struct fp_ticker *ticker = &fp_worker()->ticker;
	/* A trampoline frees its function as it runs. */
	bool is_trampoline = call->func->common.fn_flags & ZEND_ACC_CALL_VIA_TRAMPOLINE;

	if (fp_ticker_is_due(ticker)) {
		take_sample(call->prev_execute_data);
	}
	handler(call, result);
	if (fp_ticker_is_due(ticker)) {
		take_sample(is_trampoline ? call->prev_execute_data : call);
	}
}

/* Until PHP 8.4, this is how a sample finds the function that it fell in. Not for trampolines. */
FP_INLINE void sample(zend_execute_data *call, zval *result, zif_handler handler)
{
	struct fp_ticker *ticker = &fp_worker()->ticker;

	if (FP_UNLIKELY(fp_ticker_is_due(ticker))) {
		sample_around(call, result, handler);
		return;
	}
	handler(call, result);
	if (FP_UNLIKELY(fp_ticker_is_due(ticker))) {
		take_sample(call);
	}
}

/* A wrapper is also reached through the hook: from a closure, or another extension's code. */
static bool has_skipped_hook(const zend_execute_data *call)
{
	const zend_execute_data *caller = call->prev_execute_data;

	return !(ZEND_CALL_INFO(call) & ZEND_CALL_TOP) && caller != NULL && caller->func != NULL &&
	       ZEND_USER_CODE(caller->func->type) &&
	       (caller->opline->opcode == ZEND_DO_ICALL ||
	        caller->opline->opcode == ZEND_DO_FCALL_BY_NAME);
}

FP_INLINE void trace(zend_execute_data *call, zval *result, zif_handler handler, bool in_wrapper)
{
	struct fp_worker *worker = fp_worker();
	uint64_t now = fp_clock_counter();

	/* A call that the hook has entered is on top itself, and so is not predicted. */
	if (FP_LIKELY(fp_tracer_enter_as_predicted(worker, call, now)) ||
	    ((!in_wrapper || has_skipped_hook(call)) && fp_tracer_enter(worker, call, now))) {
		handler(call, result);
		fp_tracer_end(worker, call);
	} else {
		handler(call, result);
	}
}

static void take_care(zend_execute_data *call, zval *result, zif_handler handler)
{
	struct fp_worker *worker = fp_worker();

	if (worker->counting) {
		fp_counters_add_call(worker, call);
	} else {
		fp_tracer_start(worker, call->prev_execute_data);
	}
	if (worker->tracing) {
		trace(call, result, handler, false);
	} else {
		sample_around(call, result, handler);
	}
}

static __attribute__((noinline)) void watch(zend_execute_data *call, zval *result,
                                            zif_handler handler)
{
	if (FP_LIKELY(need == TRACE)) {
		trace(call, result, handler, true);
	} else if (has_skipped_hook(call)) {
		take_care(call, result, handler);
	} else {
		handler(call, result);
	}
}

FP_INLINE void run(zend_execute_data *call, zval *result, zif_handler handler)
{
	if (FP_LIKELY(need == SAMPLES)) {
		sample(call, result, handler);
	} else {
		watch(call, result, handler);
	}
}

void fp_builtins_run(zend_execute_data *call, zval *result, zif_handler handler)
{
	run(call, result, handler);
}

static ZEND_NAMED_FUNCTION(wrapper)
{
	run(execute_data, return_value, fp_hooks_original(EX(func)));
}

/* The hook does the wrapper's work, and so can skip it. */
FP_INLINE zif_handler after_hook(const zend_execute_data *call)
{
	zif_handler handler = call->func->internal_function.handler;

	return FP_UNLIKELY(next_hook != NULL) ? next_hook
	       : handler == wrapper           ? fp_hooks_original(call->func)
	                                      : handler;
}

static void sample_hook(zend_execute_data *call, zval *result)
{
	if (FP_UNLIKELY(call->func->common.fn_flags & ZEND_ACC_CALL_VIA_TRAMPOLINE)) {
		sample_around(call, result, after_hook(call));
	} else {
		sample(call, result, after_hook(call));
	}
}

static void trace_hook(zend_execute_data *call, zval *result)
{
	trace(call, result, after_hook(call), false);
}

static void careful_hook(zend_execute_data *call, zval *result)
{
	take_care(call, result, after_hook(call));
}

/* spl_autoload_register() knows this one by its handler, and must go on refusing it. */
static bool must_keep_handler(const zend_function *function)
{
	return zend_string_equals_literal(function->common.function_name, "spl_autoload_call");
}

static void prepare_functions(void)
{
	zend_function *function;

	ZEND_HASH_FOREACH_PTR(CG(function_table), function)
	{
		if (function->type != ZEND_INTERNAL_FUNCTION) {
			continue;
		}
		if (fp_hooks.kind == FP_HOOKS_SWAPPED) {
			fp_php_insist_on_frame(function);
		}
		if (are_wrapped && fp_hooks_original(function) == NULL &&
		    !must_keep_handler(function)) {
			fp_hooks_wrap_function(function, wrapper);
		}
	}
	ZEND_HASH_FOREACH_END();
	known_modules = zend_hash_num_elements(&module_registry);
}

void fp_builtins_update(const struct fp_worker *worker)
{
	bool has_stack = !worker->too_deep;

	need = (worker->counting && has_stack) || worker->start_put_off ? CARE
	       : worker->tracing && has_stack                           ? TRACE
	                                                                : SAMPLES;
	bool is_watched = need != SAMPLES || (worker->sampling && !FP_PHP_INTERRUPTS_INTERNALS);
	if (FP_UNLIKELY((is_watched && !are_wrapped) ||
	                known_modules != zend_hash_num_elements(&module_registry))) {
		are_wrapped |= is_watched;
		prepare_functions();
	}
	/* With the hook set, the compiler would give up the quick opcode. */
	zend_execute_internal = !is_watched || worker->compiling || worker->preloading ? next_hook
	                        : need == CARE  ? careful_hook
	                        : need == TRACE ? trace_hook
	                                        : sample_hook;
}

void fp_builtins_install(void)
{
	const struct fp_settings *settings = &fp_worker()->settings;

	next_hook = zend_execute_internal;
	are_wrapped = false;
	known_modules = 0;
	/* Where hooks can't be swapped, sampling needs this one for good. The JIT allows it. */
	if (!fp_hooks.can_swap && !FP_PHP_INTERRUPTS_INTERNALS && *settings->collector != '\0' &&
	    settings->sample_ns > 0) {
		zend_execute_internal = sample_hook;
	}
}

void fp_builtins_uninstall(void)
{
	if (zend_execute_internal == sample_hook) {
		zend_execute_internal = next_hook;
	}
}
