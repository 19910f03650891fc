/* A request's route: the name under which it is counted. */
#ifndef FP_AGENT_PHP_ROUTE_H
#define FP_AGENT_PHP_ROUTE_H

#include "agent/php/worker.h"

/* The script's or a job's own choice, which nothing else replaces. */
void fp_route_set(struct fp_worker *worker, const char *route, size_t size);

/* Otherwise, the best name that is known by now. */
void fp_route_settle(struct fp_worker *worker);

#endif
