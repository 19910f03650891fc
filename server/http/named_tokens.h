/*
 * The tokens of `fleetprof access`. Each is one state in the store, under the hash of its name, and
 * holds only a salted hash of the token. Nothing is cached, so adding or revoking one holds at once
 * on every collector.
 */
#ifndef FP_SERVER_HTTP_NAMED_TOKENS_H
#define FP_SERVER_HTTP_NAMED_TOKENS_H

#include "server/http/call.h"

/* A token is this, its id and 48 random hex digits. */
#define FP_NAMED_TOKEN_PREFIX "fp_"
#define FP_NAMED_TOKEN_BYTES (sizeof(FP_NAMED_TOKEN_PREFIX) + FP_TOKEN_ID_DIGITS + 48)

struct fp_named_token {
	char id[FP_TOKEN_ID_DIGITS + 1]; /* follows from the name */
	char name[FP_MAX_TOKEN_NAME_BYTES + 1];
	enum fp_role role;                             /* FP_ROLE_NONE if there is no such token */
	char app[FP_MAX_LABEL_VALUE_BYTES + 1];        /* "" for all */
	char user_header[FP_MAX_TOKEN_NAME_BYTES + 1]; /* "" unless it is a proxy's */
	int64_t created_unix_us;
	struct fp_digest salt, hash;
};

FP_NAMED_ARRAY(fp_named_tokens, struct fp_named_token);

/* These fill the call's error when they fail. */

/* `id` is any text. Finding none is no failure. */
bool fp_named_token_find(struct fp_http_call *call, const char *id, struct fp_named_token *token);

/* As fp_named_token_find(), by the token's secret text. */
bool fp_named_token_verify(struct fp_http_call *call, const char *text,
                           struct fp_named_token *token);

/* By name. The caller finishes `tokens`. */
bool fp_named_token_list(struct fp_http_call *call, struct fp_named_tokens *tokens);

/* `token` has its name, role, app and header, and gets the rest. Fails if the name is taken. */
bool fp_named_token_add(struct fp_http_call *call, struct fp_named_token *token,
                        char text[FP_NAMED_TOKEN_BYTES]);

/* `token` gets what it was. */
bool fp_named_token_revoke(struct fp_http_call *call, const char *name,
                           struct fp_named_token *token);

#endif
