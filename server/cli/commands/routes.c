#include <math.h>
#include <stdio.h>
#include <string.h>

#include "proto/array.h"
#include "server/base/units.h"
#include "server/cli/table.h"

#define SORTS "total|requests|errors|p50|p95|p99|mean|wall|cpu|peak"

static const struct column {
	const char *name, *field, *unit;
} columns[] = {
	{"total", "total_us", "us"},   {"requests", "requests", "count"},
	{"errors", "errors", "count"}, {"p50", "p50_us", "us"},
	{"p95", "p95_us", "us"},       {"p99", "p99_us", "us"},
	{"mean", "mean_us", "us"},     {"wall", "mean_wall_us", "us"},
	{"cpu", "mean_cpu_us", "us"},  {"peak", "mean_peak_bytes", "bytes"},
};

struct ranked {
	cJSON *row;
	double value;
};

static int largest_first(const void *left, const void *right)
{
	const struct ranked *a = left;
	const struct ranked *b = right;

	return a->value != b->value
	               ? (a->value < b->value ? 1 : -1)
	               : strcmp(fp_field_text(a->row, "route"), fp_field_text(b->row, "route"));
}

/* Leaves in `rows` the first `limit` by a field, in that order. */
static bool rank(cJSON *rows, const char *field, size_t limit, struct fp_error *error)
{
	FP_ARRAY(struct ranked) ranks = {0};

	for (cJSON *row = cJSON_GetArrayItem(rows, 0); row != NULL; row = row->next) {
		fp_array_add(&ranks, (struct ranked){row, fmax(fp_field_number(row, field), -1)});
	}
	fp_array_sort(&ranks, largest_first);
	for (size_t i = 0; i < ranks.count; i++) {
		cJSON *row = cJSON_DetachItemViaPointer(rows, ranks.items[i].row);
		if (i < limit) {
			cJSON_AddItemToArray(rows, row);
		} else {
			cJSON_Delete(row);
		}
	}
	const bool ok = !ranks.failed || fp_fail(error, "out of memory");
	fp_array_finish(&ranks);
	return ok;
}

/* Under each row of an estimate. */
static void print_margins(const cJSON *margins)
{
	for (size_t i = 0; i < FP_COUNT_OF(columns); i++) {
		const bool has_margin = !isnan(fp_field_number(margins, columns[i].field));
		const struct fp_short_text margin =
			fp_field_quantity(margins, columns[i].field, columns[i].unit);
		const int padding = FP_MAX(7 - (int)strlen(margin.text), 0);
		if (has_margin) {
			fp_print(FP_STYLE_DIM, "%*s±%s ", padding, "", margin.text);
		} else {
			printf("%8s ", "");
		}
	}
	puts(" (estimated)");
}

static void print_routes(const cJSON *answer)
{
	const cJSON *rows = cJSON_GetObjectItem(answer, "routes");
	const double more = fp_field_number(answer, "route_count") - cJSON_GetArraySize(rows);
	const cJSON *row = NULL;

	for (size_t i = 0; i < FP_COUNT_OF(columns); i++) {
		fp_print(FP_STYLE_BOLD, "%8s ", columns[i].name);
	}
	fp_print(FP_STYLE_BOLD, " route\n");
	cJSON_ArrayForEach(row, rows)
	{
		for (size_t i = 0; i < FP_COUNT_OF(columns); i++) {
			printf("%8s ",
			       fp_field_quantity(row, columns[i].field, columns[i].unit).text);
		}
		printf(" %s\n", fp_field_text(row, "route"));
		if (cJSON_HasObjectItem(row, "margins")) {
			print_margins(cJSON_GetObjectItem(row, "margins"));
		}
	}
	if (more > 0) {
		fp_print(FP_STYLE_DIM, "and %.0f more; see --limit\n", more);
	}
}

static const struct column *find_column(const char *name, struct fp_error *error)
{
	for (size_t i = 0; i < FP_COUNT_OF(columns); i++) {
		if (strcmp(name, columns[i].name) == 0) {
			return &columns[i];
		}
	}
	fp_fail(error, "--sort must be one of " SORTS ", not \"%s\"", name);
	return NULL;
}

static int routes(const struct fp_arguments *arguments, struct fp_error *error)
{
	const struct column *sort = find_column(fp_argument(arguments, "sort"), error);
	const char *limit_text = fp_argument(arguments, "limit");
	struct fp_buffer target = {0};
	int64_t limit = INT32_MAX;

	if (limit_text == NULL && fp_argument(arguments, "json") == NULL) {
		limit_text = FP_DEFAULT_ROWS;
	}
	if (sort == NULL || (limit_text != NULL && !fp_parse_integer("--limit", limit_text, 1,
	                                                             INT32_MAX, &limit, error))) {
		return FP_EXIT_USAGE;
	}
	fp_write_text(&target, "/api/routes");
	fp_client_write_selection(&target, arguments);
	cJSON *answer = fp_client_ask_once(arguments, NULL, &target, error);
	if (!rank(cJSON_GetObjectItem(answer, "routes"), sort->field, (size_t)limit, error)) {
		cJSON_Delete(answer);
		return FP_EXIT_FAILED;
	}
	return fp_table_show_list(arguments, answer, print_routes, error);
}

const struct fp_command fp_command_routes = {
	.name = "routes",
	.operands = "[SELECTION]",
	.summary = "list the routes, with their counts and latencies",
	.details = "With no selection, it is the last hour. wall, cpu and peak are means of a\n"
		   "request. wall includes what ran after the response; the other times don't.\n"
		   "\n"
		   "  fleetprof routes app=shop from=-1d --sort p95\n",
	.options =
		(const struct fp_option[]){
			{"sort", SORTS, "largest first", .fallback = "total"},
			{"limit", "N", .help = "how many to show; a table has " FP_DEFAULT_ROWS},
			FP_OPTION_JSON,
			{0},
		},
	.uses_server = true,
	.max_operands = FP_ANY_NUMBER,
	.run = routes,
};
