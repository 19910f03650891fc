/* Which kind of call hook this process uses. It is chosen once, as the module starts. */
#ifndef FP_AGENT_PHP_HOOKS_HOOKS_H
#define FP_AGENT_PHP_HOOKS_HOOKS_H

#include "agent/php/worker.h"

enum fp_hook_kind {
	FP_HOOKS_NONE,
	FP_HOOKS_SWAPPED,  /* swapped.c: free until a request is traced */
	FP_HOOKS_OBSERVER, /* observer.c: safe under the JIT and with threads */
};

struct fp_hooks {
	enum fp_hook_kind kind;
	const char *name;
	const char *reason;
	bool can_swap; /* the hook on internal functions, which samples need even with no tracing */
	int slot;      /* ours in each function and fiber; negative if PHP had none left */
};

extern __attribute__((visibility("hidden"))) struct fp_hooks fp_hooks;

void fp_hooks_choose(bool tracing);

/* `opcache.jit=off` with a buffer counts: a pool or a script can still turn it on. */
bool fp_hooks_jit_is_possible(void);

/* Replaces the handler of an internal function, if it exists, and keeps the old one. */
void fp_hooks_wrap(const char *function, zif_handler wrapper, zif_handler *original);

/* The same for one of many. The old handler stays in the function, and in each copy of it. */
void fp_hooks_wrap_function(zend_function *function, zif_handler wrapper);

/* That old handler, or NULL. */
FP_INLINE zif_handler fp_hooks_original(const zend_function *function)
{
	return (zif_handler)function->internal_function.reserved[fp_hooks.slot];
}

#endif
