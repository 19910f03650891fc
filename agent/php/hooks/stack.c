#include "agent/php/hooks/stack.h"

#include "agent/php/hooks/delegates.h"
#include "agent/php/hooks/hooks.h"

#define SHALLOW_DEPTH 128 /* a stack up to this deep is simply walked again */

/* Naming is slow enough to show in a small function's time, so a trace leaves it out. */
static uint32_t name_slowly(struct fp_worker *worker, uint64_t key, const zend_function *function,
                            const zend_string *hook)
{
	if (!worker->tracing) {
		return fp_names_add(worker, key, function, hook);
	}
	fp_recorder_charge(&worker->recorder);
	const uint32_t frame = fp_names_add(worker, key, function, hook);
	fp_recorder_skip_own_work(&worker->recorder);
	return frame;
}

uint32_t fp_stack_name(struct fp_worker *worker, uint64_t key, const zend_function *function)
{
	if (worker->tracing && function != NULL && ZEND_USER_CODE(function->type)) {
		fp_copies_prefetch(worker, function);
	}
	const uint32_t frame = fp_names_add_quickly(worker, key, function);

	return frame != FP_NONE ? frame : name_slowly(worker, key, function, NULL);
}

struct fp_node *fp_stack_renamed_node(struct fp_worker *worker, const zend_execute_data *call,
                                      bool is_new, uint64_t *key)
{
	const zend_function *function = fp_copies_original(call->func);
	zend_string *hook = fp_names_hook(function, call);
	struct fp_node *guess = fp_recorder_guess(&worker->recorder);

	*key = fp_names_unsteady_key(worker, function);
	/* A call that is found running may have outlived its listeners. */
	if (hook != NULL && (!is_new || fp_names_has_listener(hook))) {
		*key = fp_names_hook_key(*key, hook);
		if (guess->key != *key &&
		    fp_frames_find(&worker->recorder.frames, *key) == FP_NONE) {
			name_slowly(worker, *key, function, hook);
		}
	}
	return guess->key == *key ? guess : fp_stack_callee(worker, *key, function);
}

/* PHP's stack, innermost first, as marks in the recorder's `found`. */
struct walk {
	uint32_t count;
	const zend_execute_data *end; /* where it stopped, or NULL at the bottom */
	bool is_detached;             /* the bottom was that of a fiber with no caller */
};

static uint32_t add_delegates(struct fp_worker *worker, uint32_t count,
                              const zend_execute_data *call)
{
	struct fp_delegates delegates;

	fp_delegates_find(&(struct fp_namer){.worker = worker}, call, &delegates);
	while (delegates.count > 0 && count < FP_MAX_DEPTH) {
		worker->recorder.found[count++] =
			(uintptr_t)delegates.calls[--delegates.count] | FP_CALL_DELEGATE;
	}
	return count;
}

static struct walk walk_until(struct fp_worker *worker, const zend_execute_data *call,
                              const struct fp_call *known, enum fp_call_origin origin)
{
	struct fp_recorder *recorder = &worker->recorder;
	/* The known call may be out of PHP's chain already: see fp_stack_follow(). */
	uintptr_t stop = fp_call_address(known);
	uintptr_t other_stop = known > recorder->root ? fp_call_address(known - 1) : 0;
	struct walk walk = {0};

	for (; call != NULL && (uintptr_t)call != stop && (uintptr_t)call != other_stop &&
	       walk.count < FP_MAX_DEPTH;
	     call = call->prev_execute_data) {
		bool is_shown = fp_names_is_shown(call);
		if (is_shown) {
			recorder->found[walk.count++] = (uintptr_t)call | origin;
		} else {
			walk.count = add_delegates(worker, walk.count, call);
		}
		walk.is_detached =
			!is_shown && call->func != NULL && call->func->common.function_name == NULL;
		/* Below a request's fiber is the event loop, which is no part of it. */
		if (walk.is_detached && worker->request.overlaps) {
			return walk;
		}
	}
	walk.end = call;
	return walk;
}

