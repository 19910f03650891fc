#include "agent/php/counters/xdebug.h"

#include "agent/php/worker.h"

#include <dlfcn.h>
#include <php_globals.h>

#define TIMED_ONE_IN 61 /* a prime, which no loop keeps step with */
#define OBSERVED_AFTER_SAMPLE 64
#define FEWEST_TIMED 16
#define MOST_TIMED 1024       /* older ones then count for less and less */
#define LONGEST_CALL_NS 20000 /* more than this was a wait, as for a core or for a debugger */

struct mean {
	uint32_t count;
	double ns;
};

/* It is used only where PHP has one thread. */
static struct {
	zend_function *count_calls; /* NULL without Xdebug */
	const void *library;
	zend_long charged_calls;
	double total_ns;
	struct mean call; /* of the hook on built-ins, or of the observer as a call begins */
	struct mean end;  /* of the observer as it ends */

	/* Where it hooks built-ins, as up to its version 3.2. */
	void (*next_hook)(zend_execute_data *call, zval *result);
	uint32_t untimed_left;
	zend_internal_function *function; /* while its handler is ours */
	zif_handler handler;
	const zend_execute_data *timed_call;
	uint64_t inside_ns;

	/* Where it observes calls. */
	zend_observer_fcall_handlers observer;
	uint32_t observed_left;
} xdebug;

static void add(struct mean *mean, double ns)
{
	if (ns > 0 && ns < LONGEST_CALL_NS) {
		mean->count += mean->count < MOST_TIMED;
		mean->ns += (ns - mean->ns) / mean->count;
	}
}

static const void *library_of(const void *address)
{
	Dl_info info;

	return dladdr(address, &info) != 0 ? info.dli_fbase : NULL;
}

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
	xdebug.timed_call = execute_data;
}

