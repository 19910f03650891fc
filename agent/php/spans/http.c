/* Spans for curl. What a handle did is asked of libcurl, since PHP's own way to ask allocates. */
#include "agent/php/spans/spans.h"

#include "agent/core/path.h"
#include "agent/php/hooks/stack.h"
#include "agent/php/peek.h"
#include "agent/php/vocabulary.h"

/* From libcurl's ABI, so that building the extension needs no header of it. */
#define INFO_URL 0x100001
#define INFO_METHOD 0x10003a /* since 7.72 */
#define INFO_TOTAL_US 0x600032

#define ANY_HANDLE 0

static int (*easy_getinfo)(void *curl, int what, ...);
static const zend_class_entry *easy_class;

static void ask(const zend_object *easy, int what, void *answer)
{
	void *curl = *(void *const *)fp_spans_private(easy);

	if (curl != NULL) {
		easy_getinfo(curl, what, answer);
	}
}

struct fp_span_run fp_spans_describe_http(struct fp_worker *worker, const char *method,
                                          const char *url, uint8_t memory[FP_SPAN_NAME_BYTES])
{
	struct fp_buffer text = fp_buffer_fixed(memory, FP_SPAN_NAME_BYTES);

	fp_path_write_request(&text, method, url, fp_vocabulary_of(worker));
	return (struct fp_span_run){.kind = FP_SPAN_HTTP,
	                            .text = {memory, text.size},
	                            .is_repeatable = !fp_path_is_later_page(url)};
}

static struct fp_span_run describe(const struct fp_probed_call *call, const zend_object *easy,
                                   uint8_t memory[FP_SPAN_NAME_BYTES])
{
	const char *method = NULL;
	const char *url = NULL;

	/* Until a transfer starts, libcurl gives the method of the one before. */
	if (!call->is_starting) {
		ask(easy, INFO_METHOD, (void *)&method);
	}
	ask(easy, INFO_URL, (void *)&url);
	return fp_spans_describe_http(call->worker, method, url != NULL ? url : "", memory);
}

static void exec(const struct fp_probed_call *call)
{
	uint8_t memory[FP_SPAN_NAME_BYTES];
	const zend_object *easy = fp_spans_subject(call);

	if (easy != NULL && easy->ce == easy_class && fp_spans_count(call, FP_SPAN_HTTP)) {
		fp_spans_record_call(call, describe(call, easy, memory));
	}
}

/* NULL if it is gone, as it may be once its multi handle is. */
static const zend_object *easy_of(const struct fp_transfer *transfer)
{
	const zend_object *easy = EG(objects_store).object_buckets[transfer->easy];

	return IS_OBJ_VALID(easy) && easy->ce == easy_class &&
	                       !(OBJ_FLAGS(easy) & IS_OBJ_FREE_CALLED)
	               ? easy
	               : NULL;
}

/* Transfers overlap, and only libcurl knows how long each took. */
static void record_transfer(const struct fp_probed_call *call, const struct fp_transfer *transfer)
{
	struct fp_worker *worker = call->worker;
	const zend_object *easy = easy_of(transfer);
	uint8_t memory[FP_SPAN_NAME_BYTES];
	int64_t total_us = 0;

	if (easy == NULL || transfer->start.ticks == 0 || !fp_spans_count(call, FP_SPAN_HTTP)) {
		return;
	}
	ask(easy, INFO_TOTAL_US, &total_us);
	struct fp_span_run run = describe(call, easy, memory);
	run.is_repeatable &= !transfer->overlaps;
	run.node = transfer->recording_ticks == worker->recorder.origin.ticks
	                   ? transfer->node
	                   : fp_stack_locate(worker, call->frame);
	run.lines = (struct fp_bytes){transfer->lines,
	                              transfer->recording_ticks == worker->recorder.origin.ticks
	                                      ? transfer->line_bytes
	                                      : 0};
	run.wall_ns = FP_MIN((uint64_t)total_us * 1000,
	                     call->end.monotonic_ns - transfer->start.monotonic_ns);
	double ticks = (double)run.wall_ns / fp_clock_ns_per_tick(transfer->start);
	fp_spans_record(worker, &run, transfer->start.ticks,
	                transfer->start.ticks + (uint64_t)ticks);
}

/* Takes the matching transfers off the list, and records them if `call` is not NULL. */
static void settle(struct fp_drivers *drivers, uint32_t multi, uint32_t easy,
                   const struct fp_probed_call *call)
{
	for (uint32_t i = drivers->transfer_count; i-- > 0;) {
		struct fp_transfer *transfer = &drivers->transfers[i];
		if (transfer->multi != multi || (easy != ANY_HANDLE && transfer->easy != easy)) {
			continue;
		}
		if (call != NULL) {
			record_transfer(call, transfer);
		}
		*transfer = drivers->transfers[--drivers->transfer_count];
	}
}

