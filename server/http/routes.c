#include "server/http/routes.h"

#include <string.h>

#include "server/base/log.h"

#define EXPORTS "/api/export/"

static bool has_report(const char *name)
{
	struct fp_error ignored;

	return fp_report_find(name, &ignored) != NULL;
}

/* The route itself refuses an unknown format, with a list of the known ones. */
static bool has_export(const char *name)
{
	(void)name;
	return true;
}

static const struct fp_route routes[] = {
	{"GET", "/healthz", FP_ROLE_NONE, FP_NEEDS_NOTHING, .run = fp_route_health},
	{"GET", "/metrics", FP_ROLE_READ, FP_NEEDS_NOTHING, .run = fp_route_metrics},
	{"GET", "/api/status", FP_ROLE_READ, FP_NEEDS_NOTHING, .run = fp_route_status},

	{"GET", "/api/profiles", FP_ROLE_READ, FP_NEEDS_READER, .run = fp_route_profiles},
	{"GET", "/api/routes", FP_ROLE_READ, FP_NEEDS_READER, .run = fp_route_routes},
	{"GET", "/api/labels", FP_ROLE_READ, FP_NEEDS_READER, .run = fp_route_labels},
	{"GET", "/api/series", FP_ROLE_READ, FP_NEEDS_READER, .run = fp_route_series},
	{"GET", "/api/histogram", FP_ROLE_READ, FP_NEEDS_READER, .run = fp_route_histogram},
	{"GET", "/api/diff", FP_ROLE_READ, FP_NEEDS_READER, .run = fp_route_diff},
	{"GET", "/api/export/", FP_ROLE_READ, FP_NEEDS_READER, fp_route_export, .has = has_export},
	{"GET", "/api/", FP_ROLE_READ, FP_NEEDS_READER, fp_route_report, .has = has_report},

	{"POST", "/api/ingest", FP_ROLE_INGEST, FP_NEEDS_NOTHING, fp_route_ingest,
         .takes_body = true},
	{"POST", "/api/relay", FP_ROLE_INGEST, FP_NEEDS_COLLECTOR, fp_route_relay,
         .takes_body = true},
	{"POST", "/api/import", FP_ROLE_FULL, FP_NEEDS_COLLECTOR, fp_route_import,
         .takes_body = true},
	{"POST", "/api/pin", FP_ROLE_FULL, FP_NEEDS_COLLECTOR, .run = fp_route_pin},
	{"POST", "/api/unpin", FP_ROLE_FULL, FP_NEEDS_COLLECTOR, .run = fp_route_unpin},
	{"POST", "/api/trace", FP_ROLE_FULL, FP_NEEDS_COLLECTOR, .run = fp_route_trace},
	{"POST", "/api/token", FP_ROLE_FULL, FP_NEEDS_COLLECTOR, .run = fp_route_token},
	{"POST", "/api/pause", FP_ROLE_FULL, FP_NEEDS_COLLECTOR, .run = fp_route_pause},
	{"POST", "/api/resume", FP_ROLE_FULL, FP_NEEDS_COLLECTOR, .run = fp_route_resume},

	{"GET", "/session", FP_ROLE_NONE, FP_NEEDS_COLLECTOR, .run = fp_route_session},
	{"POST", "/session", FP_ROLE_NONE, FP_NEEDS_COLLECTOR, .run = fp_route_sign_in},
	{"DELETE", "/session", FP_ROLE_NONE, FP_NEEDS_COLLECTOR, .run = fp_route_sign_out},
	{"GET", "/", FP_ROLE_NONE, FP_NEEDS_COLLECTOR, fp_route_viewer, .has = fp_viewer_has},
	{"GET", "", FP_ROLE_NONE, FP_NEEDS_COLLECTOR, .run = fp_route_add_slash},
};

static bool matches(const struct fp_route *route, const char *path)
{
	const size_t length = strlen(route->path);

	return strncmp(path, route->path, length) == 0 &&
	       (route->has != NULL ? route->has(path + length) : path[length] == '\0');
}

/* A proxy may take the public URL's prefix off, or leave it on. */
static const char *without_prefix(const char *path, const char *prefix)
{
	const size_t length = strlen(prefix);

	return strncmp(path, prefix, length) == 0 && (path[length] == '/' || path[length] == '\0')
	               ? path + length
	               : path;
}

