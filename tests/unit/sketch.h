/* Profiles written as text, and ways to read the answers about them, for the analysis tests. */
#ifndef FP_TESTS_UNIT_SKETCH_H
#define FP_TESTS_UNIT_SKETCH_H

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "server/analysis/import/import.h"

#define TEXT_BYTES(text) ((struct fp_bytes){(const uint8_t *)(text), strlen(text)})
#define assert_near(actual, expected) assert_true(fabs((actual) - (expected)) < 0.002)
#define assert_contains(text, part)                                                                \
	do {                                                                                       \
		if (strstr(text, part) == NULL) {                                                  \
			fail_msg("\"%s\" lacks \"%s\"", text, part);                               \
		}                                                                                  \
	} while (0)

/* A seeded generator (SplitMix64), so that a failure can be repeated. */
static inline uint64_t random_below(uint64_t *state, uint64_t limit)
{
	uint64_t bits = *state += 0x9e3779b97f4a7c15;

	bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
	bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
	return (bits ^ (bits >> 31)) % limit;
}

/* "name", "name@file", "name@file#line", or "php::name" for an internal function. */
static inline uint32_t sketch_frame(struct fp_builder *builder, char *text)
{
	struct fp_frame frame = {.name = text, .file = ""};

	text = strrchr(text, '@');
	if (text != NULL) {
		*text++ = '\0';
		frame.file = strsep(&text, "#");
		frame.line = text != NULL ? (uint32_t)strtoul(text, NULL, 10) : 1;
	}
	if (strncmp(frame.name, "php::", 5) == 0) {
		frame.name += 5;
		frame.kind = FP_FRAME_INTERNAL;
	}
	return fp_builder_frame(builder, &frame);
}

/* The node at "a;b;c", under the root. */
static inline uint32_t sketch_node(struct fp_builder *builder, const char *stack)
{
	char *copy = strdup(stack);
	uint32_t node = 0;

	for (char *rest = copy; rest != NULL && *rest != '\0';) {
		node = fp_builder_child(builder, node, sketch_frame(builder, strsep(&rest, ";")));
	}
	free(copy);
	return node;
}

/* One request. Each line is a stack, its own microseconds, and for a trace its calls and bytes. */
static inline struct fp_builder sketch(enum fp_kind kind, const char *route, const char *lines)
{
	struct fp_profile like = {
		.kind = kind,
		.flags = FP_FLAG_SPANS,
		.labels = {{"route", route}},
		.label_count = 1,
		.counter_mask = FP_BIT(FP_COUNTER_REQUESTS) | FP_BIT(FP_COUNTER_WALL_NS) |
	                        FP_BIT(FP_COUNTER_ERRORS),
		.counters[FP_COUNTER_REQUESTS] = 1,
	};
	uint32_t traced = FP_BIT(FP_METRIC_CALLS) | FP_BIT(FP_METRIC_MEMORY_BYTES);
	struct fp_builder builder = {0};
	struct fp_profile *profile = &builder.profile;
	char *copy = strdup(lines);

	fp_builder_start(&builder, &like,
	                 FP_BIT(FP_METRIC_WALL_NS) |
	                         (kind == FP_KIND_TRACE ? traced : FP_BIT(FP_METRIC_SAMPLES)));
	for (char *rest = copy; rest != NULL && *rest != '\0';) {
		char *line = strsep(&rest, "\n");
		uint32_t node = sketch_node(&builder, strsep(&line, " "));
		double wall_us = strtod(line, &line);

		profile->self[FP_METRIC_WALL_NS][node] += wall_us * 1000;
		profile->counters[FP_COUNTER_WALL_NS] += wall_us * 1000;
		if (kind == FP_KIND_TRACE) {
			profile->self[FP_METRIC_CALLS][node] +=
				*line != '\0' ? strtod(line, &line) : 1;
			profile->self[FP_METRIC_MEMORY_BYTES][node] += strtod(line, &line);
		} else {
			profile->self[FP_METRIC_SAMPLES][node] += ceil(wall_us / 10000);
		}
	}
	free(copy);
	return builder;
}

static inline void sketch_query(struct fp_builder *builder, const char *stack, const char *text,
                                double count)
{
	struct fp_span span = {text,  FP_SPAN_SQL,  sketch_node(builder, stack),
	                       count, count * 1000, .most_in_request = count};

	fp_builder_span(builder, &span);
}

/* Appends the profile to a .fprof file in memory, and finishes the builder. */
static inline void sketch_save(struct fp_buffer *file, struct fp_builder builder)
{
	static struct fp_codec codec;
	struct fp_buffer record = {0};

	assert_int_equal(fp_record_encode(&builder.profile, &record), FP_OK);
	assert_int_equal(
		fp_batch_encode(&codec, NULL, (struct fp_bytes){record.data, record.size}, file),
		FP_OK);
	fp_buffer_finish(&record);
	fp_builder_finish(&builder);
}

