#include "agent/php/hooks/copies.h"

#include <Zend/zend_closures.h>

#include "agent/php/hooks/jit.h"

#define BUCKET_BITS 14
#define ALIGNMENT 16
#define OPCODES_AHEAD 48
#define FUNCTION_ROOM ZEND_MM_ALIGNED_SIZE_EX(sizeof(zend_function), ALIGNMENT)

/* One for each piece of shared code that has been looked at. */
struct fp_copy {
	const void *key; /* a declared function, or the opcodes of a closure or a file */
	struct fp_copy *chain;
	zend_op *opcodes; /* NULL if the code makes no call that would go unseen */
	zval *literals;
	uintptr_t stretch; /* in which it was last looked at */
};

/*
 * A frame finds its catch and finally blocks through its function, so that must be a copy too. Each
 * closure object and each inclusion of a file has its own, which other frames may be running. So
 * such a call borrows a copy for as long as it runs.
 */
struct fp_loan {
	zend_function function;
	struct fp_loan *next;    /* among the spare ones, or those of a suspended fiber */
	zend_execute_data *call; /* while its fiber is suspended */
	bool holds_closure;      /* in place of the frame */
};

void fp_copies_prepare(struct fp_worker *worker)
{
	struct fp_region *region = &worker->copies.region;

	if (region->memory == NULL) {
		region->used_bytes = FP_MAX_COPY_BYTES;
		region->used_bytes = fp_region_map(region) ? FP_MAX_COPY_BYTES : 0;
	}
}

void *fp_copies_allocate(struct fp_worker *worker, size_t size)
{
	struct fp_copies *copies = &worker->copies;
	const struct fp_region *region = &copies->region;

	size = ZEND_MM_ALIGNED_SIZE_EX(size, ALIGNMENT);
	if (size > region->used_bytes - copies->used_bytes) {
		return NULL;
	}
	copies->used_bytes += size;
	copies->has_pages = true;
	return region->memory + copies->used_bytes - size;
}

void fp_copies_reset(struct fp_worker *worker, bool keep_pages)
{
	struct fp_copies *copies = &worker->copies;

	copies->stretch = 0;
	if (copies->has_pages) {
		if (!keep_pages) {
			fp_region_release(&copies->region);
		}
		*copies = (struct fp_copies){.region = copies->region, .has_pages = keep_pages};
	}
}

void fp_copies_finish(struct fp_worker *worker)
{
	fp_region_finish(&worker->copies.region);
}

FP_INLINE bool skips_hooks(const zend_op *op)
{
	return op->opcode == ZEND_DO_ICALL || op->opcode == ZEND_DO_UCALL ||
	       op->opcode == ZEND_DO_FCALL_BY_NAME;
}

FP_INLINE void make_visible(zend_op *op)
{
	op->opcode = ZEND_DO_FCALL;
	zend_vm_set_opcode_handler(op);
}

/* Its slot keeps the stretch in which it was last looked at, plus one. */
static void change_in_place(const struct fp_worker *worker, zend_op_array *code)
{
	if ((uintptr_t)code->reserved[fp_hooks.slot] != worker->copies.stretch + 1) {
		code->reserved[fp_hooks.slot] = (void *)(worker->copies.stretch + 1);
		fp_php_forget_quick_getters(code);
		for (zend_op *op = code->opcodes; op < code->opcodes + code->last; op++) {
			if (skips_hooks(op)) {
				make_visible(op);
			}
		}
	}
}

static struct fp_copy **bucket_of(const struct fp_copies *copies, const void *key)
{
	return &copies->buckets[(uintptr_t)key * FP_HASH_MULTIPLIER >> (64 - BUCKET_BITS)];
}

/* The code is far from the cache. Asked for at once, its lines come together. */
FP_INLINE void prefetch_code(const zend_op_array *code)
{
	__builtin_prefetch(code->literals);
	for (uint32_t i = 0; i < FP_MIN(code->last, OPCODES_AHEAD); i += 2) {
		__builtin_prefetch(&code->opcodes[i]);
	}
}

void fp_copies_prefetch(const struct fp_worker *worker, const zend_function *function)
{
	if (worker->copies.buckets != NULL) {
		__builtin_prefetch(bucket_of(&worker->copies, function));
		prefetch_code(&function->op_array);
	}
}

static bool needs_copy(const zend_op_array *code)
{
	prefetch_code(code);
	for (uint32_t i = 0; i < code->last; i++) {
		if (skips_hooks(&code->opcodes[i])) {
			return true;
		}
	}
	return fp_jit_may_run(code);
}

