/*
 * Servers that run many web requests in one script. Each of their requests is found with no code,
 * and the script itself is not counted. docs/workers.md has the rules.
 */
#ifndef FP_AGENT_PHP_SERVERS_SERVERS_H
#define FP_AGENT_PHP_SERVERS_SERVERS_H

#include "agent/php/request.h"

/* At the first request. */
void fp_servers_install(void);

/* As PHP's own request starts. Returns whether its script is likely to be a server's worker. */
bool fp_servers_activate(struct fp_worker *worker);

/* The rest is for the servers' own files. */

void fp_frankenphp_install(void);
void fp_roadrunner_install(void);
void fp_swoole_install(void);

bool fp_frankenphp_is_worker(void);
bool fp_roadrunner_is_worker(void);
void fp_swoole_activate(const struct fp_worker *worker);

/* Whether anything would be recorded. If not, the servers are left alone. */
bool fp_servers_are_wanted(const struct fp_worker *worker);

/* After fp_request_make_way(): begins a request that does not overlap others. */
void fp_servers_begin(struct fp_worker *worker, const struct fp_web_head *head);

/* Replaces a callable argument with a closure that runs `wrapper`. False if it is not callable. */
bool fp_servers_wrap_handler(zval *argument, zif_handler wrapper);

/* In such a wrapper: calls the original, with the same arguments. */
void fp_servers_call_handler(zend_execute_data *call, zval *result);

#endif
