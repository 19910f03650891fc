/*
 * A station is what agents talk to, in a collector or a relay: the listeners on their libuv
 * thread, the ledger that they fill, and the rules that they pass on. Any thread may call these.
 */
#ifndef FP_SERVER_INGEST_STATION_H
#define FP_SERVER_INGEST_STATION_H

#include "server/ingest/datagrams.h"
#include "server/ingest/ingest.h"
#include "server/ingest/streams.h"

struct fp_station {
	struct fp_ledger ledger; /* its lock guards the rest too */
	struct fp_dispatch dispatch;
	struct fp_streams *streams;     /* NULL without a socket */
	struct fp_datagrams *datagrams; /* NULL without UDP */
	uint16_t udp_port;

	uv_loop_t loop;
	uv_async_t has_room, stop;
	uv_timer_t tidy;
	uv_thread_t thread;
	bool has_loop, has_thread;
};

/* Prepares a zeroed station. Fill in its ledger, then start it. */
void fp_station_init(struct fp_station *station);
bool fp_station_start(struct fp_station *station, const struct fp_ingest_options *options,
                      struct fp_error *error);

/* Stops listening, and commits what has arrived. Rules may still be given until the finish. */
void fp_station_stop(struct fp_station *station);
void fp_station_finish(struct fp_station *station);

/* Takes over `rules`. When it returns, the agents that are connected have been sent them. */
void fp_station_obey(struct fp_station *station, struct fp_buffer *rules);

size_t fp_station_progress(struct fp_station *station, struct fp_progress progress[FP_MAX_ORDERS]);

#endif
