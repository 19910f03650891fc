#include "agent/php/hooks/calls.h"

#include <pthread.h>
#include <sys/resource.h>

#include "agent/php/hooks/builtins.h"
#include "agent/php/hooks/copies.h"
#include "agent/php/hooks/spare_stack.h"
#include "agent/php/hooks/tracer.h"

#define LARGEST_STACK_BYTES (8 << 20)
#define STACK_SHARE 4 /* the hooks use at most a quarter of a stack */
#define SPARE_STACK_MARGIN_BYTES 1024
#define IS_SAVED_STATE ((uintptr_t)1)

typedef void executor(zend_execute_data *call);

/* What a fiber that has owned calls keeps while others run. */
struct fp_fiber_state {
	const zend_execute_data *innermost, *owned_call;
	struct fp_loan *loans;
	bool too_deep;
	struct fp_fiber_state *next_spare;
};

static executor *next_hook; /* the engine's, or another extension's */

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
static void run_original(zend_execute_data *call, executor *execute)
{
	uint32_t hidden =
		may_create_generator(call) ? ZEND_CALL_INFO(call) & ZEND_CALL_RELEASE_THIS : 0;

	if (hidden == 0) {
		execute(call);
		return;
	}
	ZEND_DEL_CALL_FLAG(call, hidden);
	execute(call);
	ZEND_ADD_CALL_FLAG(call, hidden);
}

/* With no hook, PHP's calls take no C stack, so the script runs on as it would without us. */
static __attribute__((noinline)) void run_unhooked(struct fp_worker *worker,
                                                   zend_execute_data *call, executor *execute)
{
	volatile bool bailed_out = false;

	worker->too_deep = true;
	worker->counts.missed_calls++;
	fp_calls_update(worker);
	if (worker->tracing && !fp_tracer_enter(worker, call, fp_clock_counter())) {
		fp_recorder_charge(&worker->recorder);
		fp_recorder_cut(&worker->recorder, (uintptr_t)call);
	}
	zend_try
	{
		run_original(call, execute);
	}
	zend_catch
	{
		bailed_out = true;
	}
	zend_end_try();
	worker->too_deep = false;
	if (bailed_out) {
		fp_calls_update(worker);
		zend_bailout();
	}
	fp_tracer_leave(worker, call, FP_UNFINISHED);
}

FP_INLINE bool has_stack_left(const struct fp_worker *worker)
{
	char here;

	/* On a stack that we don't know, the difference wraps or is huge. */
	return worker->stack.base - (uintptr_t)&here < worker->stack.size / STACK_SHARE;
}

static void run_generator(struct fp_worker *worker, zend_execute_data *call, executor *execute,
                          const struct fp_move *move)
{
	const zend_generator *generator = (const zend_generator *)call->return_value;

	execute(call);
	if (generator->execute_data != NULL) {
		fp_copies_move_back(worker, call, move);
	} else {
		fp_copies_release(worker, move);
	}
	fp_tracer_leave(worker, call,
	                Z_ISUNDEF(generator->retval) ? fp_tracer_failure() : FP_RETURNED);
}

/* Returns false, having done nothing, if the call can't be watched. */
static bool run_watched(struct fp_worker *worker, zend_execute_data *call, executor *execute,
                        bool is_new, uint64_t now)
{
	struct fp_move move = {0};

	if (!has_stack_left(worker)) {
		return false;
	}
	/* Such code makes no calls of its own, and its frame is copied as it ends. */
	if (may_create_generator(call)) {
		run_original(call, execute);
		return true;
	}
	if (!fp_hooks.are_permanent && !fp_copies_move(worker, call, &move)) {
		return false;
	}
	bool is_left_out = is_new && worker->tracing && !fp_tracer_enter(worker, call, now);
	if (ZEND_CALL_INFO(call) & ZEND_CALL_GENERATOR) {
		run_generator(worker, call, execute, &move);
		return true;
	}
	execute(call);
	fp_copies_release(worker, &move);
	if (worker->tracing && !is_left_out) {
		fp_tracer_end(worker, call);
	}
	return true;
}

