/* PHP's headers, and what differs between the versions that we support. */
#ifndef FP_AGENT_PHP_COMPAT_H
#define FP_AGENT_PHP_COMPAT_H

#ifndef ZEND_ENABLE_STATIC_TSRMLS_CACHE
#define ZEND_ENABLE_STATIC_TSRMLS_CACHE 1
#endif

#include <php.h>

#include <SAPI.h>
#include <Zend/zend_exceptions.h>
#include <Zend/zend_fibers.h>
#include <Zend/zend_generators.h>
#include <Zend/zend_observer.h>
#include <Zend/zend_vm.h>
#include <php_main.h>

#include "proto/bytes.h"

#if PHP_VERSION_ID < 80200
#error "The profiler needs PHP 8.2 or later"
#endif

#ifdef ZTS
ZEND_TSRMLS_CACHE_EXTERN()
#define FP_PHP_IS_THREAD_SAFE true
#else
#define FP_PHP_IS_THREAD_SAFE false
#endif

/* Before this, an interrupt is served only once an internal function's frame is gone. */
#define FP_PHP_INTERRUPTS_INTERNALS (PHP_VERSION_ID >= 80400)

/* From PHP 8.4 a generator keeps its closure alive; before, its frame does. */
#define FP_PHP_GENERATOR_HOLDS_CLOSURE (PHP_VERSION_ID >= 80400)

/* See fp_jit_make_interruptible(). */
#define FP_PHP_TRACING_JIT_LOSES_REGISTERS (PHP_VERSION_ID >= 80400)

#define FP_PHP_HAS_PROPERTY_HOOKS (PHP_VERSION_ID >= 80400)

/* Where a property was read with no call hook set, PHP goes on calling its `get` hook directly. */
static inline void fp_php_forget_quick_getters(const zend_op_array *code)
{
#if FP_PHP_HAS_PROPERTY_HOOKS
	char *cache = (char *)RUN_TIME_CACHE(code);

	for (uint32_t i = 0; cache != NULL && i < code->last; i++) {
		const zend_op *op = &code->opcodes[i];
		if ((op->opcode == ZEND_FETCH_OBJ_R || op->opcode == ZEND_FETCH_OBJ_FUNC_ARG) &&
		    op->op2_type == IS_CONST) {
			uintptr_t *offset = (uintptr_t *)(cache + (op->extended_value &
			                                           ~ZEND_FETCH_OBJ_FLAGS)) +
			                    1;
			if (IS_HOOKED_PROPERTY_OFFSET(*offset)) {
				*offset &= ~(uintptr_t)ZEND_PROPERTY_HOOK_SIMPLE_GET_BIT;
			}
		}
	}
#endif
}

static inline bool fp_php_runs_user_code(const zend_execute_data *call)
{
	return call->func != NULL && ZEND_USER_CODE(call->func->type);
}

/* The frame that PHP puts under a fiber's first call. */
static inline bool fp_php_is_fiber_bottom(const zend_execute_data *call)
{
	return call->func != NULL && call->func->type == ZEND_INTERNAL_FUNCTION &&
	       call->func->common.function_name == NULL;
}

/* While generators delegate, PHP runs only the innermost, with this stand-in for the rest. */
static inline bool fp_php_is_delegation(const zend_execute_data *call)
{
	return call->func == NULL && Z_TYPE(call->This) == IS_OBJECT &&
	       Z_OBJCE(call->This) == zend_ce_generator;
}

/* The tail-call VM crashes on an interrupt (php-src pull requests 21922 and 22265). */
static inline bool fp_php_breaks_on_interrupt(void)
{
#if PHP_VERSION_ID >= 80500
	return zend_vm_kind() == ZEND_VM_KIND_TAILCALL && php_version_id() < 80508;
#else
	return false;
#endif
}

#if PHP_VERSION_ID >= 80400
#define FP_PHP_DEFAULT_JIT "disable"
#define FP_PHP_DEFAULT_JIT_BUFFER "64M"
#else
#define FP_PHP_DEFAULT_JIT "tracing"
#define FP_PHP_DEFAULT_JIT_BUFFER "0"
#endif

static inline const zend_string *fp_php_class_comment(const zend_class_entry *class)
{
#if PHP_VERSION_ID >= 80400
	return class->doc_comment;
#else
	return class->info.user.doc_comment;
#endif
}

/* A C stack, which grows down from `base`. */
struct fp_c_stack {
	uintptr_t base;
	size_t size;
};

static inline struct fp_c_stack fp_php_fiber_stack(const zend_fiber_context *context)
{
#if PHP_VERSION_ID >= 80300
	uintptr_t base = (uintptr_t)zend_fiber_stack_base(context->stack);
	return (struct fp_c_stack){base, base - (uintptr_t)zend_fiber_stack_limit(context->stack)};
#else
	/* The start of PHP 8.2's private struct. */
	const struct {
		uintptr_t low;
		size_t size;
	} *stack = (const void *)context->stack;
	return (struct fp_c_stack){stack->low + stack->size, stack->size};
#endif
}

/* Tells PHP's own check for overflow that this stack is now in use. */
static inline void fp_php_use_fiber_stack(const zend_fiber_context *context)
{
#if PHP_VERSION_ID >= 80300 && defined(ZEND_CHECK_STACK_LIMIT)
	EG(stack_base) = zend_fiber_stack_base(context->stack);
	EG(stack_limit) = zend_fiber_stack_limit(context->stack);
#endif
}

/* The address below which PHP throws on the main stack, or 0. */
static inline uintptr_t fp_php_stack_limit(void)
{
#if PHP_VERSION_ID >= 80300 && defined(ZEND_CHECK_STACK_LIMIT)
	return (uintptr_t)EG(stack_limit);
#else
	return 0;
#endif
}

static inline struct fp_bytes fp_php_bytes(const zend_string *text)
{
	return (struct fp_bytes){(const uint8_t *)ZSTR_VAL(text), ZSTR_LEN(text)};
}

/* Not a named function that is passed around as one. */
static inline bool fp_php_is_closure(const zend_function *function)
{
	return (function->common.fn_flags & (ZEND_ACC_CLOSURE | ZEND_ACC_FAKE_CLOSURE)) ==
	       ZEND_ACC_CLOSURE;
}

#endif
