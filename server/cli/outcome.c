#include "server/cli/outcome.h"

#include <stdio.h>
#include <string.h>

#include "server/base/file.h"

bool fp_outcome_init(struct fp_outcome *outcome, const struct fp_arguments *arguments,
                     struct fp_error *error)
{
	const char *path = fp_argument(arguments, "output");

	*outcome = (struct fp_outcome){
		.arguments = arguments,
		.format = fp_analysis_format(arguments, "fprof", error),
	};
	return outcome->format != NULL &&
	       fp_analysis_pipeline(arguments, &outcome->pipeline, error) &&
	       (path == NULL || fp_analysis_check_output(path, outcome->format, error));
}

void fp_outcome_finish(struct fp_outcome *outcome)
{
	fp_pipeline_finish(&outcome->pipeline);
}

bool fp_outcome_deliver(const struct fp_outcome *outcome, const struct fp_buffer *batches,
                        struct fp_error *error)
{
	static const struct fp_pipeline no_stages;
	const struct fp_arguments *arguments = outcome->arguments;
	const char *path = fp_argument(arguments, "output");
	struct fp_operand operand = {.file = {"the profile", {batches->data, batches->size}, 0}};
	const bool as_it_is =
		outcome->keeps_requests && strcmp(outcome->format->name, "fprof") == 0;

	if (path != NULL &&
	    !(as_it_is ? fp_file_write(path, operand.file.bytes, 0666, error)
	               : fp_operand_save(&operand, &no_stages, outcome->format, path, error))) {
		return false;
	}
	if (fp_argument(arguments, "quiet") != NULL || (path != NULL && strcmp(path, "-") == 0)) {
		return true;
	}
	return fp_table_report(&operand, &outcome->pipeline,
	                       fp_argument(arguments, "function") != NULL ? "callers" : NULL,
	                       fp_argument(arguments, "json") != NULL, error);
}
