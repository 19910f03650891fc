/*
 * A listener is what agents talk to, in a collector or a relay: the listeners on their libuv
 * thread, the commit buffer that they fill, and the directives that they pass on. Any thread may
 * call these.
 */
#ifndef FP_SERVER_INGEST_LISTEN_LISTENER_H
#define FP_SERVER_INGEST_LISTEN_LISTENER_H

#include "server/ingest/ingest.h"
#include "server/ingest/listen/datagrams.h"
#include "server/ingest/listen/streams.h"

struct fp_listener {
	struct fp_commit_buffer commit_buffer; /* its lock guards the rest too */
	struct fp_dispatch dispatch;
	struct fp_streams *streams;     /* NULL without a socket */
	struct fp_datagrams *datagrams; /* NULL without UDP */
	uint16_t udp_port;

	uv_loop_t loop;
	uv_async_t has_room, stop;
	uv_timer_t maintain;
	uv_thread_t thread;
	bool has_loop, has_thread;
};

/* Prepares a zeroed listener. Fill in its commit buffer, then start it. */
void fp_listener_init(struct fp_listener *listener);
bool fp_listener_start(struct fp_listener *listener, const struct fp_ingest_options *options,
                       struct fp_error *error);

/* Stops listening, and commits what has arrived. Directives may still be given until the finish. */
void fp_listener_stop(struct fp_listener *listener);
void fp_listener_finish(struct fp_listener *listener);

/* Takes over `directives`. When it returns, the agents that are connected have been sent them. */
void fp_listener_apply(struct fp_listener *listener, struct fp_directives *directives);

size_t fp_listener_progress(struct fp_listener *listener,
                            struct fp_progress progress[FP_MAX_TRACE_REQUESTS]);

#endif
