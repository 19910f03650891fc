#include "agent/php/recording.h"

#include "agent/php/counters/allocations.h"
#include "agent/php/counters/heap.h"
#include "agent/php/hooks/calibration.h"
#include "agent/php/hooks/hooks.h"
#include "agent/php/hooks/sampler.h"
#include "agent/php/hooks/tracer.h"
#include "agent/php/web.h"

#define KEEP_TRACE_PAGES_NS (2 * FP_NS_PER_S)
#define RECORD_BYTES_PER_PATH 64

/* How many requests can be shown as running at once. */
static uint32_t count_slots(void)
{
	return FP_PHP_IS_THREAD_SAFE ? FP_MAX_WATCHED_THREADS
	       : fp_web_is_request() ? 1
	                             : 1 + FP_MAX_OVERLAPPING_PROFILES;
}

static bool start_shipper(const struct fp_worker *worker)
{
	return fp_shipper_start(&(struct fp_shipper_settings){
		.collector = worker->settings.collector,
		.secret = worker->settings.secret,
		.labels = worker->labels.all,
		.label_count = worker->labels.count,
		.largest_record_bytes = (size_t)worker->settings.max_frames * RECORD_BYTES_PER_PATH,
		.thread_count = count_slots(),
		.shares_at_once = worker->request.type == FP_REQUEST_WEB,
	});
}

static void warn_if_cut_off(const char *collector)
{
	static atomic_flag has_checked = ATOMIC_FLAG_INIT;

	if (!atomic_flag_test_and_set(&has_checked) && fp_shipper_is_cut_off_by_chroot(collector)) {
		php_log_err("profiler: nothing is sent, as this pool is chrooted and the socket in "
		            "profiler.collector is not inside its root; mount the socket's folder "
		            "there, or use a udp:// address");
	}
}

/* The virtual hosts of one server may name different collectors. None may get another's data. */
bool fp_recording_connect(const struct fp_worker *worker)
{
	static atomic_flag has_warned = ATOMIC_FLAG_INIT;

	if (*worker->settings.collector == '\0' || !start_shipper(worker)) {
		return false;
	}
	warn_if_cut_off(worker->settings.collector);
	bool is_same = fp_shipper_sends_to(worker->settings.collector);
	if (!is_same && !atomic_flag_test_and_set(&has_warned)) {
		php_log_err(
			"profiler: a request is not sent, as its profiler.collector differs from "
			"the one that this process began with");
	}
	return is_same;
}

bool fp_recording_prepare(const struct fp_worker *worker, struct fp_recorder *recorder,
                          bool is_small)
{
	const zend_long most = is_small ? FP_MAX_OVERLAPPING_PATHS : FP_MAX_PATHS;
	const uint32_t path_limit = (uint32_t)FP_MIN(worker->settings.max_frames, most);
	struct fp_recorder fresh;

	if (recorder->tree.path_limit == path_limit && recorder->root != NULL) {
		return true;
	}
	if (!fp_recorder_init(&fresh, path_limit)) {
		return false;
	}
	memcpy(fresh.costs, recorder->costs, sizeof(fresh.costs));
	fp_recorder_finish(recorder);
	*recorder = fresh;
	recorder->spans.tree = &worker->recorder.tree; /* where it will be whenever it is used */
	return true;
}

bool fp_recording_wants_trace(const struct fp_worker *worker)
{
	return worker->enabled || worker->request.triggered;
}

void fp_recording_clear(struct fp_worker *worker, enum fp_kind kind)
{
	struct fp_recorder *recorder = &worker->recorder;

	if (kind == FP_KIND_TRACE) {
		fp_calibrate(worker, fp_clock_ns(CLOCK_MONOTONIC));
		fp_recorder_start_trace(recorder, worker->settings.memory ? fp_heap_bytes() : NULL);
		recorder->has_allocations = worker->settings.allocations &&
		                            !worker->request.overlaps &&
		                            fp_allocations_can_count(worker);
		return;
	}
	if (worker->traced_ns != 0 &&
	    worker->request.start_ns > worker->traced_ns + KEEP_TRACE_PAGES_NS) {
		fp_region_release(&recorder->region);
		worker->traced_ns = 0;
	}
	fp_recorder_start_samples(recorder,
	                          fp_php_breaks_on_interrupt() ? 0 : worker->settings.sample_ns);
}

void fp_recording_stop(struct fp_worker *worker, uint64_t now_ns)
{
	fp_sampler_stop(worker, now_ns);
	fp_tracer_stop(worker);
	fp_allocations_update(worker);
}

static bool can_trace(const struct fp_request *request)
{
	static atomic_flag has_warned = ATOMIC_FLAG_INIT;

	if (fp_hooks.can_trace && request->is_in_coroutine &&
	    !atomic_flag_test_and_set(&has_warned)) {
		php_log_err("profiler: a request in one of Swoole's coroutines is sampled and not "
		            "traced, as a trace could overflow the coroutine's stack");
	}
	return fp_hooks.can_trace && !request->is_in_coroutine && !request->is_only_counted;
}

void fp_recording_update(struct fp_worker *worker, const zend_execute_data *call, uint64_t now_ns)
{
	struct fp_request *request = &worker->request;
	/* A command's parts are added up, so one that is sampled must have no trace among them. */
	bool only_samples = worker->settings.whole_command && !worker->settings.enabled;
	bool trace = fp_recording_wants_trace(worker) && !only_samples && can_trace(request);
	bool was_traced = request->recorded && worker->recorder.kind == FP_KIND_TRACE;
	bool sample = !trace && !was_traced && (request->ships || fp_recording_wants_trace(worker));

	if (!trace && !sample) {
		fp_recording_stop(worker, now_ns);
		return;
	}
	if (!request->recorded || trace != was_traced) {
		fp_recording_stop(worker, now_ns);
		if (!fp_recording_prepare(worker, &worker->recorder, request->overlaps && sample) ||
		    (sample && !start_shipper(worker))) {
			return;
		}
		fp_recording_clear(worker, trace ? FP_KIND_TRACE : FP_KIND_SAMPLE);
		request->recorded = true;
	}
	if (sample && !request->is_only_counted) {
		fp_sampler_start(worker, now_ns);
	} else if (trace && !worker->tracing) {
		fp_tracer_start(worker, call);
		fp_allocations_update(worker);
	}
}
