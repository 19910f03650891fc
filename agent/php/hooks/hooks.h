/* Whether and how this process can trace, settled as the module starts; and function wrappers. */
#ifndef FP_AGENT_PHP_HOOKS_HOOKS_H
#define FP_AGENT_PHP_HOOKS_HOOKS_H

#include "agent/php/worker.h"

struct fp_hooks {
	bool can_trace;
	bool are_permanent;  /* threads share the hooks, so they are set for good */
	bool wraps_builtins; /* for samples, rather than hooking them for good */
	const char *name;    /* these two are for phpinfo() */
	const char *reason;
	int slot;      /* ours in each function and fiber; negative if PHP had none left */
	int mark_slot; /* the same, for marks.h */
};

extern __attribute__((visibility("hidden"))) struct fp_hooks fp_hooks;

void fp_hooks_choose(const struct fp_settings *settings);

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
