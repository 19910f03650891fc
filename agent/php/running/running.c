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
	worker->running.sends_progress = !own->wants_file;
}

static bool attach(struct fp_running_state *state)
{
	if (state->watch.slot == 0) {
		state->watch.look = fp_look;
		state->top = &EG(current_execute_data);
		state->vm_interrupt = &EG(vm_interrupt);
		state->pid = (uint32_t)getpid();
		pthread_getcpuclockid(pthread_self(), &state->cpu_clock);
	}
	return fp_watch_attach(&state->watch);
}

void fp_running_begin(struct fp_worker *worker)
{
	struct fp_running_state *state = &worker->running;
	const struct fp_request *own = &worker->request;

	state->is_watched = attach(state);
	if (!state->is_watched) {
		return;
	}
	struct fp_running request = {
		.pid = state->pid,
		.flags = fp_report_flags(worker),
		.method = own->method,
		.sample_ns = worker->settings.sample_ns,
		.span = "",
	};
	memcpy(request.id, own->id, FP_ID_BYTES);
	fp_route_guess_begin(worker);
	fp_watch_lock();
	set_labels(worker, &request);
	atomic_store_explicit(&state->is_asked, false, memory_order_relaxed);
	state->awaits_answer = false;
	state->progress_ns = own->stretch_ns;
	state->reported_cpu_ns = own->stretch_cpu_ns;
	state->blocked_ns = state->blocked_cpu_ns = 0;
	fp_watch_open(&state->watch, &request, own->start_ns,
	              fp_clock_ns(CLOCK_MONOTONIC) + FP_FIRST_LOOK_NS);
	fp_watch_unlock();
}

/* Hold the lock. The helper has sent the time of long calls already. */
static void take_out_blocked_time(struct fp_running_state *state, struct fp_profile *stretch)
{
	double *wall_ns = &stretch->counters[FP_COUNTER_WALL_NS];
	double *cpu_ns = &stretch->counters[FP_COUNTER_CPU_NS];

	*wall_ns = FP_MAX(*wall_ns - (double)state->blocked_ns, 0);
	*cpu_ns = FP_MIN(FP_MAX(*cpu_ns - (double)state->blocked_cpu_ns, 0), *wall_ns);
	stretch->start_unix_us += (int64_t)(state->blocked_ns / 1000);
	stretch->flags |= state->blocked_ns > 0 ? FP_FLAG_SENT_PROGRESS : 0;
	state->blocked_ns = state->blocked_cpu_ns = 0;
}

void fp_running_end(struct fp_worker *worker, struct fp_profile *last_part)
{
	struct fp_running_state *state = &worker->running;

	if (!state->is_watched && last_part == NULL) {
		return;
	}
	if (state->is_watched && last_part != NULL) {
		fp_route_guess_remember(worker);
	}
	fp_watch_lock();
	if (last_part != NULL) {
		take_out_blocked_time(state, last_part);
	}
	fp_watch_close(&state->watch, last_part);
	fp_watch_unlock();
	state->is_watched = false;
}

void fp_running_finish(struct fp_worker *worker)
{
	fp_watch_detach(&worker->running.watch);
	fp_region_finish(&worker->running.scratch);
}

void fp_running_relabel(struct fp_worker *worker)
{
	struct fp_watch *watch = &worker->running.watch;
	struct fp_running request;

	if (!worker->running.is_watched) {
		return;
	}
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
	struct fp_running_state *state = &worker->running;
	struct fp_stack_reading *reading = scratch_of(&state->scratch);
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
	if (fp_watch_read(&state->watch, &request, fp_clock_ns(CLOCK_MONOTONIC))) {
		set_labels(worker, &request);
		fp_look_apply(reading, &request);
		request.is_blocked = false;
		request.blocked_ns = request.blocked_cpu_ns = 0;
		request.peak_bytes = fp_heap_peak_bytes(worker);
		fp_watch_write(&state->watch, &request);
		fp_watch_save(&state->watch, worker->sampling ? &samples : NULL);
	}
	fp_watch_unlock();
}

void fp_running_answer(struct fp_worker *worker)
{
	struct fp_running_state *state = &worker->running;

	if (atomic_load_explicit(&state->is_asked, memory_order_relaxed) &&
	    atomic_exchange(&state->is_asked, false) && state->is_watched && !worker->forked) {
		answer(worker);
	}
}

void fp_running_send_progress(struct fp_worker *worker, struct fp_profile *stretch, uint64_t now_ns)
{
	struct fp_running_state *state = &worker->running;
	struct fp_running request;

	fp_watch_lock();
	take_out_blocked_time(state, stretch);
	if (!fp_shipper_is_paused()) {
		fp_shipper_submit(stretch);
	}
	if (fp_watch_read(&state->watch, &request, now_ns)) {
		state->progress_ns = now_ns;
		state->reported_cpu_ns = worker->request.stretch_cpu_ns;
		request.reported_ns = request.age_ns;
		request.cpu_ns = request.blocked_ns = request.blocked_cpu_ns = 0;
		fp_watch_save(&state->watch, NULL);
		fp_watch_write(&state->watch, &request);
	}
	fp_watch_unlock();
}
