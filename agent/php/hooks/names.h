/* From PHP's functions to frames. */
#ifndef FP_AGENT_PHP_HOOKS_NAMES_H
#define FP_AGENT_PHP_HOOKS_NAMES_H

#include "agent/php/hooks/describe.h"
#include "agent/php/hooks/marks.h"

#define FP_UNSTEADY_FUNCTION                                                                       \
	(ZEND_ACC_CLOSURE | ZEND_ACC_GENERATOR | ZEND_ACC_NEVER_CACHE |                            \
	 ZEND_ACC_CALL_VIA_TRAMPOLINE)

/* Keys that are no function's address. */
#define FP_KEY_GC (FP_OVERFLOW_KEY + 1)
#define FP_KEY_COMPILE (FP_OVERFLOW_KEY + 2)
#define FP_KEY_MISSED (FP_OVERFLOW_KEY + 3)

/* False for trampolines, the engine's stand-ins, the making of a generator and our own functions.
 */
FP_INLINE bool fp_names_is_shown(const zend_execute_data *call)
{
	const zend_function *function = call->func;

	if (function == NULL || (function->common.fn_flags & ZEND_ACC_CALL_VIA_TRAMPOLINE)) {
		return false;
	}
	if (function->type == ZEND_INTERNAL_FUNCTION) {
		return function->common.function_name != NULL &&
		       function->internal_function.module != fp_module;
	}
	return !(function->common.fn_flags & ZEND_ACC_GENERATOR) ||
	       (ZEND_CALL_INFO(call) & ZEND_CALL_GENERATOR);
}

uint64_t fp_names_unsteady_key(const struct fp_worker *worker, const zend_function *function);

/* Whether the function is never freed, and each call of it runs from its start to its end. */
FP_INLINE bool fp_names_is_lasting(const zend_function *function)
{
	return !(function->common.fn_flags & FP_UNSTEADY_FUNCTION) &&
	       function->common.function_name != NULL;
}

/* Whether it also goes by its own name, and so needs no special care. */
FP_INLINE bool fp_names_is_steady(const zend_function *function)
{
	return !(function->common.fn_flags & (FP_UNSTEADY_FUNCTION | FP_ACC_RENAMED)) &&
	       function->common.function_name != NULL;
}

/*
 * A number that means this function, and no other, until the PHP request ends: the address of a
 * steady one. The function must not be a private copy.
 */
FP_INLINE uint64_t fp_names_key(const struct fp_worker *worker, const zend_function *function)
{
	return fp_names_is_steady(function) ? (uintptr_t)function
	                                    : fp_names_unsteady_key(worker, function);
}

/* The WordPress hook that a call of `function` runs, or NULL. */
FP_INLINE zend_string *fp_names_hook(const zend_function *function, const zend_execute_data *call)
{
	const zval *hook = ZEND_CALL_ARG(call, 1);

	return fp_marks_runs_hooks(function) && ZEND_CALL_NUM_ARGS(call) > 0 &&
	                       Z_TYPE_P(hook) == IS_STRING
	               ? Z_STR_P(hook)
	               : NULL;
}

/* Most hooks have none, and a trace that named those too would be far larger. */
bool fp_names_has_listener(zend_string *hook);

/* The key of the function with `key` while it runs `hook`. */
uint64_t fp_names_hook_key(uint64_t key, const zend_string *hook);

/*
 * Adds a frame for `key`: of `function`, or if that is NULL, of the engine's key. `hook` is the one
 * that the key was made with, or NULL.
 */
uint32_t fp_names_add(struct fp_worker *worker, uint64_t key, const zend_function *function,
                      const zend_string *hook);

/* The same, or FP_NONE if that would take long enough to show in a trace. */
uint32_t fp_names_add_quickly(struct fp_worker *worker, uint64_t key,
                              const zend_function *function);

/* Most frames get their names only now. It must come before a snapshot, in the same request. */
void fp_names_settle(struct fp_worker *worker);

/* The name of a class: for an anonymous one, `Parent@anonymous:FILE:LINE`. */
void fp_names_write_class(struct fp_worker *worker, struct fp_buffer *out,
                          const zend_class_entry *class);

/* For describe.h, on PHP's thread. */
struct fp_namer fp_names_namer(struct fp_worker *worker);

/* The application's root, which is found when a request first needs it. */
const struct fp_root *fp_names_root(struct fp_worker *worker);

/* A file's name relative to the application's root. */
struct fp_bytes fp_names_file(struct fp_worker *worker, const char *file, size_t size);

#endif
