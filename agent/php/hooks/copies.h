/*
 * Private copies of PHP code, in which every call passes through the hooks.
 *
 * PHP compiles most calls to opcodes that look at no hook, and opcache shares that code between
 * processes. It is never changed: a watched call is moved to a copy instead. Code that opcache does
 * not hold is the request's own, and is changed in place. Copies last for the PHP request.
 */
#ifndef FP_AGENT_PHP_HOOKS_COPIES_H
#define FP_AGENT_PHP_HOOKS_COPIES_H

#include "agent/php/hooks/hooks.h"

/* What a call that has been moved to a copy needs to move back. */
struct fp_move {
	zend_function *original; /* NULL if it was not moved */
	zend_function *copy;
	struct fp_loan *loan; /* for a closure or a file */
};

/* The function that `function` is a copy of, or else itself. */
FP_INLINE const zend_function *fp_copies_original(const zend_function *function)
{
	const zend_op_array *code = &function->op_array;
	bool is_copy = ZEND_USER_CODE(function->type) && fp_hooks.slot >= 0 &&
	               code->refcount == NULL && code->reserved[fp_hooks.slot] != NULL;

	return is_copy ? code->reserved[fp_hooks.slot] : function;
}

/*
 * What a watched call of a declared function runs: its copy, or itself if it needs none. NULL if
 * there is no room.
 */
zend_function *fp_copies_find(struct fp_worker *worker, zend_function *function);

/* Starts to fetch what fp_copies_find() will read for a function that is new to it. */
void fp_copies_prefetch(const struct fp_worker *worker, const zend_function *function);

/*
 * Moves a call that is about to run its first opcode to what fp_copies_find() gave. A copy is
 * usually far from the cache, so its opcodes lie right after it, where no pointer need be read.
 */
FP_INLINE void fp_copies_enter(zend_execute_data *call, zend_function *copy)
{
	const uintptr_t shift = (uintptr_t)(copy + 1) - (uintptr_t)call->func->op_array.opcodes;

	__builtin_prefetch(&copy->op_array.last_var);
	call->opline =
		(const zend_op *)((uintptr_t)call->opline + (copy != call->func ? shift : 0));
	call->func = copy;
}

/* Moves any call that is not inside an opcode. False if there is no room. */
bool fp_copies_move(struct fp_worker *worker, zend_execute_data *call, struct fp_move *move);

/*
 * The same for a new call of a closure. `code` starts as NULL, and can be kept
 * for later calls of any closure with the same opcodes, to spare them the search.
 */
bool fp_copies_move_closure(struct fp_worker *worker, zend_execute_data *call, void **code,
                            struct fp_move *move);

/* After a moved generator has yielded: it waits in the original code. */
void fp_copies_move_back(struct fp_worker *worker, zend_execute_data *call,
                         const struct fp_move *move);

/* After a moved call has ended, and its frame may be gone. This can run destructors. */
void fp_copies_release(struct fp_worker *worker, const struct fp_move *move);

/*
 * While PHP looks at running frames, as its garbage collector does in a suspended fiber, closures
 * must be their own selves. This puts those back from `call` to the start of its fiber, and returns
 * what fp_copies_resume() needs to undo it.
 */
struct fp_loan *fp_copies_suspend(zend_execute_data *call);
void fp_copies_resume(struct fp_loan *loans);

/* Maps the memory for copies, if that is still to do. */
void fp_copies_prepare(struct fp_worker *worker);

/* Memory that lasts as long as the copies do, or NULL. */
void *fp_copies_allocate(struct fp_worker *worker, size_t size);

/* Forgets all copies, as a PHP request starts. `keep_pages` is for when more are expected. */
void fp_copies_reset(struct fp_worker *worker, bool keep_pages);
void fp_copies_finish(struct fp_worker *worker);

#endif
