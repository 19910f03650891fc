#include "agent/php/running/look.h"

#define ANSWER_NS (FP_RUNNING_LISTED_NS / 20)

void fp_look_apply(const struct fp_stack_reading *reading, struct fp_running *request)
{
	request->stack = reading->stack;
	request->span_kind = reading->span_kind;
	request->span = reading->span;
}

/* The ticks are taken from the sampler, which then counts only those that come after. */
static void report_blocked_time(struct fp_shown *shown, struct fp_running *request, uint64_t now_ns)
{
	struct fp_builder builder = {0};

	if (!fp_ticker_unanswered(&shown->worker->ticker, now_ns, true, &request->blocked_ns,
	                          &request->blocked_cpu_ns)) {
		return;
	}
	fp_running_build_blocked(&builder, request, (int64_t)(fp_clock_ns(CLOCK_REALTIME) / 1000));
	if (builder.status == FP_OK && request->blocked_ns > 0 && !fp_shipper_is_paused()) {
		fp_shipper_submit_progress(&builder.profile);
	}
	fp_builder_finish(&builder);
	shown->progress_ns = now_ns;
	shown->blocked_ns += request->blocked_ns;
	shown->blocked_cpu_ns += request->blocked_cpu_ns;
	shown->reported_cpu_ns += request->blocked_cpu_ns;
	request->reported_ns += request->blocked_ns;
	request->blocked_ns = request->blocked_cpu_ns = 0;
}

/* Hold the lock. */
static void note_blocked(struct fp_shown *shown, struct fp_running *request, uint64_t now_ns)
{
	/* Without samples, it is known to have been there only since it was asked. */
	request->blocked_ns = request->is_blocked ? request->blocked_ns : ANSWER_NS;
	request->is_blocked = true;
	if (fp_ticker_unanswered(&shown->worker->ticker, now_ns, false, &request->blocked_ns,
	                         &request->blocked_cpu_ns) &&
	    shown->sends_progress && now_ns >= shown->progress_ns + FP_PROGRESS_PERIOD_NS) {
		report_blocked_time(shown, request, now_ns);
	}
}

/* Returns the time of the next look. */
static uint64_t collect(struct fp_shown *shown, uint64_t serial, uint64_t now_ns)
{
	struct fp_stack_reading reading;
	struct fp_running request;
	const uint64_t parked_ns = shown->parked_ns;
	bool has_read = shown->is_asked && fp_stack_read_other(shown, parked_ns != 0, &reading) &&
	                shown->parked_ns == parked_ns;
	uint64_t next_ns = now_ns + FP_RUNNING_LISTED_NS;

	fp_watch_lock();
	if (shown->watch.serial == serial && fp_watch_read(&shown->watch, &request, now_ns)) {
		if (has_read && shown->is_asked) {
			fp_look_apply(&reading, &request);
			if (parked_ns != 0) {
				request.is_blocked = true;
				request.blocked_ns = now_ns - FP_MIN(parked_ns, now_ns);
				request.blocked_cpu_ns = 0;
			} else if (!fp_php_breaks_on_interrupt()) {
				note_blocked(shown, &request, now_ns);
			}
		}
		uint64_t cpu_ns = parked_ns != 0 ? shown->parked_cpu_ns
		                                 : fp_clock_ns(shown->worker->running.cpu_clock);
		request.cpu_ns =
			cpu_ns - FP_MIN(shown->reported_cpu_ns + shown->others_cpu_ns, cpu_ns);
		fp_watch_write(&shown->watch, &request);
		if (request.age_ns >= FP_RUNNING_LISTED_NS) {
			fp_watch_list(&shown->watch);
		} else {
			next_ns = shown->watch.start_ns + FP_RUNNING_LISTED_NS;
		}
	}
	fp_watch_unlock();
	return next_ns - ANSWER_NS;
}

uint64_t fp_look(struct fp_watch *watch, uint64_t serial, uint64_t now_ns)
{
	struct fp_shown *shown = (struct fp_shown *)watch;

	fp_watch_lock();
	bool is_current = watch->is_open && watch->serial == serial;
	bool asks = is_current && !shown->awaits_answer;
	shown->awaits_answer = asks;
	if (asks) {
		shown->is_asked = true;
		if (!fp_php_breaks_on_interrupt()) {
			zend_atomic_bool_store_ex(shown->worker->running.vm_interrupt, true);
		}
	}
	fp_watch_unlock();
	return !is_current ? 0 : asks ? now_ns + ANSWER_NS : collect(shown, serial, now_ns);
}
