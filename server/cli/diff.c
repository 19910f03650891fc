#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "server/cli/table.h"

#define STATEMENT_ROWS 10

static int larger_first(const void *left, const void *right)
{
	double a = *(const double *)left;
	double b = *(const double *)right;

	return (a < b) - (a > b);
}

/* The size of the `most`th largest change, up or down. */
static double least_shown(const cJSON *rows, const char *field, size_t most)
{
	size_t count = 0;
	double *sizes = calloc((size_t)cJSON_GetArraySize(rows) + 1, sizeof(*sizes));
	const cJSON *row = NULL;

	if (sizes == NULL) {
		return 0;
	}
	cJSON_ArrayForEach(row, rows)
	{
		sizes[count++] = fabs(fp_field_number(row, field));
	}
	qsort(sizes, count, sizeof(*sizes), larger_first);

	double least = most > 0 && most < count ? sizes[most - 1] : 0;
	free(sizes);
	return least;
}

static enum fp_style style_of(double change)
{
	return change > 0 ? FP_STYLE_RED : FP_STYLE_GREEN;
}

static void print_status(const cJSON *row)
{
	if (strcmp(fp_field_text(row, "status"), "both") != 0) {
		fp_print(FP_STYLE_YELLOW, "(%s) ", fp_field_text(row, "status"));
	}
}

static void print_function(const cJSON *row, const char *unit)
{
	double change = fp_field_number(row, "self_change");
	double calls = fp_field_number(row, "calls_change");
	bool is_significant = fp_field_is_true(row, "significant");
	bool is_noise = cJSON_IsFalse(cJSON_GetObjectItem(row, "significant"));

	fp_print(is_noise ? FP_STYLE_DIM : style_of(change), "%10s %c",
	         fp_quantity_change(change, unit).text, is_significant ? '*' : ' ');
	printf(" %10s %10s %12s %8s  ", fp_field_quantity(row, "self_before", unit).text,
	       fp_field_quantity(row, "self_after", unit).text,
	       fp_quantity_change(fp_field_number(row, "total_change"), unit).text,
	       calls == 0 ? "" : fp_quantity_change(calls, "count").text);
	print_status(row);
	fp_table_print_frame(is_significant ? FP_STYLE_BOLD : FP_STYLE_PLAIN, row);
}

static void print_verdict(const cJSON *answer)
{
	const cJSON *rows = cJSON_GetObjectItem(answer, "functions");
	const cJSON *row = NULL;
	int significant = 0;

	cJSON_ArrayForEach(row, rows)
	{
		significant += fp_field_is_true(row, "significant");
	}
	if (cJSON_IsNull(cJSON_GetObjectItem(cJSON_GetArrayItem(rows, 0), "significant"))) {
		fp_print(FP_STYLE_DIM, "\nNoise is not estimated: that takes wall time, and five "
		                       "requests or more on each side.\n");
	} else if (significant == 0) {
		printf("\nNo change is significant.\n");
	} else {
		printf("\n* Beyond noise, and large enough to matter: %d of %d functions.\n",
		       significant, cJSON_GetArraySize(rows));
	}
}

/* The significant changes and the largest either way, with the worst regression first. */
static void print_functions(const cJSON *answer, const char *field, size_t most)
{
	const cJSON *rows = cJSON_GetObjectItem(answer, "functions");
	const cJSON *row = NULL;
	double least = least_shown(rows, field, most);
	size_t shown = 0;

	cJSON_ArrayForEach(row, rows)
	{
		double size = fabs(fp_field_number(row, field));
		bool is_large = size > least || (size == least && shown < most);

		if (size == 0 || !(is_large || fp_field_is_true(row, "significant"))) {
			continue;
		}
		if (shown++ == 0) {
			fp_print(FP_STYLE_BOLD, "\n%12s %10s %10s %12s %8s  %s\n", "self change",
			         "before", "after", "total change", "calls", "function");
		}
		print_function(row, fp_field_text(answer, "unit"));
	}
	if (shown == 0) {
		printf("\nNo function changed.\n");
	} else {
		print_verdict(answer);
	}
}

