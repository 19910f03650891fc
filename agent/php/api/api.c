#include "agent/php/api/api.h"

#include "agent/core/traceparent.h"
#include "agent/php/api/blocks.h"
#include "agent/php/api/profiler_arginfo.h"
#include "agent/php/failures/failures.h"
#include "agent/php/frameworks/route.h"
#include "agent/php/heap_triggers.h"
#include "agent/php/hooks/takeover.h"
#include "agent/php/output.h"
#include "agent/php/request.h"
#include "agent/php/running/running.h"
#include "agent/php/servers/overlap.h"

const zend_function_entry *const fp_api_functions = ext_functions;

void fp_api_register_classes(void)
{
	fp_blocks_register(register_class_Profiler_Blocks());
}

static void set_enabled(bool enabled, const char *already)
{
	struct fp_worker *worker = fp_worker();

	if (worker->enabled == enabled) {
		php_error_docref(NULL, E_WARNING, "%s", already);
		return;
	}
	/* In a PHP that can take no interrupt, a child has not yet been told. */
	if (worker->forked) {
		fp_request_restart_in_child(worker);
	}
	worker->request.wants_file = true;
	worker->enabled = enabled;
	fp_request_follow_switch(worker);
	fp_takeover_request(worker);
}

ZEND_FUNCTION(profiler_enable)
{
	ZEND_PARSE_PARAMETERS_NONE();
	set_enabled(true, "the profiler is already enabled");
}

ZEND_FUNCTION(profiler_disable)
{
	ZEND_PARSE_PARAMETERS_NONE();
	set_enabled(false, "the profiler is not enabled");
}

ZEND_FUNCTION(profiler_output)
{
	zend_string *path;

	if (zend_parse_parameters(ZEND_NUM_ARGS(), "P", &path) == SUCCESS &&
	    !fp_output_choose(fp_worker(), ZSTR_VAL(path))) {
		php_error_docref(NULL, E_WARNING, "the path is too long");
	}
}

ZEND_FUNCTION(profiler_reset)
{
	ZEND_PARSE_PARAMETERS_NONE();
	fp_request_forget(fp_worker());
}

static struct fp_bytes bytes_of(const zend_string *text)
{
	return (struct fp_bytes){(const uint8_t *)ZSTR_VAL(text), ZSTR_LEN(text)};
}

static void begin(struct fp_worker *worker, const zend_execute_data *call, const zend_string *route,
                  const zend_string *method)
{
	struct fp_opening opening = {
		.type = method != NULL ? FP_REQUEST_WEB : FP_REQUEST_JOB,
		.source = FP_BEGUN_BY_SCRIPT,
		.caller = call,
		.route = bytes_of(route),
	};

	if (fp_overlap_is_in_fiber(worker)) {
		opening.head.method = method != NULL ? ZSTR_VAL(method) : NULL;
		if (fp_overlap_owned(worker) != NULL) {
			fp_overlap_end(worker, fp_overlap_owned(worker));
		}
		fp_overlap_begin(worker, opening);
		return;
	}
	fp_request_make_way(worker);
	if (method != NULL) {
		fp_web_read_head(worker, &opening.head);
		opening.head.method = ZSTR_VAL(method);
	}
	fp_request_begin(worker, &opening);
}

ZEND_FUNCTION(profiler_begin)
{
	struct fp_worker *worker = fp_worker();
	zend_string *route;
	zend_string *method = NULL;

	if (zend_parse_parameters(ZEND_NUM_ARGS(), "S|S!", &route, &method) == FAILURE ||
	    !worker->takes_jobs) {
		return;
	}
	if (worker->forked) {
		fp_request_restart_in_child(worker);
	}
	/* A worker server has begun this one already, so it is only named. */
	if (worker->request.type == FP_REQUEST_WEB &&
	    worker->request.source == FP_BEGUN_BY_SERVER &&
	    (fp_overlap_owned(worker) != NULL || !fp_overlap_is_in_fiber(worker))) {
		fp_route_set(worker, ZSTR_VAL(route), ZSTR_LEN(route));
		fp_running_relabel(worker);
		return;
	}
	begin(worker, execute_data, route, method);
	fp_takeover_request(worker);
}

