#include "server/http/routes.h"

#include <stdio.h>
#include <string.h>

#include "server/base/log.h"
#include "server/http/audit_log.h"
#include "server/http/caller.h"

#define API "/api/"
#define PPROF "/debug/pprof/profile"
#define EXPORTS API "export/"

/* A row does not compile without its role and scope. The function may be followed by options. */
#define ROUTE(method_, path_, role_, scope_, need_, ...)                                           \
	{                                                                                          \
		.method = #method_, .path = (path_), .role = FP_ROLE_##role_,                      \
		.scope = FP_##scope_, .need = FP_NEEDS_##need_, .run = __VA_ARGS__                 \
	}

static const char *report_name(size_t index)
{
	return fp_reports[index].name;
}

static const char *export_name(size_t index)
{
	return fp_exports[index].name;
}

static fp_route_fn list_routes;

/* tests/e2e/http-roles.test.js fails until it has a case for each row and name. */
static const struct fp_route routes[] = {
	ROUTE(GET, "/healthz", NONE, NO_APP, NOTHING, fp_route_health),
	ROUTE(GET, "/metrics", READ, ALL_APPS, NOTHING, fp_route_metrics),
	ROUTE(GET, "/api/status", READ, ONE_APP, NOTHING, fp_route_status),
	ROUTE(GET, "/api/index", READ, NO_APP, COLLECTOR, list_routes),

	ROUTE(GET, "/api/findings", READ, ONE_APP, READER, fp_route_findings),
	ROUTE(GET, "/api/running", READ, ONE_APP, COLLECTOR, fp_route_running),
	ROUTE(GET, "/api/profiles", READ, ONE_APP, READER, fp_route_profiles),
	ROUTE(GET, "/api/failures", READ, ONE_APP, READER, fp_route_failures),
	ROUTE(GET, "/api/routes", READ, ONE_APP, READER, fp_route_routes),
	ROUTE(GET, "/api/labels", READ, ONE_APP, READER, fp_route_labels),
	ROUTE(GET, "/api/series", READ, ONE_APP, READER, fp_route_series),
	ROUTE(GET, "/api/histogram", READ, ONE_APP, READER, fp_route_histogram),
	ROUTE(GET, "/api/diff", READ, ONE_APP, READER, fp_route_diff),
	ROUTE(GET, EXPORTS, READ, ONE_APP, READER, fp_route_export, .name_at = export_name,
              .checks_name = true),
	ROUTE(GET, API, READ, ONE_APP, READER, fp_route_report, .name_at = report_name),
	ROUTE(GET, PPROF, READ, ONE_APP, COLLECTOR, fp_route_pprof),

	ROUTE(POST, "/api/ingest", INGEST, ALL_APPS, NOTHING, fp_route_ingest, .takes_body = true),
	ROUTE(POST, "/api/relay", INGEST, ALL_APPS, COLLECTOR, fp_route_relay, .takes_body = true),
	ROUTE(POST, "/api/import", FULL, ALL_APPS, COLLECTOR, fp_route_import, .takes_body = true),
	ROUTE(POST, "/api/delete", FULL, ONE_APP, READER, fp_route_delete),
	ROUTE(POST, "/api/pin", FULL, ONE_APP, READER, fp_route_pin),
	ROUTE(POST, "/api/unpin", FULL, ONE_APP, READER, fp_route_unpin),
	ROUTE(POST, "/api/findings/dismiss", FULL, ONE_APP, READER, fp_route_dismiss),
	ROUTE(POST, "/api/findings/restore", FULL, ONE_APP, READER, fp_route_restore),
	ROUTE(POST, "/api/trace", TRACE, ONE_APP, COLLECTOR, fp_route_trace),
	ROUTE(POST, "/api/trace/cancel", TRACE, ONE_APP, COLLECTOR, fp_route_cancel),
	ROUTE(POST, "/api/heap", TRACE, ONE_APP, COLLECTOR, fp_route_heap),
	/* A trigger works on every app that has the secret. */
	ROUTE(POST, "/api/token", TRACE, ALL_APPS, COLLECTOR, fp_route_token),
	ROUTE(POST, "/api/pause", FULL, ONE_APP, COLLECTOR, fp_route_pause),
	ROUTE(POST, "/api/resume", FULL, ONE_APP, COLLECTOR, fp_route_resume),

	ROUTE(GET, "/api/changes", READ, ONE_APP, COLLECTOR, fp_route_changes),
	ROUTE(GET, "/api/access", FULL, ALL_APPS, COLLECTOR, fp_route_access_list),
	ROUTE(POST, "/api/access/add", FULL, ALL_APPS, COLLECTOR, fp_route_access_add),
	ROUTE(POST, "/api/access/revoke", FULL, ALL_APPS, COLLECTOR, fp_route_access_revoke),

	ROUTE(GET, "/schema", NONE, NO_APP, COLLECTOR, fp_route_schema),
	ROUTE(GET, "/session", NONE, NO_APP, COLLECTOR, fp_route_session),
	ROUTE(POST, "/session", NONE, NO_APP, COLLECTOR, fp_route_sign_in),
	ROUTE(DELETE, "/session", NONE, NO_APP, COLLECTOR, fp_route_sign_out),
	ROUTE(GET, "/", NONE, NO_APP, COLLECTOR, fp_route_viewer, .name_at = fp_viewer_name),
	ROUTE(GET, "", NONE, NO_APP, COLLECTOR, fp_route_add_slash),
};

