/*
 * Marks, as PHP compiles it, the code that is not simply named as it was declared. Opcache keeps
 * the marks with the code, so other code pays nothing for them as it runs.
 */
#ifndef FP_AGENT_PHP_HOOKS_MARKS_H
#define FP_AGENT_PHP_HOOKS_MARKS_H

#include "agent/php/hooks/hooks.h"

/*
 * Generated code, and the functions that run WordPress's hooks, have this in `fn_flags`. The list
 * in zend_compile.h leaves it unused in each PHP that is named here.
 */
#define FP_ACC_RENAMED (PHP_VERSION_ID < 80600 ? 1U << 30 : 0)

#define FP_MARK_RUNS_HOOKS UINTPTR_MAX

/* As the module starts. If it is loaded later, nothing is marked. */
void fp_marks_install(void);

/* Whether it is do_action(), apply_filters() or one of their kin. */
FP_INLINE bool fp_marks_runs_hooks(const zend_function *function)
{
	return (function->common.fn_flags & FP_ACC_RENAMED) &&
	       (uintptr_t)function->op_array.reserved[fp_hooks.mark_slot] == FP_MARK_RUNS_HOOKS;
}

/* How many closures start before this one on its line; in a Blade template, in its file. */
FP_INLINE uint32_t fp_marks_earlier_closures(const zend_function *closure)
{
	return fp_hooks.mark_slot >= 0
	               ? (uint32_t)(uintptr_t)closure->op_array.reserved[fp_hooks.mark_slot]
	               : 0;
}

#endif
