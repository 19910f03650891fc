#include "server/store/write/keep.h"

#include <string.h>
#include <xxhash.h>

#include "server/store/store.h"
#include "server/store/write/outliers.h"

/* For each route of each release, in each minute. */
#define FAILED 10
#define OF_ONE_CAUSE 3
#define MOST_CAUSES 20
#define MOST_SLOW 20 /* then only those that are much slower than all before */
#define MUCH_SLOWER 1.25F
#define NEAR_OUTLIERS                                                                              \
	2 /* in each doubling of latency, so that the mild can't crowd out the rest                \
	   */
#define FAR_OUTLIERS 20
#define IN_SAMPLED_TRACES 300
#define QUIET_ROUTE 300

/* Each reason to keep a request has a budget of its own. */
enum reason {
	CAUSE,
	NEAR_OUTLIER,
	FAR_OUTLIER,
	SAMPLED_TRACE,
	SPARE, /* which lets a quiet site keep every request */
	REASON_COUNT,
};

/* For all routes together, in each minute. */
static const uint32_t budgets[REASON_COUNT] = {
	[CAUSE] = 600,          [NEAR_OUTLIER] = 600, [FAR_OUTLIER] = 1200,
	[SAMPLED_TRACE] = 1200, [SPARE] = 600,
};

#define BUSY 2000 /* after a minute with more requests, there are no spare places */

#define MAX_QUOTAS 100000
#define MAX_HISTOGRAMS 20000
#define QUOTA_LIFE_US FP_HOUR_US

/* Of a minute, of a route in it, or of one cause or doubling of that route. */
struct fp_keep_quota {
	uint32_t seen;
	uint32_t routes; /* of a minute */
	uint32_t failed, causes, slow;
	uint32_t taken[REASON_COUNT];
	float slowest_ns;
};

/* One request. Quotas are held by their positions, since adding one may move the others. */
struct candidate {
	struct fp_keeper *keeper;
	const struct fp_profile *profile;
	uint64_t minute_key, route_key;
	uint32_t minute, route;
};

static void finish_quotas(struct fp_keeper *keeper)
{
	fp_index_finish(&keeper->index);
	fp_array_finish(&keeper->quotas);
}

static void finish_histograms(struct fp_keeper *keeper)
{
	fp_index_finish(&keeper->histogram_index);
	fp_array_finish(&keeper->histograms);
}

