#include "agent/php/parking.h"

#include "agent/php/counters/allocations.h"
#include "agent/php/counters/counters.h"
#include "agent/php/counters/heap.h"
#include "agent/php/hooks/calls.h"
#include "agent/php/hooks/sampler.h"
#include "agent/php/hooks/stack.h"
#include "agent/php/hooks/tracer.h"
#include "agent/php/recording.h"
#include "agent/php/running/running.h"

_Static_assert(FP_MAX_OVERLAPPING_PROFILES < FP_MAX_WATCHED_THREADS, "the outbox has room");

bool fp_parking_is_profiled(const struct fp_worker *worker, const struct fp_slot *slot)
{
	return slot - worker->overlap.slots <= FP_MAX_OVERLAPPING_PROFILES;
}

static struct fp_recorder *recorder_of(const struct fp_worker *worker, struct fp_slot *slot)
{
	return fp_parking_is_profiled(worker, slot) ? &slot->recorder
	                                            : worker->overlap.shared_recorder;
}

static void lay_out(struct fp_overlap *overlap)
{
	struct fp_region *region = &overlap->region;

	overlap->shared_recorder = fp_region_take(region, 1, sizeof(struct fp_recorder));
	overlap->slots = fp_region_take(region, 1 + FP_MAX_OVERLAPPING, sizeof(struct fp_slot));
}

/* A traced call looks at the worker's recorder as it returns, so every slot must have one. */
static bool map_slots(struct fp_worker *worker)
{
	struct fp_overlap *overlap = &worker->overlap;

	if (worker->recorder.root == NULL &&
	    !fp_recording_prepare(worker, &worker->recorder, false)) {
		return false;
	}
	lay_out(overlap);
	if (!fp_region_map(&overlap->region)) {
		return false;
	}
	lay_out(overlap);
	overlap->current = overlap->slots;
	overlap->used_count = 1;
	return true;
}

static struct fp_slot **free_list_of(struct fp_worker *worker, const struct fp_slot *slot)
{
	return fp_parking_is_profiled(worker, slot) ? &worker->overlap.free_profiled
	                                            : &worker->overlap.free_counted;
}

struct fp_slot *fp_parking_take(struct fp_worker *worker)
{
	struct fp_overlap *overlap = &worker->overlap;

	if (overlap->slots == NULL && !map_slots(worker)) {
		return NULL;
	}
	if (overlap->free_profiled == NULL && overlap->free_counted == NULL &&
	    overlap->used_count <= FP_MAX_OVERLAPPING) {
		struct fp_slot *fresh = &overlap->slots[overlap->used_count++];
		/* After a fork, fibers still have the tickets of the parent's slots. */
		fresh->serial = (uint32_t)fp_worker_random(worker);
		*free_list_of(worker, fresh) = fresh;
	}
	struct fp_slot *slot =
		overlap->free_profiled != NULL ? overlap->free_profiled : overlap->free_counted;
	if (slot == NULL) {
		return NULL;
	}
	/* The shared recorder may be in the worker just now. */
	struct fp_recorder *recorder = recorder_of(worker, slot);
	if (recorder->root == NULL && !fp_recording_prepare(worker, recorder, true)) {
		return NULL;
	}
	*free_list_of(worker, slot) = slot->next_free;
	slot->is_open = true;
	slot->serial++;
	slot->use = (struct fp_slot_use){0};
	overlap->open_count++;
	return slot;
}

/* They point into the worker's, which is where they are read. */
static void copy_labels(struct fp_labels *to, const struct fp_labels *from)
{
	to->count = from->count;
	memcpy(to->all, from->all, from->count * sizeof(*to->all));
	memcpy(to->text, from->text, from->count * sizeof(*to->text));
}