static void push_found(struct fp_worker *worker, struct walk walk)
{
	struct fp_recorder *recorder = &worker->recorder;
	bool is_whole = walk.count < FP_MAX_DEPTH;
	const bool is_traced = recorder->kind == FP_KIND_TRACE;
	/* Callers come from the walk: a delegate's own link may be to a frame that is gone. */
	uint32_t line = is_traced ? fp_lines_of_top(recorder, walk.end) : 0;

	while (walk.count > 0) {
		uintptr_t mark = recorder->found[--walk.count];
		uintptr_t address = mark & ~FP_CALL_ORIGIN_MASK;
		if (!is_whole || recorder->top >= recorder->deepest) {
			fp_recorder_cut(recorder, address);
			return;
		}
		const zend_execute_data *call = (const zend_execute_data *)address;
		fp_recorder_push(recorder, fp_stack_node_of(worker, call, false), mark);
		if (is_traced) {
			fp_recorder_called_from(recorder, line, 0);
			line = fp_lines_of_call(call);
		}
	}
}

/*
 * Without hooks nothing says which calls have returned, so a query at each level of a recursion
 * would walk the whole stack each time. Deep frames are therefore given ZEND_CALL_OBSERVED, a flag
 * that PHP leaves to extensions and clears when it reuses a frame. A frame that still has it has
 * run all along, and so have its callers.
 */
static void flag_deep_calls(const struct fp_recorder *recorder, const struct fp_call *known)
{
	for (const struct fp_call *added = recorder->top;
	     added > known && added > recorder->root + SHALLOW_DEPTH; added--) {
		zend_execute_data *call = (zend_execute_data *)fp_call_address(added);
		/* A generator's frame outlives its callers. */
		if (fp_call_origin(added) == FP_CALL_FOUND && ZEND_USER_CODE(call->func->type) &&
		    !(ZEND_CALL_INFO(call) & ZEND_CALL_GENERATOR)) {
			ZEND_ADD_CALL_FLAG(call, ZEND_CALL_OBSERVED);
		}
	}
}

/* The innermost call of the last rebuild that is known to be running still. */
static struct fp_call *find_flagged(const struct fp_recorder *recorder,
                                    const zend_execute_data *call)
{
	if (recorder->top <= recorder->root + SHALLOW_DEPTH) {
		return recorder->root;
	}
	for (uint32_t depth = 0; call != NULL && !(ZEND_CALL_INFO(call) & ZEND_CALL_OBSERVED);
	     depth++) {
		call = depth < FP_MAX_DEPTH ? call->prev_execute_data : NULL;
	}
	struct fp_call *known = call != NULL ? recorder->top : recorder->root;
	while (known > recorder->root && known->mark != ((uintptr_t)call | FP_CALL_FOUND)) {
		known--;
	}
	return known;
}

void fp_stack_rebuild(struct fp_worker *worker, const zend_execute_data *call)
{
	struct fp_recorder *recorder = &worker->recorder;
	/* Without a slot we are not told of fiber switches. */
	bool uses_flags = recorder->kind == FP_KIND_SAMPLE && fp_hooks.slot >= 0;
	struct fp_call *known = uses_flags ? find_flagged(recorder, call) : recorder->root;

	recorder->top = known;
	known->guess = &known->node->first_guess;
	push_found(worker, walk_until(worker, call, known, FP_CALL_FOUND));
	if (uses_flags) {
		flag_deep_calls(recorder, known);
	}
}

void fp_stack_forget_sampled(struct fp_worker *worker)
{
	if (worker->recorder.kind == FP_KIND_SAMPLE) {
		worker->recorder.top = worker->recorder.root;
	}
}

static bool may_have_ended(const struct fp_call *call)
{
	return fp_call_origin(call) >= FP_CALL_FOUND;
}

/* A call that ended unseen may have left its address to another function. */
static bool stands_for(struct fp_worker *worker, const struct fp_call *known,
                       const zend_execute_data *call)
{
	const struct fp_recorder *recorder = &worker->recorder;

	if (fp_call_address(known) != (uintptr_t)call) {
		return false;
	}
	if (!may_have_ended(known) || known->node->key <= FP_OVERFLOW_KEY) {
		return true;
	}
	const zend_function *function = fp_copies_original(call->func);
	const zend_string *hook = fp_names_hook(function, call);
	uint64_t key = fp_names_key(worker, function);
	key = hook != NULL ? fp_names_hook_key(key, hook) : key;
	return known->node->key == key ||
	       recorder->tree.frame[known->node - recorder->tree.nodes] ==
	               fp_frames_find(&recorder->frames, key);
}

static struct fp_call *find(struct fp_worker *worker, const zend_execute_data *call)
{
	for (struct fp_call *known = worker->recorder.top; known >= worker->recorder.root;
	     known--) {
		if (stands_for(worker, known, call)) {
			return known;
		}
	}
	return NULL;
}

