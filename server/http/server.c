#include "server/http/server.h"

#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "server/base/address.h"
#include "server/base/file.h"
#include "server/base/units.h"
#include "server/http/routes.h"

#define PEM_BYTES (1U << 20)
#define DRAINED_BYTES (1U << 20)
#define STOP_WAIT_MS 3000
#define TLS_PRIORITIES "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"

static bool check_body_size(struct fp_http_call *call, uint64_t bytes)
{
	return !call->route->takes_body || bytes <= FP_MAX_UPLOAD_BYTES ||
	       fp_fail_as(&call->error, FP_FAULT_TOO_LARGE, "an upload may be at most %s",
	                  fp_format_size(FP_MAX_UPLOAD_BYTES).text);
}

static void drop_body(struct fp_http_call *call)
{
	call->http->body_bytes -= call->body.size;
	fp_buffer_finish(&call->body);
	call->body = (struct fp_buffer){0};
}

static bool keep_body(struct fp_http_call *call, const char *data, size_t size)
{
	if (!check_body_size(call, call->uploaded_bytes)) {
		return false;
	}
	if (call->http->body_bytes + size > FP_MAX_UPLOADING_BYTES) {
		return fp_fail_as(&call->error, FP_FAULT_TRY_LATER,
		                  "too many uploads are under way");
	}
	fp_write(&call->body, data, size);
	if (call->body.failed) {
		return fp_check(&call->error, FP_NO_MEMORY, "cannot hold the upload");
	}
	call->http->body_bytes += size;
	return true;
}

static enum MHD_Result on_headers(struct fp_http_call *call, const char *method, const char *path)
{
	const char *length = fp_request_header(call->connection, MHD_HTTP_HEADER_CONTENT_LENGTH);
	const uint64_t declared_bytes = length != NULL ? strtoull(length, NULL, 10) : 0;

	call->failed =
		!fp_route_admit(call, method, path) || !check_body_size(call, declared_bytes);
	fp_connections_set_busy(&call->http->connections, call->connection,
	                        !call->failed && call->caller.role != FP_ROLE_NONE);
	/* Answering now closes the connection, and a client that is still sending may miss why. */
	return call->failed && declared_bytes > DRAINED_BYTES ? fp_http_call_reply(call) : MHD_YES;
}

/* The library can't answer in mid-upload, so after a failure the rest is read and thrown away. */
static enum MHD_Result on_body(struct fp_http_call *call, const char *data, size_t size)
{
	call->uploaded_bytes += size;
	if (!call->failed && call->route->takes_body && !keep_body(call, data, size)) {
		call->failed = true;
		drop_body(call);
	}
	const uint64_t most_bytes =
		call->caller.role == FP_ROLE_NONE ? DRAINED_BYTES : 2 * FP_MAX_UPLOAD_BYTES;
	return call->uploaded_bytes <= most_bytes ? MHD_YES : MHD_NO;
}

static enum MHD_Result on_request(void *http, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version, const char *data,
                                  size_t *size, void **slot)
{
	struct fp_http_call *call = *slot;

	(void)version;
	if (call == NULL) {
		call = *slot = calloc(1, sizeof(*call));
		if (call == NULL) {
			return MHD_NO;
		}
		call->http = http;
		call->connection = connection;
		return on_headers(call, method, path);
	}
	if (*size > 0) {
		const size_t taken = *size;
		*size = 0;
		return on_body(call, data, taken);
	}
	call->failed = call->failed || !fp_route_run(call);
	drop_body(call);
	return fp_http_call_reply(call);
}

static void on_completed(void *context, struct MHD_Connection *connection, void **slot,
                         enum MHD_RequestTerminationCode code)
{
	struct fp_http *http = context;
	struct fp_http_call *call = *slot;

	(void)code;
	if (call != NULL) {
		fp_connections_set_busy(&http->connections, connection, false);
		drop_body(call);
		http->answer_bytes -= call->out.size;
		fp_buffer_finish(&call->out);
		fp_buffer_finish(&call->headers);
		free(call);
		*slot = NULL;
	}
}

/* Once it is running, the library reports only what clients do wrong, and tells them too. */
static void on_library_message(void *context, const char *format, va_list arguments)
{
	struct fp_http *http = context;
	char *message = http->library_error.message;

	if (!http->started && *message == '\0') {
		vsnprintf(message, sizeof(http->library_error.message), format, arguments);
		message[strcspn(message, "\n")] = '\0';
	}
}

/* Returns the socket or -1, and fills in the port if it was 0. */
static int listen_on(const char *text, struct sockaddr_storage *address, struct fp_error *error)
{
	const int listener = socket(address->ss_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
	socklen_t size = sizeof(*address);
	const int yes = 1;

	if (listener >= 0 &&
	    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes)) == 0 &&
	    bind(listener, (struct sockaddr *)address, size) == 0 &&
	    listen(listener, SOMAXCONN) == 0 &&
	    getsockname(listener, (struct sockaddr *)address, &size) == 0) {
		return listener;
	}
	fp_fail(error, "cannot listen on %s: %m%s", text,
	        errno == EADDRINUSE
	                ? ". Is a collector running already? --http sets another address"
	                : "");
	if (listener >= 0) {
		close(listener);
	}
	return -1;
}

