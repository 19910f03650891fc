/*
 * RoadRunner's worker is a library in PHP, so it is followed through the built-ins that it calls.
 * HttpWorker::waitRequest() blocks in a read, and parses the query string of what it gets. Each
 * frame of a response has a checksum.
 */
#include "agent/php/failures/failures.h"
#include "agent/php/hooks/hooks.h"
#include "agent/php/peek.h"
#include "agent/php/servers/servers.h"

#define HTTP_WORKER "Spiral\\RoadRunner\\Http\\HttpWorker"
#define TOKEN_HEADER "X-Fleetprof-Trace"
#define TRACE_HEADER "Traceparent"
#define MOST_CALLERS 10 /* between a built-in and the library's entry, with room for decorators */

#define SIZED_TYPE 2 /* protobuf's wire type */

/* Of the message http.v1.Request. */
enum {
	METHOD_FIELD = 3,
	URI_FIELD = 4,
	HEADER_FIELD = 5,
	COOKIE_FIELD = 6
};

static bool is_worker;
static zif_handler next_fread, next_socket_recv, next_parse_str, next_crc32;

static const zend_execute_data *find_caller(const zend_execute_data *call, const char *class_name,
                                            const char *method)
{
	for (int i = 0; call != NULL && i < MOST_CALLERS; call = call->prev_execute_data, i++) {
		if (fp_peek_is_method(call, class_name, method)) {
			return call;
		}
	}
	return NULL;
}

static bool is_followed(const struct fp_worker *worker)
{
	return worker->takes_jobs && !worker->request.overlaps && fp_servers_are_wanted(worker);
}

static void notice_read(const zend_execute_data *call)
{
	struct fp_worker *worker = fp_worker();

	if (worker->request.type != FP_REQUEST_NONE &&
	    find_caller(call, HTTP_WORKER, "waitRequest") != NULL && is_followed(worker)) {
		fp_request_make_way(worker);
	}
}

static ZEND_NAMED_FUNCTION(fread_hook)
{
	notice_read(execute_data);
	next_fread(execute_data, return_value);
}

static ZEND_NAMED_FUNCTION(socket_recv_hook)
{
	notice_read(execute_data);
	next_socket_recv(execute_data, return_value);
}

static void read_json_head(const zval *context, struct fp_web_head *head)
{
	const zval *headers = fp_peek_item(context, "headers");

	head->method = fp_peek_text(fp_peek_item(context, "method"));
	head->target = fp_peek_text(fp_peek_item(context, "uri"));
	head->traceparent = fp_peek_text(fp_peek_element(fp_peek_item(headers, TRACE_HEADER), 0));
	head->header_token = fp_peek_text(fp_peek_element(fp_peek_item(headers, TOKEN_HEADER), 0));
	head->cookie_token =
		fp_peek_text(fp_peek_item(fp_peek_item(context, "cookies"), FP_TOKEN_COOKIE));
}

/* Its data is NULL if there is none. These messages have only varints, and fields with a size. */
static struct fp_bytes next_field(struct fp_reader *reader, uint32_t number)
{
	while (reader->left > 0 && !reader->failed) {
		const uint64_t tag = fp_read_varint(reader);
		const uint64_t value = fp_read_varint(reader);
		const uint8_t *data = (tag & 7) == SIZED_TYPE ? fp_read(reader, value) : NULL;
		if (data != NULL && tag >> 3 == number) {
			return (struct fp_bytes){data, value};
		}
	}
	return (struct fp_bytes){0};
}

static struct fp_bytes find_field(struct fp_bytes message, uint32_t number)
{
	struct fp_reader reader = {.at = message.data, .left = message.size};

	return next_field(&reader, number);
}

/* The first value under `key` in a map of names to lists. */
static struct fp_bytes find_entry(struct fp_bytes message, uint32_t number, const char *key)
{
	struct fp_reader reader = {.at = message.data, .left = message.size};
	struct fp_bytes entry;

	while ((entry = next_field(&reader, number)).data != NULL) {
		struct fp_bytes name = find_field(entry, 1);
		if (name.data != NULL && name.size == strlen(key) &&
		    memcmp(name.data, key, name.size) == 0) {
			return find_field(find_field(entry, 2), 1);
		}
	}
	return entry;
}

