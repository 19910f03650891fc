/* Puts a file through every stage of analysis, and stops the fuzzer if an answer is not JSON. */
#ifndef FP_TESTS_FUZZ_ANALYSE_H
#define FP_TESTS_FUZZ_ANALYSE_H

#include <stdlib.h>

#include "server/analysis/import/import.h"
#include "server/analysis/import/reading.h"
#include "server/analysis/text_lines.h"

static inline void require_json(cJSON *answer)
{
	char *text = cJSON_PrintUnformatted(answer);
	cJSON *parsed = cJSON_Parse(text);

	if (answer != NULL && parsed == NULL) {
		abort();
	}
	cJSON_Delete(parsed);
	cJSON_Delete(answer);
	free(text);
}

static inline void analyse(struct fp_file *file)
{
	static const char *const stages[][2] = {
		{"nodes", "3"},     {"hide", "vendor/"},  {"focus", "a*"},
		{"invert", "1"},    {"group", "package"}, {"collapse", "recursion"},
		{"group", "class"}, {"resolve", "/x"},    {"group", "namespace"},
	};
	const char *const *stage = stages[file->bytes.size % FP_COUNT_OF(stages)];
	struct fp_source source = fp_file_source(file);
	struct fp_pipeline pipeline = {0};
	struct fp_buffer out = {0};
	struct fp_buffer ids = {0};
	struct fp_error error;

	if (fp_import(file, 1, &out, &ids, &error)) {
		fp_pipeline_add(&pipeline, stage[0], stage[1], &error);
		fp_pipeline_add(&pipeline, "function", "a", &error);
		for (const struct fp_report *row = fp_reports; row->name != NULL; row++) {
			require_json(fp_pipeline_report(&pipeline, &source, row, &error));
		}
		for (const struct fp_export *row = fp_exports; row->name != NULL; row++) {
			fp_pipeline_export(&pipeline, &source, row, &out, &out, &error);
		}
		require_json(fp_pipeline_diff(&pipeline, &source, &source, &error));
	}
	fp_pipeline_finish(&pipeline);
	fp_buffer_finish(&out);
	fp_buffer_finish(&ids);
}

/* The same for bytes that one reader recognises, so that its fuzzer does not wander to the others.
 */
static inline int analyse_if(fp_recognise_fn *recognises, const uint8_t *data, size_t size)
{
	const struct fp_bytes bytes = {data, size};

	if (size > 0 && recognises(fp_slice_of_bytes(bytes))) {
		analyse(&(struct fp_file){"fuzz", bytes, .is_upload = true});
	}
	return 0;
}

#endif
