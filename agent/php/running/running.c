#include "agent/php/running/running.h"

#include <pthread.h>

#include "agent/php/counters/heap.h"
#include "agent/php/report.h"
#include "agent/php/running/look.h"
#include "agent/php/running/route_guess.h"

static void set_labels(struct fp_worker *worker, struct fp_running *request)
{
	const struct fp_request *own = &worker->request;
	const char *guess = worker->running.guess.route;

	if (!own->has_route && !own->has_noticed_route) {
		fp_labels_set(&worker->labels, "route", guess, strlen(guess));
	}
	request->trace = own->trace;
	request->label_count = worker->labels.count;
	memcpy(request->labels, worker->labels.all, request->label_count * sizeof(struct fp_label));
	worker->running.shown->sends_progress = !own->wants_file;
}

static bool attach(struct fp_worker *worker)
{
	struct fp_running_state *state = &worker->running;
	struct fp_shown *own = &state->own;

	if (own->watch.slot == 0) {
		own->watch.look = fp_look;
		own->worker = worker;
		state->top = &EG(current_execute_data);
		state->vm_interrupt = &EG(vm_interrupt);
		state->pid = (uint32_t)getpid();
		pthread_getcpuclockid(pthread_self(), &state->cpu_clock);
	}
	if (!fp_watch_attach(&own->watch, NULL)) {
		return false;
	}
	if (state->shown->watch.slot == 0) {
		state->shown->watch.look = fp_look;
		state->shown->worker = worker;
		return fp_watch_attach(&state->shown->watch, &own->watch);
	}
	return true;
}

void fp_running_begin(struct fp_worker *worker)
{
	struct fp_shown *shown = worker->running.shown;
	const struct fp_request *own = &worker->request;

	worker->running.is_watched = attach(worker);
	if (!worker->running.is_watched) {
		return;
	}
	struct fp_running request = {
		.pid = worker->running.pid,
		.flags = fp_report_flags(worker),
		.method = own->method,
		.sample_ns = worker->settings.sample_ns,
		.span = "",
	};
	memcpy(request.id, own->id, FP_ID_BYTES);
	fp_route_guess_begin(worker);
	fp_watch_lock();
	set_labels(worker, &request);
	atomic_store_explicit(&shown->is_asked, false, memory_order_relaxed);
	shown->awaits_answer = false;
	shown->progress_ns = own->stretch_ns;
	shown->reported_cpu_ns = own->stretch_cpu_ns;
	atomic_store_explicit(&shown->others_cpu_ns, 0, memory_order_relaxed);
	shown->blocked_ns = shown->blocked_cpu_ns = 0;
	fp_watch_open(&shown->watch, &request, own->start_ns,
	              fp_clock_ns(CLOCK_MONOTONIC) + FP_FIRST_LOOK_NS);
	fp_watch_unlock();
}

/* Hold the lock. The helper has sent the time of long calls already. */
static void take_out_blocked_time(struct fp_shown *shown, struct fp_profile *stretch)
{
	double *wall_ns = &stretch->counters[FP_COUNTER_WALL_NS];
	double *cpu_ns = &stretch->counters[FP_COUNTER_CPU_NS];

	*wall_ns = FP_MAX(*wall_ns - (double)shown->blocked_ns, 0);
	*cpu_ns = FP_MIN(FP_MAX(*cpu_ns - (double)shown->blocked_cpu_ns, 0), *wall_ns);
	stretch->start_unix_us += (int64_t)(shown->blocked_ns / 1000);
	stretch->flags |= shown->blocked_ns > 0 ? FP_FLAG_SENT_PROGRESS : 0;
	shown->blocked_ns = shown->blocked_cpu_ns = 0;
}

void fp_running_end(struct fp_worker *worker, struct fp_profile *last_part)
{
	struct fp_shown *shown = worker->running.shown;

	if (!worker->running.is_watched && last_part == NULL) {
		return;
	}
	if (worker->running.is_watched && last_part != NULL) {
		fp_route_guess_remember(worker);
	}
	fp_watch_lock();
	if (last_part != NULL) {
		take_out_blocked_time(shown, last_part);
	}
	fp_watch_close(&shown->watch, last_part);
	fp_watch_unlock();
	worker->running.is_watched = false;
}

