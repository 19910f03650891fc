/* Counts and latencies: by route, by label, over time, and as a histogram. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "server/http/routes.h"

#define DEFAULT_STEPS 120

enum figure {
	REQUESTS,
	ERRORS,
	TRACES,
	P50_US,
	P95_US,
	P99_US,
	MAX_US,
	MEAN_US,
	TOTAL_US,
	MEAN_CPU_US,
	MEAN_PEAK_BYTES,
	MEAN_RETAINED_BYTES,
	FIGURE_COUNT,
};

static const char *const figure_names[FIGURE_COUNT] = {
	"requests", "errors",  "traces",   "p50_us",      "p95_us",          "p99_us",
	"max_us",   "mean_us", "total_us", "mean_cpu_us", "mean_peak_bytes", "mean_retained_bytes",
};

/* What is not known is a NaN, which cJSON prints as null. */
static void measure(const struct fp_group *group, double figures[FIGURE_COUNT])
{
	const struct fp_summary *summary = &group->summary;
	const struct fp_sums *sums = &summary->sums;

	figures[REQUESTS] = sums->requests;
	figures[ERRORS] = sums->errors;
	figures[TRACES] = group->traces;
	figures[P50_US] = fp_summary_percentile_ns(summary, 0.50) / 1000;
	figures[P95_US] = fp_summary_percentile_ns(summary, 0.95) / 1000;
	figures[P99_US] = fp_summary_percentile_ns(summary, 0.99) / 1000;
	figures[MAX_US] = sums->max_ns / 1000;
	const double share = group->timed > 0 ? 1 / group->timed : NAN;
	figures[MEAN_US] = sums->wall_ns * share / 1000;
	figures[TOTAL_US] = figures[MEAN_US] * sums->requests;
	figures[MEAN_CPU_US] = sums->cpu_ns * share / 1000;
	figures[MEAN_PEAK_BYTES] = sums->peak_bytes * share;
	figures[MEAN_RETAINED_BYTES] = sums->retained_bytes * share;
	for (enum figure figure = P50_US; figure < FIGURE_COUNT; figure++) {
		figures[figure] = group->timed > 0 ? round(figures[figure] * 10) / 10 : NAN;
	}
}

static void describe(cJSON *object, const struct fp_group *group)
{
	double figures[FIGURE_COUNT];

	measure(group, figures);
	for (enum figure figure = 0; figure < FIGURE_COUNT; figure++) {
		cJSON_AddNumberToObject(object, figure_names[figure], figures[figure]);
	}
	fp_cjson_add_time(object, "first_seen", group->summary.sums.first_unix_us);
	fp_cjson_add_time(object, "last_seen", group->summary.sums.last_unix_us);
}

static void add_list(cJSON *object, const char *list_name, const char *name_field,
                     const struct fp_groups *groups)
{
	cJSON *list = cJSON_AddArrayToObject(object, list_name);

	for (size_t i = 0; i < groups->count; i++) {
		cJSON *row = cJSON_CreateObject();
		cJSON_AddStringToObject(row, name_field, groups->groups[i].name);
		describe(row, &groups->groups[i]);
		fp_cjson_append(list, row);
	}
}

static bool begin(struct fp_http_call *call, struct fp_selection *selection)
{
	call->json = cJSON_CreateObject();
	return fp_http_call_selection(call, selection);
}

/* Also frees the groups. */
static bool end(struct fp_http_call *call, bool ok, const struct fp_selection *selection,
                struct fp_groups *groups)
{
	ok = ok && fp_http_call_explain(call, selection, &groups->notes, call->json, "");
	fp_groups_finish(groups);
	return ok;
}

bool fp_route_routes(struct fp_http_call *call)
{
	struct fp_selection selection;
	struct fp_groups groups = {0};
	int64_t limit = INT32_MAX;

	const bool ok = fp_http_call_take_integer(call, "limit", 1, INT32_MAX, &limit) &&
	                begin(call, &selection) &&
	                fp_query_groups(call->store, &selection, "route", &groups, &call->error);
	if (ok) {
		cJSON_AddNumberToObject(call->json, "route_count", (double)groups.count);
		groups.count = FP_MIN(groups.count, (size_t)limit);
		add_list(call->json, "routes", "route", &groups);
	}
	return end(call, ok, &selection, &groups);
}

/* Only the first label's notes are kept, as the answer's. */
static bool add_label(struct fp_http_call *call, const struct fp_selection *selection,
                      const char *key, cJSON *labels, struct fp_notes *notes)
{
	struct fp_groups values = {0};

	if (cJSON_GetObjectItemCaseSensitive(labels, key) != NULL) {
		return true;
	}
	const bool ok = fp_query_groups(call->store, selection, key, &values, &call->error);
	if (ok) {
		*notes = cJSON_GetArrayItem(labels, 0) == NULL ? values.notes : *notes;
		add_list(labels, key, "value", &values);
		if (values.notes.from_kept) {
			fp_cjson_append(
				cJSON_GetObjectItemCaseSensitive(call->json, "labels_from_kept"),
				cJSON_CreateString(key));
		}
	}
	fp_groups_finish(&values);
	return ok;
}

