/*
 * The requests that this collector has stored since it started, by app and route, for /metrics.
 *
 * There are at most FP_MAX_COUNTED_APPS apps and FP_MAX_COUNTED_ROUTES routes, and those that come
 * later are counted as FP_NAME_OTHER. One thread counts, and any may read.
 */
#ifndef FP_SERVER_STORE_WRITE_ROUTE_COUNTERS_H
#define FP_SERVER_STORE_WRITE_ROUTE_COUNTERS_H

#include <pthread.h>

#include "proto/array.h"
#include "proto/index.h"
#include "proto/profile.h"

#define FP_LATENCY_BOUND_COUNT 14

/* The upper bounds of the histogram's buckets, but for the last, which has none. */
extern const double fp_latency_bounds_s[FP_LATENCY_BOUND_COUNT];

struct fp_route_counts {
	double requests, errors;
	/* These leave out traces, which are slower than other requests. */
	double buckets[FP_LATENCY_BOUND_COUNT + 1];
	double latency_s;
};

struct fp_route_counter {
	char app[FP_MAX_LABEL_VALUE_BYTES + 1], route[FP_MAX_LABEL_VALUE_BYTES + 1];
	struct fp_route_counts stored;
};

FP_NAMED_ARRAY(fp_route_counter_list, struct fp_route_counter);

/* It needs only `lock` set. */
struct fp_route_counters {
	pthread_mutex_t lock; /* held to change `slots` or what is stored in them, and to read */
	FP_ARRAY(struct fp_route_slot) slots;
	struct fp_index index;
	uint32_t apps, routes;
	bool crowded; /* an app or a route has found no room */
	int64_t swept_unix_us;
};

void fp_route_counters_finish(struct fp_route_counters *counters);

/* Counts a request that is about to be stored. False if out of memory. */
bool fp_route_counters_add(struct fp_route_counters *counters, const struct fp_profile *head);

/*
 * Shows what was added since the last call, or forgets it if it could not be `stored`. Where room
 * is short, routes that have been idle for an hour give up their places.
 */
void fp_route_counters_settle(struct fp_route_counters *counters, bool stored, int64_t now_unix_us);

/* Appends a copy of each counter that has counted something. */
void fp_route_counters_read(struct fp_route_counters *counters, struct fp_route_counter_list *list);

#endif
