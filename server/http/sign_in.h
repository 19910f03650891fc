/*
 * A browser's sign-in, which has two halves. The cookie holds a random id, an expiry and the id
 * of a named token. The key is a MAC of the cookie, made with the token that signed in; the page
 * keeps it in localStorage and sends it in a header. Browsers send a cookie to every port of its
 * host, but localStorage belongs to one origin, so another port sees only a half that is of no use
 * alone.
 *
 * Signing in writes nothing, so it works on every collector that has the token, and while the
 * store is full. Signing out stores the id until its expiry, and each request checks for that.
 */
#ifndef FP_SERVER_HTTP_SIGN_IN_H
#define FP_SERVER_HTTP_SIGN_IN_H

#include "server/http/access.h"

#define FP_KEY_HEADER "X-Fleetprof-Key"
/* A link can't send a header, so it has a second key in this parameter, good only for exports. */
#define FP_DOWNLOAD_KEY_PARAMETER "download-key"

struct fp_sign_in {
	char id[33]; /* "" if the request is not part of a sign-in */
	int64_t expires_unix_s;
	struct fp_digest key, download_key;
};

struct fp_http_call;

/* Whether a browser may sign in with this token. A proxy's users must keep going through it. */
bool fp_sign_in_is_for(const struct fp_caller *caller);

/* The named token that the cookie claims: "" for one from the environment, NULL with no cookie. */
const char *fp_sign_in_token_id(const struct fp_http_call *call);

/*
 * For a request with a cookie: makes `holder` its caller, if it has both halves of a live sign-in
 * with that token. Fails if the store does.
 */
bool fp_sign_in_check(struct fp_http_call *call, const struct fp_caller *holder, bool is_download);

/* Begins a new sign-in for the caller, and sets its cookie. */
void fp_sign_in_begin(struct fp_http_call *call);

/* Ends the call's sign-in, if it has one, on every collector, and clears the cookie. */
bool fp_sign_in_end(struct fp_http_call *call);

#endif
