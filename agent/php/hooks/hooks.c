#include "agent/php/hooks/hooks.h"

#include <Zend/zend_extensions.h>
#include <php_ini.h>

#include "agent/php/hooks/jit.h"
#include "agent/php/hooks/marks.h"

struct fp_hooks fp_hooks;

/* A thread-safe PHP has one thread all the same, unless its server or an extension starts more. */
static bool may_have_threads(void)
{
	static const char *const single_threaded[] = {"cli", "cli-server", "cgi-fcgi", "fpm-fcgi"};
	static const char *const extensions[] = {"parallel", "pmmpthread", "swoole"};
	bool has_threads = FP_PHP_IS_THREAD_SAFE;

	for (size_t i = 0; i < FP_COUNT_OF(single_threaded); i++) {
		has_threads &= strcmp(sapi_module.name, single_threaded[i]) != 0;
	}
	for (size_t i = 0; i < FP_COUNT_OF(extensions); i++) {
		has_threads |= FP_PHP_IS_THREAD_SAFE &&
		               zend_hash_str_exists(&module_registry, extensions[i],
		                                    strlen(extensions[i]));
	}
	return has_threads;
}

/* Hooks that are set for good switch the JIT off, which only profiler.tracing=1 may do. */
static bool asks_for_traces(const struct fp_settings *settings)
{
	return cfg_get_entry(ZEND_STRL("profiler.tracing")) != NULL ||
	       ((settings->enabled || settings->trace_one_in > 0) && !fp_jit_is_possible());
}

/* NULL if there is none. */
static const char *obstacle(const struct fp_settings *settings)
{
	if (!settings->tracing) {
		return "profiler.tracing is off";
	}
	if (!php_during_module_startup()) {
		return "loaded too late to see every call; load it from php.ini";
	}
	if (fp_hooks.slot < 0) {
		return "other extensions have taken all of PHP's resource slots";
	}
	if (ZEND_USE_ABS_JMP_ADDR) {
		return "this PHP is built for 32 bits";
	}
	if (may_have_threads() && !asks_for_traces(settings)) {
		return "PHP runs in threads; profiler.tracing=1 in php.ini turns traces on, but "
		       "slows "
		       "every request by several percent and switches the JIT off";
	}
	return NULL;
}

void fp_hooks_choose(const struct fp_settings *settings)
{
	fp_hooks = (struct fp_hooks){.slot = zend_get_resource_handle("profiler")};
	fp_marks_install();
	fp_hooks.reason = obstacle(settings);
	fp_hooks.can_trace = fp_hooks.reason == NULL;
	fp_hooks.are_permanent = fp_hooks.can_trace && may_have_threads();
	/* The JIT would compile a wrapper's address into code that other processes run. */
	fp_hooks.wraps_builtins = !FP_PHP_INTERRUPTS_INTERNALS && php_during_module_startup() &&
	                          fp_hooks.slot >= 0 && !fp_jit_is_possible() &&
	                          !may_have_threads();
	if (fp_hooks.are_permanent) {
		fp_hooks.name = "permanent";
		fp_hooks.reason =
			"PHP runs in threads, which share them; profiler.tracing=0 removes "
			"their cost and allows the JIT";
	} else if (fp_hooks.can_trace) {
		fp_hooks.name = "on demand";
		fp_hooks.reason = "they are set only while tracing";
	} else {
		fp_hooks.name = "none";
	}
}

void fp_hooks_wrap(const char *function, zif_handler wrapper, zif_handler *original)
{
	zend_function *found =
		zend_hash_str_find_ptr(CG(function_table), function, strlen(function));

	if (found != NULL && found->type == ZEND_INTERNAL_FUNCTION) {
		*original = found->internal_function.handler;
		found->internal_function.handler = wrapper;
	}
}

void fp_hooks_wrap_function(zend_function *function, zif_handler wrapper)
{
	function->internal_function.reserved[fp_hooks.slot] =
		(void *)function->internal_function.handler;
	function->internal_function.handler = wrapper;
}
