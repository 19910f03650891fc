#include "server/base/remote.h"

#include <cJSON.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "proto/text.h"
#include "proto/version.h"
#include "server/base/address.h"
#include "server/base/libcurl.h"

#define CONNECT_TIMEOUT_S 10L
#define SET_OPTION(curl, option, value) fp_libcurl()->easy_setopt(curl, option, value)

struct fp_remote {
	CURL *curl;
	struct curl_slist *headers;
	char *name;
	char *secret_path; /* a webhook's, which is no part of its name; otherwise NULL */
	char *query;       /* of the URL that was given, or NULL */
	char token_origin[256];
	bool loopback;
	long status;
	char cause[CURL_ERROR_SIZE];
};

static size_t on_data(const char *data, size_t size, size_t count, void *answer)
{
	struct fp_buffer *buffer = answer;

	fp_write(buffer, data, size * count);
	return buffer->failed ? 0 : size * count;
}

static size_t on_header(const char *line, size_t size, size_t count, void *notes)
{
	static const char name[] = FP_NOTES_HEADER ": ";
	size_t end = size * count;

	if (notes != NULL && end > strlen(name) && strncasecmp(line, name, strlen(name)) == 0) {
		while (line[end - 1] == '\n' || line[end - 1] == '\r') {
			end--;
		}
		fp_text_write_printable(notes, line + strlen(name), end - strlen(name), SIZE_MAX);
		fp_write_u8(notes, '\n');
	}
	return size * count;
}

static int on_progress(void *abandon, curl_off_t to_get, curl_off_t got, curl_off_t to_send,
                       curl_off_t sent)
{
	(void)to_get, (void)got, (void)to_send, (void)sent;
	return abandon != NULL && atomic_load((const atomic_bool *)abandon);
}

static void move_to_option(CURLU *url, CURLUPart part, CURL *curl, CURLoption option)
{
	char *value = NULL;

	if (fp_libcurl()->url_get(url, part, &value, CURLU_URLDECODE) == CURLUE_OK) {
		SET_OPTION(curl, option, value);
	}
	fp_libcurl()->free(value);
	fp_libcurl()->url_set(url, part, NULL, 0);
}

static bool take_url(struct fp_remote *remote, const char *text, bool is_hook,
                     struct fp_error *error)
{
	CURLU *url = fp_libcurl()->url();
	char *host = NULL;

	/* The guess would be plain HTTP, which is no way to send a secret. */
	CURLUcode code =
		fp_libcurl()->url_set(url, CURLUPART_URL, text, is_hook ? 0 : CURLU_GUESS_SCHEME);
	if (code == CURLUE_OK && is_hook) {
		code = fp_libcurl()->url_get(url, CURLUPART_PATH, &remote->secret_path, 0);
		fp_libcurl()->url_set(url, CURLUPART_PATH, NULL, 0);
	}
	if (code == CURLUE_OK) {
		move_to_option(url, CURLUPART_PASSWORD, remote->curl, CURLOPT_PASSWORD);
		move_to_option(url, CURLUPART_USER, remote->curl, CURLOPT_USERNAME);
		fp_libcurl()->url_get(url, CURLUPART_QUERY, &remote->query, 0);
		fp_libcurl()->url_set(url, CURLUPART_QUERY, NULL, 0);
		fp_libcurl()->url_set(url, CURLUPART_FRAGMENT, NULL, 0);
		remote->loopback =
			fp_libcurl()->url_get(url, CURLUPART_HOST, &host, 0) == CURLUE_OK &&
			fp_address_is_loopback(host);
		code = fp_libcurl()->url_get(url, CURLUPART_URL, &remote->name, 0);
	}
	fp_libcurl()->free(host);
	fp_libcurl()->url_cleanup(url);
	if (code != CURLUE_OK || strncmp(remote->name, "http", 4) != 0) {
		/* The URL is left out of the message, since it may hold a password. */
		return fp_fail_as(
			error, FP_FAULT_INPUT, "%snot an http:// or https:// URL: %s",
			is_hook ? "the webhook is " : "",
			fp_libcurl()->url_strerror(code != CURLUE_OK ? code : CURLUE_BAD_SCHEME));
	}
	char *last = remote->name + strlen(remote->name) - 1;
	if (*last == '/') {
		*last = '\0';
	}
	return true;
}

