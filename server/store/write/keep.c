#include "server/store/write/keep.h"

#include <string.h>
#include <xxhash.h>

#include "server/store/store.h"

/* For each route of each release, in each minute. */

#define FAILED 10

#define MOST_SLOW 20 /* then only those that are much slower than all before */
#define MUCH_SLOWER 1.25F
#define QUIET_ROUTE 300

/* For all routes together, in each minute: what lets a quiet site keep every request. */
#define SPARE 600
#define BUSY 2000 /* after a minute with more requests, there are no spare places */

#define MAX_QUOTAS 100000
#define QUOTA_LIFE_US FP_HOUR_US

struct fp_keep_quota {
	uint32_t seen;
	uint32_t routes; /* of a whole minute */
	uint32_t failed, slow, spare;
	float slowest_ns;
};

void fp_keeper_finish(struct fp_keeper *keeper)
{
	fp_index_finish(&keeper->index);
	fp_array_finish(&keeper->quotas);
}

static uint32_t find_quota(struct fp_keeper *keeper, uint64_t key)
{
	uint32_t count = keeper->index.count;
	uint32_t at = fp_index_add(&keeper->index, key, count);
	if (at == count) {
		fp_array_extend(&keeper->quotas, 1);
	}
	return keeper->quotas.failed ? FP_NONE : at;
}

static uint64_t route_key(const struct fp_profile *profile, uint64_t key)
{
	static const char *const keys[] = {"app", "release", "route"};

	for (size_t i = 0; i < FP_COUNT_OF(keys); i++) {
		const char *value = fp_label_find(profile->labels, profile->label_count, keys[i]);
		key = XXH3_64bits_withSeed(value, strlen(value) + 1, key);
	}
	return key;
}

static bool is_slowest(struct fp_keep_quota *quota, float latency_ns)
{
	bool wanted = latency_ns > quota->slowest_ns * (quota->slow < MOST_SLOW ? 1 : MUCH_SLOWER);

	quota->slowest_ns = wanted ? latency_ns : quota->slowest_ns;
	quota->slow += wanted;
	return wanted;
}

static bool was_busy(const struct fp_keeper *keeper, uint64_t minute_key)
{
	uint32_t at = fp_index_find(&keeper->index, minute_key);
	return at != FP_NONE && keeper->quotas.items[at].seen > BUSY;
}

/* A script that reports as it goes is one of few, and needs all its parts. */
static bool is_long_running(const struct fp_profile *profile)
{
	return (profile->flags & FP_FLAG_PROGRESS) ||
	       profile->counters[FP_COUNTER_RESPONSE_NS] >
	               profile->counters[FP_COUNTER_WALL_NS] + 1e9;
}

bool fp_keeper_wants(struct fp_keeper *keeper, const struct fp_profile *profile,
                     int64_t now_unix_us)
{
	if (profile->kind == FP_KIND_TRACE || (profile->flags & FP_FLAG_ASKED_FOR) ||
	    is_long_running(profile)) {
		return true;
	}
	if (keeper->index.count > MAX_QUOTAS || keeper->quotas.failed ||
	    now_unix_us - keeper->since_unix_us > QUOTA_LIFE_US) {
		fp_keeper_finish(keeper);
		keeper->since_unix_us = fp_round_down(now_unix_us, FP_MINUTE_US);
	}
	uint64_t minute_key = (uint64_t)(profile->start_unix_us / FP_MINUTE_US);
	uint64_t key = route_key(profile, minute_key);
	uint32_t minute_at = find_quota(keeper, minute_key);
	if (minute_at == FP_NONE) {
		return false;
	}
	struct fp_keep_quota *minute = keeper->quotas.items + minute_at;
	if (fp_index_find(&keeper->index, key) == FP_NONE &&
	    ++minute->routes > FP_MAX_ROUTES_IN_WINDOW) {
		key = ~minute_key; /* the routes past the cap share one quota */
	}
	uint32_t route_at = find_quota(keeper, key);
	if (route_at == FP_NONE) {
		return false;
	}
	struct fp_keep_quota *route = keeper->quotas.items + route_at;
	minute = keeper->quotas.items + minute_at;

	minute->seen++;
	bool wanted = ++route->seen == 1;
	wanted |= is_slowest(route, (float)fp_latency_ns(profile));
	wanted |= profile->counters[FP_COUNTER_ERRORS] > 0 && ++route->failed <= FAILED;
	return wanted || (route->seen <= QUIET_ROUTE && minute->spare++ < SPARE &&
	                  !was_busy(keeper, minute_key - 1));
}
