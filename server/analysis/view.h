/* What a report or an export is given: a profile after the transforms, and parsed options. */
#ifndef FP_SERVER_ANALYSIS_VIEW_H
#define FP_SERVER_ANALYSIS_VIEW_H

#include "server/analysis/pipeline.h"

#define FP_NS_PER_US 1000.0

enum fp_order {
	FP_ORDER_SELF,
	FP_ORDER_TOTAL,
	FP_ORDER_NAME,
	FP_ORDER_SIZE, /* of self, whatever its sign */
};

struct fp_view_options {
	enum fp_metric metric; /* FP_METRIC_COUNT until one is chosen */
	uint32_t also_mask;
	enum fp_order order;
	uint32_t limit;
	uint32_t nodes;
	uint64_t under;
	const char *function; /* or NULL */
};

struct fp_view {
	struct fp_profile profile; /* it has `options.metric` */
	struct fp_view_options options;
	bool transformed;
	bool inverted;
	const char *unmatched;    /* a pattern that matched no function, or NULL */
	struct fp_builder result; /* holds `profile` once it is transformed */
};

/* Parses one of fp_report_options, borrowing `value`. */
bool fp_view_options_set(struct fp_view_options *options, const char *name, const char *value,
                         struct fp_error *error);

/* Runs the transforms. Borrows `profile` and `pipeline`. Finish the view even if this fails. */
bool fp_view_init(struct fp_view *view, const struct fp_pipeline *pipeline,
                  const struct fp_profile *profile, bool draws_tree, struct fp_error *error);
void fp_view_finish(struct fp_view *view);

/* Adds the fields that every answer has. `answer` must have its "notes" already. */
void fp_view_describe(const struct fp_view *view, cJSON *answer);

/* Only the notes among those: what is missing, and a pattern that matched nothing. */
void fp_view_add_notes(const struct fp_view *view, cJSON *answer);

/* An object with no notes yet, or NULL. */
cJSON *fp_answer_create(struct fp_error *error);
__attribute__((format(printf, 2, 3))) void fp_answer_note(cJSON *answer, const char *format, ...);

bool fp_profile_is_truncated(const struct fp_profile *profile);

/* What a stored value is divided by to give one in fp_metric_unit(). */
static inline double fp_metric_scale(enum fp_metric metric)
{
	return fp_unit_scale(fp_metrics[metric].unit);
}

static inline const char *fp_metric_unit(enum fp_metric metric)
{
	return fp_unit_name(fp_metrics[metric].unit);
}

/* Over all nodes; NAN if the profile lacks the metric. */
double fp_metric_sum(const struct fp_profile *profile, enum fp_metric metric);

/* Zeroed memory, of at least one byte. Says so in `error` if there is none. */
void *fp_array_create(size_t count, size_t size_bytes, struct fp_error *error);

/* The value of each node with its callees. The caller frees it. */
double *fp_node_totals(const struct fp_profile *profile, enum fp_metric metric,
                       struct fp_error *error);

/* For each node, a number that follows from its call path alone. The caller frees it. */
uint64_t *fp_node_keys(const struct fp_profile *profile, struct fp_error *error);

static inline const struct fp_frame *fp_node_frame(const struct fp_profile *profile, uint32_t node)
{
	return &profile->frames[profile->frame[node]];
}

/* A column's value, or NAN, which JSON shows as null, if there is no such column. */
static inline double fp_value_at(const double *column, uint32_t index)
{
	return column != NULL ? column[index] : __builtin_nan("");
}

#endif
