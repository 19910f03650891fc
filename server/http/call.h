/* One request and its answer, as a route sees them. It belongs to its connection's thread. */
#ifndef FP_SERVER_HTTP_CALL_H
#define FP_SERVER_HTTP_CALL_H

#include "server/analysis/pipeline.h"
#include "server/base/units.h"
#include "server/http/connections.h"
#include "server/http/readers.h"
#include "server/http/server.h"
#include "server/http/sign_in.h"
#include "server/store/query/query.h"

#define FP_STATUS_CODES 600
#define FP_NOTHING_MATCHES "No profiles match."

/* What all calls share. */
struct fp_http {
	struct fp_http_config config;
	struct fp_access access;
	struct fp_connections connections;
	struct fp_readers readers;
	struct fp_readers status_readers; /* so that monitoring never queues behind queries */
	struct fp_readers access_readers; /* nor does checking who is asking */
	struct MHD_Daemon *daemon;
	struct fp_buffer url, certificate, key;
	struct fp_error library_error; /* the last thing that libmicrohttpd said while starting */
	atomic_bool started;
	int64_t started_unix_us;
	atomic_size_t body_bytes;   /* held for requests that are being read or served */
	atomic_size_t answer_bytes; /* held for clients that have not read them yet */
	atomic_ullong answers[FP_STATUS_CODES];
};

struct fp_parameter {
	const char *key, *value; /* printable; they last as long as the call */
	bool taken;
};

struct fp_http_call {
	struct fp_http *http;
	struct MHD_Connection *connection;
	const struct fp_route *route;
	const char *name; /* the rest of the path, if the route's is a prefix */
	struct fp_caller caller;
	bool app_applied; /* the route has asked for the caller's app */
	struct fp_sign_in sign_in;
	struct fp_parameter parameters[FP_MAX_PARAMETERS];
	size_t parameter_count;
	struct fp_buffer body;
	uint64_t uploaded_bytes; /* with those that were thrown away */
	struct fp_store *store;  /* lent to a route that reads it */

	/* The answer: `json`, or else `out` and its `media_type`. */
	cJSON *json;
	struct fp_buffer out;
	const char *media_type;
	bool compressed;          /* `out` would gain nothing from compression */
	bool cacheable;           /* it has an ETag */
	struct fp_buffer headers; /* each name and value with its NUL */
	unsigned status;          /* 0 for 200, or for what follows from the error */
	bool failed;
	struct fp_error error;
};

/* Reads the query string. */
bool fp_http_call_read_parameters(struct fp_http_call *call);

/* The last value of a parameter, which is then no part of the selection. A blank one is absent. */
const char *fp_http_call_take(struct fp_http_call *call, const char *key, const char *fallback);

/* `*integer` holds the default. */
bool fp_http_call_take_integer(struct fp_http_call *call, const char *key, int64_t min, int64_t max,
                               int64_t *integer);

/* Takes the transforms and the options of reports. The caller finishes the pipeline. */
bool fp_http_call_take_pipeline(struct fp_http_call *call, struct fp_pipeline *pipeline);

/* Refuses any parameter that has not been taken, as "`expected`, not KEY". */
bool fp_http_call_check_taken(struct fp_http_call *call, const char *expected);

/*
 * A route that is FP_ONE_APP must use one of the next three, or its answer is withheld.
 *
 * The one app that the caller may see, or "" for all.
 */
const char *fp_http_call_app(struct fp_http_call *call);

/* Fails as if there were no such request unless the caller may see it. Needs `call->store`. */
bool fp_http_call_check_id(struct fp_http_call *call, const uint8_t id[FP_ID_BYTES]);

/*
 * The selection that the parameters make, less those that are taken or are for reports. It is
 * confined to the caller's app, whatever is added to it later.
 */
bool fp_http_call_selection(struct fp_http_call *call, struct fp_selection *selection);

/* Says in `part` of the answer how a selection was answered, with notes after `lead`. */
bool fp_http_call_explain(struct fp_http_call *call, const struct fp_selection *selection,
                          const struct fp_notes *notes, cJSON *part, const char *lead);

/* Visits the stored states under a prefix, as they are now. Not for a relay. */
bool fp_http_call_read_states(struct fp_http_call *call, const char *prefix, fp_state_fn *visit,
                              void *context);

void fp_http_call_add_header(struct fp_http_call *call, const char *name, const char *value);

/* Fails with a status that no fault stands for. Returns false. */
__attribute__((format(printf, 3, 4))) bool
fp_http_call_refuse(struct fp_http_call *call, unsigned status, const char *format, ...);

/* Turns `json` into `out`, or fails the call if the answer may lack anything. */
void fp_http_call_print(struct fp_http_call *call);

/* Prints and queues the answer or the error. */
enum MHD_Result fp_http_call_reply(struct fp_http_call *call);

#endif
