/* The life of a request: deciding how to record it, and handing its profile on. */
#ifndef FP_AGENT_PHP_REQUEST_H
#define FP_AGENT_PHP_REQUEST_H

#include "agent/php/worker.h"

/* As PHP's own request starts and ends. A web request or a script's run is begun unasked. */
void fp_request_activate(struct fp_worker *worker);
void fp_request_deactivate(struct fp_worker *worker);

/* Begins a job under the running call `caller`, after ending whatever was open. */
void fp_request_begin_job(struct fp_worker *worker, const zend_execute_data *caller,
                          const char *route, size_t route_size);

/* Ends the open job. With profiler.whole_command, what follows it is recorded too. */
void fp_request_end_job(struct fp_worker *worker);

/* Ends the open request, if there is one. */
void fp_request_end(struct fp_worker *worker);

/* Starts or stops recording to suit `worker->enabled`. */
void fp_request_follow_switch(struct fp_worker *worker);

/* Forgets what is recorded so far, and goes on. */
void fp_request_forget(struct fp_worker *worker);

/* In the child of a fork: goes on as a request of its own, with none of the parent's work. */
void fp_request_restart_in_child(struct fp_worker *worker);

#endif
