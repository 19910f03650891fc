/* The routes that change something: uploads, pins, and trace requests for the agents. */
#include <math.h>
#include <string.h>

#include "proto/token.h"
#include "server/analysis/import/import.h"
#include "server/http/routes.h"

#define DEFAULT_LIFETIME "10m"

static struct fp_bytes body_of(const struct fp_http_call *call)
{
	return (struct fp_bytes){call->body.data, call->body.size};
}

bool fp_route_ingest(struct fp_http_call *call)
{
	call->json = fp_ingest_upload(call->http->config.ingest, body_of(call),
	                              fp_http_call_take(call, "delivery", NULL), &call->error);
	return call->json != NULL;
}

bool fp_route_relay(struct fp_http_call *call)
{
	call->media_type = "application/octet-stream";
	return fp_ingest_exchange(call->http->config.ingest, body_of(call), &call->out,
	                          &call->error);
}

bool fp_route_import(struct fp_http_call *call)
{
	struct fp_file file = {.name = fp_http_call_take(call, "name", "upload"),
	                       .bytes = body_of(call),
	                       .is_upload = true};
	struct fp_buffer batches = {0};
	struct fp_buffer ids = {0};

	if (fp_parse_number("sample_ms", fp_http_call_take(call, "sample_ms", "0"), &file.sample_ms,
	                    &call->error) &&
	    fp_import(&file, fp_now_unix_us(), &batches, &ids, &call->error)) {
		call->json = fp_ingest_upload(call->http->config.ingest,
		                              (struct fp_bytes){batches.data, batches.size}, NULL,
		                              &call->error);
	}
	fp_buffer_finish(&batches);
	fp_buffer_finish(&ids);
	return call->json != NULL;
}

/* Takes the id of a request that the caller may see, and starts the answer with it. */
static bool take_id(struct fp_http_call *call, uint8_t id[FP_ID_BYTES])
{
	const char *text = fp_http_call_take(call, "id", "");

	if (!fp_id_parse(text, id)) {
		return fp_fail_as(&call->error, FP_FAULT_INPUT,
		                  "id must be %d hex digits, not \"%s\"", 2 * FP_ID_BYTES, text);
	}
	call->json = cJSON_CreateObject();
	cJSON_AddStringToObject(call->json, "id", text);
	return fp_http_call_check_id(call, id);
}

bool fp_route_delete(struct fp_http_call *call)
{
	uint8_t id[FP_ID_BYTES];
	bool counted = false;
	bool ok = take_id(call, id) && fp_http_call_check_taken(call, "delete takes one id") &&
	          fp_journal_remove(call->http->config.journal, call->store, id, &counted,
	                            &call->error);

	cJSON_AddBoolToObject(call->json, "counted", counted);
	return ok;
}

static bool set_pin(struct fp_http_call *call, bool pinned)
{
	uint8_t id[FP_ID_BYTES];
	bool ok = take_id(call, id) &&
	          fp_journal_pin(call->http->config.journal, id, pinned, &call->error);

	cJSON_AddBoolToObject(call->json, "pinned", pinned);
	return ok;
}

bool fp_route_pin(struct fp_http_call *call)
{
	return set_pin(call, true);
}

bool fp_route_unpin(struct fp_http_call *call)
{
	return set_pin(call, false);
}

static bool take_lifetime(struct fp_http_call *call, int64_t max_s, int64_t *lifetime_s)
{
	int64_t ns;

	if (!fp_parse_duration("ttl", fp_http_call_take(call, "ttl", DEFAULT_LIFETIME), &ns,
	                       &call->error)) {
		return false;
	}
	*lifetime_s = ns / FP_SECOND_NS;
	return (*lifetime_s >= 1 && *lifetime_s <= max_s) ||
	       fp_fail_as(&call->error, FP_FAULT_INPUT, "ttl must be from 1s to %s",
	                  fp_format_duration((double)max_s * FP_SECOND_NS).text);
}

/* Agents match a pattern against the path alone, so anything more would never match. */
static bool check_path(struct fp_http_call *call, const char *path)
{
	return (strchr("/*", *path) != NULL && strchr(path, '?') == NULL &&
	        strlen(path) <= FP_MAX_PATTERN_BYTES) ||
	       fp_fail_as(&call->error, FP_FAULT_INPUT,
	                  "path must be like /cart or /api/*, with no host or query and of at most "
	                  "%d bytes, not \"%s\"",
	                  FP_MAX_PATTERN_BYTES, path);
}

