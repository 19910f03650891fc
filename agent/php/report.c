#include "agent/php/report.h"

#include "agent/core/snapshot.h"
#include "agent/php/counters/counters.h"
#include "agent/php/counters/heap.h"
#include "agent/php/failures/failures.h"
#include "agent/php/frameworks/route.h"
#include "agent/php/hooks/jit.h"
#include "agent/php/hooks/lines.h"
#include "agent/php/hooks/names.h"
#include "agent/php/spans/spans.h"

uint32_t fp_report_flags(const struct fp_worker *worker)
{
	const bool is_interpreted = worker->recorder.kind == FP_KIND_TRACE && fp_jit_is_on();
	const bool has_spans = worker->settings.spans && fp_spans_are_available() &&
	                       !worker->request.is_only_counted;

	return worker->request.flags | (is_interpreted ? FP_FLAG_INTERPRETED : 0) |
	       (has_spans ? FP_FLAG_SPANS : 0);
}

void fp_report_tree(struct fp_worker *worker, struct fp_profile *profile)
{
	fp_names_settle(worker);
	fp_snapshot_take(&worker->recorder, worker->request.start_ns, profile);
	fp_lines_move_to_sources(&worker->recorder, profile);
}

void fp_report_stretch(struct fp_worker *worker, uint64_t now_ns, struct fp_profile *profile)
{
	struct fp_request *request = &worker->request;
	uint64_t cpu_ns = fp_clock_ns(CLOCK_THREAD_CPUTIME_ID);
	uint64_t wall_ns = now_ns - request->stretch_ns - request->paused_ns;

	fp_route_settle(worker);
	*profile = (struct fp_profile){
		.flags = fp_report_flags(worker) | FP_FLAG_PROGRESS,
		.start_unix_us = (int64_t)((fp_clock_ns(CLOCK_REALTIME) - wall_ns) / 1000),
		.method = request->method,
		.trace_request = request->trace_request,
		.trace = request->trace,
		.label_count = worker->labels.count,
		/* Zero until the end; but a merge keeps only the counters that every part has. */
		.counter_mask = FP_BIT(FP_COUNTER_REQUESTS) | FP_BIT(FP_COUNTER_ERRORS) |
	                        FP_BIT(FP_COUNTER_RESPONSE_NS) | FP_BIT(FP_COUNTER_PEAK_BYTES) |
	                        FP_BIT(FP_COUNTER_RETAINED_BYTES),
	};
	memcpy(profile->id, request->id, FP_ID_BYTES);
	memcpy(profile->labels, worker->labels.all, profile->label_count * sizeof(struct fp_label));
	fp_snapshot_count(profile, FP_COUNTER_WALL_NS, (double)wall_ns);
	fp_snapshot_count(
		profile, FP_COUNTER_CPU_NS,
		(double)FP_MIN(cpu_ns - request->stretch_cpu_ns - request->paused_cpu_ns, wall_ns));
	fp_counters_report(worker, profile);
	fp_report_tree(worker, profile);
	request->stretch_ns = now_ns;
	request->stretch_cpu_ns = cpu_ns;
	request->paused_ns = request->paused_cpu_ns = 0;
}

void fp_report_whole(struct fp_worker *worker, uint64_t now_ns, struct fp_profile *profile)
{
	const struct fp_request *request = &worker->request;
	uint64_t answered_ns = request->response_ns != 0 ? request->response_ns : now_ns;

	fp_report_stretch(worker, now_ns, profile);
	profile->flags &= ~FP_FLAG_PROGRESS;
	fp_counters_report(worker, profile);
	profile->http_status = request->type == FP_REQUEST_WEB ? fp_web_status(worker) : 0;
	profile->counters[FP_COUNTER_REQUESTS] = 1;
	profile->failures = fp_failures_settle(worker, profile->http_status);
	profile->failure_count = profile->failures != NULL;
	/* A worker server answers 500 for a handler that died, unless it is gone too. */
	if (profile->failures != NULL && request->has_own_status && request->sent_status == 0) {
		profile->http_status = profile->failures->kind == FP_FAILURE_KILLED ? 0 : 500;
	}
	profile->counters[FP_COUNTER_ERRORS] = profile->failure_count;
	profile->counters[FP_COUNTER_RESPONSE_NS] =
		(double)(answered_ns - request->start_ns - request->unanswered_pause_ns);
	profile->counters[FP_COUNTER_PEAK_BYTES] = (double)fp_heap_peak_bytes(worker);
	profile->counters[FP_COUNTER_RETAINED_BYTES] =
		(double)zend_memory_usage(false) - (double)request->start_bytes;
}

void fp_report_sample_surplus(struct fp_worker *worker, struct fp_profile *profile)
{
	const struct fp_request *request = &worker->request;

	if (request->is_only_claimed && profile->kind == FP_KIND_TRACE && !worker->enabled &&
	    !request->wants_file && !fp_shipper_confirm(profile)) {
		fp_snapshot_make_sampled(&worker->recorder, worker->settings.sample_ns, profile);
	}
}
