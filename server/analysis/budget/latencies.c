#include "server/analysis/budget/latencies.h"

#include <math.h>
#include <xxhash.h>

#include "server/analysis/merge_set.h"
#include "server/analysis/view.h"

#define WHOLE_KEY 1

static const size_t percents[FP_PERCENTILE_COUNT] = {95, 99};

struct request {
	uint64_t key;
	double us; /* INFINITY if it is not known, so that it sorts last */
};

FP_NAMED_ARRAY(requests, struct request);

static uint64_t key_of(const char *route)
{
	return route != NULL ? XXH3_64bits(route, strlen(route)) : WHOLE_KEY;
}

void fp_latencies_finish(struct fp_latencies *latencies)
{
	fp_array_finish(&latencies->rows);
	fp_index_finish(&latencies->index);
}

static bool set(struct fp_latencies *latencies, uint64_t key, struct fp_percentiles percentiles,
                struct fp_error *error)
{
	fp_array_add(&latencies->rows, percentiles);
	return (!latencies->rows.failed &&
	        fp_index_add(&latencies->index, key, (uint32_t)latencies->rows.count - 1) !=
	                FP_NONE) ||
	       fp_fail(error, "out of memory");
}

bool fp_latencies_set(struct fp_latencies *latencies, const char *route,
                      struct fp_percentiles percentiles, struct fp_error *error)
{
	return set(latencies, key_of(route), percentiles, error);
}

struct fp_percentiles fp_latencies_get(const struct fp_latencies *latencies, const char *route)
{
	const uint32_t row =
		latencies != NULL ? fp_index_find(&latencies->index, key_of(route)) : FP_NONE;

	return row != FP_NONE ? latencies->rows.items[row] : (struct fp_percentiles){{NAN, NAN}};
}

static enum fp_status add_request(void *context, const struct fp_profile *profile,
                                  struct fp_bytes record)
{
	struct requests *requests = (struct requests *)context + profile->kind;
	const double *counters = profile->counters;
	const char *route = fp_profile_route(profile);
	const enum fp_counter latency =
		counters[FP_COUNTER_RESPONSE_NS] > 0 ? FP_COUNTER_RESPONSE_NS : FP_COUNTER_WALL_NS;
	const bool is_known =
		counters[FP_COUNTER_REQUESTS] == 1 && (profile->counter_mask & FP_BIT(latency));
	const double ns = fmax(counters[latency] - counters[FP_COUNTER_HOOK_NS], 0);
	const double us = is_known ? ns / FP_NS_PER_US : INFINITY;

	(void)record;
	if (counters[FP_COUNTER_REQUESTS] > 0) {
		fp_array_add(requests, (struct request){key_of(route), us});
		if (strcmp(route, FP_REST_ROUTE) != 0) {
			fp_array_add(requests, (struct request){WHOLE_KEY, us});
		}
	}
	return requests->failed ? FP_NO_MEMORY : FP_OK;
}

static int by_key_and_time(const void *left, const void *right)
{
	const struct request *a = left;
	const struct request *b = right;

	return a->key != b->key ? (a->key > b->key ? 1 : -1) : (a->us > b->us) - (a->us < b->us);
}

static struct fp_percentiles rank(const struct request *sorted, size_t count)
{
	struct fp_percentiles percentiles;

	for (size_t i = 0; i < FP_PERCENTILE_COUNT; i++) {
		percentiles.us[i] = isinf(sorted[count - 1].us)
		                            ? NAN
		                            : sorted[(count * percents[i] + 99) / 100 - 1].us;
	}
	return percentiles;
}

bool fp_latencies_read(struct fp_latencies *latencies, const struct fp_file *file,
                       struct fp_error *error)
{
	struct requests of_kind[FP_KIND_COUNT] = {0};
	bool ok = fp_file_visit(file, add_request, of_kind, error);
	struct requests *requests =
		&of_kind[of_kind[FP_KIND_SAMPLE].count > 0 ? FP_KIND_SAMPLE : FP_KIND_TRACE];

	fp_array_sort(requests, by_key_and_time);
	for (size_t first = 0, end = 0; ok && first < requests->count; first = end) {
		const struct request *run = &requests->items[first];
		while (end < requests->count && requests->items[end].key == run->key) {
			end++;
		}
		ok = set(latencies, run->key, rank(run, end - first), error);
	}
	for (size_t kind = 0; kind < FP_KIND_COUNT; kind++) {
		fp_array_finish(&of_kind[kind]);
	}
	return ok;
}
