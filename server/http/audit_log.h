/* Who changed what. Each entry is a state in the store, so all collectors share one log. */
#ifndef FP_SERVER_HTTP_AUDIT_LOG_H
#define FP_SERVER_HTTP_AUDIT_LOG_H

#include "server/http/call.h"

/*
 * Runs a route that changes something. Its entry is stored first, so that no change goes unlogged.
 * It is taken back if the route refuses, and marked if the route fails, perhaps halfway.
 */
bool fp_audit_log_run(struct fp_http_call *call, const char *action,
                      bool (*run)(struct fp_http_call *));

/* Appends the latest entries to `list`, newest first: for a caller of one app, that app's. */
bool fp_audit_log_list(struct fp_http_call *call, size_t limit, cJSON *list);

#endif
