#include "server/cli/analysis.h"

#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "proto/text.h"
#include "server/base/file.h"
#include "server/base/units.h"
#include "server/cli/table.h"

#define ANSWER_TIMEOUT_MS 300000
#define LONGEST_SAMPLE_MS 3600000

bool fp_analysis_option(size_t index, struct fp_option *option)
{
	const struct fp_transform *transform = fp_transforms;

	for (; index > 0 && transform->option.name != NULL; index--) {
		transform++;
	}

	/* Callers count up from 0 and stop at the first row with no name, so `index` is in range.
	 */
	const struct fp_stage_option *row =
		transform->option.name != NULL ? &transform->option : &fp_report_options[index];
	*option =
		(struct fp_option){.name = row->name, .value = row->value_name, .help = row->help};
	if (row->name != NULL && row->help == NULL) {
		static struct fp_metric_list metrics;
		metrics = fp_metric_list();
		option->help = metrics.text;
	}
	return row->name != NULL;
}

bool fp_analysis_pipeline(const struct fp_arguments *arguments, struct fp_pipeline *pipeline,
                          struct fp_error *error)
{
	for (size_t i = 0; i < arguments->given_count; i++) {
		const struct fp_given *given = &arguments->given[i];

		if (fp_pipeline_takes(given->name) &&
		    !fp_pipeline_add(pipeline, given->name, given->value, error)) {
			return false;
		}
	}
	return true;
}

bool fp_operand_init_file(struct fp_operand *operand, const struct fp_arguments *arguments,
                          const char *path, struct fp_error *error)
{
	const char *sample_ms = fp_argument(arguments, "sample-ms");
	struct fp_file *file = &operand->file;

	*operand = (struct fp_operand){0};
	if (sample_ms != NULL) {
		if (!fp_parse_number("--sample-ms", sample_ms, &file->sample_ms, error)) {
			return false;
		}
		if (file->sample_ms <= 0 || file->sample_ms > LONGEST_SAMPLE_MS) {
			return fp_fail_as(error, FP_FAULT_INPUT,
			                  "--sample-ms must be over 0, up to %d",
			                  LONGEST_SAMPLE_MS);
		}
	}

	/* A file on disk is read as it is needed. Anything else can be read only once. */
	struct stat status;
	if (strcmp(path, "-") != 0 && stat(path, &status) == 0 && S_ISREG(status.st_mode)) {
		file->stream = fopen(path, "re");
	}

	bool ok = file->stream != NULL ||
	          fp_file_read(path, FP_MAX_FILE_BYTES, &operand->bytes, error);
	file->name = strcmp(path, "-") == 0 ? "standard input" : path;
	file->bytes = (struct fp_bytes){operand->bytes.data, operand->bytes.size};
	return ok;
}

bool fp_operand_init(struct fp_operand *operand, const struct fp_arguments *arguments,
                     const char *text, struct fp_error *error)
{
	uint8_t id[FP_ID_BYTES];
	bool is_id = fp_id_parse(text, id);

	*operand = (struct fp_operand){.file.name = "the collector's answer"};
	if (access(text, F_OK) == 0 || !(is_id || text[0] == '\0' || strchr(text, '=') != NULL)) {
		return fp_operand_init_file(operand, arguments, text, error);
	}
	if (snprintf(operand->selection, sizeof(operand->selection), "%s%s", is_id ? "id=" : "",
	             text) >= (int)sizeof(operand->selection)) {
		return fp_fail_as(error, FP_FAULT_TOO_LARGE, "the selection is too long");
	}
	operand->remote = fp_client_open(arguments, error);
	return operand->remote != NULL;
}

void fp_operand_finish(struct fp_operand *operand)
{
	if (operand->file.stream != NULL) {
		(void)fclose(operand->file.stream);
	}
	fp_remote_destroy(operand->remote);
	fp_buffer_finish(&operand->bytes);
}

/* Adds the pipeline's options to `target`, sends it and finishes it. */
static bool ask(struct fp_remote *remote, struct fp_buffer *target,
                const struct fp_pipeline *pipeline, struct fp_buffer *out, struct fp_buffer *notes,
                struct fp_error *error)
{
	for (uint32_t i = 0; i < pipeline->option_count; i++) {
		fp_remote_write_parameter(target, pipeline->options[i].key,
		                          pipeline->options[i].value);
	}

	struct fp_remote_request request = {
		.target = fp_buffer_string(target),
		.timeout_ms = ANSWER_TIMEOUT_MS,
		.notes = notes,
	};
	bool ok = request.target != NULL ? fp_remote_send(remote, &request, out, error)
	                                 : fp_fail(error, "out of memory");
	fp_buffer_finish(target);
	return ok;
}

