#include "agent/php/pcntl.h"

#include <signal.h>

#include "agent/php/hooks/hooks.h"
#include "agent/php/running/running.h"

/*
 * pcntl exports nothing and installs no header, so these mirror its private structs. PHP has had
 * two layouts of the globals, which differ in size. If it has neither, we leave pcntl alone.
 */
struct queued_signal {
	struct queued_signal *next;
	zend_long number;
	siginfo_t info;
};

struct queue {
	struct queued_signal *volatile head, *volatile tail, *spares;
};

struct older_globals {
	HashTable handlers;
	int is_dispatching;
	struct queue queue;
	int last_error;
	char has_pending;
	bool is_async;
	unsigned signal_count;
};

struct newer_globals {
	HashTable handlers;
	bool is_dispatching, has_pending, is_async;
	uint16_t signal_count;
	int last_error;
	struct queue queue;
};

struct pcntl {
	char *is_dispatching; /* while it is not 0, pcntl dispatches nothing */
	const bool *is_async;
	const struct queue *queue;
};

/*
 * Written over the unused end of the last queued signal's siginfo, as async signals are switched.
 * pcntl overwrites it when it reuses the entry, so a last entry without it has arrived since.
 */
static const char stamp[8] = "profiler";

static const zend_module_entry *module;
static zif_handler next_async_signals, next_unshare, next_exec;
static _Thread_local bool raised_before_switch;
static _Thread_local bool is_held; /* `is_dispatching` is set by us, and not by pcntl */

static struct pcntl find_globals(void)
{
#ifdef ZTS
	void *globals = TSRMG_BULK(*module->globals_id_ptr, void *);
#else
	void *globals = module->globals_ptr;
#endif
	struct older_globals *older = globals;
	struct newer_globals *newer = globals;

	if (module->globals_size == sizeof(*older)) {
		return (struct pcntl){(char *)&older->is_dispatching, &older->is_async,
		                      &older->queue};
	}
	return (struct pcntl){(char *)&newer->is_dispatching, &newer->is_async, &newer->queue};
}

/* NULL if the queue is empty. */
static char *stamp_place(struct pcntl pcntl)
{
	return pcntl.queue->head != NULL ? (char *)(&pcntl.queue->tail->info + 1) - sizeof(stamp)
	                                 : NULL;
}

static bool has_raised_since_switch(struct pcntl pcntl)
{
	const char *place = stamp_place(pcntl);

	return *pcntl.is_async && place != NULL && memcmp(place, stamp, sizeof(stamp)) != 0;
}

static ZEND_NAMED_FUNCTION(async_signals)
{
	struct pcntl pcntl = find_globals();
	sigset_t all;
	sigset_t before;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &before);
	raised_before_switch |= has_raised_since_switch(pcntl);
	char *place = stamp_place(pcntl);
	if (place != NULL) {
		memcpy(place, stamp, sizeof(stamp));
	}
	next_async_signals(execute_data, return_value);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
}

/* Only a process with one thread may enter a new user namespace. */
static ZEND_NAMED_FUNCTION(unshare_alone)
{
	fp_shipper_suspend_thread();
	next_unshare(execute_data, return_value);
	fp_shipper_resume_thread();
}

/* To the listener an exec looks like a death, so the request is withdrawn first. */
static ZEND_NAMED_FUNCTION(exec_unwatched)
{
	fp_running_end(fp_worker(), NULL);
	next_exec(execute_data, return_value);
}

void fp_pcntl_install(void)
{
	const zend_module_entry *found =
		zend_hash_str_find_ptr(&module_registry, ZEND_STRL("pcntl"));
	size_t size = found != NULL ? found->globals_size : 0;

	fp_hooks_wrap("pcntl_unshare", unshare_alone, &next_unshare);
	fp_hooks_wrap("pcntl_exec", exec_unwatched, &next_exec);
	module = NULL;
	if (size == sizeof(struct older_globals) || size == sizeof(struct newer_globals)) {
		module = found;
		fp_hooks_wrap("pcntl_async_signals", async_signals, &next_async_signals);
	}
}

static void hold(struct pcntl pcntl, bool holding)
{
	if (holding != is_held) {
		is_held = holding;
		*pcntl.is_dispatching = (char)holding;
	}
}

void fp_pcntl_run_interrupt(void (*handlers)(zend_execute_data *call), zend_execute_data *call)
{
	if (module == NULL) {
		handlers(call);
		return;
	}
	/* Another extension's handler may run PHP code, and so come here again. */
	const bool was_held = is_held;
	const struct pcntl pcntl = find_globals();
	bool raised = raised_before_switch || has_raised_since_switch(pcntl);
	bool is_in_signal_handler = *pcntl.is_dispatching != 0 && !was_held;
	volatile bool bailed_out = false;

	/* A signal that arrives from here on raises a new interrupt, so holding loses none. */
	raised_before_switch = false;
	hold(pcntl, !raised && !is_in_signal_handler);
	zend_try
	{
		handlers(call);
	}
	zend_catch
	{
		bailed_out = true;
	}
	zend_end_try();
	hold(pcntl, was_held);
	if (bailed_out) {
		zend_bailout();
	}
}