static bool read_pem(const char *path, struct fp_buffer *pem, struct fp_error *error)
{
	return path == NULL ||
	       (fp_file_read(path, PEM_BYTES, pem, error) &&
	        (fp_buffer_string(pem) != NULL || fp_check(error, FP_NO_MEMORY, path)));
}

static bool start_daemon(struct fp_http *http, int listener, struct fp_error *error)
{
	const bool tls = http->config.key_path != NULL;
	struct MHD_OptionItem options[] = {
		{MHD_OPTION_LISTEN_SOCKET, listener, NULL},
		/* The rest is room for those that connections.c has just told to close. */
		{MHD_OPTION_CONNECTION_LIMIT, 2 * FP_MAX_HTTP_CONNECTIONS, NULL},
		{MHD_OPTION_CONNECTION_TIMEOUT, FP_MAX_HTTP_SILENCE_S, NULL},
		{MHD_OPTION_CONNECTION_MEMORY_LIMIT, FP_MAX_HEADER_BYTES, NULL},
		{tls ? MHD_OPTION_HTTPS_MEM_CERT : MHD_OPTION_END, 0, http->certificate.data},
		{MHD_OPTION_HTTPS_MEM_KEY, 0, http->key.data},
		{MHD_OPTION_HTTPS_PRIORITIES, 0, TLS_PRIORITIES},
		{MHD_OPTION_END, 0, NULL},
	};
	const unsigned flags = MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION |
	                       MHD_USE_ITC | MHD_USE_ERROR_LOG | (tls ? MHD_USE_TLS : 0);

	http->daemon = MHD_start_daemon(
		flags, 0, NULL, NULL, on_request, http, MHD_OPTION_EXTERNAL_LOGGER,
		on_library_message, http, MHD_OPTION_NOTIFY_COMPLETED, on_completed, http,
		MHD_OPTION_NOTIFY_CONNECTION, fp_connections_notify, &http->connections,
		MHD_OPTION_ARRAY, options, MHD_OPTION_END);
	http->started = true;
	if (http->daemon == NULL && tls) {
		return fp_fail(
			error,
			"cannot use %s and %s for TLS: they must be a PEM certificate and its "
			"unencrypted key (%s)",
			http->config.certificate_path, http->config.key_path,
			http->library_error.message);
	}
	return http->daemon != NULL ||
	       fp_fail(error, "cannot start the HTTP server: %s", http->library_error.message);
}

static void write_url(struct fp_http *http, const char *host, uint16_t port)
{
	const struct fp_access *access = &http->access;
	const bool anywhere = strcmp(host, "0.0.0.0") == 0 || strcmp(host, "::") == 0;

	if (access->origin != NULL) {
		fp_write_format(&http->url, "%s%s", access->origin, access->prefix);
	} else {
		fp_write_format(&http->url, "%s://%s:%u", access->secure ? "https" : "http",
		                anywhere ? "127.0.0.1" : access->listen_host, port);
	}
}

static bool start(struct fp_http *http, struct fp_error *error)
{
	const struct fp_http_config *config = &http->config;
	struct sockaddr_storage address = {0};
	char host[INET6_ADDRSTRLEN];

	if (!fp_address_resolve(config->address, &address, error)) {
		return false;
	}
	uv_ip_name((struct sockaddr *)&address, host, sizeof(host));
	if (!fp_access_init(&http->access, config, fp_address_is_loopback(host), error) ||
	    !fp_readers_init(&http->readers, error) ||
	    !fp_readers_init(&http->status_readers, error) ||
	    !fp_readers_init(&http->access_readers, error) ||
	    !read_pem(config->certificate_path, &http->certificate, error) ||
	    !read_pem(config->key_path, &http->key, error)) {
		return false;
	}
	const int listener = listen_on(config->address, &address, error);
	if (listener < 0) {
		return false;
	}
	/* The port is at the same place in both families. */
	write_url(http, host, ntohs(((struct sockaddr_in *)&address)->sin_port));
	return start_daemon(http, listener, error) &&
	       (fp_buffer_string(&http->url) != NULL ||
	        fp_check(error, FP_NO_MEMORY, "cannot start"));
}

struct fp_http *fp_http_start(const struct fp_http_config *config, struct fp_error *error)
{
	struct fp_http *http = calloc(1, sizeof(*http));

	if (http == NULL) {
		fp_check(error, FP_NO_MEMORY, "cannot start the HTTP server");
		return NULL;
	}

	http->config = *config;
	http->started_unix_us = fp_now_unix_us();
	fp_connections_init(&http->connections);
	if (!start(http, error)) {
		fp_http_stop(http);
		return NULL;
	}
	return http;
}

void fp_http_stop(struct fp_http *http)
{
	if (http == NULL) {
		return;
	}
	if (http->daemon != NULL) {
		const int listener = MHD_quiesce_daemon(http->daemon);
		for (int waited_ms = 0; http->connections.busy > 0 && waited_ms < STOP_WAIT_MS;
		     waited_ms++) {
			uv_sleep(1);
		}
		MHD_stop_daemon(http->daemon);
		close(listener);
	}
	fp_readers_finish(&http->readers);
	fp_readers_finish(&http->status_readers);
	fp_readers_finish(&http->access_readers);
	fp_access_finish(&http->access);
	fp_buffer_finish(&http->url);
	fp_buffer_finish(&http->certificate);
	fp_buffer_finish(&http->key);
	free(http);
}

const char *fp_http_url(const struct fp_http *http)
{
	return (const char *)http->url.data;
}
