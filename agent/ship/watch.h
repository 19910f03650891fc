/*
 * Keeps each PHP thread's running request in the shared outbox, where the listener finds it if the
 * process dies, and has the helper thread look at those that last. A request that ends before its
 * first look costs one encoding and no system call.
 */
#ifndef FP_AGENT_SHIP_WATCH_H
#define FP_AGENT_SHIP_WATCH_H

#include "agent/ship/shipper.h"
#include "proto/running.h"

/* One PHP thread's. Zeroed and given its `look`, it is ready. */
struct fp_watch {
	/*
	 * On the helper thread, without the lock. By then the request may have ended, and another
	 * begun. Returns the time of the next look at the request that had `serial`.
	 */
	uint64_t (*look)(struct fp_watch *watch, uint64_t serial, uint64_t now_ns);

	/* Only the shipper writes these, under the lock. */
	uint64_t serial; /* counts requests */
	uint64_t start_ns;
	bool is_open, is_listed, is_due;
	uint32_t slot; /* its number plus one, or 0 */
	uint32_t size; /* of the request in the slot */
	unsigned request_buffer, saved_buffer;
	struct fp_alarm alarm;
};

/*
 * Takes a slot in the outbox, unless it has one. False if there is none. After a fork, again.
 * `first` is the attached watch of a thread that has several, or NULL.
 */
bool fp_watch_attach(struct fp_watch *watch, const struct fp_watch *first);
void fp_watch_detach(struct fp_watch *watch);

/* One lock for all watches. Hold it for everything below. */
void fp_watch_lock(void);
void fp_watch_unlock(void);

void fp_watch_open(struct fp_watch *watch, const struct fp_running *request, uint64_t start_ns,
                   uint64_t first_look_ns);

/* Submits `last_part` unless it is NULL. However the process dies, the request counts once. */
void fp_watch_close(struct fp_watch *watch, const struct fp_profile *last_part);

/* The request, aged to `now_ns`; false if none is open. It lasts until the second write. */
bool fp_watch_read(const struct fp_watch *watch, struct fp_running *request, uint64_t now_ns);
void fp_watch_write(struct fp_watch *watch, const struct fp_running *request);

/* Keeps the samples that are not sent yet, if they fit. NULL forgets them. */
void fp_watch_save(struct fp_watch *watch, const struct fp_profile *samples);

/* Tells the listener of the request now, and of its end later. */
void fp_watch_list(struct fp_watch *watch);

#endif
