/* Finds out who is asking, from a token or a sign-in. These fail only if the store does. */
#ifndef FP_SERVER_HTTP_CALLER_H
#define FP_SERVER_HTTP_CALLER_H

#include "server/http/call.h"

/* Sets the call's caller from its Bearer token, or else from its sign-in. */
bool fp_caller_identify(struct fp_http_call *call, bool is_download);

/* Sets the call's caller to the holder of a token, or to nobody. */
bool fp_caller_by_token(struct fp_http_call *call, const char *text);

#endif
