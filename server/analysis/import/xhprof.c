/*
 * Reads XHProf's runs, serialized or as JSON: a map from "caller==>callee" to the calls and their
 * totals. XHGui wraps each run in a document with the request's details, and exports those as an
 * array or one after another.
 */
#include <math.h>
#include <stdlib.h>

#include "server/analysis/import/call_graph.h"
#include "server/analysis/import/serialized.h"
#include "server/analysis/text_lines.h"

#define ARROW "==>"
#define ROOT "main()"
#define LATEST_UNIX_S 1e11

static const struct field {
	const char *name;
	enum fp_metric metric;
	double unit;
} fields[] = {
	{"wt", FP_METRIC_WALL_NS, 1000},
	{"cpu", FP_METRIC_CPU_NS, 1000},
	{"mu", FP_METRIC_MEMORY_BYTES, 1},
	{"mem.na", FP_METRIC_ALLOCATIONS, 1}, /* these two are tideways_xhprof's */
	{"mem.aa", FP_METRIC_ALLOCATED_BYTES, 1},
};

struct run {
	struct fp_reading *reading;
	struct fp_call_graph graph;
	const char *field_names[FP_GRAPH_COSTS];
};

static const cJSON *member(const cJSON *object, const char *name)
{
	return cJSON_GetObjectItemCaseSensitive(object, name);
}

/* NAN if it is no number. MongoDB's exports wrap one, as in {"$numberLong": "12"}. */
static double number_in(const cJSON *item)
{
	char *end = NULL;

	if (cJSON_IsObject(item) && item->child != NULL && item->child->string[0] == '$') {
		item = item->child;
	}
	if (!cJSON_IsString(item)) {
		return cJSON_GetNumberValue(item);
	}
	double number = strtod(item->valuestring, &end);
	return end != item->valuestring && *end == '\0' ? number : NAN;
}

static uint32_t find_function(struct run *run, struct fp_slice name)
{
	uint32_t level = fp_take_recursion_level(&name, '@');
	uint32_t frame = fp_slice_equals(name, ROOT)
	                         ? 0
	                         : fp_reading_frame(run->reading, name, fp_slice_of(""), 0, false);

	return fp_call_graph_function(&run->graph, run->reading, frame, level);
}

/* A function's own cost is what its calls cost, less what the calls that it made did. */
static bool read_entry(struct run *run, const cJSON *entry)
{
	struct fp_call_graph *graph = &run->graph;
	const char *key = entry->string;
	const char *arrow = strstr(key, ARROW);
	uint32_t caller =
		arrow != NULL ? find_function(run, (struct fp_slice){key, (size_t)(arrow - key)})
			      : 0;
	uint32_t callee =
		find_function(run, fp_slice_of(arrow != NULL ? arrow + strlen(ARROW) : key));
	struct fp_graph_pair unused = {0};
	struct fp_graph_pair *pair = &unused;

	if (caller == FP_NONE || callee == FP_NONE ||
	    ((arrow != NULL || callee != 0) &&
	     (pair = fp_call_graph_pair(graph, run->reading, caller, callee)) == NULL)) {
		return false;
	}
	double calls = number_in(member(entry, "ct"));
	bool ok = calls >= 0 && isfinite(calls);
	pair->calls += calls;
	for (uint32_t i = 0; ok && i < graph->cost_count; i++) {
		const cJSON *item = member(entry, run->field_names[i]);
		double value = item != NULL ? number_in(item) : 0;

		ok = isfinite(value);
		pair->total.of[i] += value;
		graph->functions.items[callee].self.of[i] += value;
		graph->functions.items[caller].self.of[i] -= arrow != NULL ? value : 0;
	}
	return ok ||
	       fp_reading_refuse(run->reading, "each entry of an XHProf run needs numbers, as "
	                                       "in \"main()==>f\": {\"ct\": 1, \"wt\": 20}");
}

