/*
 * Analysis is a pipeline: one source, any number of transforms, any number of reports and
 * exports. The stages are rows of the tables below, so the CLI and HTTP offer each one without
 * knowing it. docs/analysis.md describes every option and answer.
 *
 * Nothing here does I/O or keeps global state, so any thread may run its own pipeline.
 */
#ifndef FP_SERVER_ANALYSIS_PIPELINE_H
#define FP_SERVER_ANALYSIS_PIPELINE_H

#include "proto/batch.h"
#include "proto/builder.h"
#include "server/base/cjson.h"

struct fp_merge_set;

/*
 * Anything that feeds profiles to a merge set (merge_set.h), such as a file or a selection. It may
 * feed single requests or merged ones, of either kind; samples are used if there are any.
 */
struct fp_source {
	bool (*feed)(void *context, struct fp_merge_set *merge_set, struct fp_error *error);
	void *context;
};

/* A named string, as in a query (`focus=App\*`) or on a command line (`--focus 'App\*'`). */
struct fp_stage_option {
	const char *name;
	const char *value_name; /* for help, such as "PATTERN"; NULL for a switch, set by "1" */
	const char *help;
};

/* Every table here ends with a row that has no name. */
extern const struct fp_stage_option fp_report_options[];

struct fp_metric_list {
	char text[384];
};

/* The names of the metrics that users may ask for, with commas between them. */
struct fp_metric_list fp_metric_list(void);

struct fp_transform {
	struct fp_stage_option option;
	/* Fills the empty `out`. */
	bool (*apply)(const struct fp_profile *profile, const char *value, struct fp_builder *out,
	              struct fp_error *error);
	bool takes_pattern;
	bool loses_lines; /* it joins nodes whose lines can't be added up */
	bool keeps_tree;  /* it changes only what the frames say */
	bool inverts; /* afterwards only the tree means anything, so only drawings of it get this */
};

extern const struct fp_transform fp_transforms[];

/* NULL if there is none. */
const struct fp_transform *fp_transform_find(const char *name);

/* Zeroed, it has no stages. Transforms run in the order in which they were added. */
struct fp_pipeline {
	struct fp_label options[FP_MAX_STAGES];
	uint32_t option_count;
	struct fp_arena strings;
};

/* Resets it: it is then empty and ready for use again. */
void fp_pipeline_finish(struct fp_pipeline *pipeline);

/* Whether `name` is a transform or an option of reports, rather than part of a selection. */
bool fp_pipeline_takes(const char *name);

/* Copies both strings. An empty value adds nothing, like a form's blank field. */
bool fp_pipeline_add(struct fp_pipeline *pipeline, const char *name, const char *value,
                     struct fp_error *error);

/* Removes every stage or option called `name`. */
void fp_pipeline_remove(struct fp_pipeline *pipeline, const char *name);

struct fp_view;

struct fp_report {
	const char *name; /* as in /api/NAME */
	bool (*write)(const struct fp_view *view, cJSON *answer, struct fp_error *error);
	bool draws_tree;
	bool uses_lines; /* the others are quicker without them */
};

extern const struct fp_report fp_reports[];

struct fp_export {
	const char *name;      /* as in /api/export/NAME */
	const char *file_name; /* one that the format's viewers recognise */
	const char *media_type;
	const char *pattern; /* for the names of files that are meant to be in this format */
	bool is_binary;
	bool needs_times;
	bool keeps_pairs; /* it has the totals that an imported file gave each caller and callee */
	bool draws_tree;
	bool uses_lines;
	bool has_no_title; /* so only a note can say that it holds a sum */
	bool by_route;     /* `write` is called once for each route */
	bool (*write)(const struct fp_view *view, struct fp_buffer *out, struct fp_error *error);
};

extern const struct fp_export fp_exports[];

/* Each fails with a message that lists the names. */
const struct fp_report *fp_report_find(const char *name, struct fp_error *error);
const struct fp_export *fp_export_find(const char *name, struct fp_error *error);

/*
 * These read the source and run the stages. If the source feeds nothing, a report has no rows and
 * says `"empty": true`; a diff or an export fails with FP_FAULT_NOT_FOUND.
 * An answer is a JSON object that the caller deletes, and may add to: its "notes" is an array of
 * sentences for the user. Large members are raw JSON, so print it rather than walk it, and
 * with fp_cjson_print(), which alone knows whether it is whole. A file has no room for notes, so an
 * export appends its own to `notes`, each ending in a newline.
 */
cJSON *fp_pipeline_report(const struct fp_pipeline *pipeline, const struct fp_source *source,
                          const struct fp_report *report, struct fp_error *error);
cJSON *fp_pipeline_diff(const struct fp_pipeline *pipeline, const struct fp_source *before,
                        const struct fp_source *after, struct fp_error *error);
bool fp_pipeline_export(const struct fp_pipeline *pipeline, const struct fp_source *source,
                        const struct fp_export *export, struct fp_buffer *out,
                        struct fp_buffer *notes, struct fp_error *error);

#endif
