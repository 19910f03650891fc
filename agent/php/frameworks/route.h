/* A request's route: the name under which it is counted. */
#ifndef FP_AGENT_PHP_FRAMEWORKS_ROUTE_H
#define FP_AGENT_PHP_FRAMEWORKS_ROUTE_H

#include "agent/php/web.h"

#define FP_ROUTE_UNKNOWN "{unrouted}"

/* The script's or a job's own choice, which nothing else replaces. */
void fp_route_set(struct fp_worker *worker, const char *route, size_t size);

/* Otherwise, the best name that is known by now. */
void fp_route_settle(struct fp_worker *worker);

/* Appends that name, if there is one. Without `with_path`, only a framework can give it. */
void fp_route_write_so_far(struct fp_worker *worker, bool with_path, struct fp_buffer *out);

/* The rest is for frameworks.h. */

static inline bool fp_route_is_wanted(const struct fp_worker *worker, enum fp_request_type type)
{
	const struct fp_request *request = &worker->request;

	return request->recorded && request->type == type && !request->has_route &&
	       !request->has_noticed_route;
}

/* A framework has matched this route. Only if fp_route_is_wanted(). */
void fp_route_notice(struct fp_worker *worker, const char *route, size_t size);

/* Appends as much as fits. */
void fp_route_write(struct fp_buffer *out, const char *text);

static inline bool fp_route_is_not_found(void)
{
	return fp_web_status(fp_worker()) == 404;
}

#endif