void fp_running_finish(struct fp_worker *worker)
{
	fp_watch_detach(&worker->running.own.watch);
	fp_region_finish(&worker->running.scratch);
}

void fp_running_relabel(struct fp_worker *worker)
{
	if (!worker->running.is_watched) {
		return;
	}
	struct fp_watch *watch = &worker->running.shown->watch;
	struct fp_running request;

	fp_watch_lock();
	if (fp_watch_read(watch, &request, fp_clock_ns(CLOCK_MONOTONIC))) {
		set_labels(worker, &request);
		fp_watch_write(watch, &request);
	}
	fp_watch_unlock();
}

void fp_running_follow_route(struct fp_worker *worker)
{
	if (worker->running.is_watched && fp_route_guess_follow(worker)) {
		fp_running_relabel(worker);
	}
}

void fp_running_notice_file(struct fp_worker *worker, const zend_string *file)
{
	fp_running_follow_route(worker);
	/* PHP lists a file that it had to compile only afterwards. Its words count from then. */
	if (worker->running.is_watched && worker->running.guess.is_eager &&
	    !zend_hash_exists(&EG(included_files), (zend_string *)file) &&
	    !fp_php_breaks_on_interrupt()) {
		zend_atomic_bool_store_ex(&EG(vm_interrupt), true);
	}
}

static struct fp_stack_reading *scratch_of(struct fp_region *scratch)
{
	if (scratch->memory == NULL) {
		scratch->used_bytes = 0;
		fp_region_take(scratch, 1, sizeof(struct fp_stack_reading));
		fp_region_map(scratch);
	}
	return (struct fp_stack_reading *)scratch->memory;
}

static __attribute__((noinline)) void answer(struct fp_worker *worker)
{
	struct fp_shown *shown = worker->running.shown;
	struct fp_stack_reading *reading = scratch_of(&worker->running.scratch);
	struct fp_running request;
	struct fp_profile samples = {.method = ""};

	if (reading == NULL) {
		return;
	}
	fp_route_guess_renew(worker);
	fp_stack_read_own(worker, reading);
	if (worker->sampling) {
		fp_report_tree(worker, &samples);
	}
	fp_watch_lock();
	if (fp_watch_read(&shown->watch, &request, fp_clock_ns(CLOCK_MONOTONIC))) {
		set_labels(worker, &request);
		fp_look_apply(reading, &request);
		request.is_blocked = false;
		request.blocked_ns = request.blocked_cpu_ns = 0;
		request.peak_bytes = fp_heap_peak_bytes(worker);
		fp_watch_write(&shown->watch, &request);
		fp_watch_save(&shown->watch, worker->sampling ? &samples : NULL);
	}
	fp_watch_unlock();
}

void fp_running_answer(struct fp_worker *worker)
{
	struct fp_shown *shown = worker->running.shown;

	if (atomic_load_explicit(&shown->is_asked, memory_order_relaxed) &&
	    atomic_exchange(&shown->is_asked, false) && worker->running.is_watched &&
	    !worker->forked) {
		answer(worker);
	}
}

void fp_running_send_progress(struct fp_worker *worker, struct fp_profile *stretch, uint64_t now_ns)
{
	struct fp_shown *shown = worker->running.shown;
	struct fp_running request;

	fp_watch_lock();
	take_out_blocked_time(shown, stretch);
	if (!fp_shipper_is_paused()) {
		fp_shipper_submit(stretch);
	}
	if (fp_watch_read(&shown->watch, &request, now_ns)) {
		shown->progress_ns = now_ns;
		shown->reported_cpu_ns = worker->request.stretch_cpu_ns;
		shown->others_cpu_ns = 0;
		request.reported_ns = request.age_ns;
		request.cpu_ns = request.blocked_ns = request.blocked_cpu_ns = 0;
		fp_watch_save(&shown->watch, NULL);
		fp_watch_write(&shown->watch, &request);
	}
	fp_watch_unlock();
}
