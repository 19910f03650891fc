#include "server/analysis/pipeline.h"

#include <string.h>

#include "proto/text.h"
#include "proto/totals.h"
#include "server/analysis/json.h"
#include "server/analysis/merge_set.h"
#include "server/analysis/view.h"

void fp_pipeline_finish(struct fp_pipeline *pipeline)
{
	fp_arena_finish(&pipeline->strings);
	*pipeline = (struct fp_pipeline){0};
}

static const struct fp_stage_option *find_option(const char *name)
{
	const struct fp_transform *transform = fp_transform_find(name);

	if (transform != NULL) {
		return &transform->option;
	}
	for (const struct fp_stage_option *row = fp_report_options; row->name != NULL; row++) {
		if (strcmp(row->name, name) == 0) {
			return row;
		}
	}
	return NULL;
}

bool fp_pipeline_takes(const char *name)
{
	return find_option(name) != NULL;
}

bool fp_pipeline_add(struct fp_pipeline *pipeline, const char *name, const char *value,
                     struct fp_error *error)
{
	const struct fp_stage_option *option = find_option(name);
	struct fp_view_options parsed = {0};
	size_t size = strlen(value);

	if (option == NULL) {
		return fp_fail_as(error, FP_FAULT_INPUT, "there is no option \"%.64s\"", name);
	}
	if (size > FP_MAX_TEXT_BYTES || !fp_text_is_printable(value, size)) {
		return fp_fail_as(error, FP_FAULT_INPUT,
		                  "%s must be printable UTF-8 of at most %d bytes", name,
		                  FP_MAX_TEXT_BYTES);
	}
	if (size == 0) {
		return true;
	}
	if (option->value_name == NULL && strcmp(value, "1") != 0 && strcmp(value, "true") != 0) {
		return strcmp(value, "0") == 0 || strcmp(value, "false") == 0 ||
		       fp_fail_as(error, FP_FAULT_INPUT, "%s must be 1 or 0, not \"%s\"", name,
		                  value);
	}
	if (!fp_view_options_set(&parsed, name, value, error)) {
		return false;
	}
	if (pipeline->option_count == FP_MAX_STAGES) {
		return fp_fail_as(error, FP_FAULT_TOO_LARGE,
		                  "an analysis takes at most %d transforms and options",
		                  FP_MAX_STAGES);
	}

	const char *copy = fp_arena_copy(&pipeline->strings, value);
	if (copy == NULL) {
		return fp_fail(error, "out of memory");
	}
	pipeline->options[pipeline->option_count++] = (struct fp_label){option->name, copy};
	return true;
}

void fp_pipeline_remove(struct fp_pipeline *pipeline, const char *name)
{
	uint32_t kept = 0;

	for (uint32_t i = 0; i < pipeline->option_count; i++) {
		if (strcmp(pipeline->options[i].key, name) != 0) {
			pipeline->options[kept++] = pipeline->options[i];
		}
	}
	pipeline->option_count = kept;
}

static bool write_report(const struct fp_pipeline *pipeline, const struct fp_profile *profile,
                         const struct fp_report *report, cJSON *answer, struct fp_error *error)
{
	struct fp_view view;
	bool ok = fp_view_init(&view, pipeline, profile, report->draws_tree, error);

	if (ok) {
		fp_view_describe(&view, answer);
		ok = report->write(&view, answer, error);
	}
	fp_view_finish(&view);
	return ok;
}

/* The report of a lone root, so that it has its usual shape, and options that name no data. */
static bool write_empty_report(const struct fp_pipeline *pipeline, const struct fp_report *report,
                               cJSON *answer, struct fp_error *error)
{
	struct fp_builder nothing = {0};
	struct fp_pipeline plain = *pipeline;

	fp_pipeline_remove(&plain, "under");
	fp_builder_start(&nothing, &(struct fp_profile){.method = ""}, FP_BIT(FP_METRIC_COUNT) - 1);

	bool ok = fp_check(error, nothing.status, "cannot write a report") &&
	          write_report(&plain, &nothing.profile, report, answer, error);
	fp_cjson_set(answer, "metrics", cJSON_CreateArray());
	fp_cjson_set(answer, "notes", cJSON_CreateArray());
	fp_answer_note(answer, "No profiles match.");
	fp_builder_finish(&nothing);
	return ok;
}