/* Any call, in any state. */
static void run(struct fp_worker *worker, zend_execute_data *call, executor *execute, bool is_new,
                uint64_t now)
{
	const zend_execute_data *outer = worker->owned_call;
	const bool was_compiling = worker->compiling; /* an error handler or a stream wrapper */
	bool must_update = worker->awaits_takeover;

	worker->owned_call = call;
	if (must_update) {
		worker->compiling = false;
		fp_calls_update(worker);
	}
	bool is_job = is_new && worker->watching_jobs && worker->listener->begin_job(worker, call);
	if (is_new && worker->counting) {
		fp_tracer_count(worker, call);
	}
	if (!fp_calls_are_watched(worker) && !fp_hooks.are_permanent) {
		/* A job that is only sampled runs at full speed. */
		worker->owned_call = NULL;
		run_original(call, execute);
	} else if (!run_watched(worker, call, execute, is_new, is_job ? fp_clock_counter() : now)) {
		run_unhooked(worker, call, execute);
		must_update = true;
	}
	worker->owned_call = outer;
	worker->compiling = was_compiling;
	if (is_job) {
		worker->listener->end_job(worker, call, fp_tracer_failure() == FP_THREW);
	}
	if (must_update || worker->awaits_takeover) {
		fp_calls_update(worker);
	}
}

void fp_calls_take_over(struct fp_worker *worker, zend_execute_data *call, bool is_new)
{
	/* Another extension's hook has seen this call begin already, or is not meant to. */
	run(worker, call, execute_ex, is_new, fp_clock_counter());
}

static void careful_hook(zend_execute_data *call)
{
	run(fp_worker(), call, next_hook, true, fp_clock_counter());
}

/* The node of a declared function keeps what its calls run. NULL for any other call. */
static __attribute__((noinline)) struct fp_node *find_node(struct fp_worker *worker,
                                                           zend_execute_data *call)
{
	zend_function *function = call->func;
	struct fp_node *node = fp_tracer_find(worker, function, call->prev_execute_data);

	node = node != NULL ? node : fp_tracer_find_renamed(worker, call);
	if (node != NULL && node->code == NULL) {
		fp_recorder_set_code(&worker->recorder, node,
		                     fp_hooks.are_permanent ? function
		                                            : fp_copies_find(worker, function));
	}
	return node != NULL && node->code != NULL ? node : NULL;
}

/* A closure that is no generator, called from the call on top. */
FP_INLINE bool is_plain_closure(const struct fp_worker *worker, const zend_execute_data *call)
{
	const zend_op_array *code = &call->func->op_array;
	const struct fp_recorder *recorder = &worker->recorder;

	return (code->fn_flags & (FP_UNSTEADY_FUNCTION | ZEND_ACC_FAKE_CLOSURE)) ==
	               ZEND_ACC_CLOSURE &&
	       recorder->top->mark == (uintptr_t)call->prev_execute_data &&
	       recorder->top < recorder->deepest && !fp_hooks.are_permanent;
}

/* Any call that is not of a declared function. A plain closure needs only a part of run(). */
static __attribute__((noinline)) void trace_other(struct fp_worker *worker, zend_execute_data *call,
                                                  uint64_t now)
{
	struct fp_node *node = is_plain_closure(worker, call) && has_stack_left(worker)
	                               ? fp_stack_node_of(worker, call, true)
	                               : NULL;
	struct fp_move move;

	/* A node with another key stands for other code too. */
	if (node == NULL || node->key != fp_names_unsteady_key(worker, call->func) ||
	    !fp_copies_move_closure(worker, call, &node->code, &move)) {
		run(worker, call, next_hook, true, now);
		return;
	}
	const zend_execute_data *outer = worker->owned_call;
	worker->owned_call = call;
	fp_recorder_enter_from(&worker->recorder, node, (uintptr_t)call, now,
	                       fp_lines_of_hooked(call->prev_execute_data));
	next_hook(call);
	fp_copies_release(worker, &move);
	worker->owned_call = outer;
	fp_tracer_end(worker, call);
}

