/* Each report as a table. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "server/cli/table.h"

#define DEEPEST_INDENT 40

/* Memory is a net change, whose parts can be many times their sum, so it has no shares. */
static struct fp_short_text percent(const cJSON *answer, double share)
{
	struct fp_short_text text = {"-"};

	if (isfinite(share) && strcmp(fp_field_text(answer, "metric"), "memory") != 0) {
		(void)snprintf(text.text, sizeof(text.text), "%.1f%%", 100 * share);
	}
	return text;
}

static void print_cost_heading(void)
{
	fp_print(FP_STYLE_BOLD, "%10s %7s %10s %7s %9s  %s\n", "self", "", "total", "", "calls",
	         "function");
}

static void print_costs(const cJSON *answer, double self, double total, double calls)
{
	const char *unit = fp_field_text(answer, "unit");
	double sum = fp_field_number(answer, "sum");

	printf("%10s %7s %10s %7s %9s  ", fp_quantity(self, unit).text,
	       percent(answer, self / sum).text, fp_quantity(total, unit).text,
	       percent(answer, total / sum).text, fp_quantity(calls, "count").text);
}

static void print_function(const cJSON *answer, const cJSON *row)
{
	print_costs(answer, fp_field_number(row, "self"), fp_field_number(row, "total"),
	            fp_field_number(row, "calls"));
	fp_table_print_frame(FP_STYLE_PLAIN, row);
}

static void print_list(const cJSON *answer, const cJSON *rows)
{
	const cJSON *row = NULL;

	print_cost_heading();
	cJSON_ArrayForEach(row, rows)
	{
		print_function(answer, row);
	}
}

void fp_table_print_rest(double count, const cJSON *shown, const char *option)
{
	if (count > cJSON_GetArraySize(shown)) {
		fp_print(FP_STYLE_DIM, "and %.0f more; see %s\n", count - cJSON_GetArraySize(shown),
		         option);
	}
}

static void print_functions(const cJSON *answer)
{
	const cJSON *rows = cJSON_GetObjectItem(answer, "functions");

	print_list(answer, rows);
	fp_table_print_rest(fp_field_number(answer, "function_count"), rows, "--limit");
}

static void print_path(const cJSON *answer)
{
	print_list(answer, cJSON_GetObjectItem(answer, "path"));
}

static void print_callers(const cJSON *answer)
{
	static const char *const lists[] = {"callers", "callees"};
	const cJSON *function = cJSON_GetObjectItem(answer, "function");
	const cJSON *row = NULL;

	print_cost_heading();
	print_function(answer, function);
	for (size_t i = 0; i < FP_COUNT_OF(lists); i++) {
		fp_print(FP_STYLE_BOLD, "\n%29s %7s %9s  %s\n", "total", "of it", "calls",
		         lists[i]);
		cJSON_ArrayForEach(row, cJSON_GetObjectItem(answer, lists[i]))
		{
			printf("%29s %7s %9s  ",
			       fp_field_quantity(row, "total", fp_field_text(answer, "unit")).text,
			       percent(answer, fp_field_number(row, "share")).text,
			       fp_field_quantity(row, "calls", "count").text);
			fp_table_print_frame(FP_STYLE_PLAIN, row);
		}
	}
}

/* Steps through one of an answer's columns. */
static double take_number(const cJSON **cell)
{
	double number = cJSON_GetNumberValue(*cell);

	*cell = *cell != NULL ? (*cell)->next : NULL;
	return number;
}

static const cJSON *first_cell(const cJSON *object, const char *column)
{
	return cJSON_GetArrayItem(cJSON_GetObjectItem(object, column), 0);
}

struct frames {
	const cJSON **list;
	int count;
};

/* cJSON's arrays are lists, so an answer's frames are indexed once. The caller frees the list. */
static struct frames index_frames(const cJSON *answer)
{
	const cJSON *array = cJSON_GetObjectItem(answer, "frames");
	struct frames frames = {cJSON_malloc((cJSON_GetArraySize(array) + 1) * sizeof(void *)), 0};