bool fp_route_labels(struct fp_http_call *call)
{
	const bool named = fp_http_call_take(call, "key", NULL) != NULL;
	struct fp_selection selection;
	struct fp_groups keys = {0};

	bool ok = begin(call, &selection) &&
	          (named || fp_query_label_keys(call->store, &selection, &keys, &call->error));
	cJSON *labels = cJSON_AddObjectToObject(call->json, "labels");
	cJSON_AddArrayToObject(call->json, "labels_from_kept");
	for (size_t i = 0; ok && i < keys.count; i++) {
		const char *key = keys.groups[i].name;
		ok = strcmp(key, "route") == 0 ||
		     add_label(call, &selection, key, labels, &keys.notes);
	}
	for (size_t i = 0; ok && i < call->parameter_count; i++) {
		const struct fp_parameter *parameter = &call->parameters[i];
		ok = strcmp(parameter->key, "key") != 0 || *parameter->value == '\0' ||
		     add_label(call, &selection, parameter->value, labels, &keys.notes);
	}
	return end(call, ok, &selection, &keys);
}

static int by_first_sight(const void *a, const void *b)
{
	const int64_t first = ((const struct fp_group *)a)->summary.sums.first_unix_us;
	const int64_t second = ((const struct fp_group *)b)->summary.sums.first_unix_us;

	return (first > second) - (first < second);
}

static void add_columns(cJSON *answer, const struct fp_groups *steps)
{
	cJSON *columns[FIGURE_COUNT];

	cJSON_AddNumberToObject(answer, "step_s", (double)steps->step_us / FP_SECOND_US);
	cJSON *times = cJSON_AddArrayToObject(answer, "time");
	for (enum figure figure = 0; figure < FIGURE_COUNT; figure++) {
		columns[figure] = cJSON_AddArrayToObject(answer, figure_names[figure]);
	}
	for (size_t i = 0; i < steps->count; i++) {
		double figures[FIGURE_COUNT];
		measure(&steps->groups[i], figures);
		fp_cjson_append(times, cJSON_CreateNumber((double)steps->groups[i].start_unix_us /
		                                          FP_SECOND_US));
		for (enum figure figure = 0; figure < FIGURE_COUNT; figure++) {
			fp_cjson_append(columns[figure], cJSON_CreateNumber(figures[figure]));
		}
	}
}

bool fp_route_series(struct fp_http_call *call)
{
	struct fp_selection selection;
	struct fp_groups steps = {0};
	struct fp_groups releases = {0};
	int64_t most = DEFAULT_STEPS;

	const bool ok =
		fp_http_call_take_integer(call, "steps", 1, FP_MAX_SERIES_STEPS, &most) &&
		begin(call, &selection) &&
		fp_query_series(call->store, &selection, (uint32_t)most, &steps, &call->error) &&
		fp_query_groups(call->store, &selection, "release", &releases, &call->error);
	if (ok) {
		add_columns(call->json, &steps);
		if (releases.count > 1) {
			qsort(releases.groups, releases.count, sizeof(*releases.groups),
			      by_first_sight);
		}
		add_list(call->json, "releases", "release", &releases);
	}
	fp_groups_finish(&releases);
	return end(call, ok, &selection, &steps);
}

static void add_buckets(cJSON *answer, const struct fp_summary *summary)
{
	cJSON *edges = cJSON_AddArrayToObject(answer, "edges_us");
	cJSON *counts = cJSON_AddArrayToObject(answer, "counts");
	uint32_t first = 0;
	uint32_t past = FP_BUCKET_COUNT;

	while (past > 0 && summary->buckets[past - 1] == 0) {
		past--;
	}
	while (first < past && summary->buckets[first] == 0) {
		first++;
	}
	for (uint32_t bucket = first; past > 0 && bucket <= past; bucket++) {
		fp_cjson_append(edges,
		                cJSON_CreateNumber(round(fp_bucket_floor_ns(bucket)) / 1000));
		if (bucket < past) {
			fp_cjson_append(counts,
			                cJSON_CreateNumber((double)summary->buckets[bucket]));
		}
	}
}

bool fp_route_histogram(struct fp_http_call *call)
{
	static const struct fp_group nothing;
	struct fp_selection selection;
	struct fp_groups all = {0};

	const bool ok = begin(call, &selection) &&
	                fp_query_groups(call->store, &selection, NULL, &all, &call->error);
	if (ok) {
		const struct fp_group *group = all.count > 0 ? all.groups : &nothing;
		describe(call->json, group);
		add_buckets(call->json, &group->summary);
	}
	return end(call, ok, &selection, &all);
}
