#include "agent/php/hooks/firing.h"

#include <signal.h>
#include <sys/syscall.h>

#include "agent/php/hooks/jit.h"
#include "agent/php/hooks/lines.h"
#include "agent/php/hooks/stack.h"

#define KERNEL_SIGNAL_SET_BYTES 8
#define MOST_OPCODES_SCANNED 4096
#define SETTLE_NS 700
#define NEAR_CACHE_LINES 3
#define CACHE_LINE_BYTES 64

void fp_firing_start(struct fp_firing *firing)
{
	uintptr_t heap = is_zend_mm() ? (uintptr_t)zend_mm_get_heap() : 0;

	atomic_store_explicit(&firing->current, (void *const *)&EG(current_execute_data),
	                      memory_order_relaxed);
	atomic_store_explicit(&firing->chunk, heap & ~(uintptr_t)(ZEND_MM_CHUNK_SIZE - 1),
	                      memory_order_relaxed);
	atomic_store_explicit(&firing->starts, firing->starts + 1, memory_order_release);
}

#define RACY_READ(place) ((uintptr_t) * (void *const volatile *)(place))

/*
 * A read from this core holds up PHP's next write to that cache line. If the frame were read only
 * after the pointer to it, a short function would mostly be seen held up at its call or its return.
 * So this finds the top of the stack, lets PHP get over that, and asks for all the lines at once.
 */
__attribute__((no_sanitize("thread"))) static uintptr_t read_top(void *const *current)
{
	const uintptr_t near = RACY_READ(current);

	for (uint64_t end_ns = fp_clock_ns(CLOCK_MONOTONIC) + SETTLE_NS;
	     fp_clock_ns(CLOCK_MONOTONIC) < end_ns;) {
	}
	for (int line = -NEAR_CACHE_LINES; line <= NEAR_CACHE_LINES; line++) {
		__builtin_prefetch((const void *)(near + (uintptr_t)line * CACHE_LINE_BYTES));
	}
	return RACY_READ(current);
}

__attribute__((no_sanitize("thread"))) static struct fp_seen_frames
read_frames(const struct fp_firing *firing)
{
	struct fp_seen_frames seen = {0};
	const uintptr_t chunk = firing->chunk;
	uintptr_t address = chunk != 0 ? read_top(firing->current) : 0;

	while (chunk != 0 && seen.count < FP_FIRING_FRAMES && address % sizeof(void *) == 0 &&
	       address - chunk <= ZEND_MM_CHUNK_SIZE - sizeof(zend_execute_data)) {
		const zend_execute_data *call = (const zend_execute_data *)address;
		seen.frames[seen.count++] = (struct fp_seen_frame){address, RACY_READ(&call->func),
		                                                   RACY_READ(&call->opline)};
		address = RACY_READ(&call->prev_execute_data);
	}
	return seen;
}

void fp_firing_look(struct fp_firing *firing, bool is_due)
{
	const uint32_t start = firing->starts;
	const struct fp_seen_frames seen = read_frames(firing);
	const uint32_t count = is_due ? firing->place_count : 0;

	if (count > 0 &&
	    memcmp(seen.frames, firing->places[count - 1].frames, sizeof(seen.frames)) == 0) {
		firing->looks[count - 1]++;
	} else if (count < FP_FIRING_PLACES) {
		firing->places[count] = seen;
		firing->looks[count] = 1;
		firing->start = count == 0 ? start : firing->start;
		firing->place_count = count + 1;
	}
}

uint32_t fp_firing_take(struct fp_firing *firing, struct fp_seen_place places[FP_FIRING_PLACES])
{
	const uint32_t count = firing->start == firing->starts ? firing->place_count : 0;

	for (uint32_t i = 0; i < count; i++) {
		places[i] = (struct fp_seen_place){firing->places[i], firing->looks[i]};
	}
	firing->place_count = 0;
	return count;
}

/* The kernel copies the set of signals before it looks at the request, which is not a valid one. */
static bool is_readable(const void *start, size_t size)
{
	const int saved_errno = errno;
	const uintptr_t first = (uintptr_t)start;
	const uintptr_t last = first + size - KERNEL_SIGNAL_SET_BYTES;
	bool readable = first != 0 && first % sizeof(void *) == 0;

	for (uintptr_t at = first; readable; at = last) {
		readable =
			syscall(SYS_rt_sigprocmask, -1, at, NULL, KERNEL_SIGNAL_SET_BYTES) != 0 &&
			errno == EINVAL;
		if (at == last || (first ^ last) < 4096) {
			break;
		}
	}
	errno = saved_errno;
	return readable;
}