/* The labels that pick agents, as text. NULL on failure. */
static const char *write_selection(struct fp_http_call *call, struct fp_buffer *text)
{
	struct fp_selection selection;

	/* These act on every agent unless told otherwise, so a filter must never go unseen. */
	if (!fp_http_call_selection(call, &selection)) {
		return NULL;
	}
	if (selection.has_id || selection.has_trace_id || selection.trace_request != 0 ||
	    selection.pinned || selection.failed || selection.has_from || selection.has_to ||
	    selection.kinds != FP_BIT(FP_KIND_COUNT) - 1 || selection.min_ns > 0 ||
	    isfinite(selection.max_ns) || fp_selection_mentions(&selection, "status") ||
	    fp_selection_mentions(&selection, "method")) {
		fp_fail_as(&call->error, FP_FAULT_INPUT,
		           "agents are picked by their labels, such as app, release and host");
		return NULL;
	}
	const char *app = selection.only_app;
	if (*app != '\0' && !fp_selection_allows(&selection, "app", app)) {
		fp_http_call_refuse(call, MHD_HTTP_FORBIDDEN, "this token is only for the app %s",
		                    app);
		return NULL;
	}
	fp_selection_write(&selection, text);
	if (fp_buffer_string(text) == NULL) {
		fp_check(&call->error, FP_NO_MEMORY, "cannot read the selection");
	}
	return fp_buffer_string(text);
}

static bool request_profiles(struct fp_http_call *call, enum fp_kind kind)
{
	const char *path = fp_http_call_take(call, "path", "");
	struct fp_buffer text = {0};
	int64_t count = 1;
	int64_t lifetime_s;

	if (!fp_http_call_take_integer(call, "next", 1, FP_MAX_REQUESTED_TRACES, &count) ||
	    !take_lifetime(call, FP_MAX_TRACE_REQUEST_LIFETIME_S, &lifetime_s) ||
	    !check_path(call, path)) {
		return false;
	}
	const char *selection = write_selection(call, &text);
	if (selection != NULL && kind == FP_KIND_HEAP) {
		fp_write_format(&text, "%skind=heap", text.size > 0 ? " " : "");
		selection = fp_buffer_string(&text);
		fp_check(&call->error, text.failed ? FP_NO_MEMORY : FP_OK,
		         "cannot read the selection");
	}
	if (selection != NULL) {
		call->json = fp_ingest_trace_request(call->http->config.ingest, selection, path,
		                                     (uint32_t)count, (uint32_t)lifetime_s,
		                                     &call->error);
	}
	fp_buffer_finish(&text);
	return call->json != NULL;
}

bool fp_route_trace(struct fp_http_call *call)
{
	return request_profiles(call, FP_KIND_TRACE);
}

bool fp_route_heap(struct fp_http_call *call)
{
	return request_profiles(call, FP_KIND_HEAP);
}

bool fp_route_cancel(struct fp_http_call *call)
{
	const char *id = fp_http_call_take(call, "order", "");
	const char *app = fp_http_call_app(call);
	struct fp_selection selection;

	fp_selection_init(&selection, fp_now_unix_us());
	if (!fp_selection_add(&selection, "order", id, &call->error) ||
	    !fp_http_call_check_taken(call, "cancel takes one order") ||
	    !fp_ingest_cancel(call->http->config.ingest, selection.trace_request, app,
	                      &call->error)) {
		return false;
	}
	call->json = cJSON_CreateObject();
	fp_cjson_add_text(call->json, "id", id);
	return true;
}

bool fp_route_token(struct fp_http_call *call)
{
	const char *path = fp_http_call_take(call, "path", "");
	char token[FP_TOKEN_TEXT_BYTES];
	int64_t lifetime_s;

	if (!take_lifetime(call, FP_MAX_TOKEN_LIFETIME_S, &lifetime_s) || !check_path(call, path) ||
	    !fp_http_call_check_taken(call, "a token takes ttl and path")) {
		return false;
	}
	const int64_t expires_unix_s = fp_now_unix_us() / FP_SECOND_US + lifetime_s;
	if (!fp_token_sign(call->http->config.secret, expires_unix_s, path, token)) {
		return fp_fail_as(&call->error, FP_FAULT_INPUT,
		                  "the collector has no secret to sign with: start it with "
		                  "FLEETPROF_SECRET set to the agents' profiler.secret");
	}
	call->json = cJSON_CreateObject();
	fp_cjson_add_text(call->json, "token", token);
	fp_cjson_add_time(call->json, "expires", expires_unix_s * FP_SECOND_US);
	fp_cjson_add_text(call->json, "header", "X-Fleetprof-Trace");
	return true;
}

static bool set_paused(struct fp_http_call *call, bool paused)
{
	struct fp_buffer text = {0};
	const char *selection = write_selection(call, &text);

	if (selection != NULL) {
		call->json =
			fp_ingest_pause(call->http->config.ingest, selection, paused, &call->error);
	}
	fp_buffer_finish(&text);
	return call->json != NULL;
}

bool fp_route_pause(struct fp_http_call *call)
{
	return set_paused(call, true);
}

bool fp_route_resume(struct fp_http_call *call)
{
	return set_paused(call, false);
}
