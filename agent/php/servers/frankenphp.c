/*
 * A worker calls frankenphp_handle_request(), which waits for a request, sets up PHP's server
 * variables for it, calls the handler, and sends what is left of the response.
 */
#include "agent/php/hooks/hooks.h"
#include "agent/php/servers/servers.h"

static zif_handler next_handle_request;

static ZEND_NAMED_FUNCTION(run_handler)
{
	struct fp_worker *worker = fp_worker();
	struct fp_web_head head;

	/* An extension of the server's can give a worker tasks, which are no web requests. */
	if (fp_web_is_request()) {
		fp_web_read_head(worker, &head);
		fp_servers_begin(worker, &head);
	}
	fp_servers_call_handler(execute_data, return_value);
}

static ZEND_NAMED_FUNCTION(handle_request)
{
	struct fp_worker *worker = fp_worker();
	/* Outside a worker the call throws, and the request is an ordinary one. */
	const bool is_worker =
		worker->request.may_be_boot || worker->request.source != FP_BEGUN_BY_PHP;
	const bool is_wrapped =
		is_worker && worker->takes_jobs && !worker->request.overlaps &&
		fp_servers_are_wanted(worker) && ZEND_NUM_ARGS() == 1 &&
		fp_servers_wrap_handler(ZEND_CALL_ARG(execute_data, 1), run_handler);

	if (is_wrapped) {
		fp_request_make_way(worker);
	}
	next_handle_request(execute_data, return_value);
	if (is_wrapped) {
		fp_request_end(worker);
	}
}

void fp_frankenphp_install(void)
{
	next_handle_request = NULL;
	fp_hooks_wrap("frankenphp_handle_request", handle_request, &next_handle_request);
}

bool fp_frankenphp_is_worker(void)
{
	return next_handle_request != NULL && fp_web_variable("FRANKENPHP_WORKER") != NULL;
}