static void settle_one(const struct fp_probed_call *call, const zval *easy)
{
	if (fp_peek_is(easy, IS_OBJECT)) {
		settle(&call->worker->drivers, fp_spans_subject(call)->handle, Z_OBJ_HANDLE_P(easy),
		       call);
	}
}

/* The new object may have the handle of one that was dropped with transfers in it. */
static void multi_init(const struct fp_probed_call *call)
{
	if (Z_TYPE_P(call->result) == IS_OBJECT) {
		settle(&call->worker->drivers, Z_OBJ_HANDLE_P(call->result), ANY_HANDLE, NULL);
	}
}

static void multi_add(const struct fp_probed_call *call)
{
	struct fp_worker *worker = call->worker;
	struct fp_drivers *drivers = &worker->drivers;
	const zval *easy = fp_peek_argument(call->frame, 2);
	bool is_recorded = fp_spans_are_recorded(worker);

	if (Z_TYPE_P(call->result) != IS_LONG || Z_LVAL_P(call->result) != 0) {
		return;
	}
	if (drivers->transfer_count == FP_MAX_TRANSFERS) {
		worker->request.flags |= FP_FLAG_SPANS_CUT;
		return;
	}
	struct fp_transfer *transfer = &drivers->transfers[drivers->transfer_count++];
	*transfer = (struct fp_transfer){
		.multi = fp_spans_subject(call)->handle,
		.easy = Z_OBJ_HANDLE_P(easy),
		.node = is_recorded ? fp_stack_locate(worker, call->frame) : 0,
		.recording_ticks = is_recorded ? worker->recorder.origin.ticks : 0,
	};
	if (is_recorded) {
		transfer->line_bytes =
			(uint8_t)fp_lines_of_span(&worker->recorder, call->frame, transfer->lines,
		                                  sizeof(transfer->lines))
				.size;
	}
}

static void multi_exec(const struct fp_probed_call *call)
{
	struct fp_drivers *drivers = &call->worker->drivers;
	const uint32_t multi = fp_spans_subject(call)->handle;
	const zval *running = fp_peek_argument(call->frame, 2);
	struct fp_transfer *other = NULL;

	for (uint32_t i = 0; i < drivers->transfer_count; i++) {
		struct fp_transfer *transfer = &drivers->transfers[i];
		if (transfer->multi != multi) {
			continue;
		}
		transfer->start = transfer->start.ticks == 0 ? call->start : transfer->start;
		if (other != NULL) {
			other->overlaps = transfer->overlaps = true;
		}
		other = transfer;
	}
	if (fp_peek_is(running, IS_LONG) && Z_LVAL_P(running) == 0) {
		settle(drivers, multi, ANY_HANDLE, call);
	}
}

/* It has no span. It is shown as waiting on one of its unfinished transfers. */
static void multi_select(const struct fp_probed_call *call)
{
	const struct fp_drivers *drivers = &call->worker->drivers;
	const zend_object *multi = fp_spans_subject(call);
	uint8_t memory[FP_SPAN_NAME_BYTES];

	for (uint32_t i = 0; call->is_starting && multi != NULL && i < drivers->transfer_count;
	     i++) {
		const zend_object *easy = easy_of(&drivers->transfers[i]);
		if (drivers->transfers[i].multi == multi->handle && easy != NULL) {
			fp_spans_record_call(call, describe(call, easy, memory));
			return;
		}
	}
}

static void multi_info_read(const struct fp_probed_call *call)
{
	settle_one(call, fp_peek_item(call->result, "handle"));
}

static void multi_remove(const struct fp_probed_call *call)
{
	settle_one(call, fp_peek_argument(call->frame, 2));
}

static void multi_close(const struct fp_probed_call *call)
{
	settle(&call->worker->drivers, fp_spans_subject(call)->handle, ANY_HANDLE, call);
}

void fp_spans_install_http(void)
{
	static const struct fp_probe probes[] = {
		{.name = "curl_exec", .notice = exec, .sees_start = true},
		{.name = "curl_multi_init", .notice = multi_init},
		{.name = "curl_multi_add_handle", .notice = multi_add},
		{.name = "curl_multi_exec", .notice = multi_exec},
		{.name = "curl_multi_select", .notice = multi_select, .sees_start = true},
		{.name = "curl_multi_info_read", .notice = multi_info_read},
		{.name = "curl_multi_remove_handle", .notice = multi_remove},
		{.name = "curl_multi_close", .notice = multi_close},
	};

	easy_class = zend_hash_str_find_ptr(CG(class_table), ZEND_STRL("curlhandle"));
	easy_getinfo = (int (*)(void *, int, ...))fp_spans_find_symbol("curl", "curl_easy_getinfo");
	if (easy_getinfo != NULL) {
		fp_spans_wrap(probes, FP_COUNT_OF(probes));
	}
}
