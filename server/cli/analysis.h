/* What the commands that analyse share: their SOURCE operands and the pipeline's options. */
#ifndef FP_SERVER_CLI_ANALYSIS_H
#define FP_SERVER_CLI_ANALYSIS_H

#include "server/analysis/import/import.h"
#include "server/cli/client.h"

#define FP_SOURCE_HELP                                                                             \
	"A source is a file, - for standard input, a\n"                                            \
	"profile's id, or a selection as one argument, such as 'app=shop from=-15m'.\n"            \
	"Files need no collector."

#define FP_OPTION_JSON                                                                             \
	{                                                                                          \
		"json", NULL, "print the answer as JSON", NULL, 0                                  \
	}
#define FP_OPTION_SAMPLE_MS                                                                        \
	{                                                                                          \
		"sample-ms", "MS", "how long one sample of folded stacks is, to give them times",  \
			NULL, 0                                                                    \
	}
#define FP_OPTION_FORMAT                                                                           \
	{                                                                                          \
		"format", "callgrind|pprof|speedscope|folded|xhprof|svg|fprof",                    \
			"the format of the output; by default, as its name says", NULL, 'f'        \
	}

/* For `more_options`: the transforms, then the options of reports. */
bool fp_analysis_option(size_t index, struct fp_option *option);

/* Adds the stages that the command was given, in their order. */
bool fp_analysis_pipeline(const struct fp_arguments *arguments, struct fp_pipeline *pipeline,
                          struct fp_error *error);

/* A SOURCE operand. */
struct fp_operand {
	char selection[FP_MAX_TEXT_BYTES];
	struct fp_remote *remote; /* NULL for a file */
	struct fp_file file;      /* of a selection, once it is downloaded */
	struct fp_buffer bytes;
};

/* Reads a file, or connects for a selection. Finish the operand even if this fails. */
bool fp_operand_init(struct fp_operand *operand, const struct fp_arguments *arguments,
                     const char *text, struct fp_error *error);
bool fp_operand_init_file(struct fp_operand *operand, const struct fp_arguments *arguments,
                          const char *path, struct fp_error *error);
void fp_operand_finish(struct fp_operand *operand);

/* Makes `file` hold the profiles, if they are a collector's. */
bool fp_operand_download(struct fp_operand *operand, struct fp_error *error);

/*
 * Each runs the pipeline where the data is: here for a file, and in the collector for a selection.
 * They fill the empty `out` with the answer's JSON.
 */
bool fp_operand_report(struct fp_operand *operand, const struct fp_pipeline *pipeline,
                       const struct fp_report *report, struct fp_buffer *out,
                       struct fp_error *error);
bool fp_operand_diff(struct fp_operand *before, struct fp_operand *after,
                     const struct fp_pipeline *pipeline, struct fp_buffer *out,
                     struct fp_error *error);

/* As fp_cjson_print(), but `answer` may be the NULL of a failure. */
bool fp_analysis_print_json(cJSON *answer, struct fp_buffer *out, struct fp_error *error);

/* The export that --format names, or else the name of --output suggests, or else `fallback`. */
const struct fp_export *fp_analysis_format(const struct fp_arguments *arguments,
                                           const char *fallback, struct fp_error *error);

/* Fails now, rather than after the work, if --output can't take this format. */
bool fp_analysis_check_output(const char *path, const struct fp_export *export,
                              struct fp_error *error);

/* Writes the operand to a file, or to standard output if `path` is NULL or "-". */
bool fp_operand_save(struct fp_operand *operand, const struct fp_pipeline *pipeline,
                     const struct fp_export *export, const char *path, struct fp_error *error);

#endif
