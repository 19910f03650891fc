#include "agent/php/interrupt.h"

#include "agent/php/heap_triggers.h"
#include "agent/php/hooks/sampler.h"
#include "agent/php/hooks/takeover.h"
#include "agent/php/pcntl.h"
#include "agent/php/request.h"
#include "agent/php/running/running.h"
#include "agent/php/signals.h"

static void (*next_interrupt)(zend_execute_data *call);
static zend_result (*next_post_startup)(void);

static void interrupt(zend_execute_data *call)
{
	struct fp_worker *worker = fp_worker();

	if (worker->calibrating || fp_takeover_is_under_way(call)) {
		worker->has_put_off_interrupt = true;
		return;
	}
	if (worker->forked) {
		fp_request_restart_in_child(worker);
	} else if (fp_ticker_is_due(&worker->ticker)) {
		fp_sampler_interrupt(worker, call);
	}
	fp_running_follow_route(worker);
	fp_running_answer(worker);
	fp_heap_serve(worker);
	fp_signals_serve(worker);
	if (next_interrupt != NULL) {
		fp_pcntl_run_interrupt(next_interrupt, call);
	}
	if (worker->awaits_takeover) {
		fp_takeover_interrupt(worker, call);
	}
}

static void install(void)
{
	next_interrupt = zend_interrupt_function;
	zend_interrupt_function = interrupt;
}

/*
 * We must be first in the chain, also if pcntl is loaded after us. This runs when all extensions
 * have started, and before the JIT compiles the handler's address into its code.
 */
static zend_result post_startup(void)
{
	zend_result result = next_post_startup != NULL ? next_post_startup() : SUCCESS;

	install();
	return result;
}

void fp_interrupt_register(void)
{
	if (php_during_module_startup()) {
		next_post_startup = zend_post_startup_cb;
		zend_post_startup_cb = post_startup;
	} else {
		install();
	}
}

void fp_interrupt_uninstall(void)
{
	if (zend_interrupt_function == interrupt) {
		zend_interrupt_function = next_interrupt;
	}
}
