#include "agent/php/servers/overlap.h"

#include "agent/php/failures/failures.h"
#include "agent/php/frameworks/jobs.h"
#include "agent/php/hooks/engine.h"
#include "agent/php/hooks/hooks.h"
#include "agent/php/hooks/spare_stack.h"
#include "agent/php/hooks/stack.h"
#include "agent/php/spans/spans.h"
#include "agent/ship/outbox.h"

/* A ticket is a slot's number under its serial, so it is void once that request has ended. */
#define SLOT_BITS 14
_Static_assert(FP_MAX_OVERLAPPING < 1 << SLOT_BITS, "a ticket has room for each number");

static uintptr_t ticket_for(const struct fp_worker *worker, const struct fp_slot *slot)
{
	return (uintptr_t)slot->serial << SLOT_BITS | (uintptr_t)(slot - worker->overlap.slots);
}

/* The script's own if the ticket is void. */
static struct fp_slot *slot_for(const struct fp_worker *worker, uintptr_t ticket)
{
	const struct fp_overlap *overlap = &worker->overlap;
	const uintptr_t number = ticket & ((1U << SLOT_BITS) - 1);

	return number < overlap->used_count && overlap->slots[number].is_open &&
	                       ticket_for(worker, &overlap->slots[number]) == ticket
	               ? &overlap->slots[number]
	               : overlap->slots;
}

static uintptr_t ticket_of(const zend_fiber_context *fiber)
{
	return (uintptr_t)fiber->reserved[fp_spans_slot()];
}

static void set_ticket(zend_fiber_context *fiber, uintptr_t ticket)
{
	fiber->reserved[fp_spans_slot()] = (void *)ticket;
}

static zend_fiber_context *running_fiber(const struct fp_worker *worker)
{
	return worker->overlap.fiber != NULL ? worker->overlap.fiber : EG(main_fiber_context);
}

/* Swoole has stacks of its own, and tells PHP's observers of them with a stand-in for a fiber. */
static bool is_coroutine(const zend_fiber_context *fiber)
{
	return (intptr_t)fiber->kind == -1;
}

bool fp_overlap_is_available(void)
{
	return fp_hooks.slot >= 0 && fp_spans_slot() >= 0;
}

bool fp_overlap_is_in_fiber(const struct fp_worker *worker)
{
	return fp_overlap_is_available() && worker->overlap.fiber != NULL;
}

struct fp_slot *fp_overlap_owned(const struct fp_worker *worker)
{
	struct fp_slot *slot = worker->overlap.current;

	return worker->request.overlaps && slot->use.owner == running_fiber(worker) ? slot : NULL;
}

/* Turns to the request of the running fiber. */
static void follow_ticket(struct fp_worker *worker, const zend_execute_data *left_at)
{
	struct fp_slot *slot = slot_for(worker, ticket_of(running_fiber(worker)));

	if (slot != worker->overlap.current) {
		fp_parking_leave(worker, left_at);
		fp_parking_enter(worker, slot, EG(current_execute_data));
	}
}

static void join(struct fp_worker *worker, zend_fiber_context *fiber, uintptr_t ticket)
{
	set_ticket(fiber, ticket);
	if (worker->overlap.slots != NULL) {
		slot_for(worker, ticket)->use.fiber_count++;
	}
}

static void disown(struct fp_worker *worker, struct fp_slot *slot)
{
	if (slot->use.owner == running_fiber(worker)) {
		join(worker, running_fiber(worker), slot->use.outer);
	}
	slot->use.owner = NULL;
}

void fp_overlap_detach(struct fp_worker *worker)
{
	disown(worker, worker->overlap.current);
	follow_ticket(worker, NULL);
}

/* A warning about the output file is not raised, since it would run the error handler. */
static void end_quietly(struct fp_worker *worker)
{
	const int reporting = EG(error_reporting);
	const int handled = EG(user_error_handler_error_reporting);

	EG(error_reporting) = EG(user_error_handler_error_reporting) = 0;
	fp_request_end(worker);
	EG(error_reporting) = reporting;
	EG(user_error_handler_error_reporting) = handled;
}

/* `fiber_flags` are those of an owner that has ended, or 0. */
static void end(struct fp_worker *worker, struct fp_slot *slot, uint8_t fiber_flags)
{
	struct fp_request *request = &worker->request;
	zend_execute_data *const running = EG(current_execute_data);
	const bool is_current = slot == worker->overlap.current;

	if (!is_current) {
		fp_parking_leave(worker, running);
		fp_parking_enter(worker, slot, NULL);
		EG(current_execute_data) = NULL;
	}
	if (slot->use.is_by_server) {
		request->sent_status = slot->use.sent_status;
		request->response_ns = slot->use.response_ns;
	}
	if (fiber_flags & ZEND_FIBER_FLAG_DESTROYED) {
		fp_failures_end_as_killed(worker);
	}
	request->failed |= fiber_flags != 0;
	end_quietly(worker);
	EG(current_execute_data) = running;
	disown(worker, slot);
	fp_parking_release(worker, running);
	follow_ticket(worker, running);
	if (worker->overlap.open_count == 0) {
		fp_jobs_watch(worker);
	}
}

void fp_overlap_end(struct fp_worker *worker, struct fp_slot *slot)
{
	if (worker->forked) {
		fp_request_restart_in_child(worker);
	} else {
		end(worker, slot, 0);
	}
}

