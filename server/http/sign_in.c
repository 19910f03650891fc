#include "server/http/sign_in.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "server/http/call.h"

#define ENDED_PREFIX "signed-out/"
#define COOKIE_NAME_BYTES 32
#define COOKIE_BYTES 128
#define CLOCK_MARGIN_S 86400 /* another collector may think that it has not expired yet */

/* Two collectors on one host share their cookies, so the name has the port. */
static void name_cookie(const struct fp_http_call *call, char name[COOKIE_NAME_BYTES])
{
	snprintf(name, COOKIE_NAME_BYTES, "fleetprof_session%s",
	         fp_request_authority(call->connection).port);
}

static void set_cookie(struct fp_http_call *call, const char *value, int64_t lifetime_s)
{
	char name[COOKIE_NAME_BYTES];
	char header[2 * COOKIE_BYTES];

	name_cookie(call, name);
	/* With no Path, a cookie holds for the page's folder, with or without a proxy's prefix. */
	snprintf(header, sizeof(header), "%s=%s; Max-Age=%" PRId64 "; HttpOnly; SameSite=Strict%s",
	         name, value, lifetime_s, call->http->access.secure ? "; Secure" : "");
	fp_http_call_add_header(call, MHD_HTTP_HEADER_SET_COOKIE, header);
}

static void make_keys(struct fp_sign_in *sign_in, const struct fp_digest *token, const char *cookie)
{
	sign_in->key = fp_digest_keyed(token, cookie);
	sign_in->download_key = fp_digest_keyed(&sign_in->key, "download");
}

static void name_state(const struct fp_sign_in *sign_in, char key[64])
{
	snprintf(key, 64, ENDED_PREFIX "%s", sign_in->id);
}

static bool note_ended(void *ended, const struct fp_state *state)
{
	(void)state;
	*(bool *)ended = true;
	return true;
}

static const char *cookie_of(const struct fp_http_call *call)
{
	char name[COOKIE_NAME_BYTES];

	name_cookie(call, name);
	return MHD_lookup_connection_value(call->connection, MHD_COOKIE_KIND, name);
}

bool fp_sign_in_is_for(const struct fp_caller *caller)
{
	return caller->role >= FP_ROLE_READ && !caller->is_proxy;
}

const char *fp_sign_in_token_id(const struct fp_http_call *call)
{
	const char *cookie = cookie_of(call);
	const char *colon = cookie != NULL ? strchrnul(cookie, ':') : NULL;

	return colon != NULL && call->http->config.journal != NULL ? colon + (*colon == ':') : NULL;
}

bool fp_sign_in_check(struct fp_http_call *call, const struct fp_caller *holder, bool is_download)
{
	struct MHD_Connection *connection = call->connection;
	const char *cookie = cookie_of(call);
	struct fp_sign_in sign_in = {0};
	const size_t id_digits = sizeof(sign_in.id) - 1;
	char state[64];
	bool ended = false;

	make_keys(&sign_in, &holder->sign_in_secret, cookie);
	const bool has_key =
		fp_digest_equals(&sign_in.key, fp_request_header(connection, FP_KEY_HEADER)) ||
		(is_download &&
	         fp_digest_equals(&sign_in.download_key,
	                          fp_request_parameter(connection, FP_DOWNLOAD_KEY_PARAMETER)));
	if (!fp_sign_in_is_for(holder) || !has_key || strchr(cookie, '.') != cookie + id_digits) {
		return true;
	}
	memcpy(sign_in.id, cookie, id_digits);
	sign_in.expires_unix_s = strtoll(cookie + id_digits + 1, NULL, 10);
	if (sign_in.expires_unix_s <= fp_now_unix_us() / FP_SECOND_US) {
		return true;
	}
	name_state(&sign_in, state);
	if (!fp_http_call_read_states(call, state, note_ended, &ended)) {
		return false;
	}
	if (!ended) {
		call->caller = *holder;
		call->sign_in = sign_in;
	}
	return true;
}

void fp_sign_in_begin(struct fp_http_call *call)
{
	struct fp_sign_in *sign_in = &call->sign_in;
	const int64_t lifetime_s = call->http->config.sign_in_lifetime_s;
	char cookie[COOKIE_BYTES];

	snprintf(sign_in->id, sizeof(sign_in->id), "%.*s", (int)sizeof(sign_in->id) - 1,
	         fp_digest_random().text);
	sign_in->expires_unix_s = fp_now_unix_us() / FP_SECOND_US + lifetime_s;
	snprintf(cookie, sizeof(cookie), "%s.%" PRId64 ":%s", sign_in->id, sign_in->expires_unix_s,
	         call->caller.token_id);
	make_keys(sign_in, &call->caller.sign_in_secret, cookie);
	set_cookie(call, cookie, lifetime_s);
}

bool fp_sign_in_end(struct fp_http_call *call)
{
	char key[64];

	name_state(&call->sign_in, key);
	const struct fp_state state = {
		.key = key,
		.value = {(const uint8_t *)"", 0},
		.expires_unix_s = FP_MIN(call->sign_in.expires_unix_s, INT64_MAX - CLOCK_MARGIN_S) +
	                          CLOCK_MARGIN_S,
	};
	set_cookie(call, "", 0);
	return *call->sign_in.id == '\0' ||
	       fp_journal_put_states(call->http->config.journal, &state, 1, &call->error);
}
