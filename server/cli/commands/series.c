#include <math.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "server/base/units.h"
#include "server/cli/table.h"

#define BAR_WIDTH 24
#define COLUMN_COUNT 4

/* The second is drawn as a bar. With no unit, it has the answer's. */
static const struct column {
	const char *name, *field, *unit;
} count_columns[COLUMN_COUNT] = {{"requests", "requests", "count"},
                                 {"p50", "p50_us", "us"},
                                 {"p95", "p95_us", "us"},
                                 {"errors", "errors", "count"}},
  cost_columns[COLUMN_COUNT] = {{"requests", "requests", "count"},
                                {"total", "mean_total", NULL},
                                {"self", "mean_self", NULL},
                                {"calls", "mean_calls", "count"}};

static double value_at(const cJSON *object, const char *field, int step)
{
	return cJSON_GetNumberValue(cJSON_GetArrayItem(cJSON_GetObjectItem(object, field), step));
}

static void print_time(double unix_s, bool with_seconds)
{
	const time_t moment = (time_t)unix_s;
	struct tm parts;
	char text[32] = "";

	if (localtime_r(&moment, &parts) == NULL ||
	    strftime(text, sizeof(text), with_seconds ? "%b %e %H:%M:%S" : "%b %e %H:%M", &parts) ==
	            0) {
		*text = '\0';
	}
	printf("%-15s", text);
}

static void print_releases(const cJSON *answer, double from_s, double to_s)
{
	const cJSON *release = NULL;

	cJSON_ArrayForEach(release, cJSON_GetObjectItem(answer, "releases"))
	{
		struct tm parts = {0};
		if (strptime(fp_field_text(release, "began"), "%Y-%m-%dT%H:%M:%S", &parts) ==
		    NULL) {
			continue;
		}
		const double began_s = (double)timegm(&parts);
		if (began_s >= from_s && began_s < to_s) {
			fp_print(FP_STYLE_YELLOW, "  release %s",
			         fp_field_text(release, "release"));
		}
	}
}

static void print_series(const cJSON *answer)
{
	const cJSON *cost = cJSON_GetObjectItem(answer, "cost");
	const cJSON *figures = cost != NULL ? cost : answer;
	const struct column *columns = cost != NULL ? cost_columns : count_columns;
	const int count = cJSON_GetArraySize(cJSON_GetObjectItem(answer, "time"));
	const double step_s = fp_field_number(answer, "step_s");
	double most = 0;

	if (*fp_field_text(cost, "name") != '\0') {
		printf("%s, in the mean request\n\n", fp_field_text(cost, "name"));
	}
	fp_print(FP_STYLE_BOLD, "%-15s", "time");
	for (size_t i = 0; i < COLUMN_COUNT; i++) {
		fp_print(FP_STYLE_BOLD, " %9s", columns[i].name);
	}
	putchar('\n');
	for (int step = 0; step < count; step++) {
		most = fmax(most, value_at(figures, columns[1].field, step));
	}
	for (int step = 0; step < count; step++) {
		const double start_s = value_at(answer, "time", step);
		const double share = fmax(value_at(figures, columns[1].field, step) / most, 0);

		print_time(start_s, step_s < 60);
		for (size_t i = 0; i < COLUMN_COUNT; i++) {
			const char *unit = columns[i].unit != NULL ? columns[i].unit
			                                           : fp_field_text(cost, "unit");
			printf(" %9s",
			       fp_quantity(value_at(figures, columns[i].field, step), unit).text);
		}
		printf("  ");
		for (long i = lround(share * BAR_WIDTH); i > 0; i--) {
			fp_print(FP_STYLE_DIM, "█");
		}
		if (value_at(cost, "margin", step) > 0) {
			printf("  ±%s", fp_quantity(value_at(cost, "margin", step),
			                            fp_field_text(cost, "unit"))
			                        .text);
		}
		if (value_at(answer, "covered_s", step) < step_s) {
			fp_print(FP_STYLE_DIM, "  (part of a step)");
		}
		print_releases(answer, start_s, start_s + step_s);
		putchar('\n');
	}
}

static int series(const struct fp_arguments *arguments, struct fp_error *error)
{
	struct fp_buffer target = {0};

	fp_write_text(&target, "/api/series");
	fp_remote_write_parameter(&target, "fit", "1");
	fp_client_write_options(&target, arguments);
	fp_client_write_selection(&target, arguments);
	return fp_table_show_list(arguments, fp_client_ask_once(arguments, NULL, &target, error),
	                          print_series, error);
}

const struct fp_command fp_command_series = {
	.name = "series",
	.operands = "[SELECTION]",
	.summary = "show latency, or one function's or query's cost, over time",
	.details = "With no selection, it is the last hour. Each release is named in the step\n"
		   "where it began. Times are local.\n"
		   "\n"
		   "  fleetprof series route=/cart from=-1d --function 'App\\Cart::total'\n"
		   "  fleetprof series from=-7d --span 'SELECT * FROM carts WHERE id = ?'\n",
	.options =
		(const struct fp_option[]){
			{"function", "NAME", .help = "show this function's cost"},
			{"span", "TEXT",
                         .help = "show the cost of the query or call with this text"},
			{"caller", "NAME", .help = "only where this function makes that call"},
			{"metric", "NAME",
                         .help = "a function's cost in another metric, such as cpu"},
			{"steps", "N", "about how many rows, at most", .fallback = "30"},
			FP_OPTION_JSON,
			{0},
		},
	.uses_server = true,
	.max_operands = FP_ANY_NUMBER,
	.run = series,
};