	for (const cJSON *frame = first_cell(answer, "frames");
	     frames.list != NULL && frame != NULL; frame = frame->next) {
		frames.list[frames.count++] = frame;
	}
	return frames;
}

static void print_indented(struct frames frames, double depth, double frame)
{
	printf("%*s", (int)fmin(depth, DEEPEST_INDENT), "");
	fp_table_print_frame(FP_STYLE_PLAIN,
	                     frame >= 0 && frame < frames.count ? frames.list[(int)frame] : NULL);
}

static void print_flame(const cJSON *answer)
{
	const cJSON *parents = cJSON_GetObjectItem(answer, "parent");
	const cJSON *parent = first_cell(answer, "parent");
	const cJSON *frame = first_cell(answer, "frame");
	const cJSON *self = first_cell(answer, "self");
	const cJSON *total = first_cell(answer, "total");
	const cJSON *calls = first_cell(answer, "calls");
	struct frames frames = index_frames(answer);
	int count = cJSON_GetArraySize(parents);
	int *depths = cJSON_malloc(((size_t)count + 1) * sizeof(*depths));

	print_cost_heading();
	for (int node = 0; depths != NULL && node < count; node++) {
		double above = take_number(&parent);

		depths[node] = above >= 0 && above < node ? depths[(int)above] + 1 : 0;
		print_costs(answer, take_number(&self), take_number(&total), take_number(&calls));
		print_indented(frames, depths[node], take_number(&frame));
	}
	fp_table_print_rest(fp_field_number(answer, "node_count"), parents, "--nodes");
	cJSON_free(depths);
	cJSON_free((void *)frames.list);
}

static void print_spans(const cJSON *answer)
{
	const cJSON *rows = cJSON_GetObjectItem(answer, "spans");
	const cJSON *row = NULL;

	fp_print(FP_STYLE_BOLD, "%10s %9s  %-9s  %s\n", "total", "count", "kind", "statement");
	cJSON_ArrayForEach(row, rows)
	{
		printf("%10s %9s  %-9s  %s\n%33s", fp_field_quantity(row, "total_us", "us").text,
		       fp_field_quantity(row, "count", "count").text, fp_field_text(row, "kind"),
		       fp_field_text(row, "text"), "");
		if (fp_field_is_true(row, "n_plus_one")) {
			fp_print(FP_STYLE_RED, "N+1, %.0f times in a request, ",
			         fp_field_number(row, "most_in_request"));
		}
		fp_print(FP_STYLE_DIM, "from %s", fp_field_text(row, "caller"));
		if (fp_field_is_true(row, "has_call_line")) {
			fp_print(FP_STYLE_DIM, " at %s:%.0f", fp_field_text(row, "caller_file"),
			         fp_field_number(row, "caller_line"));
		}
		printf("\n");
	}
	fp_table_print_rest(fp_field_number(answer, "span_count"), rows, "--limit");
}

static void print_timeline(const cJSON *answer)
{
	const cJSON *calls = cJSON_GetObjectItem(answer, "calls");
	const cJSON *start = first_cell(calls, "start_us");
	const cJSON *wall = first_cell(calls, "wall_us");
	const cJSON *depth = first_cell(calls, "depth");
	const cJSON *frame = first_cell(calls, "frame");
	const cJSON *span = first_cell(answer, "spans");
	struct frames frames = index_frames(answer);

	fp_print(FP_STYLE_BOLD, "%10s %10s  %s\n", "start", "wall", "call or span");
	while (start != NULL || span != NULL) {
		if (start != NULL && !(fp_field_number(span, "start_us") < start->valuedouble)) {
			printf("%10s %10s  ", fp_quantity(take_number(&start), "us").text,
			       fp_quantity(take_number(&wall), "us").text);
			print_indented(frames, take_number(&depth), take_number(&frame));
		} else {
			fp_print(FP_STYLE_YELLOW, "%10s %10s  %s: %s\n",
			         fp_field_quantity(span, "start_us", "us").text,
			         fp_field_quantity(span, "wall_us", "us").text,
			         fp_field_text(span, "kind"), fp_field_text(span, "text"));
			span = span->next;
		}
	}
	cJSON_free((void *)frames.list);
}

