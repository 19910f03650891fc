#include "agent/php/request.h"

#include <php_globals.h>

#include "agent/core/traceparent.h"
#include "agent/php/api/blocks.h"
#include "agent/php/counters/allocations.h"
#include "agent/php/counters/counters.h"
#include "agent/php/counters/heap.h"
#include "agent/php/counters/xdebug.h"
#include "agent/php/failures/failures.h"
#include "agent/php/frameworks/jobs.h"
#include "agent/php/frameworks/route.h"
#include "agent/php/heap_triggers.h"
#include "agent/php/hooks/calls.h"
#include "agent/php/hooks/copies.h"
#include "agent/php/hooks/sampler.h"
#include "agent/php/hooks/takeover.h"
#include "agent/php/hooks/tracer.h"
#include "agent/php/output.h"
#include "agent/php/parking.h"
#include "agent/php/recording.h"
#include "agent/php/release.h"
#include "agent/php/report.h"
#include "agent/php/running/running.h"

static const char *const type_names[] = {
	[FP_REQUEST_WEB] = "web",
	[FP_REQUEST_CLI] = "cli",
	[FP_REQUEST_JOB] = "job",
};

/* The settings' labels, which are the agent's own too, and the request's ids and path. */
static void describe(struct fp_worker *worker, const struct fp_web_head *head)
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
		fp_web_describe(worker, head);
	}
	/* A command is given its trace in the environment. A job has a trace of its own. */
	const char *traceparent = worker->request.type == FP_REQUEST_WEB   ? head->traceparent
	                          : worker->request.type == FP_REQUEST_CLI ? getenv("TRACEPARENT")
	                                                                   : NULL;
	if (traceparent != NULL) {
		fp_traceparent_parse(traceparent, strlen(traceparent), &worker->request.trace);
	}
}

