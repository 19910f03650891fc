#include <stdio.h>

#include "server/cli/table_stack.h"

static void print_cause(const cJSON *cause, bool estimated, bool whole)
{
	const char *class = fp_field_text(cause, "class");

	fp_print(FP_STYLE_BOLD, "%s%.0f  %s", estimated ? "about " : "",
	         fp_field_number(cause, "count"),
	         *class != '\0' ? class : fp_field_text(cause, "kind"));
	if (fp_field_number(cause, "line") > 0) {
		printf(" at %s:%.0f", fp_field_text(cause, "file"), fp_field_number(cause, "line"));
	}
	if (*fp_field_text(cause, "example") != '\0') {
		fp_print(FP_STYLE_DIM, "  as in %s", fp_field_text(cause, "example"));
	}
	putchar('\n');
	fp_table_print_stack(cJSON_GetObjectItem(cause, "stack"), whole);
	putchar('\n');
}

static void print_causes(const cJSON *answer, bool whole)
{
	const cJSON *cause = NULL;

	cJSON_ArrayForEach(cause, cJSON_GetObjectItem(answer, "failures"))
	{
		print_cause(cause, fp_field_is_true(answer, "estimated"), whole);
	}
	printf("%.0f of %.0f requests failed", fp_field_number(answer, "failed"),
	       fp_field_number(answer, "requests"));
	if (fp_field_number(answer, "unexplained") > 0) {
		printf("; the cause of %.0f is not known", fp_field_number(answer, "unexplained"));
	}
	puts(".");
}

static void print_short(const cJSON *answer)
{
	print_causes(answer, false);
}

static void print_whole(const cJSON *answer)
{
	print_causes(answer, true);
}

static int failures(const struct fp_arguments *arguments, struct fp_error *error)
{
	struct fp_buffer target = {0};

	fp_write_text(&target, "/api/failures");
	fp_client_write_selection(&target, arguments);
	return fp_table_show_list(
		arguments, fp_client_ask_once(arguments, NULL, &target, error),
		fp_argument(arguments, "full") != NULL ? print_whole : print_short, error);
}

const struct fp_command fp_command_failures = {
	.name = "failures",
	.operands = "[SELECTION]",
	.summary = "show why requests failed, with the most frequent cause first",
	.details = "A cause is a kind or an exception's class, with its file and line. Each has\n"
		   "the stack of one of its requests, and the id of one that was kept.\n"
		   "\n"
		   "  fleetprof failures route=/checkout\n"
		   "  fleetprof failures trace_id=4bf92f3577b34da6a3ce929d0e0e4736 --full\n",
	.options =
		(const struct fp_option[]){
			{"full", .help = "show whole stacks"},
			FP_OPTION_JSON,
			{0},
		},
	.uses_server = true,
	.max_operands = FP_ANY_NUMBER,
	.run = failures,
};
