#include "agent/php/web.h"

#include "agent/core/path.h"
#include "agent/php/hooks/hooks.h"
#include "agent/php/peek.h"
#include "proto/token.h"

#define TOKEN_VARIABLE "HTTP_X_FLEETPROF_TRACE"
#define TOKEN_COOKIE FP_TOKEN_COOKIE "="
#define ID_HEADER FP_ID_HEADER ": "

static bool is_frankenphp;
static zif_handler next_finish_request;
static int (*next_send_headers)(sapi_headers_struct *headers);

static ZEND_NAMED_FUNCTION(finish_request)
{
	struct fp_request *request = &fp_worker()->request;

	next_finish_request(execute_data, return_value);
	if (request->type == FP_REQUEST_WEB && request->response_ns == 0) {
		request->response_ns = fp_clock_ns(CLOCK_MONOTONIC);
	}
}

/* The value of the first such header, or NULL. `name` ends in a colon. */
static const char *find_header(const char *name)
{
	for (const zend_llist_element *at = SG(sapi_headers).headers.head; at != NULL;
	     at = at->next) {
		const char *header = ((const sapi_header_struct *)at->data)->header;
		if (header != NULL && strncasecmp(header, name, strlen(name)) == 0) {
			return header + strlen(name);
		}
	}
	return NULL;
}

/* A script can set a code, a status line and a Status header, and each server has its order. */
static long status_to_send(void)
{
	const long code = SG(sapi_headers).http_response_code;
	const char *line = SG(sapi_headers).http_status_line;
	const char *text = line != NULL ? strchr(line, ' ') : NULL;

	if (strstr(sapi_module.name, "cgi") != NULL) {
		/* With the code 200, PHP leaves the line out, and the web server reads the headers.
		 */
		text = text != NULL && code != 200 ? text : find_header("Status:");
		if (text == NULL && code == 200 && find_header("Location:") != NULL) {
			return 302;
		}
	} else if (strcmp(sapi_module.name, "apache2handler") == 0 ||
	           strcmp(sapi_module.name, "litespeed") == 0 || is_frankenphp) {
		text = NULL;
	}
	return text != NULL ? strtol(text, NULL, 10) : code;
}

uint32_t fp_web_status(const struct fp_worker *worker)
{
	const struct fp_request *request = &worker->request;
	const long status = request->sent_status != 0 || request->has_own_status
	                            ? request->sent_status
	                            : status_to_send();

	/* A script can set any number, or none. */
	return status > 0 && status < 1000 ? (uint32_t)status : 200;
}

/* What the script sets after this never reaches the client. */
static int send_headers(sapi_headers_struct *headers)
{
	struct fp_worker *worker = fp_worker();

	if (worker->request.type == FP_REQUEST_WEB && !worker->request.has_own_status) {
		const uint32_t status = fp_web_status(worker);
		/* FrankenPHP can send early hints before the response. */
		worker->request.sent_status = status != 103 ? (uint16_t)status : 0;
	}
	return next_send_headers(headers);
}

void fp_web_install(void)
{
	if (sapi_module.send_headers != NULL && strcmp(sapi_module.name, "cli") != 0) {
		next_send_headers = sapi_module.send_headers;
		sapi_module.send_headers = send_headers;
	}
	is_frankenphp = strcmp(sapi_module.name, "frankenphp") == 0;
	/* FrankenPHP has both names, for one handler. */
	fp_hooks_wrap("fastcgi_finish_request", finish_request, &next_finish_request);
	fp_hooks_wrap("frankenphp_finish_request", finish_request, &next_finish_request);
}

bool fp_web_is_request(void)
{
	return SG(request_info).request_method != NULL;
}

const char *fp_web_variable(const char *name)
{
	/* FrankenPHP's gives only the environment, and PHP's built-in server has none. */
	if (sapi_module.getenv != NULL && !is_frankenphp) {
		return sapi_module.getenv(name, strlen(name));
	}
	zend_is_auto_global(ZSTR_KNOWN(ZEND_STR_AUTOGLOBAL_SERVER));
	return fp_peek_text(fp_peek_item(fp_peek_global("_SERVER"), name));
}

static const char *find_cookie(const char *cookies)
{
	while (cookies != NULL) {
		cookies += strspn(cookies, "; ");
		if (strncmp(cookies, ZEND_STRL(TOKEN_COOKIE)) == 0) {
			return cookies + strlen(TOKEN_COOKIE);
		}
		cookies = strchr(cookies, ';');
	}
	return NULL;
}

void fp_web_read_head(const struct fp_worker *worker, struct fp_web_head *head)
{
	/* Behind a front controller, PHP's own request_uri is the script's name. */
	const char *target = fp_web_variable("REQUEST_URI");

	if (target == NULL && fp_web_is_request()) {
		target = SG(request_info).request_uri != NULL ? SG(request_info).request_uri : "/";
	}
	*head = (struct fp_web_head){
		.method = SG(request_info).request_method,
		.target = target,
		.traceparent = fp_web_variable("HTTP_TRACEPARENT"),
		.is_phps_own = fp_web_is_request(),
	};
	if (*worker->settings.secret != '\0') {
		head->header_token = fp_web_variable(TOKEN_VARIABLE);
		head->cookie_token = find_cookie(SG(request_info).cookie_data);
	}
}

void fp_web_describe(struct fp_worker *worker, const struct fp_web_head *head)
{
	struct fp_request *request = &worker->request;

	if (head->target != NULL) {
		struct fp_bytes path = fp_path_of(head->target);
		size_t size = FP_MIN(path.size, sizeof(request->path) - 1);
		memcpy(request->path, path.data, size);
		request->path[size] = '\0';
	}
	snprintf(request->method, sizeof(request->method), "%s",
	         fp_path_plain_method(head->method));
	request->has_own_status = !head->is_phps_own;
}

static bool is_valid(const struct fp_worker *worker, const char *token)
{
	return token != NULL &&
	       fp_token_verify(worker->settings.secret, token, strcspn(token, "; "),
	                       worker->request.path, time(NULL));
}

bool fp_web_take_token(struct fp_worker *worker, const struct fp_web_head *head)
{
	uint64_t now_ns = worker->request.start_ns;

	if (*worker->settings.secret == '\0' ||
	    (worker->token_ns != 0 && now_ns - worker->token_ns < FP_NS_PER_S) ||
	    (!is_valid(worker, head->header_token) && !is_valid(worker, head->cookie_token))) {
		return false;
	}
	worker->token_ns = now_ns;
	return true;
}

void fp_web_send_id(const struct fp_worker *worker)
{
	char header[sizeof(ID_HEADER) + FP_ID_TEXT_BYTES] = ID_HEADER;

	fp_id_format(worker->request.id, header + strlen(ID_HEADER));
	sapi_add_header(header, strlen(header), true);
}