static void save(struct fp_worker *worker, struct fp_slot *slot)
{
	struct fp_parked *parked = &slot->parked;
	struct fp_shown *shown = worker->running.shown;
	const struct fp_drivers *drivers = &worker->drivers;

	*recorder_of(worker, slot) = worker->recorder;
	parked->request = worker->request;
	parked->failure = worker->failure;
	parked->guess = worker->running.guess;
	parked->is_watched = worker->running.is_watched;
	parked->call_sql = drivers->call_sql;
	parked->call_is_repeatable = drivers->call_is_repeatable;
	parked->http_stream = drivers->http_stream;
	parked->predis = drivers->predis;
	parked->amqplib = drivers->amqplib;
	shown->parked_driver = drivers->call;
	if (drivers->call.frame != NULL) {
		memcpy(shown->parked_driver_text, drivers->call_text, drivers->call.size);
	}
	copy_labels(&parked->labels, &worker->labels);
}

static void load(struct fp_worker *worker, struct fp_slot *slot)
{
	const struct fp_parked *parked = &slot->parked;
	struct fp_shown *shown =
		slot == worker->overlap.slots ? &worker->running.own : &slot->shown;
	struct fp_recorder *recorder = recorder_of(worker, slot);
	struct fp_drivers *drivers = &worker->drivers;

	memcpy(recorder->costs, worker->recorder.costs, sizeof(recorder->costs));
	worker->recorder = *recorder;
	worker->request = parked->request;
	worker->failure = parked->failure;
	worker->running.guess = parked->guess;
	worker->running.is_watched = parked->is_watched;
	worker->running.shown = shown;
	drivers->call_sql = parked->call_sql;
	drivers->call_is_repeatable = parked->call_is_repeatable;
	drivers->http_stream = parked->http_stream;
	drivers->predis = parked->predis;
	drivers->amqplib = parked->amqplib;
	drivers->call = shown->parked_driver;
	if (drivers->call.frame != NULL) {
		memcpy(drivers->call_text, shown->parked_driver_text, drivers->call.size);
	}
	copy_labels(&worker->labels, &parked->labels);
	worker->overlap.current = slot;
}

static void pause_request(struct fp_worker *worker, struct fp_parked *parked)
{
	struct fp_shown *shown = worker->running.shown;
	const uint64_t now_ns = fp_clock_ns(CLOCK_MONOTONIC);

	fp_running_answer(worker);
	parked->was_sampling = worker->sampling;
	parked->was_tracing = worker->tracing;
	fp_sampler_stop(worker, now_ns);
	if (worker->tracing) {
		fp_tracer_pause(worker);
		fp_calls_update(worker);
		fp_allocations_update(worker);
	}
	fp_counters_park(worker, &parked->counted);
	parked->heap_bytes = zend_memory_usage(false);
	parked->peak_bytes = fp_heap_peak_bytes(worker);
	atomic_store_explicit(&shown->parked_call, EG(current_execute_data), memory_order_relaxed);
	atomic_store_explicit(&shown->parked_cpu_ns, fp_clock_ns(CLOCK_THREAD_CPUTIME_ID),
	                      memory_order_relaxed);
	atomic_store_explicit(&shown->parked_ns, now_ns, memory_order_release);
}

static void resume_request(struct fp_worker *worker, const struct fp_parked *parked)
{
	struct fp_shown *shown = worker->running.shown;
	const zend_execute_data *call = EG(current_execute_data);
	const uint64_t parked_ns = shown->parked_ns;
	const uint64_t others_cpu_ns = fp_clock_ns(CLOCK_THREAD_CPUTIME_ID) - shown->parked_cpu_ns;
	const uint64_t now_ns = fp_clock_ns(CLOCK_MONOTONIC);

	shown->others_cpu_ns += others_cpu_ns;
	atomic_store_explicit(&shown->parked_ns, 0, memory_order_release);
	worker->request.stretch_cpu_ns += others_cpu_ns;
	worker->request.start_bytes += zend_memory_usage(false) - parked->heap_bytes;
	fp_counters_unpark(worker, &parked->counted, others_cpu_ns);
	fp_heap_start_peak(worker);
	worker->reset_peak_bytes = parked->peak_bytes;
	fp_stack_forget_sampled(worker);
	if (parked->was_sampling) {
		fp_sampler_add_wait(worker, call, parked_ns, now_ns);
		fp_sampler_start(worker, now_ns);
	} else if (parked->was_tracing) {
		fp_tracer_resume(worker, call, others_cpu_ns);
		fp_calls_update(worker);
		fp_allocations_update(worker);
	}
}

