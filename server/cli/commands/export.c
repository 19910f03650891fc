#include "server/cli/table.h"

static int export(const struct fp_arguments *arguments, struct fp_error *error)
{
	const struct fp_export *format = fp_analysis_format(arguments, NULL, error);
	const char *path = fp_argument(arguments, "output");
	struct fp_pipeline pipeline = {0};
	struct fp_operand operand = {0};
	int status = FP_EXIT_FAILED;

	if (format == NULL || !fp_analysis_pipeline(arguments, &pipeline, error)) {
		status = FP_EXIT_USAGE;
	} else if (fp_analysis_check_output(path, format, error) &&
	           fp_operand_init(&operand, arguments, arguments->operands[0], error)) {
		if (path != NULL) {
			fp_progress("Writing %s...", format->name);
		}
		status = fp_operand_save(&operand, &pipeline, format, path, error) ? 0
		                                                                   : FP_EXIT_FAILED;
		fp_progress("%s", "");
	}
	fp_operand_finish(&operand);
	fp_pipeline_finish(&pipeline);
	return status;
}

const struct fp_command fp_command_export = {
	.name = "export",
	.operands = "SOURCE",
	.summary = "write a source in another tool's format",
	.details = FP_SOURCE_HELP "\n\n"
				  "  fleetprof export profile.fprof -o flame.svg\n"
				  "  fleetprof export 'route=/cart' --format pprof -o cart.pb.gz",
	.options =
		(const struct fp_option[]){
			FP_OPTION_FORMAT,
			{"output", "FILE", "write here instead of to standard output", NULL, 'o'},
			FP_OPTION_SAMPLE_MS,
			{0},
		},
	.more_options = fp_analysis_option,
	.reads_profiles = true,
	.uses_server = true,
	.min_operands = 1,
	.max_operands = 1,
	.run = export,
};
