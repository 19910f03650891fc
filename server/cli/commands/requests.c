#include <math.h>
#include <stdio.h>

#include "server/analysis/view.h"
#include "server/cli/table.h"

static void print_request(const cJSON *row)
{
	const char *method = fp_field_text(row, "method");
	const bool failed = fp_field_is_true(row, "failed");

	printf("%s  %.19sZ  %-6s %8s %8s %8s %8s ", fp_field_text(row, "id"),
	       fp_field_text(row, "time"), fp_field_text(row, "kind"),
	       fp_field_quantity(row, "response_us", "us").text,
	       fp_field_quantity(row, "wall_us", "us").text,
	       fp_field_quantity(row, "cpu_us", "us").text,
	       fp_field_quantity(row, "peak_bytes", "bytes").text);
	fp_print(failed ? FP_STYLE_RED : FP_STYLE_PLAIN, "%6s",
	         fp_field_quantity(row, "status", "count").text);
	printf("  %s%s%s", method, *method != '\0' ? " " : "", fp_field_text(row, "route"));
	if (failed) {
		const cJSON *failure = cJSON_GetObjectItem(row, "failure");
		const char *class = fp_field_text(failure, "class");
		const char *cause = *class != '\0' ? class : fp_field_text(failure, "kind");
		fp_print(FP_STYLE_RED, "  (failed%s%s)", *cause != '\0' ? ": " : "", cause);
	}
	puts(fp_field_is_true(row, "pinned") ? "  (pinned)" : "");
}

static void print_requests(const cJSON *answer)
{
	const double next_offset = fp_field_number(answer, "next_offset");
	const cJSON *row = NULL;

	fp_print(FP_STYLE_BOLD, "%-32s  %-20s  %-6s %8s %8s %8s %8s %6s  %s\n", "id", "time",
	         "kind", "latency", "wall", "cpu", "peak", "status", "route");
	cJSON_ArrayForEach(row, cJSON_GetObjectItem(answer, "profiles"))
	{
		print_request(row);
	}
	if (!isnan(next_offset)) {
		fp_print(FP_STYLE_DIM, "and more; see --limit, or --offset %.0f\n", next_offset);
	}
}

/* Without this, the list would pass for all the requests. */
static void note_part(const struct fp_arguments *arguments, cJSON *answer)
{
	const int kept = cJSON_GetArraySize(cJSON_GetObjectItem(answer, "profiles"));
	struct fp_buffer target = {0};
	struct fp_error ignored = {0};

	if (kept == 0 || fp_field_is_true(answer, "more") ||
	    fp_argument(arguments, "offset") != NULL || fp_argument(arguments, "json") != NULL) {
		return;
	}
	fp_write_text(&target, "/api/histogram");
	fp_client_write_selection(&target, arguments);
	cJSON *all = fp_client_ask_once(arguments, NULL, &target, &ignored);
	const double count = fp_field_number(all, "requests");
	if (count > kept) {
		fp_answer_note(answer, "These are %d of %s%.0f requests. Only some are kept whole.",
		               kept,
		               cJSON_IsObject(cJSON_GetObjectItem(all, "estimate")) ? "about " : "",
		               count);
	}
	cJSON_Delete(all);
}

static int requests(const struct fp_arguments *arguments, struct fp_error *error)
{
	struct fp_buffer target = {0};

	fp_write_text(&target, "/api/profiles");
	if (fp_argument(arguments, "json") == NULL) {
		fp_remote_write_parameter(&target, "limit", FP_DEFAULT_ROWS); /* a later one wins */
	}
	fp_client_write_options(&target, arguments);
	fp_client_write_selection(&target, arguments);
	cJSON *answer = fp_client_ask_once(arguments, NULL, &target, error);
	note_part(arguments, answer);
	return fp_table_show_list(arguments, answer, print_requests, error);
}

const struct fp_command fp_command_requests = {
	.name = "requests",
	.operands = "[SELECTION]",
	.summary = "list the kept requests, with their ids",
	.details = "These are all traces, and of the other requests the slowest, the failed\n"
		   "and a few more. With no selection, it is the last hour. Commands such as\n"
		   "top, diff and export take an id.\n"
		   "\n"
		   "  fleetprof requests route=/cart --sort latency\n"
		   "  fleetprof requests failed=1 from=-1d\n",
	.options =
		(const struct fp_option[]){
			{"sort", "time|latency|wall|cpu|peak|retained", "newest or largest first",
                         .fallback = "time"},
			{"limit", "N", .help = "how many to show; a table has " FP_DEFAULT_ROWS},
			{"offset", "N", .help = "how many to skip"},
			FP_OPTION_JSON,
			{0},
		},
	.uses_server = true,
	.max_operands = FP_ANY_NUMBER,
	.run = requests,
};