/* A request that the script has not ended ends with its last fiber, or with an owner that fails. */
static void let_go(struct fp_worker *worker, struct fp_slot *slot, uint8_t fiber_flags)
{
	if (slot != worker->overlap.slots && !slot->use.is_by_server &&
	    (--slot->use.fiber_count == 0 || fiber_flags != 0)) {
		end(worker, slot, fiber_flags);
	}
}

struct fp_slot *fp_overlap_begin(struct fp_worker *worker, struct fp_opening opening)
{
	struct fp_overlap *overlap = &worker->overlap;
	zend_fiber_context *fiber = running_fiber(worker);

	if (worker->forked) {
		fp_request_restart_in_child(worker);
	}
	if (worker->request.source == FP_BEGUN_BY_PHP && worker->request.type != FP_REQUEST_NONE) {
		fp_request_make_way(worker);
	}
	struct fp_slot *slot = fp_parking_take(worker);
	const uintptr_t outer = ticket_of(fiber);
	if (slot == NULL) {
		overlap->has_refused = true;
		fp_outbox_count_dropped();
		set_ticket(fiber, 0);
	} else {
		slot->use.owner = fiber;
		slot->use.outer = outer;
		slot->use.is_by_server = opening.source == FP_BEGUN_BY_SERVER;
		join(worker, fiber, ticket_for(worker, slot));
	}
	if (overlap->slots != NULL) {
		follow_ticket(worker, EG(current_execute_data));
		let_go(worker, slot_for(worker, outer), 0);
	}
	if (slot != NULL) {
		opening.overlaps = true;
		opening.is_in_coroutine = is_coroutine(fiber);
		opening.is_only_counted = !fp_parking_is_profiled(worker, slot);
		overlap->has_coroutines |= opening.is_in_coroutine;
		fp_request_begin(worker, &opening);
	}
	return slot;
}

/* Where the innermost call is kept while Swoole runs something else. NULL once it is not known. */
static const zend_execute_data **innermost_of(struct fp_worker *worker, zend_fiber_context *fiber)
{
	return is_coroutine(fiber) ? (const zend_execute_data **)&fiber->reserved[fp_hooks.slot]
	                           : &worker->overlap.main_innermost;
}

static const zend_execute_data *switch_coroutine(struct fp_worker *worker, zend_fiber_context *from,
                                                 zend_fiber_context *to)
{
	const zend_execute_data *innermost = *innermost_of(worker, to);

	*innermost_of(worker, from) = EG(current_execute_data);
	*innermost_of(worker, to) = NULL;
	fp_stack_forget_sampled(worker);
	return innermost;
}

static void notice_switch(zend_fiber_context *from, zend_fiber_context *to)
{
	struct fp_worker *worker = fp_worker();
	struct fp_overlap *overlap = &worker->overlap;
	const zend_fiber_context *main = EG(main_fiber_context);
	const bool is_swooles =
		(is_coroutine(from) || from == main) && (is_coroutine(to) || to == main);

	/* A coroutine has been running since it was made. */
	if (fp_spare_stack_is_switching(from, to) || (is_swooles && to == overlap->fiber)) {
		return;
	}
	overlap->fiber = to != main ? to : NULL;
	struct fp_slot *slot = overlap->open_count > 0 && !worker->forked
	                               ? slot_for(worker, ticket_of(to))
	                               : overlap->current;
	if (slot != overlap->current) {
		fp_parking_leave(worker, from->status != ZEND_FIBER_STATUS_DEAD
		                                 ? EG(current_execute_data)
		                                 : NULL);
	}
	const zend_execute_data *innermost = is_swooles ? switch_coroutine(worker, from, to)
	                                                : fp_engine_switch_fiber(worker, from, to);
	if (slot != overlap->current) {
		fp_parking_enter(worker, slot, innermost);
	}
}

static void notice_start(zend_fiber_context *fiber)
{
	struct fp_worker *worker = fp_worker();

	join(worker, fiber, ticket_of(running_fiber(worker)));
	/* Swoole is on the new stack by now, and does not report every first switch. */
	if (is_coroutine(fiber)) {
		*innermost_of(worker, fiber) = NULL;
		switch_coroutine(worker, running_fiber(worker), fiber);
		worker->overlap.fiber = fiber;
	}
}

static void notice_end(zend_fiber_context *fiber)
{
	struct fp_worker *worker = fp_worker();

	if (worker->overlap.open_count == 0 || worker->forked) {
		return;
	}
	struct fp_slot *slot = slot_for(worker, ticket_of(fiber));
	const bool is_owner = slot->use.owner == fiber;
	const uint8_t flags = is_owner && fiber->kind == zend_ce_fiber
	                              ? zend_fiber_from_context(fiber)->flags
	                              : 0;
	zend_execute_data *const running = EG(current_execute_data);

	slot->use.owner = is_owner ? NULL : slot->use.owner;
	/* Swoole has yet to go back to the calls of whoever runs next. */
	EG(current_execute_data) = is_coroutine(fiber) ? NULL : running;
	let_go(worker, slot, flags);
	EG(current_execute_data) = running;
}

void fp_overlap_register(void)
{
	if (fp_hooks.slot >= 0) {
		zend_observer_fiber_switch_register(notice_switch);
	}
	if (fp_overlap_is_available()) {
		zend_observer_fiber_init_register(notice_start);
		zend_observer_fiber_destroy_register(notice_end);
	}
}

void fp_overlap_activate(struct fp_worker *worker)
{
	worker->overlap.fiber = NULL;
	worker->overlap.main_innermost = NULL;
}
