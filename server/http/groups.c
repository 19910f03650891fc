/* Counts and latencies: by route, by label, over time, and as a histogram. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "server/http/history.h"
#include "server/http/routes.h"

#define DEFAULT_STEPS 120
#define DEFAULT_STEPS_OF_TREES 40 /* so that a day takes the trees of hours */
#define USUAL_DELAY_US (2 * FP_SECOND_US)
#define MOST_FROM_JOURNAL 200000
#define MOST_TREES_FROM_JOURNAL 10000
#define MOST_ESTIMATED_VALUES 100

/* Those before FIRST_WITHOUT_MARGIN have a margin in an estimate. */
enum figure {
	REQUESTS,
	ERRORS,
	P50_US,
	P95_US,
	P99_US,
	MEAN_US,
	FIRST_WITHOUT_MARGIN,
	TRACES = FIRST_WITHOUT_MARGIN,
	MAX_US,
	TOTAL_US,
	MEAN_WALL_US,
	MEAN_CPU_US,
	MEAN_PEAK_BYTES,
	MEAN_RETAINED_BYTES,
	FIGURE_COUNT,
};

static const char *const figure_names[FIGURE_COUNT] = {
	"requests",
	"errors",
	"p50_us",
	"p95_us",
	"p99_us",
	"mean_us",
	"traces",
	"max_us",
	"total_us",
	"mean_wall_us",
	"mean_cpu_us",
	"mean_peak_bytes",
	"mean_retained_bytes",
};

/* What is not known is a NaN, which cJSON prints as null. */
struct figures {
	double values[FIGURE_COUNT];
	double margins[FIRST_WITHOUT_MARGIN];
};

static struct figures measure(const struct fp_group *group)
{
	static const double shares[] = {[P50_US] = 0.50, [P95_US] = 0.95, [P99_US] = 0.99};
	const struct fp_sums *sums = &group->summary.sums;
	const bool has_means = group->timed > 0 && !isnan(group->mean_margin_ns);
	const double share = has_means ? 1 / group->timed : NAN;
	struct figures figures = {
		.values =
			{
				[REQUESTS] = sums->requests,
				[ERRORS] = sums->errors,
				[TRACES] = group->traces,
				[MEAN_US] = sums->latency_ns * share / 1000,
				/* A sample can't tell the slowest of all. */
				[MAX_US] = has_means && group->requests_margin == 0
	                                           ? sums->max_ns / 1000
	                                           : NAN,
				[TOTAL_US] =
					sums->latency_ns / group->timed / 1000 * sums->requests,
				[MEAN_WALL_US] = sums->wall_ns * share / 1000,
				[MEAN_CPU_US] = sums->cpu_ns * share / 1000,
				[MEAN_PEAK_BYTES] = sums->peak_bytes * share,
				[MEAN_RETAINED_BYTES] = sums->retained_bytes * share,
			},
		.margins =
			{
				[REQUESTS] = group->requests_margin,
				[ERRORS] = group->errors_margin,
				[MEAN_US] = has_means ? group->mean_margin_ns / 1000 : NAN,
			},
	};

	for (enum figure figure = P50_US; figure <= P99_US; figure++) {
		double margin_ns = 0;
		figures.values[figure] =
			fp_group_percentile_ns(group, shares[figure], &margin_ns) / 1000;
		figures.margins[figure] = margin_ns / 1000;
	}
	for (enum figure figure = 0; figure < FIGURE_COUNT; figure++) {
		double scale = figure == REQUESTS || figure == ERRORS || figure == TRACES ? 1 : 10;
		figures.values[figure] = round(figures.values[figure] * scale) / scale;
		if (figure < FIRST_WITHOUT_MARGIN) {
			figures.margins[figure] = ceil(figures.margins[figure] * scale) / scale;
		}
	}
	return figures;
}