static bool is_string(const zend_string *text)
{
	return is_readable(text, sizeof(*text)) && GC_TYPE(text) == IS_STRING;
}

static bool is_return(const zend_op *op)
{
	return op->opcode == ZEND_RETURN || op->opcode == ZEND_RETURN_BY_REF;
}

static bool is_others_builtin(const zend_internal_function *function)
{
	const zend_module_entry *module;

	ZEND_HASH_FOREACH_PTR(&module_registry, module)
	{
		if (module == function->module) {
			return module != fp_module && is_string(function->function_name);
		}
	}
	ZEND_HASH_FOREACH_END();
	return false;
}

/*
 * The function of a frame that has returned, or NULL. The number may have been read as its memory
 * was reused, so it must prove to be a declared function or a built-in: those last as long as the
 * request.
 */
static const zend_function *returned_function(uintptr_t number)
{
	const zend_function *function = (const zend_function *)number;

	if (!is_readable(function, sizeof(zend_op_array)) || !fp_names_is_lasting(function)) {
		return NULL;
	}
	if (function->type != ZEND_USER_FUNCTION) {
		return function->type == ZEND_INTERNAL_FUNCTION &&
		                       is_others_builtin(&function->internal_function)
		               ? function
		               : NULL;
	}
	const zend_op_array *code = &function->op_array;
	const zend_op *last =
		(const zend_op *)((uintptr_t)code->opcodes + (code->last - 1) * sizeof(zend_op));
	bool is_sound = is_readable(last, sizeof(*last)) && last->lineno >= code->line_start &&
	                last->lineno <= code->line_end && last->opcode <= ZEND_VM_LAST_OPCODE &&
	                is_string(code->function_name) && is_string(code->filename);
	return is_sound && fp_copies_original(function) == function ? function : NULL;
}

/* PHP saves its place at these, and they are over at once or run in a frame of their own. */
static bool is_brief(const zend_op *op)
{
	switch (op->opcode) {
	case ZEND_ASSIGN:
	case ZEND_ASSIGN_OBJ:
	case ZEND_ASSIGN_STATIC_PROP:
	case ZEND_DO_FCALL:
	case ZEND_DO_FCALL_BY_NAME:
	case ZEND_DO_ICALL:
	case ZEND_DO_UCALL:
	case ZEND_INCLUDE_OR_EVAL:
	case ZEND_RECV:
	case ZEND_RECV_INIT:
		return true;
	case ZEND_ASSIGN_OP:
		return op->extended_value != ZEND_CONCAT;
	default:
		return false;
	}
}

static const zend_op *jump_target(const zend_op *op)
{
	return op->opcode == ZEND_JMP                                ? OP_JMP_ADDR(op, op->op1)
	       : op->opcode == ZEND_JMPZ || op->opcode == ZEND_JMPNZ ? OP_JMP_ADDR(op, op->op2)
	                                                             : NULL;
}

static bool is_loop_step(const zend_op *op)
{
	return op->opcode == ZEND_PRE_INC || op->opcode == ZEND_PRE_DEC ||
	       op->opcode == ZEND_IS_SMALLER || op->opcode == ZEND_IS_SMALLER_OR_EQUAL;
}

/* The opcode that took the time after `saved`, which is brief; or with NULL, after the start. */
static const zend_op *next_work(const zend_op_array *code, const zend_op *saved)
{
	const zend_op *last = code->opcodes + code->last - 1;
	const zend_op *next = saved != NULL ? saved + 1 : code->opcodes;

	while (next < last && (next->opcode == ZEND_OP_DATA || next->opcode == ZEND_FREE ||
	                       next->opcode == ZEND_RECV || next->opcode == ZEND_RECV_INIT)) {
		next++;
	}
	next = FP_MIN(next, last);
	const zend_op *step = next;
	while (step < last && is_loop_step(step)) {
		step++;
	}
	const zend_op *target = jump_target(step);
	return target != NULL && target <= step ? target : next;
}

/* Whether PHP would have saved its place again before it left the line of `op`. */
static bool stays_on_line(const zend_op_array *code, const zend_op *op)
{
	const zend_op *last = code->opcodes + code->last - 1;
	const bool is_interpreted = !fp_jit_may_run(code);
	const uint32_t line = op->lineno;

	for (; op < last && op->lineno == line && !is_return(op); op++) {
		if (is_interpreted && (is_brief(op) || op->opcode == ZEND_ASSIGN_OP ||
		                       op->opcode == ZEND_ASSIGN_DIM)) {
			return true;
		}
	}
	return op == last || is_return(op) || op->opcode == ZEND_VERIFY_RETURN_TYPE;
}

