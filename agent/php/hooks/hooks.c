#include "agent/php/hooks/hooks.h"

#include <Zend/zend_extensions.h>
#include <Zend/zend_system_id.h>
#include <php_ini.h>

#include "agent/php/hooks/observer.h"

struct fp_hooks fp_hooks;

/* Opcache may not have registered its settings yet, so these read the configuration itself. */
static const char *configured(const char *name, const char *fallback)
{
	char *value;

	return cfg_get_string(name, &value) == SUCCESS ? value : fallback;
}

static bool is_on(const char *name, const char *fallback)
{
	const char *value = configured(name, fallback);
	zend_string *text = zend_string_init(value, strlen(value), true);
	bool on = zend_ini_parse_bool(text);

	zend_string_release(text);
	return on;
}

bool fp_hooks_jit_is_possible(void)
{
	bool is_cli =
		strcmp(sapi_module.name, "cli") == 0 || strcmp(sapi_module.name, "phpdbg") == 0;
	const char *buffer = configured("opcache.jit_buffer_size", FP_PHP_DEFAULT_JIT_BUFFER);

	return is_on("opcache.enable", "1") && (!is_cli || is_on("opcache.enable_cli", "0")) &&
	       !is_on("opcache.file_cache_only", "0") &&
	       strcasecmp(configured("opcache.jit", FP_PHP_DEFAULT_JIT), "disable") != 0 &&
	       strtol(buffer, NULL, 0) != 0;
}

static void settle_on(enum fp_hook_kind kind, const char *reason)
{
	static const char *const names[] = {
		[FP_HOOKS_NONE] = "none",
		[FP_HOOKS_SWAPPED] = "swapped",
		[FP_HOOKS_OBSERVER] = "observer",
	};

	fp_hooks.kind = kind;
	fp_hooks.name = names[kind];
	fp_hooks.reason = reason;
}

static void choose(bool tracing, bool jit)
{
	if (!tracing) {
		settle_on(FP_HOOKS_NONE, "profiler.tracing is off");
	} else if (!php_during_module_startup()) {
		settle_on(FP_HOOKS_NONE, "loaded too late to see every call; load it from php.ini");
	} else if (fp_hooks.slot < 0) {
		settle_on(FP_HOOKS_NONE, "other extensions have taken all of PHP's resource slots");
	} else if (jit && fp_php_jit_breaks_observer()) {
		settle_on(FP_HOOKS_NONE, "this PHP's JIT can crash in an observed call; to trace, "
		                         "upgrade PHP or set opcache.jit=disable");
	} else if (FP_PHP_IS_THREAD_SAFE) {
		settle_on(FP_HOOKS_OBSERVER,
		          "PHP is thread-safe; profiler.tracing=0 removes the idle cost");
	} else if (jit) {
		settle_on(FP_HOOKS_OBSERVER,
		          "the JIT is on or can be turned on; opcache.jit=disable "
		          "or profiler.tracing=0 removes the idle cost");
	} else {
		settle_on(FP_HOOKS_SWAPPED, "they are set only while tracing");
	}
}

void fp_hooks_choose(bool tracing)
{
	bool jit = fp_hooks_jit_is_possible();

	fp_hooks.slot = zend_get_resource_handle("profiler");
	fp_hooks.can_swap =
		php_during_module_startup() && fp_hooks.slot >= 0 && !jit && !FP_PHP_IS_THREAD_SAFE;
	choose(tracing, jit);
	if (fp_hooks.kind == FP_HOOKS_OBSERVER) {
		fp_observer_register();
	}
	/* Code compiled for swapping differs, so it needs a file cache of its own. */
	if (fp_hooks.kind == FP_HOOKS_SWAPPED) {
		zend_add_system_entropy("profiler", "swapped hooks", NULL, 0);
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