static void trace_hook(zend_execute_data *call)
{
	struct fp_worker *worker = fp_worker();
	uint64_t now = fp_clock_counter();
	struct fp_node *node = fp_tracer_predict(worker, call->func, call->prev_execute_data);

	if (FP_UNLIKELY(node == NULL || node->code == NULL)) {
		node = find_node(worker, call);
	}
	if (FP_UNLIKELY(node == NULL || !has_stack_left(worker))) {
		trace_other(worker, call, now);
		return;
	}
	const zend_execute_data *outer = worker->owned_call;
	worker->owned_call = call;
	fp_recorder_enter_from(&worker->recorder, node, (uintptr_t)call, now,
	                       fp_lines_of_hooked(call->prev_execute_data));
	fp_copies_enter(call, node->code);
	next_hook(call);
	worker->owned_call = outer;
	fp_tracer_end(worker, call);
}

/* A little before has_stack_left() would fail, and never on a stack that we don't know. */
FP_INLINE bool needs_spare_stack(const struct fp_worker *worker)
{
	char here;
	size_t used = worker->stack.base - (uintptr_t)&here;

	return used + SPARE_STACK_MARGIN_BYTES > worker->stack.size / STACK_SHARE &&
	       used < worker->stack.size;
}

/* Where threads share the pointer, each goes by its own state. */
static void permanent_hook(zend_execute_data *call)
{
	struct fp_worker *worker = fp_worker();

	if (FP_UNLIKELY(needs_spare_stack(worker))) {
		fp_spare_stack_run(worker, permanent_hook, call);
	} else if (FP_UNLIKELY(worker->tracing && !worker->counting && !worker->watching_jobs)) {
		trace_hook(call);
	} else if (FP_UNLIKELY(fp_calls_are_watched(worker))) {
		careful_hook(call);
	} else {
		next_hook(call);
	}
}

static bool is_owned(const struct fp_worker *worker, const zend_execute_data *call)
{
	while (call != NULL && call != worker->owned_call && !fp_php_runs_user_code(call)) {
		call = call->prev_execute_data;
	}
	return call == NULL || call == worker->owned_call;
}

/*
 * The hook must not be set while shared code runs or is compiled: PHP would compile slower opcodes
 * for everyone, its JIT would record calls wrongly, and a new generator would leak $this.
 */
static void update_for(struct fp_worker *worker, const zend_execute_data *innermost)
{
	bool are_watched = fp_hooks.can_trace && fp_calls_are_watched(worker);

	if (fp_hooks.can_trace && !fp_hooks.are_permanent) {
		if (are_watched && !worker->was_watched) {
			fp_copies_prepare(worker);
			worker->copies.stretch += innermost != NULL;
		}
		worker->was_watched = are_watched;
		worker->awaits_takeover =
			are_watched && (worker->compiling || !is_owned(worker, innermost));
		zend_execute_ex = !are_watched || worker->awaits_takeover     ? next_hook
		                  : worker->counting || worker->watching_jobs ? careful_hook
		                                                              : trace_hook;
	}
	if (worker->awaits_takeover && !fp_php_breaks_on_interrupt()) {
		zend_atomic_bool_store_ex(&EG(vm_interrupt), true);
	}
	fp_builtins_update(worker, are_watched);
}

void fp_calls_update(struct fp_worker *worker)
{
	update_for(worker, EG(current_execute_data));
}

