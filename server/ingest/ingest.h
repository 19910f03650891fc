/*
 * Everything between the agents and the journal: the listeners, the delivery stats, the trace
 * requests and the relay. It runs on threads of its own. Any thread may call these between start
 * and stop, and each call may wait for the store. The process must ignore SIGPIPE.
 */
#ifndef FP_SERVER_INGEST_INGEST_H
#define FP_SERVER_INGEST_INGEST_H

#include <cJSON.h>

#include "proto/bytes.h"
#include "server/base/error.h"

struct fp_ingest;
struct fp_journal;

/* Strings are borrowed until the stop; NULL means none. */
struct fp_ingest_options {
	const char *socket_path; /* made for anyone to connect to: its folder decides who can */
	const char *udp_address; /* HOST:PORT; refused beyond loopback unless there is a secret */
	const char *secret;

	/* A collector. */
	struct fp_journal *journal; /* borrowed; NULL makes this a relay */
	bool shared_store;          /* other collectors may write to the same store */

	/* A relay. */
	const char *forward_url;
	const char *forward_token;
	const char *spool_path; /* one SQLite file */
	uint64_t spool_bytes;
};

struct fp_ingest *fp_ingest_start(const struct fp_ingest_options *options, struct fp_error *error);

/* Stores what has arrived. A relay then forwards its spool, for a bounded time. Takes NULL. */
void fp_ingest_stop(struct fp_ingest *ingest);

/* The port in use, which matters if the address asked for port 0; 0 without UDP. */
uint16_t fp_ingest_udp_port(const struct fp_ingest *ingest);

/*
 * POST /api/ingest. Returns once the batches are durable; a repeat is harmless. `name` is the
 * parameter `delivery`, which relays send, or NULL. Gives {"requests", "repeated", "ids"}.
 */
cJSON *fp_ingest_upload(struct fp_ingest *ingest, struct fp_bytes batches, const char *name,
                        struct fp_error *error);

/* POST /api/relay: takes a relay's delivery stats, and appends its trace requests to `answer`. Both
 * are binary. */
bool fp_ingest_exchange(struct fp_ingest *ingest, struct fp_bytes bytes, struct fp_buffer *answer,
                        struct fp_error *error);

/* Appends the fleet's running requests and their hosts' workers: see running.h. */
bool fp_ingest_running(struct fp_ingest *ingest, struct fp_buffer *list, struct fp_error *error);

/*
 * The delivery stats, for GET /api/status. Numbers are requests: sent = received + dropped +
 * spooled.
 *
 *   sent, received, spooled, dropped, dropped_by_cause {CAUSE: n}, rejected,
 *   rejected_by_cause {CAUSE: n}, uploaded, agents_connected, agents_paused, agents_lost,
 *   fault (null, or why batches can't be stored or forwarded now),
 *   agents [{id, pid, labels, transport, state, paused, last_seen, sent, received, dropped,
 *            dropped_by_cause}], at most `max_agents`, the latest first and the finished last,
 *   agents_left_out,
 *   relays [{id, host, last_seen, state, spooled}],
 *   trace requests [{id, path, selection, wanted, taken, expires, state}],
 *   pauses [{selection, paused, since}]
 *
 * Unless `only_app` is "", it covers only that app's directives and the agents still listed.
 */
cJSON *fp_ingest_status(struct fp_ingest *ingest, size_t max_agents, const char *only_app,
                        struct fp_error *error);

/* Ends a trace request. `only_app` is the app that the caller is confined to, or "". */
bool fp_ingest_cancel(struct fp_ingest *ingest, uint64_t trace_request, const char *only_app,
                      struct fp_error *error);

/*
 * Orders `count` traces of requests whose path matches, from the agents that `selection` picks by
 * label ("" for all) and perhaps of one route. Gives {"id", "expires", "agents", "unreachable"}:
 * the matching agents that hear it now, and those on UDP, which can't. The selection order=ID finds
 * its traces.
 */
cJSON *fp_ingest_trace_request(struct fp_ingest *ingest, const char *selection,
                               const char *path_pattern, uint32_t count, uint32_t lifetime_s,
                               struct fp_error *error);

/*
 * Pauses or resumes the matching agents, and those that connect later. The latest directive that
 * matches an agent wins. Gives {"agents", "unreachable"}.
 */
cJSON *fp_ingest_pause(struct fp_ingest *ingest, const char *selection, bool paused,
                       struct fp_error *error);

#endif
