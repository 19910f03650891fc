#include "agent/ship/directives.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/socket.h>
#include <uv.h>
#include <xxhash.h>

#include "agent/ship/process.h"
#include "agent/ship/shipper.h"
#include "proto/control.h"
#include "proto/fd_passing.h"
#include "proto/text.h"

#define MESSAGES_AT_ONCE 64 /* so that a talkative peer can't starve the alarms */
#define REMEMBERED_PATHS 1024
#define BLIND_MISSES 4
#define LIKELY_MISSES 32
#define REST_AFTER_MISS 9 /* times its length, so a tenth of the time is spent on wrong guesses */

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct trace_request {
	struct fp_control control;
	uint64_t expires_ns;
	int credits;
	unsigned misses; /* wrong guesses of the route since the last right one */
	uint64_t rest_until_ns;
} trace_requests[FP_MAX_TRACE_REQUESTS];
static atomic_uint open_slots; /* FP_BIT() of each; changed under the lock */
static atomic_bool paused;

/*
 * A route is known only when its request ends, which is too late to trace it. So remember the
 * route that each path led to last time, and which shapes of path each route has had. A collision
 * costs one wrong guess.
 */
static _Atomic uint32_t route_of_path[REMEMBERED_PATHS];
static _Atomic uint32_t shapes_of_routes[REMEMBERED_PATHS];
static _Thread_local uint64_t current_path, current_shape;
static _Thread_local uint8_t confirmed_id[FP_ID_BYTES]; /* of the last profile that was */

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

/* A path's depth, and its first folder: /users/7 and /users/ann have one shape. */
static uint64_t shape_of(const char *path)
{
	const char *slash = *path != '\0' ? strchr(path + 1, '/') : NULL;
	uint64_t shape = slash != NULL ? XXH3_64bits(path, (size_t)(slash - path)) : 0;

	for (; slash != NULL; slash = strchr(slash + 1, '/')) {
		shape++;
	}
	return shape;
}

static bool is_likely(uint64_t route)
{
	const uint64_t pair = current_shape ^ route;

	return route_of_path[current_path % REMEMBERED_PATHS] == (uint32_t)route ||
	       current_path == route ||
	       shapes_of_routes[pair % REMEMBERED_PATHS] == (uint32_t)(pair >> 32);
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
	const bool likely = is_likely(route);
	if (trace_request->misses >= (likely ? LIKELY_MISSES : BLIND_MISSES) &&
	    uv_hrtime() < trace_request->rest_until_ns) {
		return false;
	}
	return get_credit(slot, MSG_PEEK);
}

struct fp_claim fp_shipper_claim_trace_request(const char *path)
{
	struct fp_claim found = {0};

	current_path = fp_control_hash(path);
	current_shape = shape_of(path);
	if (atomic_load_explicit(&open_slots, memory_order_relaxed) == 0) {
		return found;
	}
	pthread_mutex_lock(&lock);
	for (unsigned slot = 0; slot < FP_MAX_TRACE_REQUESTS && found.id == 0; slot++) {
		if ((open_slots & FP_BIT(slot)) && claim(slot, path)) {
			found.id = trace_requests[slot].control.id;
			found.wants_heap =
				trace_requests[slot].control.kind == FP_CONTROL_HEAP_REQUEST;
		}
	}
	pthread_mutex_unlock(&lock);
	return found;
}

/* Hold the lock. */
static bool settle_guess(unsigned slot, uint64_t route, const struct fp_profile *profile)
{
	struct trace_request *trace_request = &trace_requests[slot];

	if (trace_request->control.route == route) {
		trace_request->misses = 0;
		return get_credit(slot, 0);
	}
	trace_request->misses++;
	trace_request->rest_until_ns =
		uv_hrtime() + REST_AFTER_MISS * (uint64_t)profile->counters[FP_COUNTER_CPU_NS];
	return false;
}

bool fp_shipper_confirm(const struct fp_profile *profile)
{
	uint64_t route =
		fp_control_hash(fp_label_find(profile->labels, profile->label_count, "route"));
	const uint64_t pair = current_shape ^ route;
	bool confirmed = true;

	atomic_store_explicit(&shapes_of_routes[pair % REMEMBERED_PATHS], (uint32_t)(pair >> 32),
	                      memory_order_relaxed);
	atomic_store_explicit(&route_of_path[current_path % REMEMBERED_PATHS], (uint32_t)route,
	                      memory_order_relaxed);
	if (profile->trace_request == 0 || memcmp(profile->id, confirmed_id, FP_ID_BYTES) == 0 ||
	    (profile->flags & FP_FLAG_PROGRESS)) {
		return true;
	}
	memcpy(confirmed_id, profile->id, FP_ID_BYTES);
	pthread_mutex_lock(&lock);
	for (unsigned slot = 0; slot < FP_MAX_TRACE_REQUESTS; slot++) {
		const struct fp_control *control = &trace_requests[slot].control;
		if (control->id == profile->trace_request && control->route != 0) {
			confirmed =
				(open_slots & FP_BIT(slot)) && settle_guess(slot, route, profile);
		}
	}
	pthread_mutex_unlock(&lock);
	return confirmed;
}
