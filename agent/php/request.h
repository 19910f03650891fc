/* The life of a request: deciding how to record it, and handing its profile on. */
#ifndef FP_AGENT_PHP_REQUEST_H
#define FP_AGENT_PHP_REQUEST_H

#include "agent/php/web.h"

/* What is known of a request as it begins. The fields are those of `fp_request`. */
struct fp_opening {
	enum fp_request_type type;
	enum fp_request_source source;
	const zend_execute_data *caller; /* the running call */
	struct fp_bytes route;           /* may be empty */
	struct fp_web_head head;         /* of a web request */
	bool may_be_boot, overlaps, is_in_coroutine, is_only_counted;
};

/* As PHP's own request starts and ends. A web request or a script's run is begun unasked. */
void fp_request_activate(struct fp_worker *worker, bool may_be_boot);
void fp_request_deactivate(struct fp_worker *worker);

/* Ends whatever is open, for a worker's next request. The worker's own start is not counted. */
void fp_request_make_way(struct fp_worker *worker);

/* Begins one while none is open. */
void fp_request_begin(struct fp_worker *worker, const struct fp_opening *opening);

/* Ends the open job, or a worker's web request. With profiler.whole_command, what follows it is
 * recorded too. */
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
