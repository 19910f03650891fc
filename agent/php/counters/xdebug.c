#include "agent/php/counters/xdebug.h"

#include <dlfcn.h>

#include "agent/php/worker.h"

#define TIMED_ONE_IN 61 /* a prime, which no loop keeps step with */
#define FEWEST_TIMED 16
#define MOST_TIMED 1024       /* older ones then count for less and less */
#define LONGEST_CALL_NS 20000 /* more than this was a wait, as for a core or for a debugger */

/* It is used only where PHP has one thread. */
static struct {
	void (*next_hook)(zend_execute_data *call, zval *result);
	zend_function *count_calls; /* NULL without Xdebug */
	uint32_t untimed_left;

	/* Of the call that is being timed. */
	zend_internal_function *function; /* while its handler is ours */
	zif_handler handler;
	const zend_execute_data *call;
	uint64_t inside_ns;

	uint32_t timed;
	double mean_ns;

	bool has_begun; /* until it has hooked a call, its count may be the last request's */
	zend_long charged_calls;
	double total_ns;
} xdebug;

static void restore_handler(void)
{
	if (xdebug.function != NULL) {
		xdebug.function->handler = xdebug.handler;
		xdebug.function = NULL;
	}
}

static ZEND_NAMED_FUNCTION(timed_handler)
{
	const zif_handler handler = xdebug.handler;

	restore_handler();
	const uint64_t start_ns = fp_clock_ns(CLOCK_MONOTONIC);
	handler(execute_data, return_value);
	xdebug.inside_ns = fp_clock_ns(CLOCK_MONOTONIC) - start_ns;
	xdebug.call = execute_data;
}

static void time_call(zend_execute_data *call, zval *result)
{
	xdebug.function = &call->func->internal_function;
	xdebug.handler = xdebug.function->handler;
	xdebug.function->handler = timed_handler;
	xdebug.call = NULL;

	const uint64_t before_ns = fp_clock_ns(CLOCK_MONOTONIC);
	const uint64_t start_ns = fp_clock_ns(CLOCK_MONOTONIC);
	xdebug.next_hook(call, result);
	const uint64_t end_ns = fp_clock_ns(CLOCK_MONOTONIC);
	restore_handler();

	/* Two readings of the clock lie outside the handler. */
	const double added_ns =
		(double)(end_ns - start_ns - xdebug.inside_ns) - 2 * (double)(start_ns - before_ns);
	if (xdebug.call == call && added_ns > 0 && added_ns < LONGEST_CALL_NS) {
		xdebug.timed += xdebug.timed < MOST_TIMED;
		xdebug.mean_ns += (added_ns - xdebug.mean_ns) / xdebug.timed;
	}
}

/* A method or a closure may be a copy that is shared, or that is freed during its call. */
static bool is_plain_function(const zend_function *function)
{
	return function->type == ZEND_INTERNAL_FUNCTION && function->common.scope == NULL &&
	       function->internal_function.module != NULL &&
	       !(function->common.fn_flags & (ZEND_ACC_CLOSURE | ZEND_ACC_CALL_VIA_TRAMPOLINE));
}

static void hook(zend_execute_data *call, zval *result)
{
	xdebug.has_begun = true;
	if (xdebug.untimed_left == 0 && xdebug.function == NULL && is_plain_function(call->func) &&
	    !fp_worker()->tracing) {
		xdebug.untimed_left = xdebug.timed < FEWEST_TIMED ? 0 : TIMED_ONE_IN - 1;
		time_call(call, result);
	} else {
		xdebug.untimed_left -= xdebug.untimed_left > 0;
		xdebug.next_hook(call, result);
	}
}

/* With xdebug.mode=off it sets no hook. */
static bool is_xdebugs(void *hook_address, const zend_function *function)
{
	Dl_info hook_info;
	Dl_info function_info;

	return function != NULL && function->type == ZEND_INTERNAL_FUNCTION &&
	       zend_hash_str_find_ptr(&module_registry, ZEND_STRL("xdebug")) ==
	               function->internal_function.module &&
	       dladdr(hook_address, &hook_info) != 0 &&
	       dladdr(function->internal_function.module->name, &function_info) != 0 &&
	       hook_info.dli_fbase == function_info.dli_fbase;
}

void fp_xdebug_install(void)
{
	if (FP_PHP_IS_THREAD_SAFE || zend_execute_internal == NULL ||
	    *fp_worker()->settings.collector == '\0') {
		return;
	}
	zend_function *count_calls =
		zend_hash_str_find_ptr(CG(function_table), ZEND_STRL("xdebug_get_function_count"));
	if (is_xdebugs((void *)zend_execute_internal, count_calls)) {
		xdebug.count_calls = count_calls;
		xdebug.next_hook = zend_execute_internal;
		zend_execute_internal = hook;
	}
}

void fp_xdebug_uninstall(void)
{
	if (zend_execute_internal == hook) {
		zend_execute_internal = xdebug.next_hook;
	}
	xdebug.count_calls = NULL;
	xdebug.has_begun = false;
}

void fp_xdebug_activate(void)
{
	if (xdebug.count_calls != NULL) {
		xdebug.has_begun = false;
		xdebug.charged_calls = 0;
	}
}

int64_t fp_xdebug_total_ns(void)
{
	if (xdebug.has_begun && xdebug.timed >= FEWEST_TIMED) {
		zval count;
		/* It takes no arguments, and only reads a number. */
		ZVAL_NULL(&count);
		xdebug.count_calls->internal_function.handler(
			&(zend_execute_data){.func = xdebug.count_calls}, &count);
		if (Z_TYPE(count) == IS_LONG && Z_LVAL(count) > xdebug.charged_calls) {
			xdebug.total_ns +=
				(double)(Z_LVAL(count) - xdebug.charged_calls) * xdebug.mean_ns;
			xdebug.charged_calls = Z_LVAL(count);
		}
	}
	return (int64_t)xdebug.total_ns;
}
