/* The extension as PHP sees it: how it starts and ends, and phpinfo(). */
#include "agent/php/api/api.h"

#include <ext/standard/info.h>
#include <pthread.h>

#include "agent/php/counters/allocations.h"
#include "agent/php/counters/counters.h"
#include "agent/php/counters/heap.h"
#include "agent/php/counters/xdebug.h"
#include "agent/php/failures/failures.h"
#include "agent/php/frameworks/frameworks.h"
#include "agent/php/frameworks/route.h"
#include "agent/php/heap_triggers.h"
#include "agent/php/hooks/builtins.h"
#include "agent/php/hooks/calls.h"
#include "agent/php/hooks/copies.h"
#include "agent/php/hooks/engine.h"
#include "agent/php/hooks/jit.h"
#include "agent/php/hooks/sampler.h"
#include "agent/php/interrupt.h"
#include "agent/php/pcntl.h"
#include "agent/php/request.h"
#include "agent/php/running/running.h"
#include "agent/php/servers/overlap.h"
#include "agent/php/servers/servers.h"
#include "agent/php/settings.h"
#include "agent/php/signals.h"
#include "agent/php/spans/spans.h"
#include "agent/php/web.h"
#include "proto/version.h"

ZEND_DECLARE_MODULE_GLOBALS(profiler)
#ifdef ZTS
ZEND_TSRMLS_CACHE_DEFINE()
#endif

const zend_module_entry *fp_module;

static bool stays_off; /* no hook is set, and no request is recorded */
static pthread_once_t installed = PTHREAD_ONCE_INIT;
static _Thread_local struct fp_worker *own_worker; /* NULL on a thread that is not PHP's */

/* Most children only exec, so the real work waits until this one runs PHP code. */
static void notice_fork(void)
{
	if (own_worker != NULL) {
		own_worker->forked = true;
		if (!fp_php_breaks_on_interrupt()) {
			zend_atomic_bool_store_ex(&EG(vm_interrupt), true);
		}
	}
}

/* What must wait until every other extension has started. */
static void install(void)
{
	fp_engine_install();
	fp_jit_install();
	fp_calls_install();
	fp_settings_install();
	fp_heap_install();
	fp_web_install();
	fp_frameworks_install();
	fp_servers_install();
	fp_failures_install();
	fp_spans_install();
	fp_counters_install();
	fp_pcntl_install();
	fp_xdebug_install();
	fp_builtins_install();
}

static PHP_GINIT_FUNCTION(profiler)
{
#ifdef ZTS
	ZEND_TSRMLS_CACHE_UPDATE();
#endif
	/* A static one is zero already, and its untouched pages cost nothing. */
	if (FP_PHP_IS_THREAD_SAFE) {
		memset(profiler_globals, 0, sizeof(*profiler_globals));
	}
}

static PHP_GSHUTDOWN_FUNCTION(profiler)
{
	fp_failures_finish(profiler_globals);
	fp_running_finish(profiler_globals);
	fp_sampler_finish(profiler_globals);
	fp_heap_forget(profiler_globals);
	fp_spans_finish_worker(profiler_globals);
	fp_copies_finish(profiler_globals);
	fp_recorder_finish(&profiler_globals->recorder);
}

/*
 * Loaded late, our hooks can be called where we are not: the JIT compiles their addresses into code
 * that other pools run, and what dl() loads is unloaded before the next request.
 */
static bool is_loaded_too_late(int module_type)
{
	bool is_unloaded_early =
		module_type == MODULE_TEMPORARY && strcmp(sapi_module.name, "cli") != 0;

	return !php_during_module_startup() && (is_unloaded_early || fp_jit_is_possible());
}