/* At a switch PHP's own pointer is to the wrong fiber's calls, or to those of one that is dead. */
static zend_execute_data *stand_at(const zend_execute_data *call)
{
	zend_execute_data *running = EG(current_execute_data);

	EG(current_execute_data) = (zend_execute_data *)call;
	return running;
}

void fp_parking_leave(struct fp_worker *worker, const zend_execute_data *call)
{
	struct fp_slot *slot = worker->overlap.current;

	if (worker->request.type != FP_REQUEST_NONE) {
		const zend_execute_data *running = stand_at(call);
		pause_request(worker, &slot->parked);
		stand_at(running);
	}
	save(worker, slot);
}

void fp_parking_enter(struct fp_worker *worker, struct fp_slot *slot, const zend_execute_data *call)
{
	load(worker, slot);
	if (worker->request.type != FP_REQUEST_NONE) {
		const zend_execute_data *running = stand_at(call);
		resume_request(worker, &slot->parked);
		stand_at(running);
	}
}

void fp_parking_release(struct fp_worker *worker, const zend_execute_data *call)
{
	struct fp_overlap *overlap = &worker->overlap;
	struct fp_slot *slot = overlap->current;

	save(worker, slot);
	fp_parking_enter(worker, overlap->slots, call);
	if (!fp_parking_is_profiled(worker, slot)) {
		fp_region_finish(&slot->parked.failure.memory);
	} else if (slot->recorder.kind == FP_KIND_TRACE) {
		fp_recorder_finish(&slot->recorder);
	}
	slot->is_open = false;
	slot->next_free = *free_list_of(worker, slot);
	*free_list_of(worker, slot) = slot;
	overlap->open_count--;
}

bool fp_parking_enter_any(struct fp_worker *worker)
{
	struct fp_overlap *overlap = &worker->overlap;

	if (overlap->open_count > 0 && overlap->current == overlap->slots) {
		struct fp_slot *slot = overlap->slots + overlap->used_count;
		while (!(--slot)->is_open) {
		}
		fp_parking_leave(worker, NULL);
		fp_parking_enter(worker, slot, NULL);
	}
	return overlap->open_count > 0;
}

void fp_parking_forget(struct fp_worker *worker)
{
	if (worker->overlap.slots != NULL) {
		worker->request.overlaps = worker->request.is_only_counted = false;
		worker->running.shown = &worker->running.own;
		worker->running.own.parked_ns = 0;
		fp_parking_finish(worker);
	}
}

void fp_parking_finish(struct fp_worker *worker)
{
	struct fp_overlap *overlap = &worker->overlap;

	if (overlap->slots == NULL) {
		return;
	}
	/* What the current slot had is the worker's now. */
	*recorder_of(worker, overlap->current) = (struct fp_recorder){0};
	overlap->current->parked.failure = (struct fp_failure_state){0};
	for (struct fp_slot *slot = overlap->slots; slot < overlap->slots + overlap->used_count;
	     slot++) {
		fp_watch_detach(&slot->shown.watch);
		fp_recorder_finish(&slot->recorder);
		fp_region_finish(&slot->parked.failure.memory);
	}
	fp_recorder_finish(overlap->shared_recorder);
	fp_region_finish(&overlap->region);
	*overlap = (struct fp_overlap){.fiber = overlap->fiber};
}
