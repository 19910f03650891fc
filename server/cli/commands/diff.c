#include <math.h>
#include <stdio.h>
#include <string.h>

#include "server/cli/table.h"

#define STATEMENT_ROWS 10
#define QUIET_ROUTE_ROWS 5 /* the significant ones are all shown */
#define CAUSE_ROWS 3

/* Only what is beyond noise has a colour. Counts and bytes that are not judged are exact. */
static enum fp_style style_of(const cJSON *judged, double change, const char *unit)
{
	const cJSON *significant = cJSON_GetObjectItem(judged, "significant");

	if (cJSON_IsFalse(significant)) {
		return FP_STYLE_DIM;
	}
	if (change == 0 || (!cJSON_IsTrue(significant) && strcmp(unit, "us") == 0)) {
		return FP_STYLE_PLAIN;
	}
	return change > 0 ? FP_STYLE_RED : FP_STYLE_GREEN;
}

static void print_change(const cJSON *judged, const char *name, const char *unit)
{
	double change = fp_field_number(judged, name);

	fp_print(style_of(judged, change, unit), "%10s %c", fp_quantity_change(change, unit).text,
	         fp_field_is_true(judged, "significant") ? '*' : ' ');
}

static void print_causes(const cJSON *causes, const char *lead)
{
	for (int i = 0; i < FP_MIN(cJSON_GetArraySize(causes), CAUSE_ROWS); i++) {
		const cJSON *cause = cJSON_GetArrayItem(causes, i);
		const char *through = fp_field_text(cause, "through");
		bool is_doubtful = cJSON_IsFalse(cJSON_GetObjectItem(cause, "significant"));

		printf("%s", lead);
		print_change(cause, "us_change", "us");
		printf("  %s%s%s%s", is_doubtful ? "probably " : "", *through != '\0' ? "in " : "",
		       through, *through != '\0' ? ", called by " : "in ");
		fp_table_print_frame(FP_STYLE_BOLD, cause);
	}
}

static void print_route(const cJSON *route)
{
	static const char *const figures[] = {"mean", "p50", "p95"};

	for (size_t i = 0; i < FP_COUNT_OF(figures); i++) {
		const cJSON *figure = cJSON_GetObjectItem(route, figures[i]);

		print_change(figure, "change_us", "us");
		printf(" %9s", fp_field_quantity(figure, "after_us", "us").text);
	}
	printf("  %s%s\n", fp_field_text(route, "route"),
	       fp_field_is_true(route, "estimated") ? " (estimated)" : "");
}

static void print_routes(const cJSON *answer)
{
	const cJSON *routes = cJSON_GetObjectItem(answer, "routes");
	const cJSON *route = NULL;
	size_t shown = 0;
	size_t left_out = 0;
	size_t explained = 0;

	cJSON_ArrayForEach(route, routes)
	{
		/* A lone route that can't be judged would only repeat the headline. */
		if (fp_field_number(route, "weight") == 0 ||
		    (cJSON_GetArraySize(routes) == 1 &&
		     cJSON_IsNull(cJSON_GetObjectItem(route, "significant")))) {
			continue;
		}
		if (shown >= QUIET_ROUTE_ROWS && !fp_field_is_true(route, "significant")) {
			left_out++;
			continue;
		}
		if (shown++ == 0) {
			fp_print(FP_STYLE_BOLD, "\n%12s %9s%12s %9s%12s %9s  %s\n", "mean change",
			         "to", "p50 change", "to", "p95 change", "to", "route");
		}
		print_route(route);
		print_causes(cJSON_GetObjectItem(route, "causes"), "  ");
		explained += cJSON_GetArraySize(cJSON_GetObjectItem(route, "causes"));
	}
	if (left_out > 0) {
		fp_print(FP_STYLE_DIM, "%zu more, with no significant change\n", left_out);
	}
	if (explained == 0 && cJSON_GetArraySize(cJSON_GetObjectItem(answer, "causes")) > 0) {
		putchar('\n');
		print_causes(cJSON_GetObjectItem(answer, "causes"), "");
	}
}

static void print_status(const cJSON *row)
{
	if (strcmp(fp_field_text(row, "status"), "both") != 0) {
		fp_print(FP_STYLE_YELLOW, "(%s) ", fp_field_text(row, "status"));
	}
}

static void print_function(const cJSON *row, const char *unit)
{
	double calls = fp_field_number(row, "calls_change");
	double total = fp_field_number(row, "total_change");
	bool is_cause = fp_field_is_true(row, "is_cause");

	print_change(row, "self_change", unit);
	printf(" %10s %10s ", fp_field_quantity(row, "self_before", unit).text,
	       fp_field_quantity(row, "self_after", unit).text);
	fp_print(is_cause ? style_of(NULL, total, "") : FP_STYLE_PLAIN, "%12s",
	         fp_quantity_change(total, unit).text);
	printf(" %8s  ", calls == 0 ? "" : fp_quantity_change(calls, "count").text);
	/* A function that one side never sampled may still have run there. */
	if (!isnan(calls) || fp_field_is_true(row, "significant")) {
		print_status(row);
	}
	fp_table_print_frame(is_cause || fp_field_is_true(row, "significant") ? FP_STYLE_BOLD
	                                                                      : FP_STYLE_PLAIN,
	                     row);
}