/* XHProf rounds each pair by itself, so the callees of a quick function can outweigh it. */
static void clip_negative_costs(struct fp_call_graph *graph)
{
	for (uint32_t i = 0; i < graph->cost_count; i++) {
		for (size_t f = 0;
		     f < graph->functions.count && !fp_metrics[graph->metrics[i]].is_signed; f++) {
			double *self = &graph->functions.items[f].self.of[i];

			*self = fmax(*self, 0);
		}
	}
}

static void describe_request(struct fp_reading *reading, const cJSON *meta)
{
	struct fp_profile *profile = &reading->out.profile;
	const cJSON *start = member(meta, "request_ts_micro");
	const char *route = cJSON_GetStringValue(member(meta, "simple_url"));
	double unix_s =
		number_in(member(start, "sec")) + fmax(number_in(member(start, "usec")), 0) / 1e6;

	if (isnan(unix_s)) {
		unix_s = number_in(member(member(meta, "SERVER"), "REQUEST_TIME"));
	}
	if (unix_s > 0 && unix_s < LATEST_UNIX_S) {
		profile->start_unix_us = llround(unix_s * 1e6);
	}
	/* A query string may hold what should not be stored. */
	if (route != NULL) {
		fp_reading_label(reading, "route", (struct fp_slice){route, strcspn(route, "?")});
	}
}

/* XHGui stores whatever it is sent, and passes over entries and runs that have no times. */
static bool is_measured(const cJSON *entry)
{
	return cJSON_IsObject(entry) && member(entry, "wt") != NULL;
}

static bool read_run(struct fp_reading *reading, const cJSON *document, size_t *run_count)
{
	const cJSON *entries = member(document, "profile");
	const cJSON *entry = NULL;
	struct run run = {.reading = reading, .graph.counts_calls = true};

	entries = entries != NULL ? entries : document;

	const cJSON *first = cJSON_IsObject(entries) ? entries->child : NULL;
	while (first != NULL && !is_measured(first)) {
		first = first->next;
	}
	if (first == NULL) {
		return true;
	}
	(*run_count)++;
	for (const struct field *field = fields; field < fields + FP_COUNT_OF(fields); field++) {
		if (member(first, field->name) != NULL) {
			run.field_names[run.graph.cost_count] = field->name;
			run.graph.units[run.graph.cost_count] = field->unit;
			run.graph.metrics[run.graph.cost_count++] = field->metric;
		}
	}

	bool ok = fp_call_graph_start(&run.graph, reading);
	cJSON_ArrayForEach(entry, entries)
	{
		ok = ok && (!is_measured(entry) || read_entry(&run, entry));
	}
	if (ok) {
		clip_negative_costs(&run.graph);
		describe_request(reading, member(document, "meta"));
	}
	ok = ok && fp_call_graph_estimate(&run.graph, reading) && fp_reading_deliver(reading);
	fp_call_graph_finish(&run.graph);
	return ok;
}

static bool is_serialized(struct fp_slice contents)
{
	contents = fp_slice_skip_space(contents);
	return fp_slice_take(&contents, "a:") && fp_slice_contains(contents, ":{s:");
}

bool fp_xhprof_recognises(struct fp_slice contents)
{
	return (is_serialized(contents) || fp_slice_is_json(contents)) &&
	       (fp_slice_contains(contents, "\"" ROOT) || fp_slice_contains(contents, ARROW));
}

bool fp_xhprof_reads(struct fp_reading *reading)
{
	const bool serialized = is_serialized(fp_slice_of_bytes(reading->input.unread));
	size_t run_count = 0;
	bool ok = true;

	reading->merge_set = NULL; /* there may be many runs */
	while (ok && reading->input.unread.size > 0) {
		cJSON *json =
			serialized ? fp_reading_serialized(reading) : fp_reading_json(reading);
		const cJSON *runs = cJSON_IsArray(json) ? json : NULL;
		const cJSON *run = NULL;

		ok = json != NULL && (runs != NULL || read_run(reading, json, &run_count));
		cJSON_ArrayForEach(run, runs)
		{
			ok = ok && read_run(reading, run, &run_count);
		}
		cJSON_Delete(json);
	}
	return ok && (run_count > 0 || fp_reading_refuse(reading, "no XHProf run in it has times"));
}
