/* What we read from a web request, and add to its response. */
#ifndef FP_AGENT_PHP_WEB_H
#define FP_AGENT_PHP_WEB_H

#include "agent/php/worker.h"

/* At the first request. */
void fp_web_install(void);

bool fp_web_is_request(void);

/* The status that the client has got, or would get if the headers were sent now. */
uint32_t fp_web_status(const struct fp_worker *worker);

/* Copies the method and the path into the worker's request. */
void fp_web_describe(struct fp_worker *worker);

/* The value of that header, or NULL. */
const char *fp_web_traceparent(void);

/* Whether the request has a valid token, and this worker has taken none for a second. */
bool fp_web_take_token(struct fp_worker *worker);

/* Tells the client the request's id. */
void fp_web_send_id(const struct fp_worker *worker);

#endif
