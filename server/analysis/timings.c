#include "server/analysis/timings.h"

#include <math.h>
#include <xxhash.h>

#include "proto/bytes.h"

const unsigned fp_timing_percents[FP_TIMING_PERCENTILES] = {50, 95};

void fp_timings_finish(struct fp_timings *timings)
{
	for (size_t i = 0; i < timings->routes.count; i++) {
		fp_array_finish(&timings->routes.items[i].bins);
	}
	fp_array_finish(&timings->routes);
	fp_index_finish(&timings->index);
	fp_arena_finish(&timings->strings);
	*timings = (struct fp_timings){0};
}

const struct fp_timing *fp_timings_find(const struct fp_timings *timings, const char *route)
{
	uint32_t at = fp_index_find(&timings->index, XXH3_64bits(route, strlen(route)));

	return at != FP_NONE && timings->routes.items[at].requests > 0 ? &timings->routes.items[at]
	                                                               : NULL;
}

struct fp_timing *fp_timings_route(struct fp_timings *timings, const char *route)
{
	uint64_t key = XXH3_64bits(route, strlen(route));
	uint32_t at = fp_index_find(&timings->index, key);

	if (at == FP_NONE) {
		struct fp_timing added = {.route = fp_arena_copy(&timings->strings, route),
		                          .percentile_ns = {NAN, NAN}};

		if (added.route == NULL || !fp_array_reserve(&timings->routes, 1) ||
		    (at = fp_index_add(&timings->index, key, timings->index.count)) == FP_NONE) {
			return NULL;
		}
		fp_array_add(&timings->routes, added);
	}
	return &timings->routes.items[at];
}

static double time_ns(const struct fp_profile *profile, enum fp_counter counter)
{
	return (profile->counter_mask & FP_BIT(counter)) != 0
	               ? fmax(profile->counters[counter] - profile->counters[FP_COUNTER_HOOK_NS], 0)
	               : NAN;
}

bool fp_timings_add(struct fp_timings *timings, const struct fp_profile *profile)
{
	struct fp_timing *timing = fp_timings_route(
		timings, fp_label_find(profile->labels, profile->label_count, "route"));
	double requests = profile->counters[FP_COUNTER_REQUESTS];
	double ns = time_ns(profile, profile->counters[FP_COUNTER_RESPONSE_NS] > 0
	                                     ? FP_COUNTER_RESPONSE_NS
	                                     : FP_COUNTER_WALL_NS);

	if (timing == NULL) {
		return false;
	}
	timing->wall_ns += time_ns(profile, FP_COUNTER_WALL_NS);
	/* A progress report has no requests. The last part has the whole response time. */
	if (requests > 0) {
		timing->requests += requests;
		timing->effective_requests += requests;
		timing->sum_ns += ns;
		timing->squares += requests == 1 ? ns * ns : NAN;
	}
	if (requests == 1 && !isnan(timing->squares)) {
		fp_array_add(&timing->bins, (struct fp_timing_bin){ns, 1});
	}
	return !timing->bins.failed;
}

static int shortest_first(const void *left, const void *right)
{
	return FP_COMPARE(((const struct fp_timing_bin *)left)->ns,
	                  ((const struct fp_timing_bin *)right)->ns);
}

void fp_timings_rank(struct fp_timings *timings)
{
	for (size_t i = 0; i < timings->routes.count; i++) {
		struct fp_timing *timing = &timings->routes.items[i];

		if (timing->bins.count == 0 || isnan(timing->squares) ||
		    !isnan(timing->percentile_ns[0])) {
			continue;
		}
		fp_array_sort(&timing->bins, shortest_first);
		for (size_t p = 0; p < FP_TIMING_PERCENTILES; p++) {
			size_t rank = (timing->bins.count * fp_timing_percents[p] + 99) / 100;

			timing->percentile_ns[p] = timing->bins.items[rank - 1].ns;
		}
	}
}