static const struct table {
	const char *report;
	void (*print)(const cJSON *answer);
} tables[] = {
	{"functions", print_functions},
	{"callers", print_callers},
	{"path", print_path},
	{"flame", print_flame},
	{"spans", print_spans},
	{"timeline", print_timeline},
	{"holders", fp_table_print_holders},
	{"classes", fp_table_print_classes},
	{"lines", fp_table_print_lines},
};

static const struct table *find_table(const char *report)
{
	for (size_t i = 0; i < FP_COUNT_OF(tables); i++) {
		if (strcmp(tables[i].report, report) == 0) {
			return &tables[i];
		}
	}
	return NULL;
}

static void print_heading(const cJSON *answer)
{
	const cJSON *counters = cJSON_GetObjectItem(answer, "counters");
	const char *unit = fp_field_text(answer, "unit");
	double requests = fp_field_number(answer, "requests");
	double sum = fp_field_number(answer, "sum");
	double peak_bytes = fp_field_number(counters, "peak_bytes") / requests;

	fp_table_print_size(answer);
	/* With no sample the tree is empty, but the requests were still timed. */
	if (fp_field_number(answer, "samples") == 0 && strcmp(unit, "us") == 0) {
		bool is_cpu = strcmp(fp_field_text(answer, "metric"), "cpu") == 0;

		sum = fp_field_number(counters, is_cpu ? "cpu_us" : "wall_us");
	}
	printf("; %s %s", fp_field_text(answer, "metric"), fp_quantity(sum, unit).text);
	if (requests > 1) {
		printf(", or %s each", fp_quantity(sum / requests, unit).text);
	}
	if (isfinite(peak_bytes)) {
		printf("; %speak memory %s", requests > 1 ? "mean " : "",
		       fp_quantity(peak_bytes, "bytes").text);
	}
	printf("\n\n");
}

/* A table is short unless the user's own options, which come later, say otherwise. */
static bool shorten(struct fp_pipeline *shorter, const struct fp_pipeline *pipeline,
                    struct fp_error *error)
{
	bool ok = fp_pipeline_add(shorter, "limit", FP_DEFAULT_ROWS, error) &&
	          fp_pipeline_add(shorter, "nodes", "60", error);
	for (uint32_t i = 0; ok && i < pipeline->option_count; i++) {
		ok = fp_pipeline_add(shorter, pipeline->options[i].key, pipeline->options[i].value,
		                     error);
	}
	return ok;
}

bool fp_table_report(struct fp_operand *operand, const struct fp_pipeline *pipeline,
                     const char *report_name, bool as_json, struct fp_error *error)
{
	const char *name = report_name != NULL ? report_name : "functions";
	const struct fp_report *report = fp_report_find(name, error);
	const struct table *table = as_json ? NULL : find_table(name);
	struct fp_pipeline shorter = {0};
	struct fp_buffer json = {0};
	cJSON *answer = NULL;

	if (report != NULL && (table == NULL || shorten(&shorter, pipeline, error)) &&
	    fp_operand_report(operand, table != NULL ? &shorter : pipeline, report, &json, error)) {
		fp_progress("%s", "");
		answer = fp_table_parse(&json, table == NULL, error);
	}

	bool ok = answer != NULL;
	if (fp_field_is_true(answer, "empty") ||
	    cJSON_IsNull(cJSON_GetObjectItem(answer, "function"))) {
		ok = fp_table_fail_with_notes(answer, error);
	}
	if (ok && table != NULL && report_name == NULL &&
	    strcmp(fp_field_text(answer, "kind"), "heap") == 0) {
		ok = fp_table_report(operand, pipeline, "holders", false, error);
	} else if (ok && table != NULL) {
		print_heading(answer);
		table->print(answer);
		fp_table_print_notes(answer);
		ok = fp_cjson_check(error);
	}
	cJSON_Delete(answer);
	fp_buffer_finish(&json);
	fp_pipeline_finish(&shorter);
	return ok;
}
