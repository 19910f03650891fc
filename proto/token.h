/*
 * A trigger token: a signed, expiring permission to have a request traced. It is safe in a
 * header, a cookie and a shell. docs/protocol.md gives the layout.
 */
#ifndef FP_PROTO_TOKEN_H
#define FP_PROTO_TOKEN_H

#include "proto/bytes.h"
#include "proto/limits.h"

/* Room for the longest token and its NUL. */
#define FP_TOKEN_TEXT_BYTES ((FP_MAX_PATTERN_BYTES + 32) * 4 / 3)

/*
 * `pattern` is as in fp_text_matches(), or "" for any path. False if the secret is empty, or the
 * pattern is unprintable or longer than FP_MAX_PATTERN_BYTES.
 */
bool fp_token_sign(const char *secret, int64_t expires_unix_s, const char *pattern,
                   char token[FP_TOKEN_TEXT_BYTES]);

/* `token` is any bytes; `path` has no query string. Never allocates. False with no secret. */
bool fp_token_verify(const char *secret, const char *token, size_t token_size, const char *path,
                     int64_t now_unix_s);

#endif