/* Jumps and constants are relative to their opcode, so only the constants need a new offset. */
static bool copy_opcodes(struct fp_worker *worker, const zend_op_array *code, struct fp_copy *copy)
{
	const size_t literal_bytes = (size_t)code->last_literal * sizeof(zval);
	/* A declared function's own copy comes first. */
	const size_t room = copy->key == code ? FUNCTION_ROOM : 0;
	char *memory =
		fp_copies_allocate(worker, room + code->last * sizeof(zend_op) + literal_bytes);

	if (memory == NULL) {
		return false;
	}
	zend_op *opcodes = (zend_op *)(memory + room);
	copy->opcodes = opcodes;
	copy->literals = (zval *)(opcodes + code->last);
	if (literal_bytes > 0) {
		memcpy(copy->literals, code->literals, literal_bytes);
	}
	const bool resets_all = fp_jit_may_hide_handlers(code);
	const uint32_t shift = (uint32_t)(((uintptr_t)copy->literals - (uintptr_t)opcodes) -
	                                  ((uintptr_t)code->literals - (uintptr_t)code->opcodes));
	memcpy(opcodes, code->opcodes, code->last * sizeof(zend_op));
	for (zend_op *op = opcodes; op < opcodes + code->last; op++) {
		op->op1.constant += op->op1_type == IS_CONST ? shift : 0;
		op->op2.constant += op->op2_type == IS_CONST ? shift : 0;
		if (skips_hooks(op)) {
			make_visible(op);
		} else if (FP_UNLIKELY(resets_all || fp_jit_may_handle(op))) {
			zend_vm_set_opcode_handler(op);
		}
	}
	return true;
}

static void copy_function(zend_function *to, zend_function *original, const struct fp_copy *copy)
{
	zend_op_array *code = &original->op_array;

	/* PHP would make these at their first use, and then only the copy would know of them. */
	if (code->static_variables != NULL && !(code->fn_flags & ZEND_ACC_IMMUTABLE) &&
	    ZEND_MAP_PTR_GET(code->static_variables_ptr) == NULL) {
		ZEND_MAP_PTR_SET(code->static_variables_ptr,
		                 zend_array_dup(code->static_variables));
	}
	to->op_array = *code;
	to->op_array.opcodes = copy->opcodes;
	to->op_array.literals = copy->literals;
	to->op_array.reserved[fp_hooks.slot] = original;
	fp_jit_disown(&to->op_array);
}

static struct fp_copy *refresh(const struct fp_copies *copies, struct fp_copy *copy,
                               const zend_op_array *code)
{
	if (FP_UNLIKELY(copy->stretch != copies->stretch)) {
		copy->stretch = copies->stretch;
		fp_php_forget_quick_getters(code);
	}
	return copy;
}

static struct fp_copy *find_or_add(struct fp_worker *worker, const void *key,
                                   const zend_op_array *code)
{
	struct fp_copies *copies = &worker->copies;

	if (FP_UNLIKELY(copies->buckets == NULL)) {
		const size_t size = sizeof(struct fp_copy *) << BUCKET_BITS;
		copies->buckets = fp_copies_allocate(worker, size);
		if (copies->buckets == NULL) {
			return NULL;
		}
		memset((void *)copies->buckets, 0, size);
	}
	struct fp_copy **bucket = bucket_of(copies, key);
	for (struct fp_copy *known = *bucket; known != NULL; known = known->chain) {
		if (known->key == key) {
			return refresh(copies, known, code);
		}
	}
	struct fp_copy *copy = fp_copies_allocate(worker, sizeof(*copy));
	if (copy == NULL) {
		return NULL;
	}
	*copy = (struct fp_copy){.key = key, .chain = *bucket};
	if (needs_copy(code) && !copy_opcodes(worker, code, copy)) {
		return NULL;
	}
	if (key == code && copy->opcodes != NULL) {
		copy_function((zend_function *)copy->opcodes - 1, (zend_function *)code, copy);
	}
	*bucket = copy;
	return refresh(copies, copy, code);
}

zend_function *fp_copies_find(struct fp_worker *worker, zend_function *function)
{
	if (function->op_array.refcount != NULL) {
		change_in_place(worker, &function->op_array);
		return function;
	}
	struct fp_copy *copy = find_or_add(worker, function, &function->op_array);
	if (copy == NULL || copy->opcodes == NULL) {
		return copy != NULL ? function : NULL;
	}
	return (zend_function *)copy->opcodes - 1;
}

static void switch_code(zend_execute_data *call, zend_function *to)
{
	const zend_op_array *from = &call->func->op_array;
	/* A generator can be resumed with an exception. */
	const zend_op **place = call->opline->opcode == ZEND_HANDLE_EXCEPTION
	                                ? &EG(opline_before_exception)
	                                : &call->opline;
	uintptr_t offset = (uintptr_t)*place - (uintptr_t)from->opcodes;

	if (offset < from->last * sizeof(zend_op)) {
		*place = (const zend_op *)((uintptr_t)to->op_array.opcodes + offset);
	}
	call->func = to;
}