static struct fp_remote *create(const char *url, const char *token, bool is_hook,
                                struct fp_error *error)
{
	struct fp_remote *remote = calloc(1, sizeof(*remote));
	if (remote != NULL) {
		remote->curl = fp_libcurl()->easy_init();
		remote->headers = fp_libcurl()->slist_append(
			NULL, is_hook ? "Content-Type: application/json"
				      : "Content-Type: application/octet-stream");
	}
	if (remote == NULL || remote->curl == NULL || remote->headers == NULL) {
		fp_check(error, FP_NO_MEMORY, "cannot make an HTTP client");
		goto fail;
	}
	if (!take_url(remote, url, is_hook, error)) {
		goto fail;
	}
	CURL *curl = remote->curl;
	const char *authorities = getenv("FLEETPROF_CA_FILE");
	if (authorities != NULL && *authorities != '\0') {
		SET_OPTION(curl, CURLOPT_CAINFO, authorities);
	}
	if (remote->loopback) {
		SET_OPTION(curl, CURLOPT_PROXY, "");
	} else {
		SET_OPTION(curl, CURLOPT_ACCEPT_ENCODING, "");
	}
	SET_OPTION(curl, CURLOPT_NOSIGNAL, 1L);
	SET_OPTION(curl, CURLOPT_USERAGENT, "fleetprof/" FP_VERSION);
	SET_OPTION(curl, CURLOPT_HTTPHEADER, remote->headers);
	SET_OPTION(curl, CURLOPT_CONNECTTIMEOUT, CONNECT_TIMEOUT_S);
	SET_OPTION(curl, CURLOPT_TCP_KEEPALIVE, 1L);
	SET_OPTION(curl, CURLOPT_ERRORBUFFER, remote->cause);
	SET_OPTION(curl, CURLOPT_WRITEFUNCTION, on_data);
	SET_OPTION(curl, CURLOPT_HEADERFUNCTION, on_header);
	SET_OPTION(curl, CURLOPT_XFERINFOFUNCTION, on_progress);
	SET_OPTION(curl, CURLOPT_NOPROGRESS, 0L);
	fp_remote_set_token(remote, token, "");
	return remote;

fail:
	fp_remote_destroy(remote);
	return NULL;
}

struct fp_remote *fp_remote_create(const char *url, const char *token, struct fp_error *error)
{
	return create(url, token, false, error);
}

struct fp_remote *fp_remote_create_hook(const char *url, struct fp_error *error)
{
	return create(url, "", true, error);
}

void fp_remote_destroy(struct fp_remote *remote)
{
	if (remote != NULL) {
		fp_libcurl()->easy_cleanup(remote->curl);
		fp_libcurl()->slist_free_all(remote->headers);
		fp_libcurl()->free(remote->name);
		fp_libcurl()->free(remote->secret_path);
		fp_libcurl()->free(remote->query);
		free(remote);
	}
}

const char *fp_remote_name(const struct fp_remote *remote)
{
	return remote->name;
}

bool fp_remote_is_loopback(const struct fp_remote *remote)
{
	return remote->loopback;
}

long fp_remote_status(const struct fp_remote *remote)
{
	return remote->status;
}

