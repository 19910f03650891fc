#include "agent/php/hooks/sampler.h"

#include <math.h>

#include "agent/php/hooks/calls.h"
#include "agent/php/hooks/firing.h"
#include "agent/php/hooks/stack.h"
#include "agent/ship/process.h"

_Static_assert(FP_FIRING_FRAMES <= FP_SPARE_LINES, "the lines have room for them");

/* On the helper thread. */
static uint64_t fire(struct fp_alarm *alarm, uint64_t now_ns)
{
	struct fp_worker *worker = alarm->owner;

	if (worker->ticker.running) {
		fp_firing_look(&worker->firing, worker->ticker.due);
	}
	uint64_t next_ns = fp_ticker_fire(&worker->ticker, alarm->due_ns, now_ns);

	if (fp_ticker_is_due(&worker->ticker)) {
		zend_atomic_bool_store_ex(worker->vm_interrupt, true);
	}
	return next_ns;
}

static void after_firing(struct fp_alarm *alarm)
{
	fp_ticker_note_delay(&((struct fp_worker *)alarm->owner)->ticker, fp_thread_read_state);
}

static void keep_firing(struct fp_worker *worker, uint64_t now_ns)
{
	uint64_t fire_ns = fp_ticker_wake(&worker->ticker, now_ns);

	if (fire_ns != 0) {
		fp_alarm_set(&worker->alarm, fire_ns);
	}
}

static bool add_alarm(struct fp_worker *worker)
{
	fp_ticker_init(&worker->ticker, fp_worker_random(worker));
	worker->vm_interrupt = &EG(vm_interrupt);
	worker->alarm =
		(struct fp_alarm){.fire = fire, .after_firing = after_firing, .owner = worker};
	return fp_alarm_add(&worker->alarm);
}

void fp_sampler_start(struct fp_worker *worker, uint64_t now_ns)
{
	if (worker->sampling || worker->recorder.sample_ns == 0) {
		return;
	}
	if (worker->alarm.is_added || add_alarm(worker)) {
		fp_firing_start(&worker->firing);
		fp_ticker_start(&worker->ticker, worker->recorder.sample_ns, now_ns);
		keep_firing(worker, now_ns);
		worker->sampling = true;
		fp_calls_update(worker);
	}
}

void fp_sampler_finish(struct fp_worker *worker)
{
	fp_alarm_remove(&worker->alarm);
}

/* Puts the place of a sample on top of the recorder's stack, and returns its lines. */
static uint32_t *find_place(struct fp_worker *worker, const zend_execute_data *call,
                            uint64_t engine_key)
{
	struct fp_recorder *recorder = &worker->recorder;

	fp_stack_rebuild(worker, call);
	if (engine_key != 0 && recorder->top < recorder->deepest) {
		fp_recorder_push(recorder, fp_stack_callee(worker, engine_key, NULL),
		                 FP_CALL_FOUND);
	}
	uint32_t *lines = recorder->found_lines + FP_SPARE_LINES;
	fp_lines_of_stack(recorder, call, lines, UINT32_MAX);
	return lines;
}

static void add(struct fp_worker *worker, const zend_execute_data *call, uint64_t engine_key,
                uint64_t from_ns, uint64_t to_ns, double cpu_share)
{
	struct fp_recorder *recorder = &worker->recorder;
	uint64_t count =
		recorder->sample_ns == 0
			? 0
			: fp_ticker_count(&worker->ticker, recorder->sample_ns, from_ns, to_ns);

	if (count > 0) {
		fp_recorder_sample(recorder, count, cpu_share,
		                   find_place(worker, call, engine_key));
	}
}

void fp_sampler_add_wait(struct fp_worker *worker, const zend_execute_data *call, uint64_t from_ns,
                         uint64_t to_ns)
{
	add(worker, call, 0, from_ns, to_ns, 0);
}

void fp_sampler_add_missed(struct fp_worker *worker, uint64_t now_ns)
{
	const struct fp_request *request = &worker->request;
	uint64_t cpu_ns = fp_clock_ns(CLOCK_THREAD_CPUTIME_ID) - request->stretch_cpu_ns;

	add(worker, NULL, FP_KEY_MISSED, request->stretch_ns, now_ns,
	    (double)cpu_ns / (double)(now_ns - request->stretch_ns + 1));
}

static void take(struct fp_worker *worker, const zend_execute_data *call, uint64_t engine_key,
                 uint64_t now_ns)
{
	struct fp_recorder *recorder = &worker->recorder;
	double cpu_share;
	bool is_builtin = call != NULL && call->func != NULL && !ZEND_USER_CODE(call->func->type);
	uintptr_t builtin = is_builtin ? (uintptr_t)call->func->common.function_name : 0;
	struct fp_seen_place places[FP_FIRING_PLACES];
	uint32_t place_count = worker->ticker.due ? fp_firing_take(&worker->firing, places) : 0;
	uint64_t left = fp_ticker_take(&worker->ticker, now_ns, builtin, &cpu_share);
	double cpu_ticks = cpu_share * (double)left;

	/*
	 * Long operators in a row have no safe point between them, so each tick goes to where it
	 * was seen. Those that were not seen go to a built-in that is running, or else to the last
	 * place.
	 */
	for (uint32_t i = 0; engine_key == 0 && i < place_count && left > 0; i++) {
		const struct fp_seen_frames *seen = &places[i].seen;
		const bool is_last = i + 1 == place_count;
		if (is_last && is_builtin && seen->frames[0].function == (uintptr_t)call->func) {
			break;
		}
		uint64_t count = is_last && !is_builtin ? left : FP_MIN(places[i].looks, left);
		/* Any wait was the built-in's. */
		double share = is_builtin ? fmin(cpu_ticks / (double)count, 1) : cpu_share;

		fp_recorder_sample(recorder, count, share,
		                   fp_firing_rewind(worker, seen, find_place(worker, call, 0)));
		cpu_ticks = fmax(cpu_ticks - share * (double)count, 0);
		left -= count;
	}
	if (left > 0) {
		fp_recorder_sample(recorder, left, fmin(cpu_ticks / (double)left, 1),
		                   find_place(worker, call, engine_key));
	}
}

void fp_sampler_stop(struct fp_worker *worker, uint64_t now_ns)
{
	if (worker->sampling) {
		/* Ticks whose firing has not come still count, so that totals are right. */
		bool has_fired = fp_ticker_is_due(&worker->ticker);
		take(worker, has_fired ? EG(current_execute_data) : NULL,
		     has_fired ? 0 : FP_KEY_MISSED, now_ns);
		fp_ticker_stop(&worker->ticker);
		if (fp_ticker_put_to_sleep(&worker->ticker, now_ns)) {
			fp_alarm_set(&worker->alarm, 0);
		}
		worker->sampling = false;
		fp_calls_update(worker);
	}
}

void fp_sampler_take(struct fp_worker *worker, const zend_execute_data *call, uint64_t engine_key)
{
	if (!worker->sampling) {
		/* A firing that crossed with the stop. */
		fp_ticker_stop(&worker->ticker);
		return;
	}
	uint64_t now_ns = fp_clock_ns(CLOCK_MONOTONIC);
	take(worker, call, engine_key, now_ns);
	keep_firing(worker, now_ns);
	worker->listener->sampled(worker, now_ns);
}

void fp_sampler_interrupt(struct fp_worker *worker, const zend_execute_data *call)
{
	/* The time that has passed is not that of a function which is only being entered. */
	fp_sampler_take(worker, fp_stack_has_just_begun(call) ? call->prev_execute_data : call, 0);
}
