/* /debug/pprof/profile, which answers as a Go program does, so that its tools can pull from us. */
#include <errno.h>
#include <poll.h>

#include "server/analysis/stages.h"
#include "server/http/routes.h"
#include "server/store/query/arrivals.h"

#define DEFAULT_SECONDS 30
/* A delivery is stamped with its time of arrival just before it is committed. */
#define COMMIT_US (FP_SECOND_US / 2)

static bool take_selection(struct fp_http_call *call, struct fp_selection *selection)
{
	if (!fp_http_call_selection(call, selection)) {
		return false;
	}
	if (selection->has_from || selection->has_to || selection->has_id ||
	    selection->has_trace_id || selection->pinned) {
		return fp_fail_as(
			&call->error, FP_FAULT_INPUT,
			"this profiles the next seconds, so it takes no from, to, id, trace_id or "
			"pinned: /api/export/pprof does");
	}
	if (selection->kinds != FP_BIT(FP_KIND_TRACE)) {
		selection->kinds = FP_BIT(FP_KIND_SAMPLE);
	}
	return true;
}

/* Ends early if the connection is closed, by the client or because the collector stops. */
static bool wait_until(struct fp_http_call *call, int64_t unix_us)
{
	struct pollfd client = {
		.fd = MHD_get_connection_info(call->connection, MHD_CONNECTION_INFO_CONNECTION_FD)
	                      ->connect_fd,
		.events = POLLRDHUP,
	};

	for (int64_t left_us; (left_us = unix_us - fp_now_unix_us()) > 0;) {
		int ready = poll(&client, 1, (int)(left_us / 1000) + 1);

		if (ready > 0 || (ready < 0 && errno != EINTR)) {
			return fp_fail_as(&call->error, FP_FAULT_TRY_LATER,
			                  "the connection was closed");
		}
	}
	return true;
}

/* It borrows a reader only after the wait, so that scrapers don't hold up the queries. */
static bool collect(struct fp_http_call *call, const struct fp_selection *selection,
                    int64_t from_unix_us, int64_t to_unix_us, struct fp_builder *merged)
{
	struct fp_http *http = call->http;
	struct fp_store *store = NULL;

	if (wait_until(call, to_unix_us + COMMIT_US)) {
		store = fp_readers_borrow(&http->readers, &http->config.journal_config->store,
		                          &call->error);
	}
	if (store == NULL) {
		return false;
	}

	bool ok =
		fp_query_arrivals(store, selection, from_unix_us, to_unix_us, merged, &call->error);
	fp_readers_give_back(&http->readers, store);
	/* An idle service has an empty profile, which is no error. */
	if (ok && merged->profile.node_count == 0) {
		fp_builder_start(merged, &(struct fp_profile){.method = ""},
		                 FP_BIT(FP_METRIC_WALL_NS) | FP_BIT(FP_METRIC_CPU_NS) |
		                         FP_BIT(FP_METRIC_SAMPLES));
	}
	merged->profile.start_unix_us = from_unix_us;
	return ok && fp_check(&call->error, merged->status, "cannot merge the requests");
}

static bool write_profile(struct fp_http_call *call)
{
	struct fp_pipeline pipeline = {0};
	struct fp_selection selection;
	struct fp_builder merged = {0};
	struct fp_view view = {0};
	int64_t seconds = DEFAULT_SECONDS;
	const int64_t now_unix_us = fp_now_unix_us();

	bool ok = fp_pipeline_add(&pipeline, "metric", fp_metrics[FP_METRIC_CPU_NS].name,
	                          &call->error) &&
	          fp_http_call_take_integer(call, "seconds", 1, FP_MAX_PPROF_S, &seconds) &&
	          fp_http_call_take_pipeline(call, &pipeline) && take_selection(call, &selection) &&
	          collect(call, &selection, now_unix_us, now_unix_us + seconds * FP_SECOND_US,
	                  &merged) &&
	          fp_view_init(&view, &pipeline, &merged.profile, false, &call->error) &&
	          fp_pprof_write(&view, seconds * FP_SECOND_US * 1000, &call->out, &call->error);

	fp_view_finish(&view);
	fp_builder_finish(&merged);
	fp_pipeline_finish(&pipeline);
	return ok;
}

bool fp_route_pprof(struct fp_http_call *call)
{
	if (write_profile(call)) {
		fp_http_call_add_header(call, MHD_HTTP_HEADER_CONTENT_DISPOSITION,
		                        "attachment; filename=\"profile\"");
		call->media_type = "application/octet-stream";
		call->compressed = true;
		return true;
	}
	if (call->error.fault != FP_FAULT_INPUT) {
		return false;
	}
	/* `go tool pprof` shows an error only if it comes this way. */
	fp_http_call_app(call);
	fp_http_call_add_header(call, "X-Go-Pprof", "1");
	fp_buffer_clear(&call->out);
	fp_write_format(&call->out, "%s\n", call->error.message);
	call->media_type = "text/plain; charset=utf-8";
	call->status = MHD_HTTP_BAD_REQUEST;
	return true;
}
