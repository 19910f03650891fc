/* What has got worse, a release's verdict, and dismissing. */
#include "server/findings/storage.h"
#include "server/http/routes.h"

struct filter {
	const char *app, *route, *release, *kind; /* NULL for any */
	const char *state;
};

static bool allows(const char *wanted, const char *value)
{
	return wanted == NULL || strcmp(wanted, value) == 0;
}

static bool matches(const struct filter *filter, const struct fp_finding *finding)
{
	const struct fp_symptom *lead = fp_finding_lead(finding);
	bool has_route = false;

	for (size_t i = 0; i < finding->symptoms.count; i++) {
		has_route |= allows(filter->route, lead[i].route);
	}
	return has_route && allows(filter->app, lead->app) &&
	       (filter->release == NULL || fp_finding_blame(finding, filter->release) != NULL) &&
	       allows(filter->kind, fp_finding_kind_names[lead->kind]) &&
	       (allows(filter->state, "all") || allows(filter->state, fp_finding_state(finding)));
}

static bool is_among(const char *wanted, const char *const *names, size_t count)
{
	while (count > 0 && !allows(wanted, names[count - 1])) {
		count--;
	}
	return count > 0;
}

static bool take_filter(struct fp_http_call *call, struct filter *filter)
{
	static const char *const states[] = {"open", "closed", "dismissed", "all"};
	const char *only_app = fp_http_call_app(call);

	*filter = (struct filter){
		.app = fp_http_call_take(call, "app", *only_app != '\0' ? only_app : NULL),
		.route = fp_http_call_take(call, "route", NULL),
		.release = fp_http_call_take(call, "release", NULL),
		.kind = fp_http_call_take(call, "kind", NULL),
		.state = fp_http_call_take(call, "state", "open"),
	};
	if (*only_app != '\0' && !allows(filter->app, only_app)) {
		return fp_http_call_refuse(call, MHD_HTTP_FORBIDDEN,
		                           "this token is only for the app %s", only_app);
	}
	if (!is_among(filter->state, states, FP_COUNT_OF(states))) {
		return fp_fail_as(&call->error, FP_FAULT_INPUT,
		                  "state must be open, closed, dismissed or all, not \"%s\"",
		                  filter->state);
	}
	if (!is_among(filter->kind, fp_finding_kind_names, FP_FINDING_KIND_COUNT)) {
		return fp_fail_as(
			&call->error, FP_FAULT_INPUT,
			"kind must be regression, errors, n_plus_one, leak or setup, not \"%s\"",
			filter->kind);
	}
	return fp_http_call_check_taken(call, "findings take app, route, release, kind and state");
}

bool fp_route_findings(struct fp_http_call *call)
{
	struct fp_findings findings = {0};
	struct filter filter;
	cJSON *verdict = NULL;
	const bool ok = take_filter(call, &filter) &&
	                fp_findings_load(call->store, &findings, &call->error) &&
	                (filter.release == NULL ||
	                 (verdict = fp_release_verdict(call->store, &findings, filter.app,
	                                               filter.release, &call->error)) != NULL);

	if (ok) {
		call->json = cJSON_CreateObject();
		cJSON *list = cJSON_AddArrayToObject(call->json, "findings");
		for (size_t i = 0; i < findings.count; i++) {
			if (matches(&filter, &findings.items[i])) {
				fp_cjson_append(list, fp_finding_json(&findings.items[i],
				                                      fp_http_url(call->http)));
			}
		}
		fp_cjson_set(call->json, "verdict", verdict != NULL ? verdict : cJSON_CreateNull());
	}
	fp_findings_finish(&findings);
	return ok;
}

static bool set_dismissed(struct fp_http_call *call, bool dismissed)
{
	const char *text = fp_http_call_take(call, "id", "");
	const char *only_app = fp_http_call_app(call);
	struct fp_findings findings = {0};
	uint64_t id;

	if (!fp_finding_id_parse(text, &id)) {
		return fp_fail_as(&call->error, FP_FAULT_INPUT,
		                  "id must be 16 hex digits, not \"%s\"", text);
	}
	bool ok = fp_http_call_check_taken(call, "this takes one id") &&
	          fp_findings_load(call->store, &findings, &call->error);
	struct fp_finding *finding = fp_findings_find(&findings, id);
	if (ok && (finding == NULL ||
	           (*only_app != '\0' && !allows(only_app, fp_finding_lead(finding)->app)))) {
		ok = fp_fail_as(&call->error, FP_FAULT_NOT_FOUND, "there is no finding %s", text);
	} else if (ok) {
		finding->is_dismissed = dismissed;
		call->json = fp_finding_json(finding, fp_http_url(call->http));
		ok = fp_finding_dismiss(call->http->config.journal, id, dismissed, &call->error);
	}
	fp_findings_finish(&findings);
	return ok;
}

bool fp_route_dismiss(struct fp_http_call *call)
{
	return set_dismissed(call, true);
}

bool fp_route_restore(struct fp_http_call *call)
{
	return set_dismissed(call, false);
}
