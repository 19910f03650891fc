/*
 * What each known framework can tell of a web request's route. docs/routes.md has the rules.
 *
 * Only text that the application's authors wrote may be given: never any that came from a client.
 */
#ifndef FP_AGENT_PHP_FRAMEWORKS_FRAMEWORKS_H
#define FP_AGENT_PHP_FRAMEWORKS_FRAMEWORKS_H

#include "agent/php/worker.h"

/*
 * Each returns whether its framework handles the request, and writes the route if one matched.
 * They are called as the request ends, when PHP has freed the objects that only a global held.
 */
bool fp_laravel_write_route(struct fp_worker *worker, struct fp_buffer *out);
bool fp_symfony_write_route(struct fp_worker *worker, struct fp_buffer *out);
bool fp_wordpress_write_route(struct fp_worker *worker, struct fp_buffer *out);

/* These watch for a route that will be gone by then, and hand it to fp_route_notice(). */
void fp_symfony_install(void);
void fp_wordpress_install(void);

#endif