/* Each name that may follow the route's path, and then NULL. */
static const char *name_at(const struct fp_route *route, size_t index)
{
	return route->name_at != NULL ? route->name_at(index) : index == 0 ? "" : NULL;
}

static bool list_routes(struct fp_http_call *call)
{
	call->json = cJSON_CreateObject();
	cJSON *list = cJSON_AddArrayToObject(call->json, "routes");
	for (const struct fp_route *route = routes; route < routes + FP_COUNT_OF(routes); route++) {
		for (size_t i = 0; name_at(route, i) != NULL; i++) {
			cJSON *row = fp_cjson_append(list, cJSON_CreateObject());
			char path[128];
			snprintf(path, sizeof(path), "%s%s", route->path, name_at(route, i));
			cJSON_AddStringToObject(row, "method", route->method);
			cJSON_AddStringToObject(row, "path", path);
			fp_cjson_add_text(row, "role", fp_role_names[route->role]);
			cJSON_AddBoolToObject(row, "all_apps", route->scope == FP_ALL_APPS);
		}
	}
	return true;
}

static bool matches(const struct fp_route *route, const char *path)
{
	const size_t length = strlen(route->path);

	if (strncmp(path, route->path, length) != 0) {
		return false;
	}
	for (size_t i = 0; name_at(route, i) != NULL; i++) {
		if (strcmp(path + length, name_at(route, i)) == 0) {
			return true;
		}
	}
	return route->checks_name;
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

static bool check_caller(struct fp_http_call *call)
{
	const struct fp_caller *caller = &call->caller;
	const enum fp_role needed = call->route->role;

	if (!fp_role_allows(caller->role, needed)) {
		return caller->role == FP_ROLE_NONE
		               ? ask_for_token(call)
		               : fp_http_call_refuse(
					 call, MHD_HTTP_FORBIDDEN,
					 "this token has the role %s, and this needs %s%s",
					 fp_role_names[caller->role], fp_role_names[needed],
					 needed != FP_ROLE_FULL ? " or full" : "");
	}
	return *caller->app == '\0' || call->route->scope != FP_ALL_APPS ||
	       fp_http_call_refuse(
		       call, MHD_HTTP_FORBIDDEN,
		       "this token is only for the app %s, and this needs one for all apps",
		       caller->app);
}

/* `go tool pprof` can send a token only as the password in its URL. */
static bool identify(struct fp_http_call *call, const char *path)
{
	char *password = NULL;
	char *user = strcmp(path, PPROF) == 0
	                     ? MHD_basic_auth_get_username_password(call->connection, &password)
	                     : NULL;
	bool ok = password != NULL
	                  ? fp_caller_by_token(call, password)
	                  : fp_caller_identify(call, strncmp(path, EXPORTS, strlen(EXPORTS)) == 0);

	MHD_free(user);
	MHD_free(password);
	return ok;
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
	if (!identify(call, path)) {
		return false;
	}
	if (call->caller.role == FP_ROLE_NONE && strncmp(path, API, strlen(API)) == 0) {
		return ask_for_token(call);
	}
	if (!find(call, reads ? "GET" : method, path) || !check_caller(call)) {
		return false;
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

static bool run(struct fp_http_call *call)
{
	struct fp_http *http = call->http;

	if (call->route->need == FP_NEEDS_READER) {
		call->store = fp_readers_borrow(&http->readers, &http->config.journal_config->store,
		                                &call->error);
		if (call->store == NULL) {
			return false;
		}
	}
	const bool ok = call->route->run(call);
	if (call->store != NULL) {
		fp_readers_give_back(&http->readers, call->store);
		call->store = NULL;
	}
	return ok && (call->route->scope != FP_ONE_APP || call->app_applied ||
	              fp_fail(&call->error, "this route did not keep to the token's app"));
}

/* What a relay forwards is no change by a person, but a file that is sent the same way is. */
static bool is_logged(struct fp_http_call *call)
{
	const struct fp_route *route = call->route;
	const bool from_relay = route->run == fp_route_relay ||
	                        (route->run == fp_route_ingest && *call->caller.token_id == '\0' &&
	                         fp_http_call_take(call, "delivery", NULL) != NULL);

	return strcmp(route->method, "GET") != 0 && route->role != FP_ROLE_NONE && !from_relay &&
	       call->http->config.journal != NULL;
}

bool fp_route_run(struct fp_http_call *call)
{
	const struct fp_route *route = call->route;
	char action[128];

	/* Left unread, `curl -d path=/cart` would get a token for every path. */
	if (call->uploaded_bytes > 0 && !route->takes_body) {
		return fp_fail_as(&call->error, FP_FAULT_INPUT,
		                  "parameters go in the query string, not the body");
	}
	if (route->role != FP_ROLE_NONE && !fp_http_call_read_parameters(call)) {
		return false;
	}
	if (!is_logged(call)) {
		return run(call);
	}
	snprintf(action, sizeof(action), "%s %s%s", route->method, route->path, call->name);
	return fp_audit_log_run(call, action, run);
}
