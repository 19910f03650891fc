/* The routes behind `fleetprof access`: named tokens, and the audit log. */
#include <stdio.h>
#include <string.h>

#include "server/http/audit_log.h"
#include "server/http/named_tokens.h"
#include "server/http/routes.h"

#define DEFAULT_CHANGES 100
#define HEADER_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"
#define refuse(call, ...) fp_fail_as(&(call)->error, FP_FAULT_INPUT, __VA_ARGS__)

static cJSON *describe(const struct fp_named_token *token)
{
	cJSON *json = cJSON_CreateObject();

	fp_cjson_add_text(json, "name", token->name);
	fp_cjson_add_text(json, "role", fp_role_names[token->role]);
	fp_cjson_add_text(json, "app", token->app);
	fp_cjson_add_text(json, "user_header", token->user_header);
	fp_cjson_add_time(json, "created", token->created_unix_us);
	return json;
}

bool fp_route_access_list(struct fp_http_call *call)
{
	struct fp_named_tokens tokens = {0};
	const bool ok = fp_named_token_list(call, &tokens);

	call->json = cJSON_CreateObject();
	cJSON *list = cJSON_AddArrayToObject(call->json, "tokens");
	for (size_t i = 0; i < tokens.count; i++) {
		fp_cjson_append(list, describe(&tokens.items[i]));
	}
	fp_array_finish(&tokens);
	return ok;
}

/* A blank or repeated value is refused: `app=$UNSET` must not give a token for every app. */
static bool take_text(struct fp_http_call *call, const char *key, char *text, size_t size)
{
	for (size_t i = 0; i < call->parameter_count; i++) {
		struct fp_parameter *parameter = &call->parameters[i];
		if (strcmp(parameter->key, key) != 0) {
			continue;
		}
		if (*text != '\0') {
			return refuse(call, "a token takes one %s", key);
		}
		if (*parameter->value == '\0' || strlen(parameter->value) >= size) {
			return refuse(call, "%s must have 1 to %zu bytes", key, size - 1);
		}
		snprintf(text, size, "%s", parameter->value);
		parameter->taken = true;
	}
	return true;
}

static bool check_token(struct fp_http_call *call, const struct fp_named_token *token)
{
	/* The audit log calls the environment's tokens by their variables. */
	if (*token->name == '\0' || strncasecmp(token->name, "FLEETPROF_", 10) == 0) {
		return refuse(call, "a token needs a name, which can't begin with FLEETPROF_");
	}
	if (token->role < FP_ROLE_READ) {
		return refuse(call, "a token needs a role: read, trace or full");
	}
	if (strchr(token->app, '*') != NULL) {
		return refuse(call, "app must be one app's name, not a pattern");
	}
	if (strcmp(token->app, FP_NAME_OTHER) == 0) {
		return refuse(call,
		              "app can't be \"" FP_NAME_OTHER "\", under which the store counts "
		              "the apps past its limit");
	}
	return token->user_header[strspn(token->user_header, HEADER_LETTERS)] == '\0' ||
	       refuse(call, "user_header must be a header's name, such as X-Forwarded-User");
}

bool fp_route_access_add(struct fp_http_call *call)
{
	struct fp_named_token token = {
		.role = fp_role_find(fp_http_call_take(call, "role", "")),
	};
	char text[FP_NAMED_TOKEN_BYTES];

	if (!take_text(call, "name", token.name, sizeof(token.name)) ||
	    !take_text(call, "app", token.app, sizeof(token.app)) ||
	    !take_text(call, "user_header", token.user_header, sizeof(token.user_header)) ||
	    !fp_http_call_check_taken(call, "a token takes name, role, app and user_header") ||
	    !check_token(call, &token) || !fp_named_token_add(call, &token, text)) {
		return false;
	}
	call->json = describe(&token);
	fp_cjson_add_text(call->json, "token", text);
	return true;
}

bool fp_route_access_revoke(struct fp_http_call *call)
{
	char name[FP_MAX_TOKEN_NAME_BYTES + 1] = "";
	struct fp_named_token token;

	if (!take_text(call, "name", name, sizeof(name)) ||
	    !fp_http_call_check_taken(call, "revoking takes a name") ||
	    !fp_named_token_revoke(call, name, &token)) {
		return false;
	}
	call->json = describe(&token);
	return true;
}

bool fp_route_changes(struct fp_http_call *call)
{
	int64_t limit = DEFAULT_CHANGES;

	call->json = cJSON_CreateObject();
	return fp_http_call_take_integer(call, "limit", 1, FP_MAX_PAGE_ROWS, &limit) &&
	       fp_http_call_check_taken(call, "the audit log takes a limit") &&
	       fp_audit_log_list(call, (size_t)limit,
	                         cJSON_AddArrayToObject(call->json, "changes"));
}