static bool find(struct fp_http_call *call, const char *method, const char *path)
{
	char memory[64];
	struct fp_buffer allowed = fp_buffer_fixed(memory, sizeof(memory));

	for (const struct fp_route *route = routes; route < routes + FP_COUNT_OF(routes); route++) {
		if (!matches(route, path)) {
			continue;
		}
		if (strcmp(route->method, method) == 0) {
			call->route = route;
			call->name = path + strlen(route->path);
			return true;
		}
		fp_write_format(&allowed, allowed.size > 0 ? ", %s" : "%s", route->method);
	}
	if (allowed.size == 0) {
		return fp_http_call_refuse(call, MHD_HTTP_NOT_FOUND, "there is nothing at %.200s",
		                           path);
	}
	fp_http_call_add_header(call, MHD_HTTP_HEADER_ALLOW, fp_buffer_string(&allowed));
	return fp_http_call_refuse(call, MHD_HTTP_METHOD_NOT_ALLOWED, "%.200s takes %s, not %.20s",
	                           path, memory, method);
}

static bool ask_for_token(struct fp_http_call *call)
{
	const bool given = fp_access_bearer(call->connection) != NULL;

	if (given) {
		fp_log(FP_LOG_WARNING, "refused a request with a wrong token");
	}
	fp_http_call_add_header(call, MHD_HTTP_HEADER_WWW_AUTHENTICATE,
	                        "Bearer realm=\"fleetprof\"");
	return fp_http_call_refuse(
		call, MHD_HTTP_UNAUTHORIZED, "%s",
		given ? "the collector does not know this token"
		      : "a token is needed: set FLEETPROF_TOKEN, send it as "
			"\"Authorization: Bearer TOKEN\", or open /?token=TOKEN");
}

bool fp_route_admit(struct fp_http_call *call, const char *method, const char *path)
{
	const struct fp_access *access = &call->http->access;
	const bool reads = strcmp(method, "GET") == 0 || strcmp(method, "HEAD") == 0;

	path = without_prefix(path, access->prefix);
	if (strcmp(path, "/healthz") != 0 && !fp_access_knows_host(access, call->connection)) {
		return fp_http_call_refuse(
			call, MHD_HTTP_FORBIDDEN,
			"this collector does not answer to the name in the Host header: "
			"start it with --public-url");
	}
	const char *token = fp_access_bearer(call->connection);
	if (token != NULL) {
		call->role = fp_access_role_of_token(access, token);
	} else if (!fp_sign_in_check(call, strncmp(path, EXPORTS, strlen(EXPORTS)) == 0)) {
		return false;
	}
	if (call->role == FP_ROLE_NONE && strncmp(path, "/api/", strlen("/api/")) == 0) {
		return ask_for_token(call);
	}
	if (!find(call, reads ? "GET" : method, path)) {
		return false;
	}
	const enum fp_role needed = call->route->role;
	if (needed != FP_ROLE_NONE && call->role != needed && call->role != FP_ROLE_FULL) {
		return call->role == FP_ROLE_NONE
		               ? ask_for_token(call)
		               : fp_http_call_refuse(
					 call, MHD_HTTP_FORBIDDEN,
					 "the %s token can only %s: this needs the full one",
					 fp_role_names[call->role],
					 call->role == FP_ROLE_READ ? "read" : "send");
	}
	if (!reads && fp_access_is_cross_origin(access, call->connection)) {
		return fp_http_call_refuse(call, MHD_HTTP_FORBIDDEN,
		                           "another site's page may not change anything here");
	}
	if (call->route->need != FP_NEEDS_NOTHING && call->http->config.journal == NULL) {
		return fp_http_call_refuse(
			call, MHD_HTTP_NOT_FOUND,
			"this is a relay: ask the collector that it forwards to");
	}
	return true;
}

bool fp_route_run(struct fp_http_call *call)
{
	struct fp_http *http = call->http;

	/* Left unread, `curl -d path=/cart` would get a token for every path. */
	if (call->uploaded_bytes > 0 && !call->route->takes_body) {
		return fp_fail_as(&call->error, FP_FAULT_INPUT,
		                  "parameters go in the query string, not the body");
	}
	if (call->route->role != FP_ROLE_NONE && !fp_http_call_read_parameters(call)) {
		return false;
	}
	if (call->route->need != FP_NEEDS_READER) {
		return call->route->run(call);
	}
	call->store = fp_readers_borrow(&http->readers, &http->config.journal_config->store,
	                                &call->error);
	if (call->store == NULL) {
		return false;
	}
	const bool ok = call->route->run(call);
	fp_readers_give_back(&http->readers, call->store);
	call->store = NULL;
	return ok;
}