static bool export_to(struct fp_operand *operand, const struct fp_pipeline *pipeline,
                      const struct fp_export *export, struct fp_buffer *out, struct fp_error *error)
{
	struct fp_source source = fp_file_source(&operand->file);
	struct fp_buffer target = {0};
	struct fp_buffer notes = {0};
	bool ok = false;

	if (operand->remote == NULL) {
		ok = fp_pipeline_export(pipeline, &source, export, out, &notes, error);
	} else {
		fp_write_format(&target, "/api/export/%s", export->name);
		fp_remote_write_parameter(&target, "q", operand->selection);
		ok = ask(operand->remote, &target, pipeline, out, &notes, error);
	}

	char *rest = fp_buffer_string(&notes);
	ok = ok && (rest != NULL || fp_fail(error, "out of memory"));
	for (const char *line; ok && (line = strsep(&rest, "\n")) != NULL && *line != '\0';) {
		fp_progress("%s", "");
		(void)fprintf(stderr, "Note: %s%s%s\n", operand->selection,
		              *operand->selection != '\0' ? ": " : "", line);
	}
	fp_buffer_finish(&notes);
	return ok;
}

bool fp_operand_download(struct fp_operand *operand, struct fp_error *error)
{
	static const struct fp_pipeline no_stages;

	if (operand->remote == NULL) {
		return true;
	}

	bool ok = export_to(operand, &no_stages, fp_export_find("fprof", error), &operand->bytes,
	                    error);
	operand->file.bytes = (struct fp_bytes){operand->bytes.data, operand->bytes.size};
	return ok;
}

bool fp_analysis_print_json(cJSON *answer, struct fp_buffer *out, struct fp_error *error)
{
	return answer != NULL && fp_cjson_print(answer, out, error);
}

bool fp_operand_report(struct fp_operand *operand, const struct fp_pipeline *pipeline,
                       const struct fp_report *report, struct fp_buffer *out,
                       struct fp_error *error)
{
	struct fp_source source = fp_file_source(&operand->file);
	struct fp_buffer target = {0};

	if (operand->remote == NULL) {
		return fp_analysis_print_json(fp_pipeline_report(pipeline, &source, report, error),
		                              out, error);
	}
	fp_write_format(&target, "/api/%s", report->name);
	fp_remote_write_parameter(&target, "q", operand->selection);
	return ask(operand->remote, &target, pipeline, out, NULL, error);
}

bool fp_operand_diff(struct fp_operand *before, struct fp_operand *after,
                     const struct fp_pipeline *pipeline, struct fp_buffer *out,
                     struct fp_error *error)
{
	struct fp_source sources[] = {fp_file_source(&before->file), fp_file_source(&after->file)};
	struct fp_buffer target = {0};

	if (before->remote == NULL || after->remote == NULL) {
		return fp_operand_download(before, error) && fp_operand_download(after, error) &&
		       fp_analysis_print_json(
			       fp_pipeline_diff(pipeline, &sources[0], &sources[1], error), out,
			       error);
	}
	fp_write_text(&target, "/api/diff");
	fp_remote_write_parameter(&target, "before", before->selection);
	fp_remote_write_parameter(&target, "after", after->selection);
	return ask(after->remote, &target, pipeline, out, NULL, error);
}

const struct fp_export *fp_analysis_format(const struct fp_arguments *arguments,
                                           const char *fallback, struct fp_error *error)
{
	const char *format = fp_argument(arguments, "format");
	const char *path = fp_argument(arguments, "output");

	if (format != NULL) {
		return fp_export_find(format, error);
	}
	if (path != NULL) {
		const char *name = strrchr(path, '/') != NULL ? strrchr(path, '/') + 1 : path;
		const struct fp_export *found = NULL;

		/* An ending says more than a word in the middle. */
		for (const struct fp_export *row = fp_exports; row->name != NULL; row++) {
			if (fp_text_matches(row->pattern, name) &&
			    (found == NULL || strrchr(row->pattern, '*') == row->pattern)) {
				found = row;
			}
		}
		if (found != NULL) {
			return found;
		}
	}
	if (fallback == NULL) {
		fp_fail_as(error, FP_FAULT_INPUT, "say which format you want, with --format");
		return NULL;
	}
	return fp_export_find(fallback, error);
}

bool fp_analysis_check_output(const char *path, const struct fp_export *export,
                              struct fp_error *error)
{
	char folder[PATH_MAX];

	if (path == NULL || strcmp(path, "-") == 0) {
		return !export->is_binary || !isatty(STDOUT_FILENO) ||
		       fp_fail_as(error, FP_FAULT_INPUT,
		                  "%s is binary, so it is not for a terminal: give -o FILE",
		                  export->name);
	}
	(void)snprintf(folder, sizeof(folder), "%s/.", path);
	if (access(folder, F_OK) == 0) {
		return fp_fail_as(error, FP_FAULT_INPUT, "cannot write %s: it is a folder", path);
	}
	(void)snprintf(folder, sizeof(folder), "%s", path);
	return access(access(path, F_OK) == 0 ? path : dirname(folder), W_OK) == 0 ||
	       fp_fail_as(error, FP_FAULT_INPUT, "cannot write %s: %m", path);
}

bool fp_operand_save(struct fp_operand *operand, const struct fp_pipeline *pipeline,
                     const struct fp_export *export, const char *path, struct fp_error *error)
{
	struct fp_buffer out = {0};
	bool ok = export_to(operand, pipeline, export, &out, error) &&
	          fp_file_write(path, (struct fp_bytes){out.data, out.size}, 0666, error);

	fp_buffer_finish(&out);
	return ok;
}
