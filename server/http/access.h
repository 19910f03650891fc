/* Who is asking, and whether a browser may have been tricked into it. */
#ifndef FP_SERVER_HTTP_ACCESS_H
#define FP_SERVER_HTTP_ACCESS_H

#include <microhttpd.h>
#include <netdb.h>
#include <sodium.h>

#include "proto/bytes.h"
#include "proto/limits.h"
#include "server/base/error.h"

#define FP_TOKEN_ID_DIGITS 16

/* From FP_ROLE_READ on, each may do what those before it may. Only the full one may also send. */
enum fp_role {
	FP_ROLE_NONE,
	FP_ROLE_INGEST,
	FP_ROLE_READ,
	FP_ROLE_TRACE,
	FP_ROLE_FULL,
	FP_ROLE_COUNT,
};

extern const char *const fp_role_names[FP_ROLE_COUNT];     /* NULL for FP_ROLE_NONE */
extern const char *const fp_role_variables[FP_ROLE_COUNT]; /* NULL for a role with none */

/* FP_ROLE_NONE for an unknown name. */
enum fp_role fp_role_find(const char *name);

bool fp_role_allows(enum fp_role role, enum fp_role needed);

/* A digest in hex. Comparing digests hides a token's length as well as its content. */
struct fp_digest {
	char text[2 * crypto_generichash_BYTES + 1];
};

/* With a key it is a MAC; `key` may be NULL. */
struct fp_digest fp_digest_keyed(const struct fp_digest *key, const char *text);

struct fp_digest fp_digest_random(void);

/* In constant time. `text` may be NULL. */
bool fp_digest_equals(const struct fp_digest *digest, const char *text);

/* Who is asking. With FP_ROLE_NONE it is nobody. */
struct fp_caller {
	enum fp_role role;
	char name[FP_MAX_TOKEN_NAME_BYTES + 1]; /* of the token, or of its variable */
	char token_id[FP_TOKEN_ID_DIGITS + 1];  /* "" for a token from the environment */
	char app[FP_MAX_LABEL_VALUE_BYTES + 1]; /* "" for all; routes use fp_http_call_app() */
	bool is_proxy;                          /* the token is a single-sign-on proxy's */
	char user[FP_MAX_TOKEN_NAME_BYTES + 1]; /* whom that proxy names, or "" */
	struct fp_digest sign_in_secret;
};

struct fp_access {
	struct fp_digest tokens[FP_ROLE_COUNT]; /* "" for a role that nobody has */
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

/* A parameter of the query string, unchecked, or NULL. */
const char *fp_request_parameter(struct MHD_Connection *connection, const char *name);

/* What the Host header says. With none, as HTTP/1.0 allows, both parts are "". */
struct fp_authority {
	char host[NI_MAXHOST];
	char port[8];
};

struct fp_authority fp_request_authority(struct MHD_Connection *connection);

/* The request's Bearer token, or NULL. */
const char *fp_access_bearer(struct MHD_Connection *connection);

/* Among the tokens from the environment. */
enum fp_role fp_access_role_of_token(const struct fp_access *access, const char *token);

/* False for a Host that isn't ours, as when a hostile name is pointed at 127.0.0.1. */
bool fp_access_knows_host(const struct fp_access *access, struct MHD_Connection *connection);

/* Whether a browser says that another origin's page made the request. */
bool fp_access_is_cross_origin(const struct fp_access *access, struct MHD_Connection *connection);

#endif
