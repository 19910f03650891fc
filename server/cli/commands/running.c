#include <stdio.h>

#include "server/cli/table_stack.h"

static void print_group(const cJSON *group, bool whole)
{
	const double count = fp_field_number(group, "count");
	const char *separator = " on ";
	const cJSON *route = NULL;

	fp_print(FP_STYLE_BOLD, "%.0f %s", count, count == 1 ? "request" : "requests");
	printf(", for %s%s,", count == 1 ? "" : "up to ",
	       fp_field_quantity(group, "oldest_us", "us").text);
	cJSON_ArrayForEach(route, cJSON_GetObjectItem(group, "routes"))
	{
		printf("%s%s", separator, cJSON_IsString(route) ? route->valuestring : "");
		separator = ", ";
	}
	putchar('\n');
	if (*fp_field_text(group, "span") != '\0') {
		fp_print(FP_STYLE_YELLOW, "  waiting on %s\n", fp_field_text(group, "span"));
	}
	fp_table_print_stack(cJSON_GetObjectItem(group, "stack"), whole);
	putchar('\n');
}

static void print_hosts(const cJSON *hosts)
{
	const cJSON *host = NULL;

	fp_print(FP_STYLE_BOLD, "%7s %7s %7s  %s\n", "workers", "busy", "over 1s", "host");
	cJSON_ArrayForEach(host, hosts)
	{
		printf("%7.0f %7.0f %7.0f  %s\n", fp_field_number(host, "workers"),
		       fp_field_number(host, "busy"), fp_field_number(host, "running"),
		       fp_field_text(host, "host"));
	}
}

static void print_requests(const cJSON *answer)
{
	const cJSON *requests = cJSON_GetObjectItem(answer, "running");
	const double more = fp_field_number(answer, "running_count") - cJSON_GetArraySize(requests);
	const cJSON *request = NULL;

	fp_print(FP_STYLE_BOLD, "\n%-32s %8s %8s  %-20s %s\n", "id", "age", "pid", "host", "route");
	cJSON_ArrayForEach(request, requests)
	{
		printf("%s %8s %8.0f  %-20s %s\n", fp_field_text(request, "id"),
		       fp_field_quantity(request, "age_us", "us").text,
		       fp_field_number(request, "pid"),
		       fp_field_text(cJSON_GetObjectItem(request, "labels"), "host"),
		       fp_field_text(request, "route"));
	}
	if (more > 0) {
		fp_print(FP_STYLE_DIM, "and %.0f more; see --limit\n", more);
	}
}

static void print_running(const cJSON *answer, bool whole)
{
	const cJSON *group = NULL;

	if (fp_field_number(answer, "running_count") == 0) {
		puts("No request has been running for over a second.");
		return;
	}
	cJSON_ArrayForEach(group, cJSON_GetObjectItem(answer, "groups"))
	{
		print_group(group, whole);
	}
	print_hosts(cJSON_GetObjectItem(answer, "hosts"));
	print_requests(answer);
}

static int running(const struct fp_arguments *arguments, struct fp_error *error)
{
	const char *limit = fp_argument(arguments, "limit");
	struct fp_buffer target = {0};

	fp_write_text(&target, "/api/running");
	if (limit != NULL || fp_argument(arguments, "json") == NULL) {
		fp_remote_write_parameter(&target, "limit",
		                          limit != NULL ? limit : FP_DEFAULT_ROWS);
	}
	fp_client_write_selection(&target, arguments);
	cJSON *answer = fp_client_ask_once(arguments, NULL, &target, error);
	if (answer == NULL) {
		return FP_EXIT_FAILED;
	}
	if (!fp_table_print_json(arguments, answer)) {
		print_running(answer, fp_argument(arguments, "full") != NULL);
	}
	cJSON_Delete(answer);
	return 0;
}

const struct fp_command fp_command_running = {
	.name = "running",
	.operands = "[SELECTION]",
	.summary = "show the requests that are running now, and what they wait on",
	.details = "These are the fleet's requests that have run for over a second. Those with\n"
		   "the same stack and query are shown as one group, the largest first, with\n"
		   "the innermost call on top.\n"
		   "\n"
		   "  fleetprof running\n"
		   "  fleetprof running app=shop min=10s --full\n",
	.options =
		(const struct fp_option[]){
			{"limit", "N",
                         .help = "how many groups and requests; a table has " FP_DEFAULT_ROWS},
			{"full", .help = "show whole stacks"},
			FP_OPTION_JSON,
			{0},
		},
	.uses_server = true,
	.max_operands = FP_ANY_NUMBER,
	.run = running,
};