void fp_keeper_finish(struct fp_keeper *keeper)
{
	finish_quotas(keeper);
	finish_histograms(keeper);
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

static struct fp_keep_quota *quota_at(const struct candidate *candidate, uint32_t position)
{
	return candidate->keeper->quotas.items + position;
}

static uint64_t hash_text(const char *text, uint64_t seed)
{
	return XXH3_64bits_withSeed(text, strlen(text) + 1, seed);
}

static uint64_t hash_number(uint64_t number, uint64_t seed)
{
	return XXH3_64bits_withSeed(&number, sizeof(number), seed);
}

static uint64_t hash_route(const struct fp_profile *profile)
{
	static const char *const keys[] = {"app", "release", "route"};
	uint64_t hash = 0;

	for (size_t i = 0; i < FP_COUNT_OF(keys); i++) {
		hash = hash_text(fp_label_find(profile->labels, profile->label_count, keys[i]),
		                 hash);
	}
	return hash;
}

static bool has_budget(const struct candidate *candidate, enum reason reason)
{
	return quota_at(candidate, candidate->minute)->taken[reason] < budgets[reason];
}

/* Takes one of the `most` places of a quota, and one of the minute's. */
static bool take(const struct candidate *candidate, enum reason reason, uint32_t position,
                 uint32_t most)
{
	if (position == FP_NONE || !has_budget(candidate, reason) ||
	    quota_at(candidate, position)->taken[reason] >= most) {
		return false;
	}
	quota_at(candidate, position)->taken[reason]++;
	quota_at(candidate, candidate->minute)->taken[reason]++;
	return true;
}

static bool is_slowest(struct fp_keep_quota *quota, float latency_ns)
{
	bool wanted = latency_ns > quota->slowest_ns * (quota->slow < MOST_SLOW ? 1 : MUCH_SLOWER);

	quota->slowest_ns = wanted ? latency_ns : quota->slowest_ns;
	quota->slow += wanted;
	return wanted;
}

static enum fp_outlier judge_latency(struct fp_keeper *keeper, uint64_t route_hash, uint32_t step)
{
	if (keeper->histogram_index.count > MAX_HISTOGRAMS || keeper->histograms.failed) {
		finish_histograms(keeper);
	}
	uint32_t count = keeper->histogram_index.count;
	uint32_t at = fp_index_add(&keeper->histogram_index, route_hash, count);
	if (at == count) {
		fp_array_extend(&keeper->histograms, 1);
	}
	return at == FP_NONE || keeper->histograms.failed
	               ? FP_USUAL
	               : fp_outliers_add(keeper->histograms.items + at, step);
}

static bool takes_outlier(const struct candidate *candidate, enum fp_outlier outlier, uint32_t step)
{
	const enum reason reason = outlier == FP_FAR_OUTLIER ? FAR_OUTLIER : NEAR_OUTLIER;

	return outlier != FP_USUAL && has_budget(candidate, reason) &&
	       take(candidate, reason,
	            find_quota(candidate->keeper,
	                       hash_number(step / FP_STEPS_IN_DOUBLING, candidate->route_key)),
	            reason == FAR_OUTLIER ? FAR_OUTLIERS : NEAR_OUTLIERS);
}

static bool takes_failure(const struct candidate *candidate)
{
	const struct fp_profile *profile = candidate->profile;
	const struct fp_failure *cause = profile->failures;
	struct fp_keep_quota *route = quota_at(candidate, candidate->route);
	bool is_early = ++route->failed <= FAILED;

	if (profile->failure_count == 0 || !has_budget(candidate, CAUSE)) {
		return is_early;
	}
	uint64_t key = hash_text(cause->class_name, hash_text(cause->file, candidate->route_key));
	key = hash_number((uint64_t)cause->kind << 32 | cause->line, key);
	if (fp_index_find(&candidate->keeper->index, key) == FP_NONE &&
	    ++route->causes > MOST_CAUSES) {
		return is_early;
	}
	return take(candidate, CAUSE, find_quota(candidate->keeper, key), OF_ONE_CAUSE) || is_early;
}

static bool takes_spare(const struct candidate *candidate)
{
	uint32_t before = fp_index_find(&candidate->keeper->index, candidate->minute_key - 1);

	return (before == FP_NONE || quota_at(candidate, before)->seen <= BUSY) &&
	       take(candidate, SPARE, candidate->route, QUIET_ROUTE);
}

/* A script that reports as it goes is one of few, and needs all its parts. */
static bool is_long_running(const struct fp_profile *profile)
{
	/* Agents of format 1 don't flag the last part, but it covers less than the response took.
	 */
	return (profile->flags & (FP_FLAG_PROGRESS | FP_FLAG_SENT_PROGRESS)) ||
	       profile->counters[FP_COUNTER_RESPONSE_NS] >
	               profile->counters[FP_COUNTER_WALL_NS] + 1e9;
}

/* Finds the quotas of its minute and route. The routes past a minute's cap share one. */
static bool place(struct candidate *candidate, uint64_t *route_hash)
{
	struct fp_keeper *keeper = candidate->keeper;

	candidate->minute_key = (uint64_t)(candidate->profile->start_unix_us / FP_MINUTE_US);
	candidate->minute = find_quota(keeper, candidate->minute_key);
	if (candidate->minute == FP_NONE) {
		return false;
	}
	candidate->route_key = hash_number(candidate->minute_key, *route_hash);
	if (fp_index_find(&keeper->index, candidate->route_key) == FP_NONE &&
	    ++quota_at(candidate, candidate->minute)->routes > FP_MAX_ROUTES_IN_WINDOW) {
		*route_hash = 0;
		candidate->route_key = ~candidate->minute_key;
	}
	candidate->route = find_quota(keeper, candidate->route_key);
	return candidate->route != FP_NONE;
}

bool fp_keeper_wants(struct fp_keeper *keeper, const struct fp_profile *profile,
                     int64_t now_unix_us)
{
	struct candidate candidate = {.keeper = keeper, .profile = profile};

	if (profile->kind == FP_KIND_TRACE || (profile->flags & FP_FLAG_ASKED_FOR) ||
	    is_long_running(profile)) {
		return true;
	}
	if (keeper->index.count > MAX_QUOTAS || keeper->quotas.failed ||
	    now_unix_us - keeper->since_unix_us > QUOTA_LIFE_US) {
		finish_quotas(keeper);
		keeper->since_unix_us = fp_round_down(now_unix_us, FP_MINUTE_US);
	}
	uint64_t route_hash = hash_route(profile);
	if (!place(&candidate, &route_hash)) {
		return false;
	}
	const double latency_ns = fp_latency_ns(profile);
	const uint32_t step = fp_latency_step(latency_ns);
	const enum fp_outlier outlier = judge_latency(keeper, route_hash, step);
	const uint32_t seen = ++quota_at(&candidate, candidate.route)->seen;

	quota_at(&candidate, candidate.minute)->seen++;
	bool wanted = is_slowest(quota_at(&candidate, candidate.route), (float)latency_ns);
	wanted |= profile->counters[FP_COUNTER_ERRORS] > 0 && takes_failure(&candidate);

	/* A client chooses whether its trace is sampled, so that must not decide any other place.
	 */
	return wanted || seen == 1 || takes_outlier(&candidate, outlier, step) ||
	       (seen <= QUIET_ROUTE && takes_spare(&candidate)) ||
	       (profile->trace.is_sampled &&
	        take(&candidate, SAMPLED_TRACE, candidate.route, IN_SAMPLED_TRACES));
}