static void describe(cJSON *object, const struct fp_group *group)
{
	const struct figures figures = measure(group);

	for (enum figure figure = 0; figure < FIGURE_COUNT; figure++) {
		cJSON_AddNumberToObject(object, figure_names[figure], figures.values[figure]);
	}
	if (group->requests_margin > 0) {
		cJSON *margins = cJSON_AddObjectToObject(object, "margins");
		for (enum figure figure = 0; figure < FIRST_WITHOUT_MARGIN; figure++) {
			cJSON_AddNumberToObject(margins, figure_names[figure],
			                        figures.margins[figure]);
		}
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

static const char *const label_lists[] = {"labels_from_kept", "labels_estimated",
                                          "labels_unanswerable"};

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
		/* Such a label has many values, and most are in the sample only once. */
		values.count = values.notes.estimated ? FP_MIN(values.count, MOST_ESTIMATED_VALUES)
		                                      : values.count;
		add_list(labels, key, "value", &values);
		const bool is_listed[] = {values.notes.from_kept, values.notes.estimated,
		                          values.notes.unanswerable != FP_ANSWERABLE};
		for (size_t i = 0; i < FP_COUNT_OF(label_lists); i++) {
			if (is_listed[i]) {
				fp_cjson_append(cJSON_GetObjectItemCaseSensitive(call->json,
				                                                 label_lists[i]),
				                cJSON_CreateString(key));
			}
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
	for (size_t i = 0; i < FP_COUNT_OF(label_lists); i++) {
		cJSON_AddArrayToObject(call->json, label_lists[i]);
	}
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
	cJSON *margin_columns[FIRST_WITHOUT_MARGIN];
	const enum figure margin_count = steps->notes.estimated ? FIRST_WITHOUT_MARGIN : 0;

	cJSON_AddNumberToObject(answer, "step_s", (double)steps->step_us / FP_SECOND_US);
	cJSON *times = cJSON_AddArrayToObject(answer, "time");
	for (enum figure figure = 0; figure < FIGURE_COUNT; figure++) {
		columns[figure] = cJSON_AddArrayToObject(answer, figure_names[figure]);
	}
	cJSON *margins = margin_count > 0 ? cJSON_AddObjectToObject(answer, "margins") : NULL;
	for (enum figure figure = 0; figure < margin_count; figure++) {
		margin_columns[figure] = cJSON_AddArrayToObject(margins, figure_names[figure]);
	}
	for (size_t i = 0; i < steps->count; i++) {
		const struct figures figures = measure(&steps->groups[i]);
		fp_cjson_append(times, cJSON_CreateNumber((double)steps->groups[i].start_unix_us /
		                                          FP_SECOND_US));
		for (enum figure figure = 0; figure < FIGURE_COUNT; figure++) {
			fp_cjson_append(columns[figure],
			                cJSON_CreateNumber(figures.values[figure]));
		}
		for (enum figure figure = 0; figure < margin_count; figure++) {
			fp_cjson_append(margin_columns[figure],
			                cJSON_CreateNumber(figures.margins[figure]));
		}
	}
}

/* How much of each step lies between `from_unix_us` and the end of the range, or now. */
static void add_coverage(cJSON *answer, const struct fp_groups *steps, int64_t from_unix_us,
                         int64_t now_unix_us)
{
	const struct fp_notes *notes = &steps->notes;
	cJSON *column = cJSON_AddArrayToObject(answer, "covered_s");

	for (size_t i = 0; i < steps->count; i++) {
		const struct fp_group *step = &steps->groups[i];
		/* The last moments' requests are still on their way, unless some show otherwise. */
		const int64_t end_unix_us = FP_MIN(
			FP_MIN(step->start_unix_us + steps->step_us, notes->to_unix_us),
			FP_MAX(now_unix_us - USUAL_DELAY_US, step->summary.sums.last_unix_us));
		const int64_t covered_us =
			end_unix_us -
			FP_MAX(step->start_unix_us, FP_MAX(from_unix_us, notes->from_unix_us));
		fp_cjson_append(column, cJSON_CreateNumber(
						round((double)FP_MAX(covered_us, 0) / 1e5) / 10));
	}
}

static bool add_releases(struct fp_http_call *call, const struct fp_selection *selection,
                         const struct fp_groups *releases)
{
	int64_t *starts = fp_array_create(releases->count, sizeof(*starts), &call->error);
	const bool has_names =
		releases->count > 1 || (releases->count == 1 && *releases->groups->name != '\0');
	const bool ok = starts != NULL &&
	                (!has_names || fp_query_release_starts(call->store, selection, releases,
	                                                       starts, &call->error));
	cJSON *row = NULL;
	size_t i = 0;

	add_list(call->json, "releases", "release", releases);
	cJSON *list = ok ? cJSON_GetObjectItem(call->json, "releases") : NULL;
	cJSON_ArrayForEach(row, list)
	{
		fp_cjson_add_time(row, "began", starts[i++]);
	}
	free(starts);
	return ok;
}

/*
 * Moves the start of a selection up to its first request, and returns that time; or 0 if it is no
 * later. Only the journal can start within a minute, and it is read request by request.
 */
static int64_t fit_range(struct fp_selection *selection, const struct fp_groups *releases,
                         double most_from_journal)
{
	const int64_t first_unix_us =
		releases->count > 0 ? releases->groups->summary.sums.first_unix_us : 0;
	double requests = 0;

	if (releases->notes.estimated ||
	    first_unix_us < releases->notes.from_unix_us + FP_MINUTE_US) {
		return 0;
	}
	for (size_t i = 0; i < releases->count; i++) {
		requests += releases->groups[i].summary.sums.requests;
	}
	selection->has_from = true;
	selection->from_is_relative = false;
	selection->from_unix_us = requests <= most_from_journal
	                                  ? first_unix_us
	                                  : fp_round_down(first_unix_us, FP_MINUTE_US);
	return first_unix_us;
}

bool fp_route_series(struct fp_http_call *call)
{
	struct fp_selection selection;
	struct fp_history history = {0};
	struct fp_groups steps = {0};
	struct fp_groups releases = {0};
	int64_t most = DEFAULT_STEPS;
	int64_t fits = 0;
	int64_t first_unix_us = 0;

	bool ok = fp_history_init(&history, call);
	const bool has_trees = fp_history_is_wanted(&history);
	most = has_trees ? DEFAULT_STEPS_OF_TREES : most;
	ok = ok && fp_http_call_take_integer(call, "steps", 1, FP_MAX_SERIES_STEPS, &most) &&
	     fp_http_call_take_integer(call, "fit", 0, 1, &fits) && begin(call, &selection) &&
	     fp_query_groups(call->store, &selection, "release", &releases, &call->error);
	if (releases.count > 1) {
		qsort(releases.groups, releases.count, sizeof(*releases.groups), by_first_sight);
	}
	if (ok && fits) {
		first_unix_us = fit_range(&selection, &releases,
		                          has_trees ? MOST_TREES_FROM_JOURNAL : MOST_FROM_JOURNAL);
	}
	ok = ok && (fits ? fp_query_fine_series : fp_query_series)(
			   call->store, &selection, (uint32_t)most, &steps, &call->error);
	if (ok) {
		add_columns(call->json, &steps);
		add_coverage(call->json, &steps, first_unix_us, selection.now_unix_us);
		ok = add_releases(call, &selection, &releases);
	}
	if (ok && has_trees && !steps.notes.empty) {
		ok = fp_history_add(&history, call, &selection, &steps);
	}
	fp_history_finish(&history);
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
			                cJSON_CreateNumber(round(summary->buckets[bucket])));
		}
	}
}

bool fp_route_histogram(struct fp_http_call *call)
{
	static const struct fp_group nothing;
	static const struct fp_group unknown = {.summary.sums = {.requests = NAN, .errors = NAN},
	                                        .traces = NAN};
	struct fp_selection selection;
	struct fp_groups all = {0};

	const bool ok = begin(call, &selection) &&
	                fp_query_groups(call->store, &selection, NULL, &all, &call->error);
	if (ok) {
		const struct fp_group *group = all.count > 0            ? all.groups
		                               : all.notes.unanswerable ? &unknown
		                                                        : &nothing;
		describe(call->json, group);
		add_buckets(call->json, &group->summary);
	}
	return end(call, ok, &selection, &all);
}
