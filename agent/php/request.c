#include "agent/php/request.h"

#include "agent/core/traceparent.h"
#include "agent/php/api/blocks.h"
#include "agent/php/counters/allocations.h"
#include "agent/php/counters/counters.h"
#include "agent/php/counters/heap.h"
#include "agent/php/failures/failures.h"
#include "agent/php/frameworks/jobs.h"
#include "agent/php/frameworks/route.h"
#include "agent/php/heap_triggers.h"
#include "agent/php/hooks/calibration.h"
#include "agent/php/hooks/calls.h"
#include "agent/php/hooks/copies.h"
#include "agent/php/hooks/sampler.h"
#include "agent/php/hooks/takeover.h"
#include "agent/php/hooks/tracer.h"
#include "agent/php/output.h"
#include "agent/php/release.h"
#include "agent/php/report.h"
#include "agent/php/running/running.h"
#include "agent/php/web.h"

#define KEEP_TRACE_PAGES_NS (2 * FP_NS_PER_S)
#define RECORD_BYTES_PER_PATH 64

static const char *const type_names[] = {
	[FP_REQUEST_WEB] = "web",
	[FP_REQUEST_CLI] = "cli",
	[FP_REQUEST_JOB] = "job",
};

/* The settings' labels, which are the agent's own too, and the request's ids and path. */
static void describe(struct fp_worker *worker)
{
	const struct fp_settings *settings = &worker->settings;
	struct fp_labels *labels = &worker->labels;
	const uint64_t id[] = {fp_worker_random(worker), fp_worker_random(worker)};

	if (*worker->host == '\0') {
		gethostname(worker->host, sizeof(worker->host) - 1);
	}
	labels->count = 0;
	fp_labels_set(labels, "app", settings->app, strlen(settings->app));
	fp_release_label(worker);
	fp_labels_set(labels, "host", worker->host, strlen(worker->host));
	fp_labels_parse(labels, settings->labels);
	memcpy(worker->request.id, id, FP_ID_BYTES);
	if (worker->request.type == FP_REQUEST_WEB) {
		fp_web_describe(worker);
	}
	/* A command is given its trace in the environment. A job has a trace of its own. */
	const char *traceparent = worker->request.type == FP_REQUEST_WEB   ? fp_web_traceparent()
	                          : worker->request.type == FP_REQUEST_CLI ? getenv("TRACEPARENT")
	                                                                   : NULL;
	if (traceparent != NULL) {
		fp_traceparent_parse(traceparent, strlen(traceparent), &worker->request.trace);
	}
}

