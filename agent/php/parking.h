/*
 * Requests that are open at the same time in one thread. The worker holds the one that runs, and
 * each of the others is parked in a slot. So no other code needs to know that there are several.
 *
 * A parked request is waiting: its clock runs on, and nothing else of the thread's counts for it.
 * The slots are one mapping, made when the first is taken, whose untouched pages cost nothing.
 */
#ifndef FP_AGENT_PHP_PARKING_H
#define FP_AGENT_PHP_PARKING_H

#include "agent/php/worker.h"

/* The part of the worker that belongs to its request. */
struct fp_parked {
	struct fp_request request;
	struct fp_failure_state failure;
	struct fp_route_guess guess;
	bool is_watched, was_sampling, was_tracing;
	struct fp_reading counted; /* so far */
	size_t heap_bytes, peak_bytes;
	const void *call_sql;
	bool call_is_repeatable;
	struct fp_open_run http_stream, predis, amqplib;
	struct fp_labels labels;
};

struct fp_slot {
	bool is_open;
	uint32_t serial; /* counts the requests that have had it */
	struct fp_slot *next_free;

	/* For servers/. Zeroed as the slot is taken. */
	struct fp_slot_use {
		const zend_fiber_context *owner; /* that began it, while that lives */
		uintptr_t outer;                 /* the ticket that the owner had before */
		uint32_t fiber_count;            /* that belong to it, the owner included */
		bool is_by_server;
		bool is_handled, is_answered;
		const zend_object *response;
		uint16_t status, sent_status;
		uint64_t response_ns;
	} use;

	struct fp_recorder recorder;
	struct fp_shown shown;
	struct fp_parked parked;
};

/* A slot with no request in it yet, or NULL past FP_MAX_OVERLAPPING or if there is no memory. */
struct fp_slot *fp_parking_take(struct fp_worker *worker);

/* Whether it is one of the first FP_MAX_OVERLAPPING_PROFILES. */
bool fp_parking_is_profiled(const struct fp_worker *worker, const struct fp_slot *slot);

/*
 * The two halves of a turn to another slot, with no PHP code between them. `call` is the innermost
 * that the request waits in, and then the one that goes on. Either may be NULL.
 */
void fp_parking_leave(struct fp_worker *worker, const zend_execute_data *call);
void fp_parking_enter(struct fp_worker *worker, struct fp_slot *slot,
                      const zend_execute_data *call);

/* Frees the current slot, whose request has ended, and turns to the script's own. */
void fp_parking_release(struct fp_worker *worker, const zend_execute_data *call);

/* Turns to any open slot. If there is none, the script's own is the current one. */
bool fp_parking_enter_any(struct fp_worker *worker);

/* In the child of a fork: the current request becomes the script's own, and the rest are gone. */
void fp_parking_forget(struct fp_worker *worker);

/* As PHP's own request ends, with no slot open. */
void fp_parking_finish(struct fp_worker *worker);

#endif
