#include <math.h>
#include <stdio.h>
#include <string.h>

#include "server/analysis/budget/budget.h"
#include "server/base/file.h"
#include "server/cli/table.h"

#define EXIT_BROKEN 1
#define EXIT_UNJUDGED 2

static void print_stack(const cJSON *rule)
{
	const cJSON *stack = cJSON_GetObjectItem(rule, "stack");
	const cJSON *name = NULL;

	if (stack != NULL) {
		fp_print(FP_STYLE_DIM, "%10s%s\n", "",
		         isnan(fp_field_number(rule, "baseline")) ? "The stack that adds most:"
		                                                  : "The stack that grew most:");
	}
	cJSON_ArrayForEach(name, stack)
	{
		printf("%12s%s\n", "", name->valuestring);
	}
}

static void print_rule(const cJSON *rule, const char *path)
{
	const char *verdict = fp_field_text(rule, "verdict");
	const char *function = fp_field_text(rule, "function");
	const char *unit = fp_field_text(rule, "unit");
	bool passed = strcmp(verdict, "pass") == 0;
	bool is_broken = strcmp(verdict, "broken") == 0;

	if (is_broken) {
		fp_print(FP_STYLE_RED, "%-10s", "BROKEN");
	} else {
		fp_print(passed ? FP_STYLE_GREEN : FP_STYLE_YELLOW, "%-10s",
		         passed ? "ok" : "UNJUDGED");
	}
	printf("%s: %s", function[0] != '\0' ? function : "request", fp_field_text(rule, "key"));
	if (passed || is_broken) {
		printf(" is %s, %s %s", fp_field_quantity(rule, "value", unit).text,
		       passed ? "within" : "over the limit of",
		       fp_field_quantity(rule, "limit", unit).text);
		if (!isnan(fp_field_number(rule, "baseline"))) {
			printf(" (baseline %s)", fp_field_quantity(rule, "baseline", unit).text);
		}
	} else {
		printf(": %s", fp_field_text(rule, "reason"));
	}
	if (!passed) {
		fp_print(FP_STYLE_DIM, "  %s:%.0f", path, fp_field_number(rule, "line"));
	}
	putchar('\n');
	print_stack(rule);
}

static bool judge(const struct fp_arguments *arguments, const struct fp_budget *budget,
                  struct fp_buffer *json, struct fp_error *error)
{
	const char *baseline_text = fp_argument(arguments, "baseline");
	struct fp_operand operand = {0};
	struct fp_operand baseline = {0};
	struct fp_source sources[] = {fp_file_source(&operand.file),
	                              fp_file_source(&baseline.file)};
	bool ok = fp_operand_init(&operand, arguments, arguments->operands[0], error) &&
	          fp_operand_download(&operand, error) &&
	          (baseline_text == NULL ||
	           (fp_operand_init(&baseline, arguments, baseline_text, error) &&
	            fp_operand_download(&baseline, error))) &&
	          fp_analysis_print_json(fp_budget_check(budget, &sources[0],
	                                                 baseline_text != NULL ? &sources[1] : NULL,
	                                                 error),
	                                 json, error);

	fp_operand_finish(&operand);
	fp_operand_finish(&baseline);
	return ok;
}

static int check(const struct fp_arguments *arguments, struct fp_error *error)
{
	struct fp_file file = {.name = fp_argument(arguments, "budget")};
	bool as_json = fp_argument(arguments, "json") != NULL;
	struct fp_buffer text = {0};
	struct fp_buffer json = {0};
	struct fp_budget budget = {0};
	cJSON *answer = NULL;

	if (file.name == NULL) {
		fp_fail(error, "check needs --budget FILE");
	} else if (fp_file_read(file.name, FP_MAX_BUDGET_BYTES, &text, error)) {
		file.bytes = (struct fp_bytes){text.data, text.size};
		if (fp_budget_init(&budget, &file, error) &&
		    judge(arguments, &budget, &json, error)) {
			answer = fp_cjson_parse(&json, "check", error);
		}
	}
	if (answer != NULL && as_json) {
		fp_table_echo(&json);
	} else if (answer != NULL) {
		const cJSON *rule = NULL;

		fp_table_print_size(answer);
		printf("; values are means per request\n\n");
		cJSON_ArrayForEach(rule, cJSON_GetObjectItem(answer, "rules"))
		{
			print_rule(rule, file.name);
		}
		fp_table_print_notes(answer);
	}

	const char *verdict = fp_field_text(answer, "verdict");
	int status = strcmp(verdict, "broken") == 0 ? EXIT_BROKEN : EXIT_UNJUDGED;
	if (strcmp(verdict, "pass") == 0) {
		status = 0;
	}
	cJSON_Delete(answer);
	fp_budget_finish(&budget);
	fp_buffer_finish(&text);
	fp_buffer_finish(&json);
	return status;
}

const struct fp_command fp_command_check = {
	.name = "check",
	.operands = "SOURCE",
	.summary = "test a source against a budget",
	.details = "Exits with 1 if a limit is broken, and with 2 if one could not be judged. A "
		   "limit\n"
		   "is on the mean per request, and + makes it relative to the baseline:\n\n"
		   "  [request]\n"
		   "  wall = +10%\n"
		   "  queries = 12\n"
		   "  peak_memory = 64M\n\n"
		   "  [function App\\Cart::price]\n"
		   "  calls = 40\n"
		   "  total = 5ms\n\n" FP_SOURCE_HELP,
	.options =
		(const struct fp_option[]){
			{"budget", "FILE", "the limits, as an INI file", NULL, 'b'},
			{"baseline", "SOURCE", "what the limits with + are relative to", NULL, 0},
			FP_OPTION_JSON,
			FP_OPTION_SAMPLE_MS,
			{0},
		},
	.uses_server = true,
	.min_operands = 1,
	.max_operands = 1,
	.run = check,
};
