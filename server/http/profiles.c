/* The list of kept requests. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "server/http/routes.h"
#include "server/store/kept.h"

#define DEFAULT_ROWS 100

static const struct {
	const char *name;
	const char *field; /* the column's name, which `sort` takes too */
} sorts[FP_SORT_COUNT] = {
	[FP_SORT_TIME] = {"time", "time"},
	[FP_SORT_WALL] = {"wall", "wall_us"},
	[FP_SORT_CPU] = {"cpu", "cpu_us"},
	[FP_SORT_PEAK] = {"peak", "peak_bytes"},
	[FP_SORT_RETAINED] = {"retained", "retained_bytes"},
	[FP_SORT_LATENCY] = {"latency", "response_us"},
};

static const struct {
	const char *name;
	enum fp_counter counter;
	double divisor;
} columns[] = {
	{"wall_us", FP_COUNTER_WALL_NS, 1000},
	{"response_us", FP_COUNTER_RESPONSE_NS, 1000},
	{"cpu_us", FP_COUNTER_CPU_NS, 1000},
	{"peak_bytes", FP_COUNTER_PEAK_BYTES, 1},
	{"retained_bytes", FP_COUNTER_RETAINED_BYTES, 1},
};

static void add_failure(cJSON *row, const struct fp_profile *head)
{
	if (head->failure_count == 0) {
		cJSON_AddNullToObject(row, "failure");
		return;
	}
	const struct fp_failure *failure = head->failures;
	cJSON *json = cJSON_AddObjectToObject(row, "failure");

	cJSON_AddStringToObject(json, "kind", fp_failure_kinds[failure->kind].name);
	fp_cjson_add_text(json, "class", failure->class_name);
	fp_cjson_add_text(json, "file", failure->file);
	cJSON_AddNumberToObject(json, "line", failure->line > 0 ? (double)failure->line : NAN);
}

static bool add_row(void *rows, const struct fp_profile *head, bool pinned)
{
	cJSON *row = fp_cjson_append(rows, cJSON_CreateObject());
	char id[FP_ID_TEXT_BYTES];
	char trace_request[24];

	fp_id_format(head->id, id);
	cJSON_AddStringToObject(row, "id", id);
	fp_id_format(head->trace.id, id);
	fp_cjson_add_text(row, "trace_id", fp_trace_has_id(&head->trace) ? id : NULL);
	cJSON_AddStringToObject(row, "kind", fp_kinds[head->kind].name);
	fp_cjson_add_time(row, "time", head->start_unix_us);
	cJSON_AddStringToObject(row, "route",
	                        fp_label_find(head->labels, head->label_count, "route"));
	fp_cjson_add_text(row, "method", head->method);
	/* cJSON prints a NaN as null. */
	cJSON_AddNumberToObject(row, "status",
	                        head->http_status != 0 ? (double)head->http_status : NAN);
	cJSON_AddBoolToObject(row, "failed", head->counters[FP_COUNTER_ERRORS] > 0);
	add_failure(row, head);
	cJSON_AddBoolToObject(row, "pinned", pinned);
	cJSON_AddBoolToObject(row, "deletable", (head->flags & FP_HEAD_DELETABLE) != 0);
	/* An import may be a merge, whose figures are then given as means. */
	const double requests = fmax(head->counters[FP_COUNTER_REQUESTS], 1);
	cJSON_AddNumberToObject(row, "requests", requests);
	for (size_t i = 0; i < FP_COUNT_OF(columns); i++) {
		const enum fp_counter counter = columns[i].counter;
		cJSON_AddNumberToObject(row, columns[i].name,
		                        head->counter_mask & FP_BIT(counter)
		                                ? head->counters[counter] / requests /
		                                          columns[i].divisor
		                                : NAN);
	}
	snprintf(trace_request, sizeof(trace_request), "%016" PRIx64, head->trace_request);
	fp_cjson_add_text(row, "order", head->trace_request != 0 ? trace_request : NULL);
	cJSON *labels = cJSON_AddObjectToObject(row, "labels");
	for (uint32_t i = 0; i < head->label_count; i++) {
		cJSON_AddStringToObject(labels, head->labels[i].key, head->labels[i].value);
	}
	return true;
}

static bool take_page(struct fp_http_call *call, struct fp_page *page)
{
	const char *sort = fp_http_call_take(call, "sort", "time");
	int64_t limit = DEFAULT_ROWS;
	int64_t offset = 0;

	if (!fp_http_call_take_integer(call, "limit", 1, FP_MAX_PAGE_ROWS, &limit) ||
	    !fp_http_call_take_integer(call, "offset", 0, FP_MAX_PAGE_END - limit, &offset)) {
		return false;
	}
	*page = (struct fp_page){.limit = (uint32_t)limit, .offset = (uint32_t)offset};
	for (; page->sort < FP_SORT_COUNT; page->sort++) {
		if (strcmp(sort, sorts[page->sort].name) == 0 ||
		    strcmp(sort, sorts[page->sort].field) == 0) {
			return true;
		}
	}
	return fp_fail_as(&call->error, FP_FAULT_INPUT,
	                  "sort must be time, latency, wall, cpu, peak or retained, not \"%s\"",
	                  sort);
}

bool fp_route_profiles(struct fp_http_call *call)
{
	struct fp_selection selection;
	struct fp_page page;

	if (!take_page(call, &page) || !fp_http_call_selection(call, &selection)) {
		return false;
	}
	call->json = cJSON_CreateObject();
	cJSON *rows = cJSON_AddArrayToObject(call->json, "profiles");
	if (!fp_query_requests(call->store, &selection, &page, add_row, rows, &call->error)) {
		return false;
	}
	cJSON_AddBoolToObject(call->json, "more", page.more);
	cJSON_AddNumberToObject(call->json, "next_offset",
	                        page.more ? (double)(page.offset + page.limit) : NAN);
	struct fp_notes notes = {.empty = page.offset == 0 && cJSON_GetArrayItem(rows, 0) == NULL};
	fp_selection_range(&selection, &notes.from_unix_us, &notes.to_unix_us);
	return fp_http_call_explain(call, &selection, &notes, call->json, "");
}
