/*
 * Requests to one HTTP or HTTPS server, over a connection that is kept open. Certificates are
 * verified, against the file that FLEETPROF_CA_FILE names if it is set. Redirects are not
 * followed. A remote belongs to one thread, and its requests block.
 */
#ifndef FP_SERVER_BASE_REMOTE_H
#define FP_SERVER_BASE_REMOTE_H

#include <stdatomic.h>

#include "proto/bytes.h"
#include "server/base/error.h"

#define FP_NOTES_HEADER "X-Fleetprof-Notes"

struct fp_remote;

/* `url` may have a path prefix and a user and password. `token`, unless "", is sent as Bearer. */
struct fp_remote *fp_remote_create(const char *url, const char *token, struct fp_error *error);

/*
 * For a webhook, which takes JSON and whose whole URL is a secret. Messages name only its host, and
 * leave out its answers, which may quote the URL. A request's target is "".
 */
struct fp_remote *fp_remote_create_hook(const char *url, struct fp_error *error);

void fp_remote_destroy(struct fp_remote *remote);

/* Its URL, for messages: with no user, password, query or final slash. */
const char *fp_remote_name(const struct fp_remote *remote);
bool fp_remote_is_loopback(const struct fp_remote *remote);

/* `origin` is the variable or file that it came from, which a refusal then names; or "". */
void fp_remote_set_token(struct fp_remote *remote, const char *token, const char *origin);

struct fp_remote_request {
	const char *method;      /* NULL for GET */
	const char *target;      /* "/api/flame?app=shop", already URL-encoded */
	struct fp_bytes body;    /* borrowed */
	long timeout_ms;         /* for all of it; 0 for none */
	struct fp_buffer *notes; /* optional: gets a line for each FP_NOTES_HEADER */
	/* Optional: once it is true, the request fails within a second. */
	const atomic_bool *abandon;
};

/*
 * Appends the answer's body, and is true if its status was 2xx. Otherwise the message is the
 * server's `{"error": ...}` or the start of its text, and the fault follows from the status:
 * FP_FAULT_TRY_LATER is for 408, 429, 502 to 504 and for no answer at all.
 */
bool fp_remote_send(struct fp_remote *remote, const struct fp_remote_request *request,
                    struct fp_buffer *answer, struct fp_error *error);

/* The HTTP status of the last request, or 0 if it had no whole answer. */
long fp_remote_status(const struct fp_remote *remote);

/* Appends `key=value` to a target, URL-encoded, after the "?" or "&" that it needs. */
void fp_remote_write_parameter(struct fp_buffer *target, const char *key, const char *value);

#endif
