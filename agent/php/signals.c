#include "agent/php/signals.h"

#include <signal.h>

#include "agent/php/failures/failures.h"
#include "agent/php/request.h"
#include "agent/php/web.h"

static volatile sig_atomic_t caught;
static zend_atomic_bool *vm_interrupt;

static void die_of(int number)
{
	sigset_t only;

	signal(number, SIG_DFL);
	sigemptyset(&only);
	sigaddset(&only, number);
	pthread_sigmask(SIG_UNBLOCK, &only, NULL);
	raise(number);
}

static void put_off(int number)
{
	/* PHP may be stuck where it serves no interrupt, so a second signal is not put off. */
	if (caught != 0) {
		die_of(number);
	}
	caught = number;
	zend_atomic_bool_store_ex(vm_interrupt, true);
}

void fp_signals_activate(const struct fp_worker *worker)
{
	static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};

	if (!worker->settings.finish_on_signal || fp_web_is_request() ||
	    fp_php_breaks_on_interrupt()) {
		return;
	}
	vm_interrupt = &EG(vm_interrupt);
	for (size_t i = 0; i < FP_COUNT_OF(numbers); i++) {
		struct sigaction old = {0};
		/* Through PHP, which puts a handler off while it holds a lock. */
		zend_sigaction(numbers[i], NULL, &old);
		if (old.sa_handler == SIG_DFL) {
			zend_sigaction(numbers[i], &(struct sigaction){.sa_handler = put_off},
			               NULL);
		}
	}
}

void fp_signals_serve(struct fp_worker *worker)
{
	if (caught != 0) {
		fp_failures_end_as_killed(worker);
		fp_request_deactivate(worker);
		fp_shipper_stop();
		die_of(caught);
	}
}