ZEND_FUNCTION(profiler_end)
{
	struct fp_worker *worker = fp_worker();
	struct fp_request *request = &worker->request;
	zend_long status = 0;
	bool has_no_status = true;

	if (zend_parse_parameters(ZEND_NUM_ARGS(), "|l!", &status, &has_no_status) == FAILURE) {
		RETURN_THROWS();
	}
	if (worker->forked) {
		fp_request_restart_in_child(worker);
	}
	if (request->type == FP_REQUEST_NONE || request->source == FP_BEGUN_BY_PHP) {
		/* One past the limit was begun all the same, and a warning may become an exception.
		 */
		if (!worker->overlap.has_refused) {
			php_error_docref(NULL, E_WARNING,
			                 "no request was begun with profiler_begin()");
		}
		return;
	}
	if (request->source == FP_BEGUN_BY_SERVER) {
		return;
	}
	const bool is_valid = !has_no_status && fp_web_is_status(status);
	if (is_valid) {
		request->sent_status = (uint16_t)status;
		request->failed |= request->type == FP_REQUEST_JOB && status >= 500;
		fp_failures_notice_status(worker, execute_data, status);
	}
	if (request->overlaps) {
		fp_overlap_end(worker, worker->overlap.current);
	} else {
		fp_request_end_job(worker);
	}
	if (!has_no_status && !is_valid) {
		php_error_docref(NULL, E_WARNING,
		                 "the status is ignored: it must be from 100 to 999");
	}
}

ZEND_FUNCTION(profiler_route)
{
	zend_string *route;

	if (zend_parse_parameters(ZEND_NUM_ARGS(), "S", &route) == SUCCESS) {
		fp_route_set(fp_worker(), ZSTR_VAL(route), ZSTR_LEN(route));
		fp_running_relabel(fp_worker());
	}
}

ZEND_FUNCTION(profiler_label)
{
	zend_string *key;
	zend_string *value;

	if (zend_parse_parameters(ZEND_NUM_ARGS(), "SS", &key, &value) == FAILURE) {
		RETURN_THROWS();
	}
	const char *problem =
		fp_labels_set_custom(&fp_worker()->labels, bytes_of(key), bytes_of(value));
	if (problem != NULL) {
		php_error_docref(NULL, E_WARNING, "the label is ignored: %s", problem);
	}
	fp_running_relabel(fp_worker());
}

/* It does not warn, since the id may be a visitor's and a warning may become an exception. */
ZEND_FUNCTION(profiler_trace_id)
{
	struct fp_trace_context *trace = &fp_worker()->request.trace;
	zend_string *id;
	bool sampled = true;

	if (zend_parse_parameters(ZEND_NUM_ARGS(), "S|b", &id, &sampled) == FAILURE) {
		RETURN_THROWS();
	}
	if (fp_trace_id_parse(ZSTR_VAL(id), ZSTR_LEN(id), trace)) {
		trace->is_sampled = sampled;
	} else if (fp_traceparent_parse(ZSTR_VAL(id), ZSTR_LEN(id), trace)) {
		trace->is_sampled &= sampled;
	} else {
		RETURN_FALSE;
	}
	fp_running_relabel(fp_worker());
	RETURN_TRUE;
}

ZEND_FUNCTION(profiler_id)
{
	const struct fp_request *request = &fp_worker()->request;
	char text[FP_ID_TEXT_BYTES];

	ZEND_PARSE_PARAMETERS_NONE();
	if (!request->recorded) {
		RETURN_NULL();
	}
	fp_id_format(request->id, text);
	RETURN_STRING(text);
}

ZEND_FUNCTION(profiler_snapshot)
{
	uint8_t id[FP_ID_BYTES];
	char text[FP_ID_TEXT_BYTES];

	ZEND_PARSE_PARAMETERS_NONE();
	if (fp_worker()->forked) {
		fp_request_restart_in_child(fp_worker());
	}
	if (!fp_heap_take_now(fp_worker(), id)) {
		RETURN_NULL();
	}
	fp_id_format(id, text);
	RETURN_STRING(text);
}