/* PHP finds a closure's object just before its function, so a loan must not pass for a closure. */
static void start_loan(zend_execute_data *call, struct fp_loan *loan)
{
	ZEND_DEL_CALL_FLAG(call, ZEND_CALL_CLOSURE);
	switch_code(call, &loan->function);
}

static void end_loan(zend_execute_data *call, struct fp_loan *loan)
{
	ZEND_ADD_CALL_FLAG(call, loan->holds_closure ? ZEND_CALL_CLOSURE : 0);
	switch_code(call, loan->function.op_array.reserved[fp_hooks.slot]);
}

static bool lend(struct fp_worker *worker, zend_execute_data *call, const struct fp_copy *copy,
                 struct fp_move *move)
{
	struct fp_loan *loan = worker->copies.spare_loans;

	if (copy == NULL || copy->opcodes == NULL) {
		return copy != NULL;
	}
	if (loan != NULL) {
		worker->copies.spare_loans = loan->next;
	} else if ((loan = fp_copies_allocate(worker, sizeof(*loan))) == NULL) {
		return false;
	}
	copy_function(&loan->function, call->func, copy);
	loan->function.common.fn_flags &= ~(ZEND_ACC_CLOSURE | ZEND_ACC_FAKE_CLOSURE);
	loan->holds_closure = ZEND_CALL_INFO(call) & ZEND_CALL_CLOSURE;
	*move = (struct fp_move){call->func, &loan->function, loan};
	start_loan(call, loan);
	return true;
}

static bool is_declared(const zend_function *function)
{
	return function->common.function_name != NULL &&
	       !(function->common.fn_flags & (ZEND_ACC_CLOSURE | ZEND_ACC_NEVER_CACHE));
}

bool fp_copies_move(struct fp_worker *worker, zend_execute_data *call, struct fp_move *move)
{
	zend_function *function = call->func;

	*move = (struct fp_move){0};
	if (fp_copies_original(function) != function) {
		return true;
	}
	if (function->op_array.refcount == NULL && !is_declared(function)) {
		const zend_op_array *code = &function->op_array;
		return lend(worker, call, find_or_add(worker, code->opcodes, code), move);
	}
	zend_function *copy = fp_copies_find(worker, function);
	if (copy != NULL && copy != function) {
		*move = (struct fp_move){function, copy, NULL};
		switch_code(call, copy);
	}
	return copy != NULL;
}

bool fp_copies_move_closure(struct fp_worker *worker, zend_execute_data *call, void **code,
                            struct fp_move *move)
{
	zend_op_array *original = &call->func->op_array;

	move->loan = NULL;
	if (original->refcount != NULL) {
		change_in_place(worker, original);
		return true;
	}
	if (*code == NULL) {
		*code = find_or_add(worker, original->opcodes, original);
	}
	return lend(worker, call, *code, move);
}

static void keep_spare(struct fp_worker *worker, struct fp_loan *loan)
{
	loan->next = worker->copies.spare_loans;
	worker->copies.spare_loans = loan;
}

void fp_copies_move_back(struct fp_worker *worker, zend_execute_data *call,
                         const struct fp_move *move)
{
	if (move->loan != NULL) {
		end_loan(call, move->loan);
		keep_spare(worker, move->loan);
	} else if (move->original != NULL) {
		switch_code(call, move->original);
	}
}

void fp_copies_release(struct fp_worker *worker, const struct fp_move *move)
{
	if (move->loan == NULL) {
		return;
	}
	bool is_generators = FP_PHP_GENERATOR_HOLDS_CLOSURE &&
	                     (move->original->common.fn_flags & ZEND_ACC_GENERATOR);
	bool holds_closure = move->loan->holds_closure && !is_generators;

	keep_spare(worker, move->loan);
	if (holds_closure) {
		OBJ_RELEASE(ZEND_CLOSURE_OBJECT(move->original));
	}
}

struct fp_loan *fp_copies_suspend(zend_execute_data *call)
{
	struct fp_loan *loans = NULL;

	for (; call != NULL && !fp_php_is_fiber_bottom(call); call = call->prev_execute_data) {
		const zend_function *original =
			call->func != NULL ? fp_copies_original(call->func) : NULL;
		if (original != call->func && (original->common.fn_flags & ZEND_ACC_CLOSURE)) {
			struct fp_loan *loan = (struct fp_loan *)call->func;
			end_loan(call, loan);
			loan->call = call;
			loan->next = loans;
			loans = loan;
		}
	}
	return loans;
}

void fp_copies_resume(struct fp_loan *loans)
{
	for (; loans != NULL; loans = loans->next) {
		start_loan(loans->call, loans);
	}
}
