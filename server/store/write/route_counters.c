#include "server/store/write/route_counters.h"

#include <stdio.h>
#include <xxhash.h>

#include "server/base/units.h"
#include "server/store/store.h"
#include "server/store/summary.h"

#define IDLE_US FP_HOUR_US

const double fp_latency_bounds_s[FP_LATENCY_BOUND_COUNT] = {
	0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60};

/* Each app has a slot for the route FP_NAME_OTHER, which comes before those of its routes. */
struct fp_route_slot {
	struct fp_route_counter counter;
	struct fp_route_counts pending;
	uint32_t routes; /* in an app's first slot: how many others it has */
	int64_t used_unix_us;
};

void fp_route_counters_finish(struct fp_route_counters *counters)
{
	fp_array_finish(&counters->slots);
	fp_index_finish(&counters->index);
}

static uint64_t key_of(const char *app, const char *route)
{
	return XXH3_64bits_withSeed(route, strlen(route), XXH3_64bits(app, strlen(app)));
}

static struct fp_route_slot *find(struct fp_route_counters *counters, const char *app,
                                  const char *route)
{
	uint32_t position = fp_index_find(&counters->index, key_of(app, route));
	return position != FP_NONE ? &counters->slots.items[position] : NULL;
}

static bool is_first_of_app(const struct fp_route_slot *slot)
{
	return strcmp(slot->counter.route, FP_NAME_OTHER) == 0;
}

/* Enters a slot in the index and the tallies. The index has room for it. */
static void enter(struct fp_route_counters *counters, struct fp_route_slot *slot)
{
	const struct fp_route_counter *counter = &slot->counter;

	fp_index_add(&counters->index, key_of(counter->app, counter->route),
	             (uint32_t)(slot - counters->slots.items));
	slot->routes = 0;
	if (is_first_of_app(slot)) {
		counters->apps++;
	} else {
		counters->routes++;
		find(counters, counter->app, FP_NAME_OTHER)->routes++;
	}
}

static struct fp_route_slot *add_slot(struct fp_route_counters *counters, const char *app,
                                      const char *route)
{
	if (!fp_index_reserve(&counters->index, counters->index.count + 1)) {
		return NULL;
	}
	pthread_mutex_lock(&counters->lock);
	struct fp_route_slot *slot = fp_array_extend(&counters->slots, 1);
	counters->slots.failed = false;
	if (slot != NULL) {
		snprintf(slot->counter.app, sizeof(slot->counter.app), "%s", app);
		snprintf(slot->counter.route, sizeof(slot->counter.route), "%s", route);
		enter(counters, slot);
	}
	pthread_mutex_unlock(&counters->lock);
	return slot;
}

/* For an app and a route that have no slot: a new one, or the one that they overflow into. */
static struct fp_route_slot *admit(struct fp_route_counters *counters, const char *app,
                                   const char *route)
{
	struct fp_route_slot *first = find(counters, app, FP_NAME_OTHER);

	if (first == NULL && counters->apps >= FP_MAX_COUNTED_APPS) {
		counters->crowded = true;
		app = route = FP_NAME_OTHER;
		first = find(counters, app, route);
	}
	first = first != NULL ? first : add_slot(counters, app, FP_NAME_OTHER);
	if (first == NULL || strcmp(route, FP_NAME_OTHER) == 0) {
		return first;
	}
	if (first->routes >= FP_MAX_COUNTED_ROUTES_OF_APP ||
	    counters->routes >= FP_MAX_COUNTED_ROUTES) {
		counters->crowded = true;
		return first;
	}
	return add_slot(counters, app, route);
}

bool fp_route_counters_add(struct fp_route_counters *counters, const struct fp_profile *head)
{
	const char *app = fp_label_find(head->labels, head->label_count, "app");
	const char *route = fp_label_find(head->labels, head->label_count, "route");
	const struct fp_sums one = fp_sums_of(head);

	if (one.requests == 0) {
		return true;
	}
	struct fp_route_slot *slot = find(counters, app, route);
	slot = slot != NULL ? slot : admit(counters, app, route);
	if (slot == NULL) {
		return false;
	}
	slot->pending.requests += one.requests;
	slot->pending.errors += one.errors > 0;
	if (head->kind != FP_KIND_TRACE) {
		double latency_s = FP_MAX(one.latency_ns, 0) / FP_SECOND_NS;
		size_t bucket = 0;
		while (bucket < FP_LATENCY_BOUND_COUNT && latency_s > fp_latency_bounds_s[bucket]) {
			bucket++;
		}
		slot->pending.buckets[bucket] += one.requests;
		slot->pending.latency_s += latency_s;
	}
	return true;
}

static void add_counts(struct fp_route_counts *sum, const struct fp_route_counts *more)
{
	sum->requests += more->requests;
	sum->errors += more->errors;
	sum->latency_s += more->latency_s;
	for (size_t i = 0; i < FP_COUNT_OF(sum->buckets); i++) {
		sum->buckets[i] += more->buckets[i];
	}
}

/* An app's first slot stays while it has others, so an idle app takes two sweeps to go. */
static void drop_idle(struct fp_route_counters *counters, int64_t now_unix_us)
{
	struct fp_route_slot *slots = counters->slots.items;
	struct fp_index index = {0};
	size_t count = counters->slots.count;

	if (!fp_index_reserve(&index, (uint32_t)count)) {
		return;
	}
	fp_index_finish(&counters->index);
	counters->index = index;
	counters->slots.count = counters->apps = counters->routes = 0;
	for (size_t i = 0; i < count; i++) {
		if (slots[i].routes > 0 || now_unix_us - slots[i].used_unix_us < IDLE_US) {
			struct fp_route_slot *kept = &slots[counters->slots.count++];
			*kept = slots[i];
			enter(counters, kept);
		}
	}
	counters->crowded = false;
	counters->swept_unix_us = now_unix_us;
}

void fp_route_counters_settle(struct fp_route_counters *counters, bool stored, int64_t now_unix_us)
{
	pthread_mutex_lock(&counters->lock);
	for (size_t i = 0; i < counters->slots.count; i++) {
		struct fp_route_slot *slot = &counters->slots.items[i];
		if (slot->pending.requests > 0) {
			if (stored) {
				add_counts(&slot->counter.stored, &slot->pending);
			}
			slot->pending = (struct fp_route_counts){0};
			slot->used_unix_us = now_unix_us;
		}
	}
	if (counters->crowded && llabs(now_unix_us - counters->swept_unix_us) >= FP_MINUTE_US) {
		drop_idle(counters, now_unix_us);
	}
	pthread_mutex_unlock(&counters->lock);
}

void fp_route_counters_read(struct fp_route_counters *counters, struct fp_route_counter_list *list)
{
	pthread_mutex_lock(&counters->lock);
	for (size_t i = 0; i < counters->slots.count; i++) {
		if (counters->slots.items[i].counter.stored.requests > 0) {
			fp_array_add(list, counters->slots.items[i].counter);
		}
	}
	pthread_mutex_unlock(&counters->lock);
}
