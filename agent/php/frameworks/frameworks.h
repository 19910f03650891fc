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
bool fp_lumen_write_route(struct fp_worker *worker, struct fp_buffer *out);
bool fp_mediawiki_write_route(struct fp_worker *worker, struct fp_buffer *out);
bool fp_slim_write_route(struct fp_worker *worker, struct fp_buffer *out);
bool fp_symfony_write_route(struct fp_worker *worker, struct fp_buffer *out);
bool fp_wordpress_write_route(struct fp_worker *worker, struct fp_buffer *out);

/*
 * A route may be gone by then, or a sub-request's may have replaced it. So it is also looked for
 * in the calls of a few of PHP's functions that frameworks make at the right moment. `caller` has
 * made such a call, and may be a method of any class. Each writes the route if that gives it away.
 */
void fp_console_watch(struct fp_worker *worker, const zend_execute_data *caller,
                      struct fp_buffer *out);
void fp_laravel_watch(struct fp_worker *worker, const zend_execute_data *caller,
                      struct fp_buffer *out);
void fp_lumen_watch(struct fp_worker *worker, const zend_execute_data *caller,
                    struct fp_buffer *out);
void fp_slim_watch(struct fp_worker *worker, const zend_execute_data *caller,
                   struct fp_buffer *out);
void fp_symfony_watch(struct fp_worker *worker, const zend_execute_data *caller,
                      struct fp_buffer *out);
void fp_wordpress_watch(struct fp_worker *worker, const zend_execute_data *caller,
                        struct fp_buffer *out);

/* At the first request: wraps those functions. */
void fp_frameworks_install(void);

/* A pattern of FastRoute, which Lumen and Slim use, with `{id}` for `{id:[0-9]+}`. */
void fp_frameworks_write_fast_route(struct fp_worker *worker, const char *pattern,
                                    struct fp_buffer *out);

#define FP_SYMFONY_RESPONSE_HEADERS "Symfony\\Component\\HttpFoundation\\ResponseHeaderBag"

#endif