cJSON *fp_pipeline_report(const struct fp_pipeline *pipeline, const struct fp_source *source,
                          const struct fp_report *report, struct fp_error *error)
{
	struct fp_merge_set merge_set;
	cJSON *answer = NULL;

	if (fp_merge_set_init(&merge_set, source, report->uses_lines ? FP_MERGE_LINES : 0, error)) {
		answer = fp_answer_create(error);
	}
	if (answer != NULL) {
		bool empty = merge_set.part_count == 0;

		cJSON_AddBoolToObject(answer, "empty", empty);
		fp_merge_set_describe(&merge_set, "", answer);
		if (empty ? !write_empty_report(pipeline, report, answer, error)
		          : !write_report(pipeline, &merge_set.parts[0].profile, report, answer,
		                          error)) {
			cJSON_Delete(answer);
			answer = NULL;
		}
	}
	fp_merge_set_finish(&merge_set);
	return answer;
}

/* Takes over `answer`. */
static bool write_notes(cJSON *answer, struct fp_buffer *notes, struct fp_error *error)
{
	const cJSON *note = NULL;

	cJSON_ArrayForEach(note, cJSON_GetObjectItem(answer, "notes"))
	{
		fp_write_format(notes, "%s\n", note->valuestring);
	}
	cJSON_Delete(answer);
	return fp_cjson_check(error) && fp_output_check(notes, error);
}

/* A file of stacks has no room for a note, so its root says when they are only estimated. */
static bool write_export(struct fp_view *view, const struct fp_export *export,
                         struct fp_buffer *out, struct fp_error *error)
{
	const struct fp_profile *profile = &view->profile;

	if (!(profile->flags & FP_FLAG_ESTIMATED) || export->keeps_pairs) {
		return export->write(view, out, error);
	}
	fp_totals_drop_pairs(&view->profile);

	struct fp_view marked = *view;
	struct fp_frame *frames = fp_array_create(profile->frame_count, sizeof(*frames), error);
	if (frames == NULL) {
		return false;
	}
	marked.profile.frames =
		memcpy(frames, profile->frames, profile->frame_count * sizeof(*frames));
	frames[profile->frame[0]].name = FP_NAME_ESTIMATED_MAIN;

	bool ok = export->write(&marked, out, error);
	free(frames);
	return ok;
}

bool fp_pipeline_export(const struct fp_pipeline *pipeline, const struct fp_source *source,
                        const struct fp_export *export, struct fp_buffer *out,
                        struct fp_buffer *notes, struct fp_error *error)
{
	struct fp_merge_set merge_set;
	cJSON *answer = fp_answer_create(error);
	bool ok = fp_merge_set_init(&merge_set, source,
	                            (export->by_route ? FP_MERGE_BY_ROUTE : 0) |
	                                    (export->uses_lines ? FP_MERGE_LINES : 0),
	                            error);

	fp_merge_set_describe(&merge_set, "", answer);

	if (ok && merge_set.part_count == 0) {
		ok = fp_fail_as(error, FP_FAULT_NOT_FOUND, "no profiles match");
	} else if (ok && export->needs_times && merge_set.parts[0].profile.kind != FP_KIND_HEAP &&
	           merge_set.parts[0].profile.self[FP_METRIC_WALL_NS] == NULL) {
		ok = fp_fail_as(error, FP_FAULT_INPUT,
		                "%s needs wall times, and this profile has none. For folded "
		                "stacks, say with --sample-ms how long one sample is",
		                export->name);
	}
	for (uint32_t i = 0; ok && i < merge_set.part_count; i++) {
		struct fp_view view;

		ok = fp_view_init(&view, pipeline, &merge_set.parts[i].profile, export->draws_tree,
		                  error) &&
		     write_export(&view, export, out, error) && fp_output_check(out, error);
		/* A .fprof file keeps its flags, and a pattern need not match in each of its
		 * routes. */
		if (ok && !export->by_route) {
			fp_view_add_notes(&view, answer);
		}
		if (ok && export->has_no_title && view.profile.counters[FP_COUNTER_REQUESTS] > 1) {
			fp_answer_note(answer, "The values are the sum of %.0f requests.",
			               view.profile.counters[FP_COUNTER_REQUESTS]);
		}
		fp_view_finish(&view);
	}
	fp_merge_set_finish(&merge_set);
	return write_notes(answer, notes, error) && ok;
}