static bool start_shipper(const struct fp_worker *worker)
{
	return fp_shipper_start(&(struct fp_shipper_settings){
		.collector = worker->settings.collector,
		.secret = worker->settings.secret,
		.labels = worker->labels.all,
		.label_count = worker->labels.count,
		.largest_record_bytes = (size_t)worker->settings.max_frames * RECORD_BYTES_PER_PATH,
		.thread_count = FP_PHP_IS_THREAD_SAFE ? FP_MAX_WATCHED_THREADS : 1,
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
static bool reaches_collector(const struct fp_worker *worker)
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

static bool prepare_recorder(struct fp_worker *worker)
{
	struct fp_recorder *recorder = &worker->recorder;

	if (recorder->tree.path_limit != worker->settings.max_frames || recorder->root == NULL) {
		fp_recorder_finish(recorder);
		return fp_recorder_init(recorder, (uint32_t)worker->settings.max_frames);
	}
	return true;
}

static bool wants_trace(const struct fp_worker *worker)
{
	return worker->enabled || worker->request.triggered;
}

static void clear_recorder(struct fp_worker *worker, enum fp_kind kind)
{
	struct fp_recorder *recorder = &worker->recorder;

	if (kind == FP_KIND_TRACE) {
		fp_calibrate(worker, fp_clock_ns(CLOCK_MONOTONIC));
		fp_recorder_start_trace(recorder, worker->settings.memory ? fp_heap_bytes() : NULL);
		recorder->has_allocations =
			worker->settings.allocations && fp_allocations_can_count(worker);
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

static void stop_recording(struct fp_worker *worker, uint64_t now_ns)
{
	fp_sampler_stop(worker, now_ns);
	fp_tracer_stop(worker);
	fp_allocations_update(worker);
}

/* Starts, resumes or stops. A request that has been traced never goes back to samples. */
static void record(struct fp_worker *worker, const zend_execute_data *call, uint64_t now_ns)
{
	struct fp_request *request = &worker->request;
	/* A command's parts are added up, so one that is sampled must have no trace among them. */
	bool only_samples = worker->settings.whole_command && !worker->settings.enabled;
	bool trace = wants_trace(worker) && fp_hooks.can_trace && !only_samples;
	bool was_traced = request->recorded && worker->recorder.kind == FP_KIND_TRACE;
	bool sample = !trace && !was_traced && (request->ships || wants_trace(worker));

	if (!trace && !sample) {
		stop_recording(worker, now_ns);
		return;
	}
	if (!request->recorded || trace != was_traced) {
		stop_recording(worker, now_ns);
		if (!prepare_recorder(worker) || (sample && !start_shipper(worker))) {
			return;
		}
		clear_recorder(worker, trace ? FP_KIND_TRACE : FP_KIND_SAMPLE);
		request->recorded = true;
	}
	if (sample) {
		fp_sampler_start(worker, now_ns);
	} else if (!worker->tracing) {
		fp_tracer_start(worker, call);
		fp_allocations_update(worker);
	}
}

static void pull_triggers(struct fp_worker *worker)
{
	struct fp_request *request = &worker->request;
	zend_long one_in = worker->settings.trace_one_in;
	bool has_token = request->type == FP_REQUEST_WEB && fp_web_take_token(worker);

	if (has_token) {
		fp_web_send_id(worker);
	}
	struct fp_claim claim = request->ships ? fp_shipper_claim_trace_request(request->path)
	                                       : (struct fp_claim){0};
	if (claim.wants_heap) {
		fp_heap_watch_peak(worker, claim.id);
	} else {
		request->trace_request = claim.id;
	}
	if (has_token || request->trace_request != 0) {
		request->flags |= FP_FLAG_ASKED_FOR;
	}
	request->triggered = has_token || request->trace_request != 0 ||
	                     (one_in > 0 && fp_worker_random(worker) % (uint64_t)one_in == 0);
}

static void forget_parent(struct fp_worker *worker)
{
	worker->forked = false;
	worker->random = 0;
	fp_heap_forget(worker);
	worker->sampling = worker->running.is_watched = false;
	fp_ticker_stop(&worker->ticker);
}

static void start_clocks(struct fp_request *request)
{
	request->start_ns = request->stretch_ns = fp_clock_ns(CLOCK_MONOTONIC);
	request->stretch_cpu_ns = fp_clock_ns(CLOCK_THREAD_CPUTIME_ID);
	request->start_bytes = zend_memory_usage(false);
}

static void begin(struct fp_worker *worker, enum fp_request_type type,
                  const zend_execute_data *caller, const char *route, size_t route_size)
{
	struct fp_request *request = &worker->request;

	if (worker->forked) {
		forget_parent(worker);
	}
	*request = (struct fp_request){.type = type};
	describe(worker);
	bool connected = reaches_collector(worker);
	request->paused = connected && fp_shipper_is_paused();
	request->ships = connected && !request->paused;
	fp_labels_set(&worker->labels, "type", type_names[type], strlen(type_names[type]));
	fp_route_set(worker, route, route_size);
	/* A trace request's pattern is matched against a job's name. */
	if (route_size > 0) {
		memcpy(request->path, route, FP_MIN(route_size, sizeof(request->path) - 1));
	}
	start_clocks(request);
	fp_counters_begin(worker);
	if (!request->paused) {
		pull_triggers(worker);
		record(worker, caller, request->start_ns);
	}
	fp_jobs_watch(worker);
	if (request->ships && request->recorded && !worker->watching_jobs) {
		fp_running_begin(worker);
	}
}

void fp_request_follow_switch(struct fp_worker *worker)
{
	if (worker->request.type != FP_REQUEST_NONE && !worker->request.paused) {
		record(worker, EG(current_execute_data), fp_clock_ns(CLOCK_MONOTONIC));
	}
	fp_jobs_watch(worker);
	fp_running_relabel(worker);
}

void fp_request_forget(struct fp_worker *worker)
{
	if (worker->request.recorded) {
		stop_recording(worker, fp_clock_ns(CLOCK_MONOTONIC));
		clear_recorder(worker, worker->recorder.kind);
		fp_request_follow_switch(worker);
	}
}

void fp_request_end(struct fp_worker *worker)
{
	struct fp_request *request = &worker->request;
	struct fp_profile profile;

	if (worker->forked) {
		fp_request_restart_in_child(worker);
	}
	fp_blocks_record_open();
	uint64_t now_ns = fp_clock_ns(CLOCK_MONOTONIC);
	bool was_recorded = request->recorded;
	bool wants_file = was_recorded && (request->wants_file || wants_trace(worker));
	stop_recording(worker, now_ns);
	if (was_recorded) {
		fp_report_whole(worker, now_ns, &profile);
		worker->traced_ns = profile.kind == FP_KIND_TRACE ? now_ns : worker->traced_ns;
	}
	fp_running_end(worker, was_recorded && request->ships ? &profile : NULL);
	fp_heap_end_request(worker);
	request->type = FP_REQUEST_NONE;
	request->recorded = request->ships = false;
	fp_jobs_watch(worker);
	/* Last, since its warnings can run an error handler. */
	if (wants_file) {
		fp_output_write(worker, &profile);
	}
}

static void discard(struct fp_worker *worker)
{
	worker->request.recorded = false;
	fp_request_end(worker);
}

void fp_request_begin_job(struct fp_worker *worker, const zend_execute_data *caller,
                          const char *route, size_t route_size)
{
	/* A worker's start, and its wait for the first job, are no request. */
	if (worker->request.type == FP_REQUEST_CLI && !worker->settings.whole_command) {
		discard(worker);
	}
	fp_request_end(worker);
	fp_heap_start_peak(worker);
	begin(worker, FP_REQUEST_JOB, caller, route, route_size);
}

void fp_request_end_job(struct fp_worker *worker)
{
	fp_request_end(worker);
	if (worker->settings.whole_command && worker->request.type == FP_REQUEST_NONE) {
		fp_heap_start_peak(worker);
		begin(worker, FP_REQUEST_CLI, EG(current_execute_data), NULL, 0);
	}
}

/* After each sample: a request that has run for long sends what it has, and starts afresh. */
static void report_progress(struct fp_worker *worker, uint64_t now_ns)
{
	struct fp_request *request = &worker->request;
	struct fp_profile profile;

	/* A worker's wait for its first job will be discarded, which what was sent can't be. */
	if (!request->ships || request->wants_file || worker->forked || worker->watching_jobs ||
	    now_ns - request->stretch_ns < FP_PROGRESS_PERIOD_NS) {
		return;
	}
	fp_report_stretch(worker, now_ns, &profile);
	fp_running_send_progress(worker, &profile, now_ns);
	request->flags |= FP_FLAG_SENT_PROGRESS;
	clear_recorder(worker, FP_KIND_SAMPLE);
}

void fp_request_restart_in_child(struct fp_worker *worker)
{
	struct fp_request *request = &worker->request;
	const zend_execute_data *job_call = request->job_call;
	char route[FP_MAX_LABEL_VALUE_BYTES + 1] = "";

	forget_parent(worker);
	if (request->type == FP_REQUEST_NONE) {
		return;
	}
	if (request->has_route || (request->has_noticed_route && request->type == FP_REQUEST_CLI)) {
		snprintf(route, sizeof(route), "%s",
		         fp_label_find(worker->labels.all, worker->labels.count, "route"));
	}
	fp_tracer_stop(worker);
	fp_allocations_update(worker);
	begin(worker, request->type == FP_REQUEST_JOB ? FP_REQUEST_JOB : FP_REQUEST_CLI,
	      EG(current_execute_data), route, strlen(route));
	request->job_call = job_call;
}

static bool begin_job_call(struct fp_worker *worker, const zend_execute_data *call)
{
	char text[FP_MAX_LABEL_VALUE_BYTES];
	struct fp_buffer route = fp_buffer_fixed(text, sizeof(text));

	if (!fp_jobs_name(worker, call, &route)) {
		return false;
	}
	fp_request_begin_job(worker, call->prev_execute_data, text, route.size);
	worker->request.job_call = call;
	return true;
}

static void end_job_call(struct fp_worker *worker, const zend_execute_data *call, bool threw)
{
	const struct fp_job_end end = {call->prev_execute_data, threw ? NULL : call->return_value,
	                               threw};
	struct fp_job_outcome job;
	uint32_t index = 0;

	if (worker->request.type != FP_REQUEST_JOB || worker->request.job_call != call) {
		return;
	}
	for (; fp_jobs_outcome(worker, &end, index, &job); index++) {
		if (index > 0) {
			fp_request_begin_job(worker, end.caller, job.text, job.route.size);
		}
		if (job.failed) {
			fp_failures_end_job(worker, job.exception);
		}
	}
	/* A message that was put off is counted when its batch is handled. */
	if (index == 0) {
		discard(worker);
	}
	fp_request_end_job(worker);
}

static void notice_sample(struct fp_worker *worker, uint64_t now_ns)
{
	report_progress(worker, now_ns);
	fp_running_answer(worker);
}

static void notice_file(struct fp_worker *worker, const zend_string *file)
{
	fp_release_notice_file(worker, file);
	fp_jobs_notice_file(worker, file);
	if (worker->watching_jobs) {
		fp_running_end(worker, NULL);
	}
	fp_running_notice_file(worker, file);
}

static void notice_driver(struct fp_worker *worker)
{
	fp_running_follow_route(worker);
	fp_running_answer(worker);
}

static const struct fp_hook_listener listener = {
	.sampled = notice_sample,
	.compiled = notice_file,
	.relabelled = fp_running_relabel,
	.in_driver = notice_driver,
	.responding = fp_failures_notice_response,
	.begin_job = begin_job_call,
	.end_job = end_job_call,
};

void fp_request_activate(struct fp_worker *worker)
{
	worker->enabled = worker->settings.enabled;
	worker->has_own_output = worker->root_is_current = worker->queue_is_loaded = false;
	worker->hidden_peak_bytes = worker->reset_peak_bytes = 0;
	*worker->script = '\0';
	worker->listener = &listener;
	fp_release_activate(worker);
	fp_copies_reset(worker, worker->traced_ns != 0);
	fp_calls_activate(worker);
	/* Preloading is a request in FPM's master process, which must get no thread. */
	worker->preloading = php_during_module_startup();
	worker->takes_jobs = !worker->preloading;
	if (worker->preloading) {
		fp_calls_update(worker);
	} else {
		begin(worker, fp_web_is_request() ? FP_REQUEST_WEB : FP_REQUEST_CLI, NULL, NULL, 0);
		if (worker->settings.snapshot_peak) {
			fp_heap_watch_peak(worker, 0);
		}
	}
}

void fp_request_deactivate(struct fp_worker *worker)
{
	worker->takes_jobs = false;
	/* An error handler may throw on a warning about the file; other modules must still end. */
	zend_try
	{
		fp_request_end(worker);
	}
	zend_end_try();
	if (worker->request.type != FP_REQUEST_NONE) {
		discard(worker);
	}
	worker->enabled = worker->preloading = false;
	fp_calls_deactivate(worker);
	fp_takeover_deactivate();
}