static void print_verdict(const cJSON *answer)
{
	double significant = fp_field_number(answer, "significant_count");

	if (isnan(significant)) {
		fp_print(FP_STYLE_DIM,
		         "\nFunctions are not judged: that takes their wall time in five "
		         "requests or more on each side.\n");
	} else if (significant == 0) {
		printf("\nNo function's own time changed by more than noise.\n");
	} else {
		printf("\n* Beyond noise, and large enough to matter: %.0f of %.0f functions.\n",
		       significant, fp_field_number(answer, "function_count"));
	}
}

/* Rows that came by size are shown as regressions first, and then as improvements. */
static void print_functions(const cJSON *answer, bool by_size)
{
	const cJSON *row = NULL;
	size_t shown = 0;

	for (int sign = 1; sign >= (by_size ? -1 : 1); sign -= 2) {
		cJSON_ArrayForEach(row, cJSON_GetObjectItem(answer, "functions"))
		{
			const char *key =
				fp_field_is_true(row, "is_cause") ? "total_change" : "self_change";

			if (by_size && sign * fp_field_number(row, key) <= 0) {
				continue;
			}
			if (shown++ == 0) {
				fp_print(FP_STYLE_BOLD, "\n%12s %10s %10s %12s %8s  %s\n",
				         "self change", "before", "after", "total change", "calls",
				         "function");
			}
			print_function(row, fp_field_text(answer, "unit"));
		}
	}
	if (fp_field_number(answer, "function_count") == 0) {
		return;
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
		print_change(row, "count_change", "count");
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
	double before = fp_field_number(cJSON_GetObjectItem(answer, "before"), "mean");
	double change = fp_field_number(answer, "change");

	for (size_t i = 0; i < FP_COUNT_OF(sides); i++) {
		const cJSON *side = cJSON_GetObjectItem(answer, sides[i]);

		printf("%-6s %10s  %s per request, over ", sides[i],
		       fp_field_quantity(side, "mean", unit).text, fp_field_text(answer, "metric"));
		fp_table_print_size(side);
		putchar('\n');
	}
	enum fp_style style = style_of(answer, change, unit);
	fp_print(style, "change %10s", fp_quantity_change(change, unit).text);
	if (before != 0) {
		fp_print(style, "  %+.1f%%", 100 * change / fabs(before));
	}
	if (cJSON_IsBool(cJSON_GetObjectItem(answer, "significant"))) {
		printf(", %s",
		       fp_field_is_true(answer, "significant") ? "significant" : "not significant");
	}
	putchar('\n');
	if (strcmp(fp_field_text(answer, "metric"), "wall") == 0) {
		print_routes(answer);
	}
	print_functions(answer, fp_argument(arguments, "sort") == NULL);
	print_statements(answer);
	fp_table_print_notes(answer);
}

/* The largest changes either way, and no tree. */
static bool ask_for_a_table(const struct fp_arguments *arguments, struct fp_pipeline *pipeline,
                            struct fp_error *error)
{
	return fp_pipeline_add(pipeline, "nodes", "1", error) &&
	       (fp_argument(arguments, "sort") != NULL ||
	        fp_pipeline_add(pipeline, "sort", "size", error)) &&
	       (fp_argument(arguments, "limit") != NULL ||
	        fp_pipeline_add(pipeline, "limit", FP_DEFAULT_ROWS, error));
}

static bool compare(const struct fp_arguments *arguments, struct fp_pipeline *pipeline,
                    struct fp_error *error)
{
	bool as_json = fp_argument(arguments, "json") != NULL;
	struct fp_operand before = {0};
	struct fp_operand after = {0};
	struct fp_buffer json = {0};

	bool ok = (as_json || ask_for_a_table(arguments, pipeline, error)) &&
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
		"routes. It gives each route's response time and the functions that explain a\n"
		"change in it, and then ranks functions by the change in their own "
		"cost.\n\n" FP_SOURCE_HELP "\n\n"
		"  fleetprof diff release=v1 release=v2\n"
		"  fleetprof diff before.fprof after.fprof --metric calls",
	.options = (const struct fp_option[]){FP_OPTION_JSON, FP_OPTION_SAMPLE_MS, {0}},
	.more_options = fp_analysis_option,
	.reads_profiles = true,
	.uses_server = true,
	.min_operands = 2,
	.max_operands = 2,
	.run = diff,
};