struct head_memory {
	char method[32], target[2048], traceparent[128], header_token[1024], cookie_token[1024];
};

static const char *copy_text(char *memory, size_t capacity, struct fp_bytes text)
{
	const size_t size = FP_MIN(text.size, capacity - 1);

	if (size == 0) {
		return NULL;
	}
	memory[size] = '\0';
	return memcpy(memory, text.data, size);
}

/* From the bytes, since the decoded message is opaque where the protobuf extension is loaded. */
static void read_protobuf_head(const zend_string *header, struct fp_web_head *head,
                               struct head_memory *memory)
{
	const struct fp_bytes message = {(const uint8_t *)ZSTR_VAL(header), ZSTR_LEN(header)};

#define READ(name, text) head->name = copy_text(memory->name, sizeof(memory->name), text)
	READ(method, find_field(message, METHOD_FIELD));
	READ(target, find_field(message, URI_FIELD));
	READ(traceparent, find_entry(message, HEADER_FIELD, TRACE_HEADER));
	READ(header_token, find_entry(message, HEADER_FIELD, TOKEN_HEADER));
	READ(cookie_token, find_entry(message, COOKIE_FIELD, FP_TOKEN_COOKIE));
#undef READ
}

static void begin(struct fp_worker *worker, const zend_execute_data *wait)
{
	struct fp_web_head head = {0};
	struct head_memory memory;

	fp_request_make_way(worker);
	const zval *context = fp_peek_local(wait, "context");
	const zend_string *header =
		fp_peek_string(fp_peek_property(fp_peek_local(wait, "payload"), "header"));
	if (fp_peek_is(context, IS_ARRAY)) {
		read_json_head(context, &head);
	} else if (header != NULL) {
		read_protobuf_head(header, &head, &memory);
	}
	head.method = head.method != NULL ? head.method : "";
	fp_servers_begin(worker, &head);
}

static ZEND_NAMED_FUNCTION(parse_str_hook)
{
	struct fp_worker *worker = fp_worker();
	const zend_execute_data *caller = execute_data->prev_execute_data;
	const zend_execute_data *wait = fp_peek_is_in_class(caller, HTTP_WORKER)
	                                        ? find_caller(caller, HTTP_WORKER, "waitRequest")
	                                        : NULL;

	if (wait != NULL && is_followed(worker)) {
		begin(worker, wait);
	}
	next_parse_str(execute_data, return_value);
}

/* The client has its answer with the last frame. The request goes on until the next wait. */
static void notice_frame(struct fp_worker *worker, const zend_execute_data *call)
{
	struct fp_request *request = &worker->request;
	const zend_execute_data *respond = find_caller(call, HTTP_WORKER, "respond");
	const zval *given = respond != NULL ? fp_peek_argument(respond, 1) : NULL;
	const long status = fp_peek_is(given, IS_LONG) ? Z_LVAL_P(given)
	                    : find_caller(call, "Spiral\\RoadRunner\\Worker", "error") != NULL ? 500
	                                                                                       : 0;

	if (status < 200 || !fp_web_is_status(status)) {
		return;
	}
	if (request->sent_status == 0) {
		request->sent_status = (uint16_t)status;
		fp_failures_notice_status(worker, call, status);
	}
	request->response_ns = fp_clock_ns(CLOCK_MONOTONIC);
}

static ZEND_NAMED_FUNCTION(crc32_hook)
{
	struct fp_worker *worker = fp_worker();

	if (worker->request.type == FP_REQUEST_WEB &&
	    fp_peek_is_in_class(execute_data->prev_execute_data, "Spiral\\Goridge\\Frame")) {
		notice_frame(worker, execute_data->prev_execute_data);
	}
	next_crc32(execute_data, return_value);
}

void fp_roadrunner_install(void)
{
	const char *mode = getenv("RR_MODE");

	is_worker = mode != NULL && strcmp(mode, "http") == 0 && !fp_web_is_request();
	if (is_worker) {
		fp_hooks_wrap("fread", fread_hook, &next_fread);
		fp_hooks_wrap("socket_recv", socket_recv_hook, &next_socket_recv);
		fp_hooks_wrap("parse_str", parse_str_hook, &next_parse_str);
		fp_hooks_wrap("crc32", crc32_hook, &next_crc32);
	}
}

bool fp_roadrunner_is_worker(void)
{
	return is_worker;
}
