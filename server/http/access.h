/* Who is asking, and whether a browser may have been tricked into it. */
#ifndef FP_SERVER_HTTP_ACCESS_H
#define FP_SERVER_HTTP_ACCESS_H

#include <microhttpd.h>
#include <sodium.h>

#include "proto/bytes.h"
#include "server/base/error.h"

enum fp_role {
	FP_ROLE_NONE,
	FP_ROLE_INGEST,
	FP_ROLE_READ,
	FP_ROLE_FULL,
	FP_ROLE_COUNT,
};

extern const char *const fp_role_names[FP_ROLE_COUNT]; /* NULL for FP_ROLE_NONE */

/* A digest in hex. Comparing digests hides a token's length as well as its content. */
struct fp_digest {
	char text[2 * crypto_generichash_BYTES + 1];
};

struct fp_access {
	struct fp_digest cookies[FP_ROLE_COUNT]; /* each token's digest, which is its cookie */
	char *listen_host;
	bool loopback; /* it listens there alone */
	bool secure;   /* browsers reach it by HTTPS */

	/* Of the public URL; `host` and `origin` are NULL without one. */
	char *host, *origin;
	char *prefix; /* "" or "/prefix" */
};

struct fp_http_config;

bool fp_access_init(struct fp_access *access, const struct fp_http_config *config, bool loopback,
                    struct fp_error *error);
void fp_access_finish(struct fp_access *access);

/* A header of the request, or NULL. */
const char *fp_request_header(struct MHD_Connection *connection, const char *name);

/* The request's Bearer token, or NULL. */
const char *fp_access_bearer(struct MHD_Connection *connection);

enum fp_role fp_access_role_of_token(const struct fp_access *access, const char *token);

/* By the Bearer token if there is one, or else by the cookie. */
enum fp_role fp_access_role(const struct fp_access *access, struct MHD_Connection *connection);

/* Appends a value for Set-Cookie. FP_ROLE_NONE clears the cookie. */
void fp_access_write_cookie(const struct fp_access *access, struct MHD_Connection *connection,
                            enum fp_role role, struct fp_buffer *out);

/* False for a Host that isn't ours, as when a hostile name is pointed at 127.0.0.1. */
bool fp_access_knows_host(const struct fp_access *access, struct MHD_Connection *connection);

/* Whether a browser says that another origin's page made the request. */
bool fp_access_is_cross_origin(const struct fp_access *access, struct MHD_Connection *connection);

#endif