/*
 * The opcode that a frame was running, or NULL. PHP saves its place only at opcodes that can fail
 * or call, so after a brief one the time belongs to what follows it.
 */
static const zend_op *running_opcode(const zend_op_array *code, uintptr_t opline)
{
	const zend_op *saved = fp_lines_opcode(code, opline);

	/* A new frame has the place of the last one that was at its address. */
	saved = saved != NULL && is_return(saved) ? NULL : saved;
	if (saved != NULL && !is_brief(saved)) {
		return saved;
	}
	const zend_op *next = next_work(code, saved);
	return stays_on_line(code, next) ? next : NULL;
}

/* The first jump from `op` on that leads back to `most` or before it; or NULL. */
static const zend_op *jump_back(const zend_op_array *code, const zend_op *op, const zend_op *most)
{
	const zend_op *end = FP_MIN(code->opcodes + code->last, op + MOST_OPCODES_SCANNED);

	for (; op < end; op++) {
		const zend_op *target = jump_target(op);
		if (target != NULL && target <= FP_MIN(op, most)) {
			return op;
		}
	}
	return NULL;
}

/*
 * Whether `op` can be what ran just before the safe point `safe`. A loop may never save its place,
 * and then `op` is left over from before it.
 */
static bool leads_to(const zend_op_array *code, const zend_op *op, const zend_op *safe)
{
	const zend_op *next_loop_end = jump_back(code, op, code->opcodes + code->last);

	if (safe > op && next_loop_end != NULL && next_loop_end < safe) {
		return false;
	}
	if (jump_back(code, op, op) == jump_back(code, safe, safe)) {
		return true;
	}
	/* The interpreter also stops at the jump that enters a loop, which leads to its test. */
	return safe > op && next_loop_end != NULL && safe > jump_target(next_loop_end) &&
	       !is_brief(safe) && !fp_jit_may_run(code);
}

/* Of the innermost frame that was seen. `call` is that frame if it still runs, or else NULL. */
static uint32_t own_line(const zend_op_array *code, uintptr_t opline, const zend_execute_data *call)
{
	const zend_op *op = running_opcode(code, opline);
	const zend_op *safe = call != NULL ? fp_lines_opcode(code, (uintptr_t)call->opline) : NULL;

	if (op != NULL && (safe == NULL || leads_to(code, op, safe))) {
		return op->lineno;
	}
	return safe != NULL ? safe->lineno : 0;
}

static uint32_t calling_line(const zend_op_array *code, uintptr_t opline)
{
	const zend_op *op = fp_lines_opcode(code, opline);

	return op != NULL ? op->lineno : 0;
}

/* How far below the top of the recorder's stack the frame is; or -1. */
static int find_running(const struct fp_recorder *recorder, const struct fp_seen_frame *frame)
{
	for (int depth = 0; depth < FP_FIRING_FRAMES && recorder->top - depth > recorder->root;
	     depth++) {
		if (recorder->top[-depth].mark == (frame->address | FP_CALL_FOUND) &&
		    (uintptr_t)((const zend_execute_data *)frame->address)->func ==
		            frame->function) {
			return depth;
		}
	}
	return -1;
}

uint32_t *fp_firing_rewind(struct fp_worker *worker, const struct fp_seen_frames *seen,
                           uint32_t *lines)
{
	struct fp_recorder *recorder = &worker->recorder;
	uint32_t at = 0;
	int depth = -1;

	while (at < seen->count && (depth = find_running(recorder, &seen->frames[at])) < 0) {
		at++;
	}
	if (depth < 0) {
		return lines;
	}
	const zend_execute_data *call = (const zend_execute_data *)seen->frames[at].address;
	const zend_function *function = call->func;
	recorder->top -= depth;
	for (lines += depth;; lines--, at--, call = NULL) {
		if (!ZEND_USER_CODE(function->type)) {
			*lines = 0;
		} else {
			*lines = at == 0 ? own_line(&function->op_array, seen->frames[at].opline,
			                            call)
			                 : calling_line(&function->op_array,
			                                seen->frames[at].opline);
		}
		/* The time of a closure that has returned goes to the line that called it. */
		function = at > 0 && recorder->top < recorder->deepest
		                   ? returned_function(seen->frames[at - 1].function)
		                   : NULL;
		if (function == NULL) {
			return lines;
		}
		fp_recorder_push(recorder,
		                 fp_stack_callee(worker, fp_names_key(worker, function), function),
		                 FP_CALL_FOUND);
	}
}