/* Times always differ a little, so only statements that run more or less often are listed. */
static void print_statements(const cJSON *answer)
{
	const cJSON *row = NULL;
	size_t shown = 0;

	cJSON_ArrayForEach(row, cJSON_GetObjectItem(answer, "spans"))
	{
		double change = fp_field_number(row, "count_change");

		if (fabs(change) < 0.5 || shown == STATEMENT_ROWS) {
			continue;
		}
		if (shown++ == 0) {
			fp_print(FP_STYLE_BOLD, "\n%12s %10s %10s %12s  %s\n", "count change",
			         "before", "after", "time change", "statement");
		}
		fp_print(style_of(change), "%10s  ", fp_quantity_change(change, "count").text);
		printf(" %10s %10s %12s  ", fp_field_quantity(row, "count_before", "count").text,
		       fp_field_quantity(row, "count_after", "count").text,
		       fp_quantity_change(fp_field_number(row, "total_us_change"), "us").text);
		print_status(row);
		fp_print(FP_STYLE_RED, "%s", fp_field_is_true(row, "n_plus_one") ? "(N+1) " : "");
		printf("%s", fp_field_text(row, "text"));
		fp_print(FP_STYLE_DIM, "  from %s\n", fp_field_text(row, "caller"));
	}
}

static void print_diff(const cJSON *answer, const struct fp_arguments *arguments)
{
	static const char *const sides[] = {"before", "after"};
	const char *unit = fp_field_text(answer, "unit");
	const char *limit = fp_argument(arguments, "limit");
	const char *sort = fp_argument(arguments, "sort");
	double before = fp_field_number(cJSON_GetObjectItem(answer, "before"), "mean");
	double change = fp_field_number(answer, "change");

	for (size_t i = 0; i < FP_COUNT_OF(sides); i++) {
		const cJSON *side = cJSON_GetObjectItem(answer, sides[i]);

		printf("%-6s %10s  %s per request, over ", sides[i],
		       fp_field_quantity(side, "mean", unit).text, fp_field_text(answer, "metric"));
		fp_table_print_size(side);
		putchar('\n');
	}
	fp_print(FP_STYLE_BOLD, "change %10s", fp_quantity_change(change, unit).text);
	if (before != 0) {
		fp_print(FP_STYLE_BOLD, "  %+.1f%%", 100 * change / fabs(before));
	}
	putchar('\n');
	print_functions(answer,
	                sort != NULL && strcmp(sort, "total") == 0 ? "total_change" : "self_change",
	                limit != NULL ? strtoul(limit, NULL, 10) : FP_DEFAULT_ROWS);
	print_statements(answer);
	fp_table_print_notes(answer);
}

static bool compare(const struct fp_arguments *arguments, struct fp_pipeline *pipeline,
                    struct fp_error *error)
{
	bool as_json = fp_argument(arguments, "json") != NULL;
	struct fp_operand before = {0};
	struct fp_operand after = {0};
	struct fp_buffer json = {0};

	/* The table shows both ends of the list, and no tree. */
	if (!as_json) {
		fp_pipeline_remove(pipeline, "limit");
	}

	bool ok = (as_json || fp_pipeline_add(pipeline, "nodes", "1", error)) &&
	          fp_operand_init(&before, arguments, arguments->operands[0], error) &&
	          fp_operand_init(&after, arguments, arguments->operands[1], error);
	if (ok) {
		fp_progress("Comparing...");
		ok = fp_operand_diff(&before, &after, pipeline, &json, error);
		fp_progress("%s", "");
	}

	cJSON *answer = ok ? fp_table_parse(&json, as_json, error) : NULL;
	ok = answer != NULL &&
	     (!fp_field_is_true(answer, "empty") || fp_table_fail_with_notes(answer, error));
	if (ok && !as_json) {
		print_diff(answer, arguments);
	}
	cJSON_Delete(answer);
	fp_buffer_finish(&json);
	fp_operand_finish(&before);
	fp_operand_finish(&after);
	return ok;
}

static int diff(const struct fp_arguments *arguments, struct fp_error *error)
{
	struct fp_pipeline pipeline = {0};
	int status = FP_EXIT_USAGE;

	if (fp_analysis_pipeline(arguments, &pipeline, error)) {
		status = compare(arguments, &pipeline, error) ? 0 : FP_EXIT_FAILED;
	}
	fp_pipeline_finish(&pipeline);
	return status;
}

const struct fp_command fp_command_diff = {
	.name = "diff",
	.operands = "BEFORE AFTER",
	.summary = "show what got slower or faster between two sources",
	.details =
		"It compares the cost of one request, with both sides weighted to the same mix of\n"
		"routes, and ranks functions by the change in their own cost.\n\n" FP_SOURCE_HELP
		"\n\n"
		"  fleetprof diff release=v1 release=v2\n"
		"  fleetprof diff before.fprof after.fprof --metric calls",
	.options = (const struct fp_option[]){FP_OPTION_JSON, FP_OPTION_SAMPLE_MS, {0}},
	.more_options = fp_analysis_option,
	.uses_server = true,
	.min_operands = 2,
	.max_operands = 2,
	.run = diff,
};
