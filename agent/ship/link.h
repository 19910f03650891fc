/*
 * The way to the collector: a queue of batches, and the socket that they leave by. A batch stays
 * queued until all of it has gone, so one that a broken connection cut short is sent again, and
 * no stream ever delivers one twice. It belongs to the helper thread, and never blocks.
 */
#ifndef FP_AGENT_SHIP_LINK_H
#define FP_AGENT_SHIP_LINK_H

#include <uv.h>

#include "agent/ship/address.h"
#include "proto/batch.h"
#include "proto/key.h"

#define FP_NEVER UINT64_MAX

struct fp_link {
	struct fp_address address;
	struct fp_buffer queue;
	bool must_greet;      /* a batch is needed, even an empty one, to introduce this agent */
	uint64_t progress_ms; /* when bytes last left, or began to wait */

	uv_loop_t *loop;
	void (*on_event)(void);
	struct fp_key key;
	bool sealed;
	int fd;
	uv_poll_t *poll; /* of a stream */
	int poll_events;
	bool answered, must_share, has_shared;
	size_t head;      /* where the first unsent batch is in the queue */
	size_t head_sent; /* how much of it has gone */
	uint64_t failed_ms, backoff_ms, next_burst_ms;
};

/* `on_event` is called when fp_link_send() should be. */
bool fp_link_init(struct fp_link *link, uv_loop_t *loop, const char *collector, const char *secret,
                  void (*on_event)(void));
void fp_link_close(struct fp_link *link);

enum fp_status fp_link_queue(struct fp_link *link, struct fp_codec *codec,
                             const struct fp_sender *sender, struct fp_bytes records);

/* Connects if need be, and sends what it can. Returns the loop's time to call again at. */
uint64_t fp_link_send(struct fp_link *link);

/* Makes the next send try to connect, however recently that failed. */
void fp_link_hurry(struct fp_link *link);

/* Whether there is no connection, and none is in the making. */
bool fp_link_is_down(const struct fp_link *link);

#endif
