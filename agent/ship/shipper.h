/*
 * Gets profiles from PHP's threads to the collector, through a fixed outbox and one helper thread
 * for each process. The same thread wakes the sampler and hears the collector's trace requests.
 *
 * Nothing here blocks a request, prints or fails loudly: what can't be sent is dropped and
 * counted. After the start, nothing allocates on a PHP thread. Any PHP thread may call these.
 * In the child of a fork the shipper is as if never started: it holds nothing of the parent's.
 */
#ifndef FP_AGENT_SHIP_SHIPPER_H
#define FP_AGENT_SHIP_SHIPPER_H

#include "proto/profile.h"

struct fp_shipper_settings {
	const char *collector; /* "unix:///path", "udp://host:port", or "" for alarms alone */
	const char *secret;
	const struct fp_label *labels; /* this agent's: app, release, host and custom ones */
	uint32_t label_count;
	size_t largest_record_bytes; /* the outbox must hold one; untouched pages cost nothing */
};

/* NULL if `collector` is well formed, or else what is wrong with it. */
const char *fp_shipper_check_address(const char *collector);

/* Starts the thread unless it is running, which is quick to tell. Copies the settings. */
bool fp_shipper_start(const struct fp_shipper_settings *settings);

/* Whether the running thread was started with this collector. */
bool fp_shipper_sends_to(const char *collector);

/* Says goodbye and ends the thread, flushing for a bounded time. */
void fp_shipper_stop(void);

/* Encodes the profile straight into the outbox, or counts its requests as dropped. */
void fp_shipper_submit(const struct fp_profile *profile);

/* Whether the collector has told this agent to record nothing. */
bool fp_shipper_is_paused(void);

/* The trace request that wants this request traced, or 0. With no trace requests it only hashes the
 * path. */
uint64_t fp_shipper_claim_trace_request(const char *path);

/* A wake-up call for one PHP thread. The caller keeps it alive until it is removed. */
struct fp_alarm {
	/*
	 * Runs on the helper thread, never early. Returns the time to fire next, on
	 * CLOCK_MONOTONIC, or 0 to stay silent until fp_alarm_set().
	 */
	uint64_t (*fire)(struct fp_alarm *alarm);
	void (*after_firing)(struct fp_alarm *alarm); /* once the next firing is set; may be NULL */
	void *owner;
	struct fp_alarm_timer *timer; /* the shipper's; NULL until added */
};

/* Adding may allocate, and needs a started shipper. After a fork, add it again. */
bool fp_alarm_add(struct fp_alarm *alarm);
void fp_alarm_remove(struct fp_alarm *alarm);

/* One system call. It wins over a 0 from a firing that is running at that moment. */
void fp_alarm_set(struct fp_alarm *alarm, uint64_t at_ns);

#endif
