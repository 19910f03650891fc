/*
 * The HTTP server: the API and the viewer's files. Each connection has a thread of its own, so a
 * slow query or client holds up nobody else. docs/http-api.md describes the routes.
 */
#ifndef FP_SERVER_HTTP_SERVER_H
#define FP_SERVER_HTTP_SERVER_H

#include "server/http/access.h"
#include "server/ingest/ingest.h"
#include "server/store/write/journal.h"

/* All is borrowed until the stop. */
struct fp_http_config {
	const char *address;                     /* HOST:PORT */
	const char *public_url;                  /* or NULL */
	const char *certificate_path, *key_path; /* both NULL for plain HTTP */
	const char *tokens[FP_ROLE_COUNT];       /* from the environment; NULL or "" for none */
	const char *secret;                      /* signs triggers; "" if there is none */
	int64_t sign_in_lifetime_s;

	struct fp_ingest *ingest;
	struct fp_journal *journal; /* NULL in a relay */
	const struct fp_journal_config *journal_config;

	/* As profiler.collector takes them; "" if there is none. */
	const char *socket_url, *udp_url;
};

struct fp_http;

struct fp_http *fp_http_start(const struct fp_http_config *config, struct fp_error *error);

/* Gives the requests that are under way a few seconds to end. Takes NULL. */
void fp_http_stop(struct fp_http *http);

/* Where a browser finds it, with no final slash. */
const char *fp_http_url(const struct fp_http *http);

#endif
