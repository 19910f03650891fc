#include "agent/ship/directives.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/socket.h>
#include <uv.h>

#include "agent/ship/process.h"
#include "agent/ship/shipper.h"
#include "proto/control.h"
#include "proto/fd_passing.h"
#include "proto/text.h"

#define MESSAGES_AT_ONCE 64 /* so that a talkative peer can't starve the alarms */
#define REMEMBERED_PATHS 1024
#define GUESSES 4

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct trace_request {
	struct fp_control control;
	uint64_t expires_ns;
	int credits;
	unsigned guesses; /* requests traced in the hope that they had the wanted route */
} trace_requests[FP_MAX_TRACE_REQUESTS];
static atomic_uint open_slots; /* FP_BIT() of each; changed under the lock */
static atomic_bool paused;

/*
 * A route is known only when its request ends, which is too late to trace it. So remember the
 * route that each path led to last time. A collision costs one wrong guess.
 */
static _Atomic uint32_t route_of_path[REMEMBERED_PATHS];
static _Thread_local uint64_t current_path;
static _Thread_local bool claimed_by_route;

/* Hold the lock. */
static void close_slot(unsigned slot)
{
	if (atomic_fetch_and(&open_slots, ~FP_BIT(slot)) & FP_BIT(slot)) {
		fp_descriptor_close(trace_requests[slot].credits);
	}
}

static void obey(const uint8_t message[FP_CONTROL_BYTES], int credits)
{
	struct fp_control control;
	bool understood = fp_control_decode(&control, message);

	bool asks = understood && (control.kind == FP_CONTROL_TRACE_REQUEST ||
	                           control.kind == FP_CONTROL_HEAP_REQUEST);

	if (asks && credits >= 0) {
		pthread_mutex_lock(&lock);
		close_slot(control.slot);
		trace_requests[control.slot] = (struct trace_request){
			.control = control,
			.expires_ns = uv_hrtime() + control.lifetime_s * UINT64_C(1000000000),
			.credits = credits,
		};
		open_slots |= FP_BIT(control.slot);
		pthread_mutex_unlock(&lock);
		return;
	}
	if (understood && !asks) {
		paused = control.kind == FP_CONTROL_PAUSE;
	}
	fp_descriptor_close(credits);
}

bool fp_directives_receive(int stream)
{
	for (int i = 0; i < MESSAGES_AT_ONCE; i++) {
		uint8_t message[FP_CONTROL_BYTES];
		int credits;
		ssize_t size = fp_fd_passing_receive(stream, message, sizeof(message), &credits);
		if (size < 0) {
			return errno == EAGAIN || errno == EINTR;
		}
		credits = fp_descriptor_adopt(credits);
		/* The collector writes each message whole, so a short one is the end. */
		if (size != FP_CONTROL_BYTES) {
			fp_descriptor_close(credits);
			return false;
		}
		obey(message, credits);
	}
	return true;
}

void fp_directives_cancel(void)
{
	pthread_mutex_lock(&lock);
	for (unsigned slot = 0; slot < FP_MAX_TRACE_REQUESTS; slot++) {
		close_slot(slot);
	}
	pthread_mutex_unlock(&lock);
}

void fp_directives_reset(void)
{
	pthread_mutex_init(&lock, NULL);
	open_slots = 0;
	paused = false;
}

bool fp_shipper_is_paused(void)
{
	return atomic_load_explicit(&paused, memory_order_relaxed);
}

/* Takes a credit, or with MSG_PEEK only looks for one. Hold the lock. */
static bool get_credit(unsigned slot, int flags)
{
	char credit;
	ssize_t size = recv(trace_requests[slot].credits, &credit, 1, flags | MSG_DONTWAIT);

	if (size == 0 || (size < 0 && errno != EAGAIN)) {
		close_slot(slot); /* the trace request was filled or withdrawn */
	}
	return size == 1;
}

/* Hold the lock. */
static bool claim(unsigned slot, const char *path)
{
	struct trace_request *trace_request = &trace_requests[slot];
	uint64_t route = trace_request->control.route;

	if (uv_hrtime() >= trace_request->expires_ns) {
		close_slot(slot);
		return false;
	}
	if (!fp_text_matches(trace_request->control.pattern, path)) {
		return false;
	}
	if (route == 0) {
		return get_credit(slot, 0);
	}
	uint32_t last_route = route_of_path[current_path % REMEMBERED_PATHS];
	bool likely = last_route == (uint32_t)route || (last_route == 0 && current_path == route);
	if ((!likely && trace_request->guesses >= GUESSES) || !get_credit(slot, MSG_PEEK)) {
		return false;
	}
	trace_request->guesses += !likely;
	return true;
}

struct fp_claim fp_shipper_claim_trace_request(const char *path)
{
	struct fp_claim found = {0};

	current_path = fp_control_hash(path);
	if (atomic_load_explicit(&open_slots, memory_order_relaxed) == 0) {
		return found;
	}
	pthread_mutex_lock(&lock);
	for (unsigned slot = 0; slot < FP_MAX_TRACE_REQUESTS && found.id == 0; slot++) {
		if ((open_slots & FP_BIT(slot)) && claim(slot, path)) {
			found.id = trace_requests[slot].control.id;
			found.wants_heap =
				trace_requests[slot].control.kind == FP_CONTROL_HEAP_REQUEST;
			claimed_by_route = trace_requests[slot].control.route != 0;
		}
	}
	pthread_mutex_unlock(&lock);
	return found;
}

bool fp_directives_confirm(const struct fp_profile *profile)
{
	uint64_t route =
		fp_control_hash(fp_label_find(profile->labels, profile->label_count, "route"));
	bool confirmed = false;

	atomic_store_explicit(&route_of_path[current_path % REMEMBERED_PATHS], (uint32_t)route,
	                      memory_order_relaxed);
	if (profile->trace_request == 0 || !claimed_by_route ||
	    (profile->flags & FP_FLAG_PROGRESS)) {
		return true;
	}
	pthread_mutex_lock(&lock);
	for (unsigned slot = 0; slot < FP_MAX_TRACE_REQUESTS; slot++) {
		if ((open_slots & FP_BIT(slot)) &&
		    trace_requests[slot].control.id == profile->trace_request) {
			confirmed =
				trace_requests[slot].control.route == route && get_credit(slot, 0);
		}
	}
	pthread_mutex_unlock(&lock);
	return confirmed;
}