/* A fiber's slot holds its innermost call, or if it has more to keep, a pointer to that. */
static void *save_fiber(struct fp_worker *worker, const zend_fiber_context *context)
{
	struct fp_fiber_state *state = worker->copies.spare_fiber_states;
	zend_execute_data *innermost = EG(current_execute_data);

	if (worker->copies.used_bytes == 0 && worker->owned_call == NULL) {
		return innermost;
	}
	if (state != NULL) {
		worker->copies.spare_fiber_states = state->next_spare;
	} else if ((state = fp_copies_allocate(worker, sizeof(*state))) == NULL) {
		return innermost;
	}
	*state = (struct fp_fiber_state){
		.innermost = innermost,
		.owned_call = worker->owned_call,
		.loans = context->kind == zend_ce_fiber ? fp_copies_suspend(innermost) : NULL,
		.too_deep = worker->too_deep,
	};
	return (void *)((uintptr_t)state | IS_SAVED_STATE);
}

static const zend_execute_data *restore_fiber(struct fp_worker *worker, void *saved)
{
	struct fp_fiber_state *state = (void *)((uintptr_t)saved & ~IS_SAVED_STATE);

	if (state == saved) {
		worker->owned_call = NULL;
		return saved;
	}
	worker->owned_call = state->owned_call;
	worker->too_deep = state->too_deep;
	fp_copies_resume(state->loans);
	state->next_spare = worker->copies.spare_fiber_states;
	worker->copies.spare_fiber_states = state;
	return state->innermost;
}

const zend_execute_data *fp_calls_switch_fiber(struct fp_worker *worker, zend_fiber_context *from,
                                               zend_fiber_context *to)
{
	const zend_execute_data *innermost = NULL;

	if (from->status != ZEND_FIBER_STATUS_DEAD) {
		from->reserved[fp_hooks.slot] = save_fiber(worker, from);
	}
	worker->too_deep = worker->compiling = false;
	if (to->status != ZEND_FIBER_STATUS_INIT) {
		innermost = restore_fiber(worker, to->reserved[fp_hooks.slot]);
	}
	/* Other kinds of coroutine have stacks that we can't see. */
	bool is_known = to->kind == zend_ce_fiber || fp_spare_stack_is(to);
	worker->stack = is_known ? fp_php_fiber_stack(to) : worker->main_stack;
	update_for(worker, innermost);
	return innermost;
}

/* As a request starts, which is a little deeper in the stack than where its script is run from. */
static struct fp_c_stack measure_stack(void)
{
	const uintptr_t base = (uintptr_t)__builtin_frame_address(0) + 16384;
	struct rlimit limit = {.rlim_cur = LARGEST_STACK_BYTES};
	pthread_attr_t attributes;
	size_t size = LARGEST_STACK_BYTES;

	if (gettid() == getpid()) {
		getrlimit(RLIMIT_STACK, &limit);
	} else if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
		pthread_attr_getstacksize(&attributes, &size);
		pthread_attr_destroy(&attributes);
	}
	size = FP_MIN(FP_MIN(size, LARGEST_STACK_BYTES), limit.rlim_cur);
	return (struct fp_c_stack){base, FP_MIN(size, base - fp_php_stack_limit())};
}

void fp_calls_activate(struct fp_worker *worker)
{
	if (worker->main_stack.size == 0) {
		worker->main_stack = measure_stack();
	}
	worker->stack = worker->main_stack;
	worker->owned_call = NULL;
}

void fp_calls_deactivate(struct fp_worker *worker)
{
	worker->compiling = worker->too_deep = worker->watching_jobs = false;
	fp_calls_update(worker);
}

bool fp_calls_are_alone(const struct fp_worker *worker)
{
	return !ZEND_OBSERVER_ENABLED && next_hook == execute_ex && fp_builtins_are_alone() &&
	       (!fp_hooks.are_permanent || zend_execute_ex == permanent_hook) &&
	       !worker->too_deep && has_stack_left(worker);
}

void fp_calls_register(void)
{
	if (fp_hooks.are_permanent) {
		next_hook = zend_execute_ex;
		zend_execute_ex = permanent_hook;
	}
}

void fp_calls_install(void)
{
	if (!fp_hooks.are_permanent) {
		next_hook = zend_execute_ex;
	}
}
