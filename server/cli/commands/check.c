#include <string.h>

#include "server/analysis/budget/latencies.h"
#include "server/base/file.h"
#include "server/cli/commands/check_print.h"
#include "server/cli/table.h"

#define EXIT_BROKEN 1
#define EXIT_UNJUDGED 2

/* The source or the baseline. */
struct input {
	struct fp_operand operand;
	struct fp_latencies latencies;
	struct fp_budget_source source;
};

static cJSON *ask(struct fp_operand *operand, const char *path, struct fp_error *error)
{
	struct fp_buffer target = {0};

	fp_write_text(&target, path);
	fp_remote_write_parameter(&target, "q", operand->selection);
	cJSON *answer = fp_client_ask(operand->remote, NULL, &target, error);
	fp_buffer_finish(&target);
	return answer;
}

static struct fp_percentiles percentiles_of(const cJSON *group)
{
	return (struct fp_percentiles){{[FP_P95] = fp_field_number(group, "p95_us"),
	                                [FP_P99] = fp_field_number(group, "p99_us")}};
}

/* A download is merged, so the percentiles come from the collector's histograms. */
static bool ask_for_latencies(struct input *input, struct fp_error *error)
{
	cJSON *all = ask(&input->operand, "/api/histogram", error);
	cJSON *routes = all != NULL ? ask(&input->operand, "/api/routes", error) : NULL;
	bool ok = routes != NULL &&
	          fp_latencies_set(&input->latencies, NULL, percentiles_of(all), error);
	const cJSON *row = NULL;

	cJSON_ArrayForEach(row, cJSON_GetObjectItem(routes, "routes"))
	{
		ok = ok && fp_latencies_set(&input->latencies, fp_field_text(row, "route"),
		                            percentiles_of(row), error);
	}
	cJSON_Delete(all);
	cJSON_Delete(routes);
	return ok;
}

static bool read_input(struct input *input, const struct fp_arguments *arguments, const char *text,
                       const struct fp_budget *budget, struct fp_error *error)
{
	struct fp_operand *operand = &input->operand;

	input->source =
		(struct fp_budget_source){fp_file_source(&operand->file), &input->latencies};
	if (!fp_operand_init(operand, arguments, text, error) ||
	    !fp_operand_download(operand, error)) {
		return false;
	}
	return !budget->has_percentile ||
	       (operand->remote != NULL
	                ? ask_for_latencies(input, error)
	                : fp_latencies_read(&input->latencies, &operand->file, error));
}

static bool judge(const struct fp_arguments *arguments, const struct fp_budget *budget,
                  struct fp_buffer *json, struct fp_error *error)
{
	const char *baseline = fp_argument(arguments, "baseline");
	struct input inputs[2] = {0};
	const bool ok =
		read_input(&inputs[0], arguments, arguments->operands[0], budget, error) &&
		(baseline == NULL || read_input(&inputs[1], arguments, baseline, budget, error)) &&
		fp_analysis_print_json(fp_budget_check(budget, &inputs[0].source,
	                                               baseline != NULL ? &inputs[1].source : NULL,
	                                               error),
	                               json, error);

	for (size_t i = 0; i < FP_COUNT_OF(inputs); i++) {
		fp_operand_finish(&inputs[i].operand);
		fp_latencies_finish(&inputs[i].latencies);
	}
	return ok;
}

static int check(const struct fp_arguments *arguments, struct fp_error *error)
{
	struct fp_file file = {.name = fp_argument(arguments, "budget")};
	bool as_json = fp_argument(arguments, "json") != NULL;
	bool as_markdown = fp_argument(arguments, "markdown") != NULL;
	struct fp_buffer text = {0};
	struct fp_buffer json = {0};
	struct fp_budget budget = {0};
	cJSON *answer = NULL;

	if (file.name == NULL) {
		fp_fail(error, "check needs --budget FILE");
	} else if (as_json && as_markdown) {
		fp_fail(error, "give --json or --markdown, not both");
	} else if (fp_file_read(file.name, FP_MAX_BUDGET_BYTES, &text, error)) {
		file.bytes = (struct fp_bytes){text.data, text.size};
		if (fp_budget_init(&budget, &file, error) &&
		    judge(arguments, &budget, &json, error)) {
			answer = fp_cjson_parse(&json, "check", error);
		}
	}
	if (answer != NULL && as_json) {
		fp_table_echo(&json);
	} else if (answer != NULL && as_markdown) {
		fp_check_print_markdown(answer);
	} else if (answer != NULL) {
		fp_check_print_text(answer, file.name);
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
		   "  [route Tests\\*]\n"
		   "  queries = +0\n"
		   "  p95 = 200ms\n\n"
		   "  [function App\\Cart::price]\n"
		   "  calls = 40\n"
		   "  total = 5ms\n\n" FP_SOURCE_HELP,
	.options =
		(const struct fp_option[]){
			{"budget", "FILE", "the limits, as an INI file", NULL, 'b'},
			{"markdown", NULL, "print Markdown, for a pull request", NULL, 0},
			{"baseline", "SOURCE", "what the limits with + are relative to", NULL, 0},
			FP_OPTION_JSON,
			FP_OPTION_SAMPLE_MS,
			{0},
		},
	.reads_profiles = true,
	.uses_server = true,
	.min_operands = 1,
	.max_operands = 1,
	.run = check,
};
