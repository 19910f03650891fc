/*
 * Shows a request while it runs, and leaves enough of it in the shared outbox to count it if its
 * worker is killed. These are all for the PHP thread; look.h is the helper's side.
 */
#ifndef FP_AGENT_PHP_RUNNING_RUNNING_H
#define FP_AGENT_PHP_RUNNING_RUNNING_H

#include "agent/php/worker.h"

/* For a request that is sent to a collector. The rest do nothing for any other. */
void fp_running_begin(struct fp_worker *worker);

/* Submits `last_part`, watched or not. With NULL, the request is no longer shown or counted. */
void fp_running_end(struct fp_worker *worker, struct fp_profile *last_part);

/* As the thread ends. */
void fp_running_finish(struct fp_worker *worker);

/* After a change to the request's labels or route, or to whether it may send progress reports. */
void fp_running_relabel(struct fp_worker *worker);

/* At an interrupt or a query, and after a file is compiled: the route may be known by now. */
void fp_running_follow_route(struct fp_worker *worker);
void fp_running_notice_file(struct fp_worker *worker, const zend_string *file);

/* At a safe point. If the helper thread has asked, gives it the stack and saves the samples. */
void fp_running_answer(struct fp_worker *worker);

/* Sends a progress report of all since the last. */
void fp_running_send_progress(struct fp_worker *worker, struct fp_profile *stretch,
                              uint64_t now_ns);

#endif
