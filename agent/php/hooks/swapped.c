#include "agent/php/hooks/swapped.h"

#include <sys/resource.h>

#include "agent/php/counters/counters.h"
#include "agent/php/frameworks/jobs.h"
#include "agent/php/hooks/builtins.h"
#include "agent/php/hooks/hooks.h"
#include "agent/php/hooks/tracer.h"

#define LARGEST_STACK_BYTES (8 << 20)
#define STACK_SHARE 4 /* the hooks use at most a quarter of a stack */

typedef void user_hook(zend_execute_data *call);

static user_hook *next_user; /* the engine's, or another extension's */
static struct fp_c_stack main_stack;

/* A trampoline may turn into a generator's function. */
static bool may_create_generator(const zend_execute_data *call)
{
	return (call->func->common.fn_flags &
	        (ZEND_ACC_GENERATOR | ZEND_ACC_CALL_VIA_TRAMPOLINE)) &&
	       !(ZEND_CALL_INFO(call) & ZEND_CALL_GENERATOR);
}

/*
 * A new generator takes over its frame's hold on $this unless it sees a hook, but our caller lets
 * go of that hold in any case. With the flag hidden it takes its own, whatever the hook is then.
 */
static void run_user(zend_execute_data *call)
{
	uint32_t hidden =
		may_create_generator(call) ? ZEND_CALL_INFO(call) & ZEND_CALL_RELEASE_THIS : 0;

	if (hidden == 0) {
		next_user(call);
		return;
	}
	ZEND_DEL_CALL_FLAG(call, hidden);
	next_user(call);
	ZEND_ADD_CALL_FLAG(call, hidden);
}

bool fp_swapped_can_start(const zend_execute_data *call)
{
	/* The other way round: a frame that began with no hook would leak $this. */
	for (; fp_hooks.kind == FP_HOOKS_SWAPPED && zend_execute_ex == execute_ex && call != NULL;
	     call = call->prev_execute_data) {
		if (call->func != NULL && ZEND_USER_CODE(call->func->type) &&
		    may_create_generator(call) && (ZEND_CALL_INFO(call) & ZEND_CALL_RELEASE_THIS)) {
			return false;
		}
	}
	return true;
}

static void run_and_leave(struct fp_worker *worker, zend_execute_data *call, bool entered)
{
	if (!entered) {
		run_user(call);
	} else if (FP_LIKELY(!(ZEND_CALL_INFO(call) & ZEND_CALL_GENERATOR))) {
		next_user(call);
		fp_tracer_end(worker, call);
	} else {
		const zend_generator *generator = (const zend_generator *)call->return_value;
		next_user(call);
		fp_tracer_leave(worker, call,
		                Z_ISUNDEF(generator->retval) ? fp_tracer_failure() : FP_RETURNED);
	}
}

/* With no hook, PHP's calls take no C stack, so the script runs on as it would without us. */
static __attribute__((noinline)) void run_unhooked(struct fp_worker *worker,
                                                   zend_execute_data *call)
{
	volatile bool bailed_out = false;

	worker->too_deep = true;
	worker->counts.missed_calls++;
	fp_swapped_update(worker);
	if (worker->tracing && !fp_tracer_enter(worker, call, fp_clock_counter())) {
		fp_recorder_charge(&worker->recorder);
		fp_recorder_cut(&worker->recorder, (uintptr_t)call);
	}
	zend_try
	{
		run_user(call);
	}
	zend_catch
	{
		bailed_out = true;
	}
	zend_end_try();
	worker->too_deep = false;
	fp_swapped_update(worker);
	if (bailed_out) {
		zend_bailout();
	}
	fp_tracer_leave(worker, call, FP_UNFINISHED);
}

FP_INLINE bool has_stack_left(const struct fp_worker *worker)
{
	char here;

	/* On a stack that we don't know, the difference wraps or is huge. */
	return worker->stack_base - (uintptr_t)&here < worker->stack_budget;
}

static void run_carefully(struct fp_worker *worker, zend_execute_data *call)
{
	if (has_stack_left(worker)) {
		run_and_leave(worker, call,
		              worker->tracing && fp_tracer_enter(worker, call, fp_clock_counter()));
	} else {
		run_unhooked(worker, call);
	}
}

static void trace_user(zend_execute_data *call)
{
	struct fp_worker *worker = fp_worker();
	uint64_t now = fp_clock_counter();

	if (FP_UNLIKELY(!has_stack_left(worker))) {
		run_unhooked(worker, call);
	} else if (FP_LIKELY(fp_tracer_enter_as_predicted(worker, call, now))) {
		next_user(call);
		fp_tracer_end(worker, call);
	} else {
		run_and_leave(worker, call, fp_tracer_enter(worker, call, now));
	}
}

static void watch_user(zend_execute_data *call)
{
	struct fp_worker *worker = fp_worker();

	if (!fp_jobs_may_delimit(worker, call->func)) {
		run_carefully(worker, call);
		return;
	}
	fp_jobs_begin(worker, call);
	run_carefully(worker, call);
	fp_jobs_end(worker, call, fp_tracer_failure() == FP_THREW);
}

/* PHP code runs inside the compiler when an error handler is called. */
static void run_inside_compiler(zend_execute_data *call)
{
	struct fp_worker *worker = fp_worker();
	bool was_compiling = worker->compiling;

	worker->compiling = false;
	fp_swapped_update(worker);
	if (worker->counting) {
		fp_counters_add_call(worker, call);
	}
	run_carefully(worker, call);
	worker->compiling = was_compiling;
	fp_swapped_update(worker);
}

static void count_user(zend_execute_data *call)
{
	struct fp_worker *worker = fp_worker();

	fp_counters_add_call(worker, call);
	if (worker->watching_jobs) {
		watch_user(call);
	} else {
		run_carefully(worker, call);
	}
}

void fp_swapped_update(const struct fp_worker *worker)
{
	if (fp_hooks.can_swap) {
		fp_builtins_update(worker);
	}
	if (fp_hooks.kind != FP_HOOKS_SWAPPED) {
		return;
	}
	bool for_compiler = worker->compiling || worker->preloading;
	bool tracing = worker->tracing && !worker->too_deep;
	bool counting = worker->counting && !worker->too_deep;
	bool watching = worker->watching_jobs && !worker->too_deep;

	zend_execute_ex = for_compiler ? run_inside_compiler
	                  : counting   ? count_user
	                  : watching   ? watch_user
	                  : tracing    ? trace_user
	                               : next_user;
}

void fp_swapped_use_stack(struct fp_worker *worker, const zend_fiber_context *context)
{
	if (fp_hooks.kind != FP_HOOKS_SWAPPED) {
		return;
	}
	/* Other kinds of coroutine have stacks that we can't see. */
	struct fp_c_stack stack =
		context->kind == zend_ce_fiber ? fp_php_fiber_stack(context) : main_stack;
	worker->stack_base = stack.base;
	worker->stack_budget = stack.size / STACK_SHARE;
}

void fp_swapped_install(void)
{
	struct rlimit limit = {.rlim_cur = LARGEST_STACK_BYTES};

	next_user = zend_execute_ex;

	/* A request's start is a little deeper in the stack than where its script is run from. */
	main_stack.base = (uintptr_t)__builtin_frame_address(0) + 16384;
	getrlimit(RLIMIT_STACK, &limit);
	main_stack.size = FP_MIN(limit.rlim_cur, LARGEST_STACK_BYTES);
	main_stack.size = FP_MIN(main_stack.size, main_stack.base - fp_php_stack_limit());
}
