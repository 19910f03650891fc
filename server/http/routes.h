/* The table of routes, and the function behind each. */
#ifndef FP_SERVER_HTTP_ROUTES_H
#define FP_SERVER_HTTP_ROUTES_H

#include "server/http/call.h"

/* Sets the call's answer, or fills its error and returns false. */
typedef bool fp_route_fn(struct fp_http_call *call);

enum fp_route_need {
	FP_NEEDS_NOTHING,   /* so a relay has it too */
	FP_NEEDS_COLLECTOR, /* it is not for a relay */
	FP_NEEDS_READER,    /* and it runs with `call->store` */
};

/* What a route does for a token of one app. */
enum fp_route_scope {
	FP_ALL_APPS, /* it refuses that token */
	FP_ONE_APP,  /* it keeps to that app: see fp_http_call_app() */
	FP_NO_APP,   /* it shows and changes nothing of any app */
};

/* Rows are made with ROUTE() in routes.c, which needs all the fields up to `run`. */
struct fp_route {
	const char *method;
	const char *path;
	enum fp_role role; /* the least that may use it; FP_ROLE_NONE opens it to all */
	enum fp_route_scope scope;
	enum fp_route_need need;
	fp_route_fn *run;

	bool takes_body;
	/* If set, `path` is a prefix, and this gives each name that may follow, and then NULL. */
	const char *(*name_at)(size_t index);
	bool checks_name; /* `run` is given any name, and refuses those that it doesn't know */
};

/* Finds the call's route and checks, from the headers alone, that the caller may use it. */
bool fp_route_admit(struct fp_http_call *call, const char *method, const char *path);

/* Runs an admitted call whose body has arrived. A change goes into the audit log. */
bool fp_route_run(struct fp_http_call *call);

/* viewer.c */
const char *fp_viewer_name(size_t index);
fp_route_fn fp_route_viewer, fp_route_add_slash, fp_route_session, fp_route_sign_in,
	fp_route_sign_out;

/* schema.c */
fp_route_fn fp_route_schema;

/* reports.c */
fp_route_fn fp_route_report, fp_route_diff, fp_route_export;

/* pprof.c */
fp_route_fn fp_route_pprof;

/* profiles.c */
fp_route_fn fp_route_profiles;

/* groups.c */
fp_route_fn fp_route_routes, fp_route_labels, fp_route_series, fp_route_histogram;

/* failures.c */
fp_route_fn fp_route_failures;

/* findings.c */
fp_route_fn fp_route_findings, fp_route_dismiss, fp_route_restore;

/* running.c */
fp_route_fn fp_route_running;

/* status.c and metrics.c */
bool fp_status_describe(struct fp_http_call *call, size_t max_agents);
fp_route_fn fp_route_health, fp_route_status, fp_route_metrics;

/* people.c */
fp_route_fn fp_route_access_list, fp_route_access_add, fp_route_access_revoke, fp_route_changes;

/* changes.c */
fp_route_fn fp_route_ingest, fp_route_relay, fp_route_import, fp_route_delete, fp_route_pin,
	fp_route_unpin, fp_route_trace, fp_route_heap, fp_route_cancel, fp_route_token,
	fp_route_pause, fp_route_resume;

#endif
