/* Turns a call's answer or error into a response: status, headers and compression. */
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>
#include <zstd.h>

#include "proto/text.h"
#include "server/analysis/json.h"
#include "server/base/address.h"
#include "server/base/gzip.h"
#include "server/base/log.h"
#include "server/http/call.h"
#include "server/http/routes.h"

#define JSON "application/json"
#define WORTH_COMPRESSING_BYTES 1400 /* less fits in one packet anyway */
#define ALWAYS_AFFORDABLE_BYTES (256U << 10)

static const char *const fixed_headers[][2] = {
	{"Content-Security-Policy",
         "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
         "font-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; "
         "frame-ancestors 'none'"},
	{"X-Content-Type-Options", "nosniff"},
	{"Cross-Origin-Resource-Policy", "same-origin"},
	{"Referrer-Policy", "same-origin"},
	{"Vary", "Accept-Encoding"},
};

static const unsigned fault_statuses[] = {
	[FP_FAULT_OURS] = MHD_HTTP_INTERNAL_SERVER_ERROR,
	[FP_FAULT_INPUT] = MHD_HTTP_BAD_REQUEST,
	[FP_FAULT_NOT_FOUND] = MHD_HTTP_NOT_FOUND,
	[FP_FAULT_TOO_LARGE] = MHD_HTTP_CONTENT_TOO_LARGE,
	[FP_FAULT_TRY_LATER] = MHD_HTTP_SERVICE_UNAVAILABLE,
};

static void print_error(struct fp_http_call *call)
{
	const char *message = call->error.message;
	struct fp_buffer printable = {0};

	if (call->status == 0) {
		call->status = fault_statuses[call->error.fault];
	}
	if (call->status >= MHD_HTTP_INTERNAL_SERVER_ERROR) {
		fp_log(FP_LOG_ERROR, "%s failed: %s",
		       call->route != NULL ? call->route->path : "checking access", message);
	}
	if (call->status == MHD_HTTP_SERVICE_UNAVAILABLE) {
		fp_http_call_add_header(call, MHD_HTTP_HEADER_RETRY_AFTER, "1");
	}
	fp_buffer_finish(&call->out);
	fp_text_write_printable(&printable, message, strlen(message), SIZE_MAX);
	call->out.failed = fp_buffer_string(&printable) == NULL;
	fp_json_raw(&call->out, NULL, "{");
	fp_json_text(&call->out, "error", call->out.failed ? "" : (const char *)printable.data);
	fp_write_u8(&call->out, '}');
	call->media_type = JSON;
	fp_buffer_finish(&printable);
}

static bool accepts(const struct fp_http_call *call, const char *coding)
{
	const char *list = fp_request_header(call->connection, MHD_HTTP_HEADER_ACCEPT_ENCODING);
	const char *found = list != NULL ? strcasestr(list, coding) : NULL;

	if (found == NULL) {
		return false;
	}
	found += strlen(coding);
	found += strspn(found, "; ");
	return strncasecmp(found, "q=", 2) != 0 || strtod(found + 2, NULL) > 0;
}

/* Gzip is slower than loopback. A proxy on this machine has a network behind it, though. */
static bool is_nearby(const struct fp_http_call *call)
{
	const union MHD_ConnectionInfo *peer =
		MHD_get_connection_info(call->connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS);
	char host[INET6_ADDRSTRLEN];

	return call->http->config.public_url == NULL &&
	       uv_ip_name(peer->client_addr, host, sizeof(host)) == 0 &&
	       fp_address_is_loopback(host);
}

static bool write_zstd(struct fp_bytes plain, struct fp_buffer *packed)
{
	const size_t bound = ZSTD_compressBound(plain.size);
	void *room = fp_buffer_reserve(packed, bound);

	if (room == NULL) {
		return false;
	}
	packed->size = ZSTD_compress(room, bound, plain.data, plain.size, 1);
	return !ZSTD_isError(packed->size);
}

static void compress_answer(struct fp_http_call *call)
{
	const struct fp_bytes plain = {call->out.data, call->out.size};
	struct fp_buffer packed = {0};

	if (call->compressed || plain.size < WORTH_COMPRESSING_BYTES) {
		return;
	}
	const bool zstd = accepts(call, "zstd");
	if (zstd ? write_zstd(plain, &packed)
	         : accepts(call, "gzip") && !is_nearby(call) && fp_gzip(plain, &packed)) {
		fp_http_call_add_header(call, MHD_HTTP_HEADER_CONTENT_ENCODING,
		                        zstd ? "zstd" : "gzip");
		fp_buffer_finish(&call->out);
		call->out = packed;
	} else {
		fp_buffer_finish(&packed);
	}
}

/* Fails a call whose route has run, and drops what the route meant to send. */
static void abandon(struct fp_http_call *call)
{
	call->failed = true;
	call->cacheable = false;
	call->status = 0;
	fp_buffer_clear(&call->headers);
}

void fp_http_call_print(struct fp_http_call *call)
{
	bool whole = false;

	if (call->json != NULL && !call->failed) {
		call->media_type = JSON;
		whole = fp_cjson_print(call->json, &call->out, &call->error);
	} else {
		cJSON_Delete(call->json);
		whole = fp_cjson_check(&call->error);
	}
	call->json = NULL;
	if (whole && !call->failed && (call->out.failed || call->headers.failed)) {
		whole = fp_check(&call->error, FP_NO_MEMORY, "cannot write the answer");
	}
	if (!whole) {
		abandon(call);
	}
}

enum MHD_Result fp_http_call_reply(struct fp_http_call *call)
{
	fp_http_call_print(call);
	if (!call->failed && call->out.size > ALWAYS_AFFORDABLE_BYTES &&
	    call->http->answer_bytes > FP_MAX_UNREAD_BYTES) {
		fp_fail_as(&call->error, FP_FAULT_TRY_LATER,
		           "too many large answers are waiting for slow clients");
		abandon(call);
	}
	if (call->failed) {
		print_error(call);
	} else {
		compress_answer(call);
	}
	fp_http_call_add_header(call, MHD_HTTP_HEADER_CACHE_CONTROL,
	                        call->cacheable ? "no-cache" : "no-store");
	if (call->media_type != NULL) {
		fp_http_call_add_header(call, MHD_HTTP_HEADER_CONTENT_TYPE, call->media_type);
	}
	for (size_t i = 0; i < FP_COUNT_OF(fixed_headers); i++) {
		fp_http_call_add_header(call, fixed_headers[i][0], fixed_headers[i][1]);
	}
	call->http->answer_bytes += call->out.size;

	/* The call outlives the sending of its response. */
	struct MHD_Response *response = MHD_create_response_from_buffer(
		call->out.size, call->out.data, MHD_RESPMEM_PERSISTENT);
	bool ok = response != NULL && !call->out.failed && !call->headers.failed;
	struct fp_reader headers = {.at = call->headers.data, .left = call->headers.size};
	while (ok && headers.left > 0) {
		const char *name = fp_read_string(&headers, headers.left);
		ok = MHD_add_response_header(response, name,
		                             fp_read_string(&headers, headers.left));
	}
	const unsigned status = call->status != 0 ? call->status : MHD_HTTP_OK;
	ok = ok && MHD_queue_response(call->connection, status, response) == MHD_YES;
	call->http->answers[status]++;
	MHD_destroy_response(response);
	return ok ? MHD_YES : MHD_NO;
}
