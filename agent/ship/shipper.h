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
	uint32_t thread_count; /* the most that will run requests, up to FP_MAX_WATCHED_THREADS */
	/* Otherwise the outbox is shared once the listener has answered. */
	bool shares_at_once;
};

/* NULL if `collector` is well formed, or else what is wrong with it. */
const char *fp_shipper_check_address(const char *collector);

/* Learns what a worker can no longer see once it is chrooted. Call it before that. */
void fp_shipper_prepare_for_chroot(void);

/* Whether we have been chrooted since, and the collector's socket does not exist in there. */
bool fp_shipper_is_cut_off_by_chroot(const char *collector);

/* Starts the thread unless it is running, which is quick to tell. Copies the settings. */
bool fp_shipper_start(const struct fp_shipper_settings *settings);

/* Whether the running thread was started with this collector. */
bool fp_shipper_sends_to(const char *collector);

/* Gives the agent another release label, or none for "". It needs a shipper with a collector. */
void fp_shipper_set_release(const char *release);

/* Says goodbye and ends the thread, flushing for a bounded time. */
void fp_shipper_stop(void);

/*
 * Around a call that the kernel refuses to a process with threads. If no thread can be made
 * afterwards, as in a new PID namespace, profiles wait in the outbox until the stop.
 */
void fp_shipper_suspend_thread(void);
void fp_shipper_resume_thread(void);

/*
 * For a finished request, on its own thread; fp_shipper_submit() does it if nobody has. False,
 * once, if it was traced for a trace request that wants some other route, or that has been filled
 * since.
 */
bool fp_shipper_confirm(const struct fp_profile *profile);

/* Encodes the profile straight into the outbox, or counts its requests as dropped. */
void fp_shipper_submit(const struct fp_profile *profile);

/* The same from the helper thread, for a progress report. */
void fp_shipper_submit_progress(const struct fp_profile *profile);

/* Whether the collector has told this agent to record nothing. */
bool fp_shipper_is_paused(void);

struct fp_claim {
	uint64_t id;     /* of the trace request, or 0 if none wants this request */
	bool wants_heap; /* and not a trace */
};

/* With no trace request open, it only hashes the path. */
struct fp_claim fp_shipper_claim_trace_request(const char *path);

/* A function that the helper thread calls at a set time. Keep it alive until it is removed. */
struct fp_alarm {
	/*
	 * Runs never early, under a lock that the functions below take. Returns the time to fire
	 * next, on CLOCK_MONOTONIC, or 0 to stay silent until fp_alarm_set().
	 */
	uint64_t (*fire)(struct fp_alarm *alarm, uint64_t now_ns);
	void (*after_firing)(struct fp_alarm *alarm); /* once the next firing is set; may be NULL */
	void *owner;

	/* Only the shipper writes these. */
	bool is_added, has_fired;
	uint64_t due_ns;
	struct fp_alarm *next;
};

/* Adding needs a started shipper, and may be repeated. After a fork, add it again. */
bool fp_alarm_add(struct fp_alarm *alarm);
void fp_alarm_remove(struct fp_alarm *alarm);

/* At most one system call. 0 silences it. */
void fp_alarm_set(struct fp_alarm *alarm, uint64_t at_ns);

#endif