static const zend_execute_data *skip_hidden(const zend_execute_data *call)
{
	while (call != NULL && !fp_names_is_shown(call) && !fp_php_is_delegation(call)) {
		call = call->prev_execute_data;
	}
	return call;
}

static void drop_unseen_ends(struct fp_recorder *recorder, const struct fp_call *known)
{
	while (recorder->top > known && may_have_ended(recorder->top)) {
		fp_recorder_pop(recorder);
	}
}

/* Adds the calls between the innermost hooked one and `call`. */
static void extend(struct fp_worker *worker, const zend_execute_data *call,
                   enum fp_call_origin origin)
{
	struct fp_recorder *recorder = &worker->recorder;

	if (fp_call_origin(recorder->top) == FP_CALL_CUT) {
		return;
	}
	struct walk walk = walk_until(worker, call, recorder->top, origin);
	if (walk.end == NULL && !walk.is_detached) {
		fp_recorder_unwind(recorder, recorder->root);
	}
	push_found(worker, walk);
}

void fp_stack_follow(struct fp_worker *worker, const zend_execute_data *call)
{
	struct fp_recorder *recorder = &worker->recorder;

	call = skip_hidden(call);
	const struct fp_call *known =
		call != NULL && call->func == NULL ? NULL : find(worker, call);
	/* When a call ended unseen we can't tell when, so its caller gets the time. */
	drop_unseen_ends(recorder, known != NULL ? known : recorder->root);
	if (known == NULL) {
		fp_recorder_charge(recorder);
		extend(worker, call, FP_CALL_FOUND);
	} else if (known < recorder->top && CG(unclean_shutdown)) {
		fp_recorder_charge(recorder);
		fp_recorder_unwind(recorder, known);
	}
	/*
	 * Otherwise hooked calls above `known` stay. They are returning: PHP unlinks a frame before
	 * it runs the destructors of its variables.
	 */
}

void fp_stack_switch(struct fp_worker *worker, const zend_execute_data *call)
{
	struct fp_recorder *recorder = &worker->recorder;

	fp_recorder_charge(recorder);
	call = skip_hidden(call);
	const struct fp_call *known =
		call != NULL && call->func == NULL ? NULL : find(worker, call);
	if (known != NULL) {
		fp_recorder_unwind(recorder, known);
	} else {
		/* As in PHP's backtraces, a fiber's calls hang under whoever resumed it. */
		extend(worker, call, FP_CALL_RESUMED);
	}
}

void fp_stack_resume(struct fp_worker *worker, const zend_execute_data *call)
{
	struct fp_recorder *recorder = &worker->recorder;

	call = skip_hidden(call);
	const struct fp_call *known =
		call != NULL && call->func == NULL ? NULL : find(worker, call);
	fp_recorder_unwind(recorder, known != NULL ? known : recorder->root);
	if (known == NULL) {
		extend(worker, call, FP_CALL_RESUMED);
	}
	fp_recorder_charge(recorder);
}

uint32_t fp_stack_locate(struct fp_worker *worker, const zend_execute_data *call)
{
	if (!worker->tracing) {
		fp_stack_rebuild(worker, call);
	} else if (fp_call_origin(worker->recorder.top) != FP_CALL_CUT) {
		fp_stack_follow(worker, call);
	}
	return fp_recorder_node(&worker->recorder);
}

static bool is_loop_start(const zend_op_array *code, const zend_op *target)
{
	for (const zend_op *op = target; op < code->opcodes + code->last; op++) {
		bool is_branch = op->opcode == ZEND_JMPZ || op->opcode == ZEND_JMPNZ;
		if ((is_branch && OP_JMP_ADDR(op, op->op2) == target) ||
		    (op->opcode == ZEND_JMP && OP_JMP_ADDR(op, op->op1) == target)) {
			return true;
		}
	}
	return false;
}

bool fp_stack_has_just_begun(const zend_execute_data *call)
{
	if (call == NULL || call->func == NULL || !ZEND_USER_CODE(call->func->type)) {
		return false;
	}
	const zend_op_array *code = &call->func->op_array;
	uintptr_t done = ((uintptr_t)call->opline - (uintptr_t)code->opcodes) / sizeof(zend_op);
	return done <= code->num_args && !is_loop_start(code, call->opline);
}
