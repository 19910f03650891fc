#include "server/http/named_tokens.h"

#include <stdio.h>
#include <string.h>

#include "server/base/log.h"
#include "server/store/rows.h"

#define PREFIX "token/"
#define KEY_BYTES (sizeof(PREFIX) + FP_TOKEN_ID_DIGITS)
#define REMOVED_UNIX_S 1

static void name_state(const char *id, char key[KEY_BYTES])
{
	snprintf(key, KEY_BYTES, PREFIX "%.*s", FP_TOKEN_ID_DIGITS, id);
}

static void read_text(struct fp_reader *in, char *text, size_t size)
{
	snprintf(text, size, "%s", fp_read_string(in, size - 1));
}

/* One that can't be read allows nothing, and its name is free again. */
static bool read_token(void *context, const struct fp_state *state)
{
	struct fp_named_token *token = context;
	struct fp_reader in = {.at = state->value.data, .left = state->value.size};

	snprintf(token->id, sizeof(token->id), "%s", state->key + strlen(PREFIX));
	read_text(&in, token->name, sizeof(token->name));
	token->role = fp_role_find(fp_read_string(&in, FP_MAX_TOKEN_NAME_BYTES));
	read_text(&in, token->app, sizeof(token->app));
	read_text(&in, token->user_header, sizeof(token->user_header));
	read_text(&in, token->salt.text, sizeof(token->salt.text));
	read_text(&in, token->hash.text, sizeof(token->hash.text));
	token->created_unix_us = (int64_t)fp_read_u64(&in);
	if (in.failed) {
		fp_log(FP_LOG_WARNING, "ignoring the stored %s, which can't be read", state->key);
		*token = (struct fp_named_token){0};
	}
	return true;
}

static void write_token(struct fp_buffer *out, const struct fp_named_token *token)
{
	fp_write_string(out, token->name);
	fp_write_string(out, fp_role_names[token->role]);
	fp_write_string(out, token->app);
	fp_write_string(out, token->user_header);
	fp_write_string(out, token->salt.text);
	fp_write_string(out, token->hash.text);
	fp_write_u64(out, (uint64_t)token->created_unix_us);
}

bool fp_named_token_find(struct fp_http_call *call, const char *id, struct fp_named_token *token)
{
	char key[KEY_BYTES];

	*token = (struct fp_named_token){0};
	name_state(id, key);
	return strspn(id, "0123456789abcdef") < FP_TOKEN_ID_DIGITS ||
	       call->http->config.journal == NULL ||
	       fp_http_call_read_states(call, key, read_token, token);
}

bool fp_named_token_verify(struct fp_http_call *call, const char *text,
                           struct fp_named_token *token)
{
	const size_t skipped = strlen(FP_NAMED_TOKEN_PREFIX);
	const bool named = strncmp(text, FP_NAMED_TOKEN_PREFIX, skipped) == 0;

	if (!fp_named_token_find(call, named ? text + skipped : "", token)) {
		return false;
	}
	const struct fp_digest hash = fp_digest_keyed(&token->salt, text);
	if (!fp_digest_equals(&token->hash, hash.text)) {
		*token = (struct fp_named_token){0};
	}
	return true;
}

static bool append_token(void *context, const struct fp_state *state)
{
	struct fp_named_tokens *tokens = context;
	struct fp_named_token token;

	if (read_token(&token, state) && token.role != FP_ROLE_NONE) {
		fp_array_add(tokens, token);
	}
	return true;
}

static int by_name(const void *left, const void *right)
{
	const struct fp_named_token *a = left;
	const struct fp_named_token *b = right;

	return strcmp(a->name, b->name);
}

bool fp_named_token_list(struct fp_http_call *call, struct fp_named_tokens *tokens)
{
	const bool ok = fp_http_call_read_states(call, PREFIX, append_token, tokens) &&
	                fp_check_buffer(&call->error, tokens);

	fp_array_sort(tokens, by_name);
	return ok;
}

/*
 * Stores or removes a token, and reads it back. In a shared store the write with the latest clock
 * wins, so another collector's may outrank this one.
 */
static bool store(struct fp_http_call *call, const struct fp_named_token *token, bool kept)
{
	uint8_t memory[2 * sizeof(*token)];
	struct fp_buffer value = fp_buffer_fixed(memory, sizeof(memory));
	struct fp_named_token stored;
	char key[KEY_BYTES];

	name_state(token->id, key);
	write_token(&value, token);
	const struct fp_state state = {key, {value.data, value.size}, kept ? 0 : REMOVED_UNIX_S};
	return fp_journal_put_states(call->http->config.journal, &state, 1, &call->error) &&
	       fp_named_token_find(call, token->id, &stored) &&
	       (fp_digest_equals(&token->hash, stored.hash.text) == kept ||
	        fp_fail_as(&call->error, FP_FAULT_TRY_LATER,
	                   "the token %s has just been changed by someone else: try again",
	                   token->name));
}

static bool check_room(struct fp_http_call *call, const char *name)
{
	struct fp_named_tokens tokens = {0};
	bool ok = fp_named_token_list(call, &tokens) &&
	          (tokens.count < FP_MAX_NAMED_TOKENS ||
	           fp_fail_as(&call->error, FP_FAULT_TOO_LARGE,
	                      "there are %d tokens already: revoke some", FP_MAX_NAMED_TOKENS));

	for (size_t i = 0; ok && i < tokens.count; i++) {
		ok = strcmp(tokens.items[i].name, name) != 0 ||
		     fp_fail_as(&call->error, FP_FAULT_INPUT,
		                "there is a token named %s already: revoke it first", name);
	}
	fp_array_finish(&tokens);
	return ok;
}

bool fp_named_token_add(struct fp_http_call *call, struct fp_named_token *token,
                        char text[FP_NAMED_TOKEN_BYTES])
{
	snprintf(token->id, sizeof(token->id), "%.*s", FP_TOKEN_ID_DIGITS,
	         fp_digest_keyed(NULL, token->name).text);
	snprintf(text, FP_NAMED_TOKEN_BYTES, FP_NAMED_TOKEN_PREFIX "%s%.48s", token->id,
	         fp_digest_random().text);
	token->salt = fp_digest_random();
	token->hash = fp_digest_keyed(&token->salt, text);
	token->created_unix_us = fp_now_unix_us();
	return check_room(call, token->name) && store(call, token, true);
}

bool fp_named_token_revoke(struct fp_http_call *call, const char *name,
                           struct fp_named_token *token)
{
	return fp_named_token_find(call, fp_digest_keyed(NULL, name).text, token) &&
	       (token->role != FP_ROLE_NONE ||
	        fp_fail_as(&call->error, FP_FAULT_NOT_FOUND, "there is no token named %s", name)) &&
	       store(call, token, false);
}
