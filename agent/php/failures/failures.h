/*
 * Finds why a request failed. Nothing hooks a throw, and no exception is kept alive: the stack is
 * looked at only when an error is raised, or when an error response is made.
 */
#ifndef FP_AGENT_PHP_FAILURES_FAILURES_H
#define FP_AGENT_PHP_FAILURES_FAILURES_H

#include "agent/php/worker.h"

void fp_failures_register(void);

/* At the first request: wraps the functions that set a status or an exit code. */
void fp_failures_install(void);

void fp_failures_finish(struct fp_worker *worker);

/* A framework is making a response in `call`. `status` is 0 if it is not known. */
void fp_failures_notice_response(struct fp_worker *worker, const zend_execute_data *call,
                                 long status);

/* `call` has set the response's status. */
void fp_failures_notice_status(struct fp_worker *worker, const zend_execute_data *call,
                               long status);

/* Marks the job as failed. `exception` may be NULL, or any object. */
void fp_failures_end_job(struct fp_worker *worker, const zend_object *exception);

/* Marks the request as cut off, as by a signal, where PHP is now. */
void fp_failures_end_as_killed(struct fp_worker *worker);

/* The kind of an error that PHP has raised. */
enum fp_failure_kind fp_failures_kind_of_error(int type, const zend_string *message);

/* The cause of a request that is ending, or NULL if it has not failed. The worker owns it. */
struct fp_failure *fp_failures_settle(struct fp_worker *worker, uint32_t http_status);

#endif
