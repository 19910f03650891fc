#include "agent/php/heap_triggers.h"

#include <xxhash.h>

#include "agent/core/rate_limit.h"
#include "agent/core/snapshot.h"
#include "agent/php/counters/allocations.h"
#include "agent/php/failures/failures.h"
#include "agent/php/frameworks/route.h"
#include "agent/php/heap/snapshot.h"
#include "agent/php/hooks/names.h"
#include "agent/php/hooks/sampler.h"
#include "agent/php/output.h"
#include "agent/php/running/stack_reader.h"
#include "proto/stack.h"

#define SIZE_MESSAGE "(tried to allocate "

/* Each cause has its own, so that a leak's early snapshots never cost it the one at its end. */
static const struct fp_rate worker_rates[FP_HEAP_CAUSE_COUNT] = {
	[FP_HEAP_AT_LIMIT] = {.burst = 3, .period_ns = 60 * FP_NS_PER_S},
	[FP_HEAP_GROWTH] = {.burst = 2, .period_ns = 600 * FP_NS_PER_S},
	[FP_HEAP_SCRIPT] = {.burst = 3, .period_ns = 60 * FP_NS_PER_S},
};
static const struct fp_rate host_rate = {.burst = 10, .period_ns = 6 * FP_NS_PER_S};

/* One application's storm of failures must not use up another's snapshots. */
static bool is_within_rate(struct fp_worker *worker, enum fp_heap_cause cause)
{
	const char *app = worker->settings.app;
	const char *collector = worker->settings.collector;
	uint64_t key = XXH3_64bits_withSeed(
		app, strlen(app), XXH3_64bits_withSeed(collector, strlen(collector), cause));
	uint64_t full_ns = worker->heap.full_ns[cause];

	if (!fp_rate_take(&worker_rates[cause], &full_ns, fp_clock_ns(CLOCK_MONOTONIC)) ||
	    !fp_rate_take_on_host(&host_rate, key)) {
		return false;
	}
	worker->heap.full_ns[cause] = full_ns;
	return true;
}

/* The time that it takes is left out of the request's, and out of its samples or trace. */
static bool take(struct fp_worker *worker, const char *cause, struct fp_builder *snapshot)
{
	uint64_t start_ns = fp_clock_ns(CLOCK_MONOTONIC);
	uint64_t start_cpu_ns = fp_clock_ns(CLOCK_THREAD_CPUTIME_ID);
	const uint64_t id[] = {fp_worker_random(worker), fp_worker_random(worker)};
	bool was_sampling = worker->sampling;
	char pid[FP_VARINT_BYTES + 2];
	int saved_errno = errno;

	fp_sampler_stop(worker, start_ns);
	if (worker->tracing) {
		fp_recorder_charge(&worker->recorder);
	}
	fp_builder_finish(snapshot);
	bool ok = fp_heap_snapshot(worker, snapshot);
	if (ok) {
		snprintf(pid, sizeof(pid), "%d", (int)getpid());
		fp_builder_label(snapshot, "snapshot", cause);
		fp_builder_label(snapshot, "pid", pid);
		memcpy(snapshot->profile.id, id, FP_ID_BYTES);
		snapshot->profile.start_unix_us = (int64_t)(fp_clock_ns(CLOCK_REALTIME) / 1000);
	} else {
		fp_builder_finish(snapshot);
	}

	uint64_t end_ns = fp_clock_ns(CLOCK_MONOTONIC);
	worker->request.paused_ns += end_ns - start_ns;
	worker->request.unanswered_pause_ns +=
		worker->request.response_ns == 0 ? end_ns - start_ns : 0;
	worker->request.paused_cpu_ns += fp_clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_cpu_ns;
	worker->counts.own_ns += end_ns - start_ns;
	if (worker->tracing) {
		fp_recorder_skip(&worker->recorder);
	}
	if (was_sampling) {
		fp_sampler_start(worker, end_ns);
	}
	errno = saved_errno;
	return ok;
}

/* Gives it the request's labels, and finishes it. */
static void deliver(struct fp_worker *worker, struct fp_builder *snapshot, bool to_file)
{
	struct fp_profile profile = snapshot->profile;

	for (uint32_t i = 0; i < worker->labels.count && profile.label_count < FP_MAX_LABELS; i++) {
		const struct fp_label *label = &worker->labels.all[i];
		if (*fp_label_find(profile.labels, profile.label_count, label->key) == '\0') {
			profile.labels[profile.label_count++] = *label;
		}
	}
	profile.method = worker->request.method;
	if (*worker->settings.collector != '\0' &&
	    fp_shipper_sends_to(worker->settings.collector)) {
		fp_shipper_submit(&profile);
	}
	/* A warning about the file can run an error handler, which may end the script. */
	zend_try
	{
		if (to_file) {
			fp_output_write(worker, &profile);
		}
	}
	zend_catch
	{
		fp_builder_finish(snapshot);
		zend_bailout();
	}
	zend_end_try();
	fp_builder_finish(snapshot);
}