void fp_remote_set_token(struct fp_remote *remote, const char *token, const char *origin)
{
	if (*token != '\0') {
		snprintf(remote->token_origin, sizeof(remote->token_origin), "%s", origin);
		SET_OPTION(remote->curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
		SET_OPTION(remote->curl, CURLOPT_XOAUTH2_BEARER, token);
	}
}

static enum fp_fault fault_of(long status)
{
	if (status == 408 || status == 429 || (status >= 502 && status <= 504)) {
		return FP_FAULT_TRY_LATER;
	}
	if (status == 404 || status == 413) {
		return status == 404 ? FP_FAULT_NOT_FOUND : FP_FAULT_TOO_LARGE;
	}
	return status < 500 ? FP_FAULT_INPUT : FP_FAULT_OURS;
}

static bool fail_with_answer(const struct fp_remote *remote, const char *body,
                             struct fp_error *error)
{
	if (remote->secret_path != NULL) {
		return fp_fail_as(error, fault_of(remote->status), "%.100s answered %ld",
		                  remote->name, remote->status);
	}
	cJSON *json = cJSON_Parse(body);
	const char *ours = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(json, "error"));
	const char *said = ours != NULL ? ours : body;
	char memory[sizeof(error->message)];
	struct fp_buffer message = fp_buffer_fixed(memory, sizeof(memory));

	if (ours == NULL) {
		fp_write_format(&message, "%.100s answered %ld: ", remote->name, remote->status);
	}
	fp_text_write_printable(&message, said, strcspn(said, "\r\n"),
	                        sizeof(memory) - message.size - 1);
	cJSON_Delete(json);
	const char *origin =
		remote->status == 401 || remote->status == 403 ? remote->token_origin : "";
	return fp_fail_as(error, fault_of(remote->status), "%.*s%s%s%s", (int)message.size, memory,
	                  *origin != '\0' ? " (the token is from " : "", origin,
	                  *origin != '\0' ? ")" : "");
}

bool fp_remote_send(struct fp_remote *remote, const struct fp_remote_request *request,
                    struct fp_buffer *answer, struct fp_error *error)
{
	CURL *curl = remote->curl;
	struct fp_buffer url = {0};
	const size_t start = answer->size;

	fp_write_format(&url, "%s%s", remote->name,
	                remote->secret_path != NULL ? remote->secret_path : request->target);
	if (remote->query != NULL) {
		fp_write_format(&url, "%c%s", strchr(request->target, '?') ? '&' : '?',
		                remote->query);
	}
	SET_OPTION(curl, CURLOPT_URL, fp_buffer_string(&url));
	fp_buffer_finish(&url);
	if (request->method == NULL) {
		SET_OPTION(curl, CURLOPT_HTTPGET, 1L);
	} else {
		SET_OPTION(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body.size);
		SET_OPTION(curl, CURLOPT_POSTFIELDS,
		           request->body.size > 0 ? (const char *)request->body.data : "");
	}
	SET_OPTION(curl, CURLOPT_CUSTOMREQUEST, request->method);
	SET_OPTION(curl, CURLOPT_TIMEOUT_MS, request->timeout_ms);
	SET_OPTION(curl, CURLOPT_XFERINFODATA, request->abandon);
	SET_OPTION(curl, CURLOPT_HEADERDATA, request->notes);
	SET_OPTION(curl, CURLOPT_WRITEDATA, answer);

	remote->status = 0;
	const CURLcode code = fp_libcurl()->easy_perform(curl);
	if (fp_buffer_string(answer) == NULL) {
		return fp_check(error, FP_NO_MEMORY, "cannot hold the server's answer");
	}
	if (code != CURLE_OK) {
		/* This is how a server that speaks TLS takes plain HTTP. */
		const bool hung_up = (code == CURLE_GOT_NOTHING || code == CURLE_RECV_ERROR) &&
		                     strncmp(remote->name, "http:", strlen("http:")) == 0;
		return fp_fail_as(error, FP_FAULT_TRY_LATER, "cannot reach %s: %s%s", remote->name,
		                  *remote->cause != '\0' ? remote->cause
		                                         : fp_libcurl()->easy_strerror(code),
		                  hung_up ? " (if it serves TLS, use https://)" : "");
	}
	fp_libcurl()->easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &remote->status);
	return remote->status / 100 == 2 ||
	       fail_with_answer(remote, (const char *)answer->data + start, error);
}

static void write_escaped(struct fp_buffer *target, const char *text)
{
	char *escaped = fp_libcurl()->easy_escape(NULL, text, 0);

	target->failed |= escaped == NULL;
	fp_write_text(target, escaped != NULL ? escaped : "");
	fp_libcurl()->free(escaped);
}

void fp_remote_write_parameter(struct fp_buffer *target, const char *key, const char *value)
{
	const bool begun = target->size > 0 && memchr(target->data, '?', target->size) != NULL;

	fp_write_u8(target, begun ? '&' : '?');
	write_escaped(target, key);
	fp_write_u8(target, '=');
	write_escaped(target, value);
}
