/*
 * The route of a request that is still running. Only the PHP thread can work a route out, and it
 * may block or die at any moment; but doing so early in every request would cost too much. So a
 * worker remembers the route that each shape of path has had. Until it knows a few, it asks the
 * frameworks after each include and before each query.
 *
 * The result is `worker->running.guess.route`. A bool says whether that has changed.
 */
#ifndef FP_AGENT_PHP_RUNNING_ROUTE_GUESS_H
#define FP_AGENT_PHP_RUNNING_ROUTE_GUESS_H

#include "agent/php/worker.h"

void fp_route_guess_begin(struct fp_worker *worker);

/* After an include or before a query, if this is a request that has to ask. */
bool fp_route_guess_follow(struct fp_worker *worker);

/* Asks whatever it costs. */
bool fp_route_guess_renew(struct fp_worker *worker);

/* When the request's route is settled. */
void fp_route_guess_remember(struct fp_worker *worker);

#endif