static inline struct fp_buffer saved(struct fp_builder builder)
{
	struct fp_buffer file = {0};

	sketch_save(&file, builder);
	return file;
}

static inline struct fp_file file_of(const struct fp_buffer *bytes)
{
	return (struct fp_file){.name = "test", .bytes = {bytes->data, bytes->size}};
}

/* From "name=value&name=value". */
static inline struct fp_pipeline pipeline_of(const char *options)
{
	struct fp_pipeline pipeline = {0};
	struct fp_error error = {0};
	char *copy = strdup(options);

	for (char *rest = copy; rest != NULL && *rest != '\0';) {
		char *value = strsep(&rest, "&");
		char *name = strsep(&value, "=");

		if (!fp_pipeline_add(&pipeline, name, value, &error)) {
			fail_msg("%s", error.message);
		}
	}
	free(copy);
	return pipeline;
}

/* Prints and parses an answer, as a client would. A failure becomes {"error": ...}. */
static inline cJSON *received(cJSON *answer, const struct fp_error *error)
{
	if (answer == NULL) {
		answer = cJSON_CreateObject();
		cJSON_AddStringToObject(answer, "error", error->message);
	}

	char *text = cJSON_PrintUnformatted(answer);
	cJSON *parsed = cJSON_Parse(text);
	assert_non_null(parsed);
	cJSON_Delete(answer);
	free(text);
	return parsed;
}

static inline cJSON *report_of(const struct fp_buffer *bytes, const char *name, const char *options)
{
	struct fp_file file = file_of(bytes);
	struct fp_source source = fp_file_source(&file);
	struct fp_pipeline pipeline = pipeline_of(options);
	struct fp_error error = {0};
	cJSON *answer =
		fp_pipeline_report(&pipeline, &source, fp_report_find(name, &error), &error);

	fp_pipeline_finish(&pipeline);
	return received(answer, &error);
}

/* Finishes both files. */
static inline cJSON *diff_of(struct fp_buffer before, struct fp_buffer after, const char *options)
{
	struct fp_file files[] = {file_of(&before), file_of(&after)};
	struct fp_source sources[] = {fp_file_source(&files[0]), fp_file_source(&files[1])};
	struct fp_pipeline pipeline = pipeline_of(options);
	struct fp_error error = {0};
	cJSON *answer = fp_pipeline_diff(&pipeline, &sources[0], &sources[1], &error);

	fp_pipeline_finish(&pipeline);
	fp_buffer_finish(&before);
	fp_buffer_finish(&after);
	return received(answer, &error);
}

/* The export as a string that the caller frees, or "error: " and the message. */
static inline char *export_of(const struct fp_buffer *bytes, const char *name, const char *options)
{
	struct fp_file file = file_of(bytes);
	struct fp_source source = fp_file_source(&file);
	struct fp_pipeline pipeline = pipeline_of(options);
	struct fp_buffer out = {0};
	struct fp_buffer notes = {0};
	struct fp_error error = {0};

	if (!fp_pipeline_export(&pipeline, &source, fp_export_find(name, &error), &out, &notes,
	                        &error)) {
		fp_buffer_clear(&out);
		fp_write_format(&out, "error: %s", error.message);
	}
	fp_pipeline_finish(&pipeline);
	fp_buffer_finish(&notes);
	return fp_buffer_string(&out);
}

/* Follows "functions.0.name", where a step that starts with "=" finds a row by its name. */
static inline const cJSON *at(const cJSON *json, const char *path)
{
	char *copy = strdup(path);

	for (char *rest = copy; json != NULL && rest != NULL;) {
		const char *step = strsep(&rest, rest[0] == '=' ? "|" : ".");

		if (step[0] == '=') {
			json = json->child;
			while (json != NULL &&
			       strcmp(cJSON_GetObjectItem(json, "name")->valuestring, step + 1) !=
			               0) {
				json = json->next;
			}
		} else {
			json = cJSON_IsArray(json)
			               ? cJSON_GetArrayItem(json, (int)strtol(step, NULL, 10))
			               : cJSON_GetObjectItemCaseSensitive(json, step);
		}
	}
	free(copy);
	return json;
}

static inline double number_at(const cJSON *json, const char *path)
{
	if (!cJSON_IsNumber(at(json, path))) {
		fail_msg("no number at %s in %s", path, cJSON_PrintUnformatted(json));
	}
	return at(json, path)->valuedouble;
}

static inline const char *text_at(const cJSON *json, const char *path)
{
	if (!cJSON_IsString(at(json, path))) {
		fail_msg("no text at %s in %s", path, cJSON_PrintUnformatted(json));
	}
	return at(json, path)->valuestring;
}

static inline void assert_json(const cJSON *json, const char *path, const char *expected)
{
	char *text = cJSON_PrintUnformatted(at(json, path));

	assert_string_equal(text != NULL ? text : "(absent)", expected);
	free(text);
}

#endif