static PHP_MINIT_FUNCTION(profiler)
{
	fp_module = EG(current_module);
	fp_settings_register(module_number, type);
	fp_api_register_classes();
	fp_clock_init();
	fp_hooks_choose(&fp_worker()->settings);
	stays_off = is_loaded_too_late(type);
	if (stays_off) {
		php_log_err("profiler: nothing is recorded: in this set-up, load the extension "
		            "from php.ini");
		return SUCCESS;
	}
	if (pthread_atfork(NULL, NULL, notice_fork) != 0) {
		return FAILURE;
	}
	if (strcmp(sapi_module.name, "fpm-fcgi") == 0) {
		fp_shipper_prepare_for_chroot();
	}
	if (strcmp(sapi_module.name, "cli") != 0) {
		fp_releases_share();
	}
	fp_calls_register();
	fp_builtins_register();
	fp_engine_register();
	fp_failures_register();
	fp_spans_register();
	fp_overlap_register();
	fp_allocations_register();
	fp_heap_register();
	fp_interrupt_register();
	return SUCCESS;
}

static PHP_MSHUTDOWN_FUNCTION(profiler)
{
	fp_shipper_stop();
	fp_builtins_uninstall();
	fp_xdebug_uninstall();
	fp_counters_uninstall();
	fp_engine_uninstall();
	fp_jit_uninstall();
	fp_interrupt_uninstall();
	fp_releases_unshare();
	UNREGISTER_INI_ENTRIES();
	/* A server may start PHP again without unloading us, as it must with musl. */
	installed = (pthread_once_t)PTHREAD_ONCE_INIT;
	own_worker = NULL;
	return SUCCESS;
}

static PHP_RINIT_FUNCTION(profiler)
{
#ifdef ZTS
	ZEND_TSRMLS_CACHE_UPDATE();
#endif
	fp_settings_hide_secret();
	if (stays_off) {
		return SUCCESS;
	}
	pthread_once(&installed, install);
	fp_jit_make_interruptible();
	own_worker = fp_worker();
	fp_xdebug_activate();
	fp_spans_activate(fp_worker());
	fp_signals_activate(fp_worker());
	fp_request_activate(fp_worker(), fp_servers_activate(fp_worker()));
	return SUCCESS;
}

static PHP_RSHUTDOWN_FUNCTION(profiler)
{
	fp_signals_serve(fp_worker());
	fp_request_deactivate(fp_worker());
	fp_counters_deactivate(fp_worker());
	return SUCCESS;
}

static const char *describe_sampling(void)
{
	if (stays_off) {
		return "off: loaded too late; load it from php.ini";
	}
	return fp_php_breaks_on_interrupt()
	               ? "off: this PHP's tail-call VM can crash on an interrupt"
	               : "available";
}

static PHP_MINFO_FUNCTION(profiler)
{
	php_info_print_table_start();
	php_info_print_table_row(2, "Version", FP_VERSION);
	php_info_print_table_row(2, "Call hooks", fp_hooks.name);
	php_info_print_table_row(2, "Why these hooks", fp_hooks.reason);
	php_info_print_table_row(2, "Sampling", describe_sampling());
	php_info_print_table_row(
		2, "Clock", fp_clock_has_counter ? "the processor's counter" : "clock_gettime");
	php_info_print_table_end();
	DISPLAY_INI_ENTRIES();
}

static zend_module_entry profiler_module_entry = {
	STANDARD_MODULE_HEADER,
	"profiler",
	NULL, /* the functions: see get_module() */
	PHP_MINIT(profiler),
	PHP_MSHUTDOWN(profiler),
	PHP_RINIT(profiler),
	PHP_RSHUTDOWN(profiler),
	PHP_MINFO(profiler),
	FP_VERSION,
	PHP_MODULE_GLOBALS(profiler),
	PHP_GINIT(profiler),
	PHP_GSHUTDOWN(profiler),
	NULL,
	STANDARD_MODULE_PROPERTIES_EX,
};

ZEND_DLEXPORT zend_module_entry *get_module(void)
{
	profiler_module_entry.functions = fp_api_functions;
	return &profiler_module_entry;
}
