#include "server/http/caller.h"

#include <stdio.h>
#include <string.h>

#include "proto/text.h"
#include "server/base/log.h"
#include "server/http/named_tokens.h"

static struct fp_caller of_variable(const struct fp_access *access, enum fp_role role)
{
	struct fp_caller caller = {
		.role = *access->tokens[role].text != '\0' ? role : FP_ROLE_NONE,
		.sign_in_secret = access->tokens[role],
	};

	snprintf(caller.name, sizeof(caller.name), "%s", fp_role_variables[role]);
	return caller;
}

static struct fp_caller of_named_token(const struct fp_access *access,
                                       const struct fp_named_token *token)
{
	struct fp_caller caller = {
		.role = token->role,
		.is_proxy = *token->user_header != '\0',
		/* Mixing in the full token keeps a copy of the store from forging a sign-in. */
		.sign_in_secret = fp_digest_keyed(&access->tokens[FP_ROLE_FULL], token->hash.text),
	};

	memcpy(caller.token_id, token->id, sizeof(caller.token_id));
	memcpy(caller.name, token->name, sizeof(caller.name));
	memcpy(caller.app, token->app, sizeof(caller.app));
	return caller;
}

/* The store's error may name a path or a server, and we don't know yet who is asking. */
static bool hide_cause(struct fp_http_call *call)
{
	fp_log(FP_LOG_ERROR, "cannot check a token or sign-in: %s", call->error.message);
	return fp_fail_as(&call->error, FP_FAULT_TRY_LATER,
	                  "the collector can't read its store to check who you are: see its log");
}

bool fp_caller_by_token(struct fp_http_call *call, const char *text)
{
	const struct fp_access *access = &call->http->access;
	const enum fp_role role = fp_access_role_of_token(access, text);
	struct fp_named_token token;

	if (role != FP_ROLE_NONE) {
		call->caller = of_variable(access, role);
		return true;
	}
	if (!fp_named_token_verify(call, text, &token)) {
		return hide_cause(call);
	}
	call->caller = of_named_token(access, &token);
	const char *user = call->caller.is_proxy
	                           ? fp_request_header(call->connection, token.user_header)
	                           : NULL;
	if (user != NULL) {
		struct fp_buffer out =
			fp_buffer_fixed(call->caller.user, sizeof(call->caller.user) - 1);
		fp_text_write_printable(&out, user, strlen(user), sizeof(call->caller.user) - 1);
	}
	return true;
}

static bool by_sign_in(struct fp_http_call *call, bool is_download)
{
	const struct fp_access *access = &call->http->access;
	const char *token_id = fp_sign_in_token_id(call);
	struct fp_named_token token;

	if (token_id == NULL) {
		return true;
	}
	if (*token_id == '\0') {
		const struct fp_caller reader = of_variable(access, FP_ROLE_READ);
		const struct fp_caller full = of_variable(access, FP_ROLE_FULL);
		return fp_sign_in_check(call, &full, is_download) &&
		       fp_sign_in_check(call, &reader, is_download);
	}
	if (!fp_named_token_find(call, token_id, &token)) {
		return false;
	}
	const struct fp_caller holder = of_named_token(access, &token);
	return fp_sign_in_check(call, &holder, is_download);
}

bool fp_caller_identify(struct fp_http_call *call, bool is_download)
{
	const char *token = fp_access_bearer(call->connection);

	return token != NULL ? fp_caller_by_token(call, token)
	                     : by_sign_in(call, is_download) || hide_cause(call);
}
