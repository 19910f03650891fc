/* What we read from a web request, and add to its response. */
#ifndef FP_AGENT_PHP_WEB_H
#define FP_AGENT_PHP_WEB_H

#include "agent/php/worker.h"

#define FP_TOKEN_COOKIE "fleetprof_trace"
#define FP_ID_HEADER "X-Fleetprof-Id"

/* A web request as it comes in. All but the method may be NULL. */
struct fp_web_head {
	const char *method, *target;
	const char *traceparent, *header_token, *cookie_token;
	bool is_phps_own; /* its response goes through PHP's header() */
};

/* At the first request. */
void fp_web_install(void);

bool fp_web_is_request(void);

/* The status that the client has got, or would get if the headers were sent now. */
uint32_t fp_web_status(const struct fp_worker *worker);

static inline bool fp_web_is_status(long number)
{
	return number >= 100 && number < 1000;
}

/* What $_SERVER has or would have under that name, or NULL. */
const char *fp_web_variable(const char *name);

/* From PHP's server, or on the command line from $_SERVER. It lasts until PHP code next runs. */
void fp_web_read_head(const struct fp_worker *worker, struct fp_web_head *head);

/* Copies the method and the path into the worker's request. */
void fp_web_describe(struct fp_worker *worker, const struct fp_web_head *head);

/* Whether the request has a valid token, and this worker has taken none for a second. */
bool fp_web_take_token(struct fp_worker *worker, const struct fp_web_head *head);

/* Tells the client of PHP's own server the request's id. */
void fp_web_send_id(const struct fp_worker *worker);

#endif