static void pull_triggers(struct fp_worker *worker, const struct fp_web_head *head)
{
	struct fp_request *request = &worker->request;
	zend_long one_in = worker->settings.trace_one_in;
	bool has_token = request->type == FP_REQUEST_WEB && fp_web_take_token(worker, head);

	request->has_token = has_token;
	if (has_token && head->is_phps_own) {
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
	request->is_only_claimed = !has_token && request->trace_request != 0;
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
	fp_parking_forget(worker);
}

static void start_clocks(struct fp_request *request)
{
	request->start_ns = request->stretch_ns = fp_clock_ns(CLOCK_MONOTONIC);
	request->stretch_cpu_ns = fp_clock_ns(CLOCK_THREAD_CPUTIME_ID);
	request->start_bytes = zend_memory_usage(false);
}

static void begin(struct fp_worker *worker, const struct fp_opening *opening)
{
	struct fp_request *request = &worker->request;
	const enum fp_request_type type = opening->type;
	const struct fp_bytes route = opening->route;

	if (worker->forked) {
		forget_parent(worker);
	}
	*request = (struct fp_request){
		.type = type,
		.source = opening->source,
		.may_be_boot = opening->may_be_boot,
		.overlaps = opening->overlaps,
		.is_in_coroutine = opening->is_in_coroutine,
		.is_only_counted = opening->is_only_counted,
		.earlier_error = opening->source != FP_BEGUN_BY_PHP ? PG(last_error_message) : NULL,
	};
	/* Where there is no path, a trace request's pattern is matched against the name. */
	if (route.size > 0) {
		memcpy(request->path, route.data, FP_MIN(route.size, sizeof(request->path) - 1));
	}
	describe(worker, &opening->head);
	bool connected = fp_recording_connect(worker);
	request->paused = connected && fp_shipper_is_paused();
	request->ships = connected && !request->paused;
	fp_labels_set(&worker->labels, "type", type_names[type], strlen(type_names[type]));
	fp_route_set(worker, (const char *)route.data, route.size);
	start_clocks(request);
	fp_counters_begin(worker);
	if (!request->paused) {
		if (!request->is_only_counted) {
			pull_triggers(worker, &opening->head);
		}
		fp_recording_update(worker, opening->caller, request->start_ns);
	}
	fp_jobs_watch(worker);
	if (request->ships && request->recorded && !worker->watching_jobs &&
	    !request->may_be_boot && !request->is_only_counted) {
		fp_running_begin(worker);
	}
}

void fp_request_follow_switch(struct fp_worker *worker)
{
	if (worker->request.type != FP_REQUEST_NONE && !worker->request.paused) {
		fp_recording_update(worker, EG(current_execute_data), fp_clock_ns(CLOCK_MONOTONIC));
	}
	fp_jobs_watch(worker);
	fp_running_relabel(worker);
}

void fp_request_forget(struct fp_worker *worker)
{
	if (worker->request.recorded) {
		fp_recording_stop(worker, fp_clock_ns(CLOCK_MONOTONIC));
		fp_recording_clear(worker, worker->recorder.kind);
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
	/* Under overlap, a block that is open may be another request's. */
	if (!request->overlaps) {
		fp_blocks_record_open();
	}
	uint64_t now_ns = fp_clock_ns(CLOCK_MONOTONIC);
	bool was_recorded = request->recorded;
	bool wants_file = was_recorded && (request->wants_file || fp_recording_wants_trace(worker));
	fp_recording_stop(worker, now_ns);
	if (was_recorded && request->is_only_counted) {
		fp_recording_clear(worker, FP_KIND_SAMPLE);
		fp_sampler_add_missed(worker, now_ns);
	}
	if (was_recorded) {
		fp_report_whole(worker, now_ns, &profile);
		worker->traced_ns = profile.kind == FP_KIND_TRACE ? now_ns : worker->traced_ns;
		fp_report_sample_surplus(worker, &profile);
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

void fp_request_make_way(struct fp_worker *worker)
{
	if (worker->forked) {
		fp_request_restart_in_child(worker);
	}
	const struct fp_request *request = &worker->request;

	/* A worker's start, and its wait for the first job, are no request. */
	if (request->type == FP_REQUEST_CLI ? !worker->settings.whole_command
	                                    : request->may_be_boot) {
		discard(worker);
	}
	fp_request_end(worker);
}

void fp_request_begin(struct fp_worker *worker, const struct fp_opening *opening)
{
	fp_heap_start_peak(worker);
	begin(worker, opening);
}

static void begin_job(struct fp_worker *worker, const zend_execute_data *caller,
                      const struct fp_buffer *route)
{
	fp_request_make_way(worker);
	fp_request_begin(worker, &(struct fp_opening){.type = FP_REQUEST_JOB,
	                                              .source = FP_BEGUN_BY_SCRIPT,
	                                              .caller = caller,
	                                              .route = {route->data, route->size}});
}

void fp_request_end_job(struct fp_worker *worker)
{
	fp_request_end(worker);
	if (worker->settings.whole_command && worker->request.type == FP_REQUEST_NONE) {
		fp_request_begin(worker, &(struct fp_opening){.type = FP_REQUEST_CLI,
		                                              .caller = EG(current_execute_data)});
	}
}

/* After each sample: a request that has run for long sends what it has, and starts afresh. */
static void report_progress(struct fp_worker *worker, uint64_t now_ns)
{
	struct fp_request *request = &worker->request;
	struct fp_profile profile;

	/* A worker's wait for its first job will be discarded, which what was sent can't be. */
	if (!request->ships || request->wants_file || worker->forked || worker->watching_jobs ||
	    request->may_be_boot || now_ns - request->stretch_ns < FP_PROGRESS_PERIOD_NS) {
		return;
	}
	fp_report_stretch(worker, now_ns, &profile);
	fp_running_send_progress(worker, &profile, now_ns);
	request->flags |= FP_FLAG_SENT_PROGRESS;
	fp_recording_clear(worker, FP_KIND_SAMPLE);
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
	const bool is_job = request->type == FP_REQUEST_JOB;
	begin(worker, &(struct fp_opening){.type = is_job ? FP_REQUEST_JOB : FP_REQUEST_CLI,
	                                   .source = request->source == FP_BEGUN_BY_SCRIPT
	                                                     ? FP_BEGUN_BY_SCRIPT
	                                                     : FP_BEGUN_BY_PHP,
	                                   .caller = EG(current_execute_data),
	                                   .route = fp_bytes_of(route),
	                                   .is_in_coroutine = request->is_in_coroutine});
	request->job_call = job_call;
}

static bool begin_job_call(struct fp_worker *worker, const zend_execute_data *call)
{
	char text[FP_MAX_LABEL_VALUE_BYTES];
	struct fp_buffer route = fp_buffer_fixed(text, sizeof(text));

	if (!fp_jobs_name(worker, call, &route)) {
		return false;
	}
	begin_job(worker, call->prev_execute_data, &route);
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
			begin_job(worker, end.caller, &job.route);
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
	fp_xdebug_notice_sample();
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

static void begin_script(struct fp_worker *worker, bool may_be_boot)
{
	struct fp_opening opening = {.type = FP_REQUEST_CLI, .may_be_boot = may_be_boot};

	if (fp_web_is_request()) {
		fp_web_read_head(worker, &opening.head);
		opening.type = FP_REQUEST_WEB;
	}
	begin(worker, &opening);
}

void fp_request_activate(struct fp_worker *worker, bool may_be_boot)
{
	worker->enabled = worker->settings.enabled;
	worker->has_own_output = worker->root_is_current = worker->queue_is_loaded = false;
	worker->hidden_peak_bytes = worker->reset_peak_bytes = 0;
	*worker->script = '\0';
	worker->listener = &listener;
	fp_release_activate(worker);
	worker->running.shown = &worker->running.own;
	fp_copies_reset(worker, worker->traced_ns != 0);
	fp_calls_activate(worker);
	/* Preloading is a request in FPM's master process, which must get no thread. */
	worker->preloading = php_during_module_startup();
	worker->takes_jobs = !worker->preloading;
	if (worker->preloading) {
		fp_calls_update(worker);
	} else {
		begin_script(worker, may_be_boot);
		if (worker->settings.snapshot_peak) {
			fp_heap_watch_peak(worker, 0);
		}
	}
}

static void end_last(struct fp_worker *worker)
{
	/* An error handler may throw on a warning about the file; other modules must still end. */
	zend_try
	{
		fp_request_end(worker);
	}
	zend_end_try();
	if (worker->request.type != FP_REQUEST_NONE) {
		discard(worker);
	}
}

void fp_request_deactivate(struct fp_worker *worker)
{
	worker->takes_jobs = false;
	if (worker->forked) {
		fp_request_restart_in_child(worker);
	}
	/* Those that are still open are cut off, unless the error that ends them all is theirs. */
	while (fp_parking_enter_any(worker)) {
		fp_failures_end_as_killed(worker);
		end_last(worker);
		fp_parking_release(worker, NULL);
	}
	end_last(worker);
	fp_parking_finish(worker);
	worker->enabled = worker->preloading = false;
	fp_calls_deactivate(worker);
	fp_takeover_deactivate();
}