static void time_call(zend_execute_data *call, zval *result)
{
	xdebug.function = &call->func->internal_function;
	xdebug.handler = xdebug.function->handler;
	xdebug.function->handler = timed_handler;
	xdebug.timed_call = NULL;

	const uint64_t before_ns = fp_clock_ns(CLOCK_MONOTONIC);
	const uint64_t start_ns = fp_clock_ns(CLOCK_MONOTONIC);
	xdebug.next_hook(call, result);
	const uint64_t end_ns = fp_clock_ns(CLOCK_MONOTONIC);
	restore_handler();

	/* Two readings of the clock lie outside the handler. */
	const double added_ns =
		(double)(end_ns - start_ns - xdebug.inside_ns) - 2 * (double)(start_ns - before_ns);
	if (xdebug.timed_call == call) {
		add(&xdebug.call, added_ns);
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
	if (xdebug.untimed_left == 0 && xdebug.function == NULL && is_plain_function(call->func) &&
	    !fp_worker()->tracing) {
		xdebug.untimed_left = xdebug.call.count < FEWEST_TIMED ? 0 : TIMED_ONE_IN - 1;
		time_call(call, result);
	} else {
		xdebug.untimed_left -= xdebug.untimed_left > 0;
		xdebug.next_hook(call, result);
	}
}

/* With one observer, a function's run-time cache has its two handlers side by side. */
static void **observer_slots(const zend_function *function)
{
	return function != NULL && function->type == ZEND_USER_FUNCTION &&
	                       function->common.function_name != NULL &&
	                       !(function->common.fn_flags & ZEND_ACC_CALL_VIA_TRAMPOLINE) &&
	                       RUN_TIME_CACHE(&function->op_array) != NULL
	               ? &ZEND_OP_ARRAY_EXTENSION(&function->op_array,
	                                          zend_observer_fcall_op_array_extension)
	               : NULL;
}

static void timed_begin(zend_execute_data *call)
{
	const uint64_t before_ns = fp_clock_ns(CLOCK_MONOTONIC);
	const uint64_t start_ns = fp_clock_ns(CLOCK_MONOTONIC);

	xdebug.observer.begin(call);
	add(&xdebug.call,
	    (double)(fp_clock_ns(CLOCK_MONOTONIC) - start_ns) - (double)(start_ns - before_ns));
}

static void timed_end(zend_execute_data *call, zval *result)
{
	void **slots = observer_slots(call->func);

	if (xdebug.observed_left > 0) {
		xdebug.observed_left--;
	} else if (slots != NULL && slots[0] == (void *)timed_begin) {
		slots[0] = (void *)xdebug.observer.begin;
		slots[1] = (void *)xdebug.observer.end;
	}
	const uint64_t before_ns = fp_clock_ns(CLOCK_MONOTONIC);
	const uint64_t start_ns = fp_clock_ns(CLOCK_MONOTONIC);
	xdebug.observer.end(call, result);
	add(&xdebug.end,
	    (double)(fp_clock_ns(CLOCK_MONOTONIC) - start_ns) - (double)(start_ns - before_ns));
}

void fp_xdebug_notice_sample(void)
{
	if (xdebug.count_calls == NULL || xdebug.next_hook != NULL) {
		return;
	}
	void **slots = NULL;
	for (const zend_execute_data *call = EG(current_execute_data);
	     call != NULL && slots == NULL; call = call->prev_execute_data) {
		slots = observer_slots(call->func);
	}
	if (slots == NULL) {
		return;
	}
	if (xdebug.observer.begin == NULL && library_of(slots[0]) == xdebug.library &&
	    library_of(slots[1]) == xdebug.library) {
		xdebug.observer = (zend_observer_fcall_handlers){slots[0], slots[1]};
	}
	if (xdebug.observer.begin != NULL && slots[0] == (void *)xdebug.observer.begin &&
	    slots[1] == (void *)xdebug.observer.end) {
		slots[0] = (void *)timed_begin;
		slots[1] = (void *)timed_end;
		xdebug.observed_left = OBSERVED_AFTER_SAMPLE;
	}
}

void fp_xdebug_install(void)
{
	const zend_module_entry *module =
		zend_hash_str_find_ptr(&module_registry, ZEND_STRL("xdebug"));
	zend_function *count_calls =
		zend_hash_str_find_ptr(CG(function_table), ZEND_STRL("xdebug_get_function_count"));

	if (FP_PHP_IS_THREAD_SAFE || module == NULL || count_calls == NULL ||
	    count_calls->type != ZEND_INTERNAL_FUNCTION ||
	    *fp_worker()->settings.collector == '\0') {
		return;
	}
	memset(&xdebug, 0, sizeof(xdebug));
	xdebug.library = library_of(module->name);
	/* With xdebug.mode=off it neither hooks nor observes. */
	if (xdebug.library != NULL && library_of((void *)zend_execute_internal) == xdebug.library) {
		xdebug.count_calls = count_calls;
		xdebug.next_hook = zend_execute_internal;
		zend_execute_internal = hook;
	} else if (xdebug.library != NULL && ZEND_OBSERVER_ENABLED) {
		xdebug.count_calls = count_calls;
	}
}

void fp_xdebug_uninstall(void)
{
	if (zend_execute_internal == hook) {
		zend_execute_internal = xdebug.next_hook;
	}
	xdebug.count_calls = NULL;
}

void fp_xdebug_activate(void)
{
	if (xdebug.count_calls != NULL) {
		xdebug.charged_calls = 0;
	}
}

int64_t fp_xdebug_total_ns(void)
{
	/* While modules are being activated, its count may still be the last request's. */
	if (xdebug.count_calls != NULL && xdebug.call.count >= FEWEST_TIMED &&
	    PG(modules_activated)) {
		zval count;
		/* It takes no arguments, and only reads a number. */
		ZVAL_NULL(&count);
		xdebug.count_calls->internal_function.handler(
			&(zend_execute_data){.func = xdebug.count_calls}, &count);
		if (Z_TYPE(count) == IS_LONG && Z_LVAL(count) > xdebug.charged_calls) {
			xdebug.total_ns += (double)(Z_LVAL(count) - xdebug.charged_calls) *
			                   (xdebug.call.ns + xdebug.end.ns);
			xdebug.charged_calls = Z_LVAL(count);
		}
	}
	return (int64_t)xdebug.total_ns;
}
