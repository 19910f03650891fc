/* Spans for HTTP that does not go through curl: PHP's http:// streams, and SoapClient. */
#include "agent/php/spans/spans.h"

#include "agent/php/peek.h"

/* Ours stands in PHP's table for both schemes, and differs only in opening and closing. */
static const php_stream_wrapper_ops *original_ops;
static php_stream_wrapper_ops own_ops;
static php_stream_wrapper own_wrapper;

static void notice_open(const struct fp_probed_call *call, const char *url,
                        php_stream_context *context, const php_stream *stream)
{
	const zend_string *method = fp_peek_string(
		context != NULL ? php_stream_context_get_option(context, "http", "method") : NULL);
	uint8_t memory[FP_SPAN_NAME_BYTES];
	const struct fp_span_ref run = fp_spans_record_call(
		call,
		fp_spans_describe_http(call->worker, method != NULL ? ZSTR_VAL(method) : "GET", url,
	                               memory));

	if (stream != NULL && call->frame != NULL && call->frame->func != NULL &&
	    call->frame->func->type == ZEND_INTERNAL_FUNCTION) {
		call->worker->drivers.http_stream = (struct fp_open_run){
			run, call->end, (intptr_t)stream, call->frame, call->frame->func};
	}
}

/* It returns once it has read the response's headers. */
static php_stream *open_stream(php_stream_wrapper *wrapper, const char *url, const char *mode,
                               int options, zend_string **opened_path,
                               php_stream_context *context STREAMS_DC)
{
	struct fp_probed_call call = {
		.worker = fp_worker(), .frame = EG(current_execute_data), .is_starting = true};

	if (call.worker->running.is_watched && fp_spans_are_recorded(call.worker)) {
		notice_open(&call, url, context, NULL);
		call.worker->listener->in_driver(call.worker);
	}
	call.is_starting = false;
	call.start = fp_clock_stamp();
	php_stream *stream = original_ops->stream_opener(wrapper, url, mode, options, opened_path,
	                                                 context STREAMS_REL_CC);

	call.end = fp_clock_stamp();
	call.worker->drivers.call.frame = NULL;
	if (fp_spans_count(&call, FP_SPAN_HTTP)) {
		notice_open(&call, url, context, stream);
	}
	return stream;
}

/* A function such as file_get_contents() reads the body too, and then closes the stream itself. */
static int close_stream(php_stream_wrapper *wrapper, php_stream *stream)
{
	struct fp_worker *worker = fp_worker();
	struct fp_open_run *open = &worker->drivers.http_stream;
	const zend_execute_data *frame = EG(current_execute_data);

	if (fp_spans_are_recorded(worker) && frame != NULL && frame == open->frame &&
	    frame->func == open->function && (intptr_t)stream == open->resource) {
		fp_spans_extend(worker, &open->run, open->since, fp_clock_stamp());
		open->frame = NULL;
	}
	return original_ops->stream_closer != NULL ? original_ops->stream_closer(wrapper, stream)
	                                           : 0;
}

static void soap_request(const struct fp_probed_call *call)
{
	const struct fp_bytes url =
		fp_spans_bytes(fp_peek_string(fp_peek_argument(call->frame, 2)));
	uint8_t memory[FP_SPAN_NAME_BYTES];

	if (fp_spans_count(call, FP_SPAN_HTTP)) {
		fp_spans_record_call(call, fp_spans_describe_http(call->worker, "POST",
		                                                  (const char *)url.data, memory));
	}
}

void fp_spans_install_streams(void)
{
	static const struct fp_probe soap = {
		.name = "soapclient::__dorequest", .notice = soap_request, .sees_start = true};
	const HashTable *wrappers = php_stream_get_url_stream_wrappers_hash_global();
	zval *http = zend_hash_str_find(wrappers, ZEND_STRL("http"));
	zval *https = zend_hash_str_find(wrappers, ZEND_STRL("https"));

	fp_spans_wrap(&soap, 1);
	if (http == NULL || !fp_spans_are_available()) {
		return;
	}
	own_wrapper = *(const php_stream_wrapper *)Z_PTR_P(http);
	original_ops = own_wrapper.wops;
	own_ops = *original_ops;
	own_ops.stream_opener = open_stream;
	own_ops.stream_closer = close_stream;
	own_wrapper.wops = &own_ops;
	if (https != NULL && Z_PTR_P(https) == Z_PTR_P(http)) {
		Z_PTR_P(https) = &own_wrapper;
	}
	Z_PTR_P(http) = &own_wrapper;
}
