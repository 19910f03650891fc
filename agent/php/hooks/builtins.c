#include "agent/php/hooks/builtins.h"

#include <Zend/zend_closures.h>

#include "agent/php/hooks/calls.h"
#include "agent/php/hooks/copies.h"
#include "agent/php/hooks/frameless.h"
#include "agent/php/hooks/sampler.h"
#include "agent/php/hooks/tracer.h"

typedef void hook(zend_execute_data *call, zval *result);

static hook *next_hook;        /* another extension's, or NULL */
static hook *idle_hook;        /* what is set while nothing is wanted */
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
		zend_execute_data *running = EG(current_execute_data);

		/* Whatever follows a sample, such as a report, starts from the running call. */
		EG(current_execute_data) = is_trampoline ? call->prev_execute_data : running;
		take_sample(is_trampoline ? call->prev_execute_data : call);
		EG(current_execute_data) = running;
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

void fp_builtins_run(zend_execute_data *call, zval *result, zif_handler handler)
{
	sample(call, result, handler);
}

static ZEND_NAMED_FUNCTION(wrapper)
{
	sample(execute_data, return_value, fp_hooks_original(EX(func)));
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

/* These find a closure's object through a running frame. */
static bool inspects_closures(const zend_function *function)
{
	const zend_class_entry *scope = function->common.scope;

	return scope != NULL && function->common.function_name != NULL &&
	       ((scope == zend_ce_closure &&
	         zend_string_equals_literal(function->common.function_name, "getCurrent")) ||
	        zend_string_equals_literal(scope->name, "ReflectionGenerator"));
}

/* Any call, in any state: the JIT may have compiled this one's address into its code. */
static void careful_hook(zend_execute_data *call, zval *result)
{
	struct fp_worker *worker = fp_worker();
	const bool is_from_c = ZEND_CALL_INFO(call) & ZEND_CALL_TOP;

	if (worker->counting && !worker->too_deep) {
		fp_tracer_count(worker, call);
	}
	bool entered = worker->tracing && !worker->too_deep &&
	               fp_tracer_enter(worker, call, fp_clock_counter());
	struct fp_loan *loans = inspects_closures(call->func) ? fp_copies_suspend(call) : NULL;
	sample_hook(call, result);
	fp_copies_resume(loans);
	if (entered) {
		fp_tracer_end(worker, call);
	}
	if (is_from_c && worker->awaits_takeover) {
		worker->busy_call = call->prev_execute_data;
	}
}

/* As for PHP code, a node has `code` once it is known that its calls need no special care. */
static __attribute__((noinline)) struct fp_node *find_node(struct fp_worker *worker,
                                                           const zend_execute_data *call)
{
	struct fp_node *node = fp_names_is_shown(call)
	                               ? fp_tracer_find(worker, call->func, call->prev_execute_data)
	                               : NULL;

	if (node != NULL && node->code == NULL && !inspects_closures(call->func)) {
		fp_recorder_set_code(&worker->recorder, node, call->func);
	}
	return node != NULL && node->code != NULL ? node : NULL;
}

static void trace_hook(zend_execute_data *call, zval *result)
{
	struct fp_worker *worker = fp_worker();
	uint64_t now = fp_clock_counter();
	struct fp_node *node = fp_tracer_predict(worker, call->func, call->prev_execute_data);

	if (FP_UNLIKELY(node == NULL || node->code == NULL)) {
		node = find_node(worker, call);
		if (node == NULL) {
			careful_hook(call, result);
			return;
		}
	}
	fp_recorder_enter_from(&worker->recorder, node, (uintptr_t)call, now,
	                       fp_lines_of_hooked(call->prev_execute_data));
	after_hook(call)(call, result);
	fp_tracer_end(worker, call);
}

static void permanent_hook(zend_execute_data *call, zval *result)
{
	const struct fp_worker *worker = fp_worker();

	if (FP_LIKELY(!fp_calls_are_watched(worker))) {
		sample_hook(call, result);
	} else if (worker->tracing && !worker->counting) {
		trace_hook(call, result);
	} else {
		careful_hook(call, result);
	}
}

/* spl_autoload_register() knows this one by its handler, and must go on refusing it. */
static bool must_keep_handler(const zend_function *function)
{
	return zend_string_equals_literal(function->common.function_name, "spl_autoload_call");
}

static void wrap_functions(void)
{
	zend_function *function;

	ZEND_HASH_FOREACH_PTR(CG(function_table), function)
	{
		if (function->type == ZEND_INTERNAL_FUNCTION &&
		    fp_hooks_original(function) == NULL && !must_keep_handler(function)) {
			fp_hooks_wrap_function(function, wrapper);
		}
	}
	ZEND_HASH_FOREACH_END();
	known_modules = zend_hash_num_elements(&module_registry);
}

void fp_builtins_update(const struct fp_worker *worker, bool are_watched)
{
	bool samples = worker->sampling && fp_hooks.wraps_builtins;

	if (fp_hooks.are_permanent || !(fp_hooks.wraps_builtins || fp_hooks.can_trace)) {
		return;
	}
	if (samples && FP_UNLIKELY(known_modules != zend_hash_num_elements(&module_registry))) {
		wrap_functions();
	}
	fp_frameless_watch(are_watched && !worker->awaits_takeover);
	/* With a hook set, the compiler would give up its quickest opcodes. */
	if (worker->compiling || worker->preloading) {
		zend_execute_internal = idle_hook;
	} else if (!are_watched) {
		zend_execute_internal = samples ? sample_hook : idle_hook;
	} else if (worker->tracing && !worker->counting && !worker->awaits_takeover) {
		zend_execute_internal = trace_hook;
	} else {
		zend_execute_internal = careful_hook;
	}
}

bool fp_builtins_are_alone(void)
{
	return next_hook == NULL;
}

void fp_builtins_register(void)
{
	if (fp_hooks.are_permanent) {
		next_hook = zend_execute_internal;
		zend_execute_internal = permanent_hook;
	}
}

void fp_builtins_install(void)
{
	const struct fp_settings *settings = &fp_worker()->settings;

	known_modules = 0;
	if (fp_hooks.are_permanent) {
		return;
	}
	next_hook = idle_hook = zend_execute_internal;
	/* Without wrappers, sampling needs this one for good. The JIT allows it. */
	if (!fp_hooks.wraps_builtins && !FP_PHP_INTERRUPTS_INTERNALS &&
	    *settings->collector != '\0' && settings->sample_ns > 0) {
		zend_execute_internal = idle_hook = sample_hook;
	}
}

void fp_builtins_uninstall(void)
{
	if (zend_execute_internal == sample_hook) {
		zend_execute_internal = next_hook;
	}
}