static void add_failure(struct fp_worker *worker, struct fp_builder *snapshot,
                        const zend_string *message)
{
	const char *size = strstr(ZSTR_VAL(message), SIZE_MESSAGE);
	struct fp_stack_reading *reading = malloc(sizeof(*reading));
	struct fp_failure failure = {FP_FAILURE_MEMORY_LIMIT, .class_name = "", .file = "",
	                             .count = 1};

	if (reading != NULL) {
		fp_names_root(worker);
		fp_stack_read_own(worker, reading);
		failure.stack = reading->stack;
	}
	fp_failure_locate(&failure);
	fp_builder_failure(snapshot, &failure);
	free(reading);
	if (size != NULL) {
		fp_snapshot_count(&snapshot->profile, FP_COUNTER_REFUSED_BYTES,
		                  (double)strtoull(size + strlen(SIZE_MESSAGE), NULL, 10));
	}
}

static void notice_error(int type, zend_string *file, uint32_t line, zend_string *message)
{
	struct fp_worker *worker = fp_worker();
	struct fp_heap_state *heap = &worker->heap;

	if (fp_failures_kind_of_error(type, message) != FP_FAILURE_MEMORY_LIMIT ||
	    heap->waiting.profile.failure_count > 0 || worker->forked ||
	    worker->request.type == FP_REQUEST_NONE) {
		return;
	}
	bool wanted = heap->watches_peak || (worker->settings.snapshots && worker->request.ships &&
	                                     is_within_rate(worker, FP_HEAP_AT_LIMIT));

	if (wanted && take(worker, "memory_limit", &heap->waiting)) {
		add_failure(worker, &heap->waiting, message);
		heap->is_due = false;
		heap->next_bytes = SIZE_MAX;
	}
}

void fp_heap_register(void)
{
	zend_observer_error_register(notice_error);
}

void fp_heap_watch_peak(struct fp_worker *worker, uint64_t trace_request)
{
	struct fp_heap_state *heap = &worker->heap;

	if (!heap->watches_peak) {
		heap->watches_peak = heap->is_due = true;
		heap->next_bytes = 0;
		heap->trace_request = trace_request;
		worker->request.watches_heap = true;
		fp_allocations_update(worker);
	}
}

void fp_heap_serve(struct fp_worker *worker)
{
	struct fp_heap_state *heap = &worker->heap;
	size_t bytes = heap->is_due ? zend_memory_usage(false) : 0;

	/* What raised the interrupt may have been freed since. */
	if (heap->is_due && bytes >= heap->next_bytes) {
		heap->next_bytes = bytes + bytes / 8;
		take(worker, "peak", &heap->waiting);
	}
	heap->is_due = false;
}

static void end_watch(struct fp_worker *worker)
{
	struct fp_heap_state *heap = &worker->heap;
	struct fp_profile *profile = &heap->waiting.profile;

	heap->is_due = true;
	fp_heap_serve(worker);
	profile->trace_request = heap->trace_request;
	profile->flags |= heap->trace_request != 0 ? FP_FLAG_ASKED_FOR : 0;
	heap->watches_peak = false;
	fp_allocations_update(worker);
}

void fp_heap_end_request(struct fp_worker *worker)
{
	struct fp_heap_state *heap = &worker->heap;
	const struct fp_request *request = &worker->request;
	bool to_file = heap->watches_peak && heap->trace_request == 0;

	if (to_file ? worker->takes_jobs : heap->watches_peak && !request->watches_heap) {
		return;
	}
	if (heap->watches_peak) {
		end_watch(worker);
	}
	/* What other open requests hold is no growth. */
	if (request->source != FP_BEGUN_BY_PHP && worker->overlap.open_count <= request->overlaps &&
	    request->ships && worker->settings.snapshots &&
	    fp_growth_add(&heap->growth, zend_memory_usage(false)) &&
	    heap->waiting.profile.node_count == 0 && is_within_rate(worker, FP_HEAP_GROWTH)) {
		fp_growth_restart(&heap->growth);
		take(worker, "growth", &heap->waiting);
	}
	if (heap->waiting.profile.node_count > 0) {
		deliver(worker, &heap->waiting, to_file);
	}
}

void fp_heap_forget(struct fp_worker *worker)
{
	struct fp_heap_state *heap = &worker->heap;

	fp_builder_finish(&heap->waiting);
	*heap = (struct fp_heap_state){.watches_peak =
	                                       heap->watches_peak && heap->trace_request == 0};
}

bool fp_heap_take_now(struct fp_worker *worker, uint8_t id[FP_ID_BYTES])
{
	struct fp_builder snapshot = {0};

	if (worker->request.paused ||
	    (worker->request.type == FP_REQUEST_WEB && worker->request.ships &&
	     !is_within_rate(worker, FP_HEAP_SCRIPT)) ||
	    !take(worker, "script", &snapshot)) {
		return false;
	}
	memcpy(id, snapshot.profile.id, FP_ID_BYTES);
	snapshot.profile.flags |= FP_FLAG_ASKED_FOR;
	fp_route_settle(worker);
	deliver(worker, &snapshot, true);
	return true;
}
