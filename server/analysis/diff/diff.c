/* Compares two sources, request for request. */
#include "server/analysis/diff/diff.h"

#include <math.h>
#include <stdlib.h>

#include "server/analysis/report/top_nodes.h"
#include "server/analysis/transform/remap.h"
#include "server/base/thread.h"

#define NODES_WORTH_A_THREAD 4096

/* Turns the tree and the spans into means. The counters stay sums, as in every answer. */
static void divide_by_requests(struct fp_profile *profile)
{
	double requests = fp_profile_requests(profile);

	for (int m = 0; m < FP_METRIC_COUNT && requests != 1; m++) {
		for (uint32_t node = 0; profile->self[m] != NULL && node < profile->node_count;
		     node++) {
			profile->self[m][node] /= requests;
		}
	}
	for (uint32_t i = 0; i < profile->span_count; i++) {
		profile->spans[i].count /= requests;
		profile->spans[i].wall_ns /= requests;
	}
}

static void clear_tree(struct fp_profile *profile)
{
	for (int m = 0; m < FP_METRIC_COUNT; m++) {
		if (profile->self[m] != NULL) {
			memset(profile->self[m], 0, profile->node_count * sizeof(double));
		}
	}
}

static double count_samples(const struct fp_stratified_pair *stratified, enum fp_side side)
{
	double samples = 0;

	for (uint32_t i = 0; i < stratified->stratum_count; i++) {
		samples += fp_metric_sum(stratified->strata[i].sides[side], FP_METRIC_SAMPLES);
	}
	return samples;
}

/* Moves the side's notes up into the answer. */
static void describe_side(const struct fp_view *view, enum fp_side side, double samples,
                          double mean, cJSON *answer)
{
	cJSON *object = cJSON_AddObjectToObject(answer, fp_side_names[side]);
	cJSON *notes = cJSON_AddArrayToObject(object, "notes");
	enum fp_metric metric = view->options.metric;
	const cJSON *note = NULL;

	fp_view_describe(view, object);
	fp_cjson_set(object, "samples", cJSON_CreateNumber(samples));
	fp_cjson_set(
		object, "sum",
		cJSON_CreateNumber(fp_metric_sum(&view->profile, metric) / fp_metric_scale(metric) *
	                           fp_profile_requests(&view->profile)));
	cJSON_AddNumberToObject(object, "mean", mean);
	cJSON_ArrayForEach(note, notes)
	{
		fp_answer_note(answer, "%s: %s", side == FP_BEFORE ? "Before" : "After",
		               note->valuestring);
	}
}

/* The headline: the response time, where that is what the views estimate, or else their totals. */
static struct fp_figure find_headline(const struct fp_view views[FP_SIDE_COUNT],
                                      const struct fp_figure *latency, bool is_focused)
{
	enum fp_metric metric = views[FP_AFTER].options.metric;
	struct fp_figure headline = {0};

	if (metric == FP_METRIC_WALL_NS && !is_focused && !isnan(fp_figure_change(latency))) {
		if (views[FP_BEFORE].profile.kind == FP_KIND_SAMPLE &&
		    views[FP_AFTER].profile.kind == FP_KIND_SAMPLE) {
			return *latency;
		}
		headline.significance = latency->significance;
	}
	for (int side = 0; side < FP_SIDE_COUNT; side++) {
		headline.us[side] =
			fp_metric_sum(&views[side].profile, metric) / fp_metric_scale(metric);
	}
	return headline;
}

static void describe(const struct fp_view views[FP_SIDE_COUNT], const double samples[FP_SIDE_COUNT],
                     struct fp_figure headline, cJSON *answer)
{
	static const char *const shared[] = {"kind", "metric", "unit", "metrics"};

	for (int side = 0; side < FP_SIDE_COUNT; side++) {
		describe_side(&views[side], side, samples[side], headline.us[side], answer);
	}
	for (size_t i = 0; i < FP_COUNT_OF(shared); i++) {
		const cJSON *field =
			cJSON_GetObjectItem(cJSON_GetObjectItem(answer, "after"), shared[i]);

		fp_cjson_set(answer, shared[i], cJSON_Duplicate(field, true));
	}
	cJSON_AddNumberToObject(answer, "change", fp_figure_change(&headline));
	cJSON_AddRawToObject(answer, "significant", fp_significance_json[headline.significance]);
	cJSON_AddBoolToObject(answer, "truncated",
	                      fp_profile_is_truncated(&views[FP_BEFORE].profile) ||
	                              fp_profile_is_truncated(&views[FP_AFTER].profile));
}

/* Every path of either side, and each side's values laid out on those paths. */
struct alignment {
	struct fp_builder shape;
	struct fp_profile sides[FP_SIDE_COUNT];
};

static bool lay_out_column(struct fp_profile *side, const struct fp_remap *remap,
                           enum fp_metric metric, struct fp_error *error)
{
	const double *values = remap->from->self[metric];

	if (values == NULL || side->self[metric] != NULL) {
		return true;
	}
	side->self[metric] = fp_array_create(side->node_count, sizeof(double), error);
	if (side->self[metric] == NULL) {
		return false;
	}
	for (uint32_t node = 0; node < remap->from->node_count; node++) {
		side->self[metric][remap->nodes[node]] += values[node];
	}
	return true;
}

static bool align(struct alignment *alignment, const struct fp_view views[FP_SIDE_COUNT],
                  struct fp_error *error)
{
	struct fp_remap mappings[FP_SIDE_COUNT] = {0};
	bool ok = true;

	/* The later side goes first, so that a function has its present line. */
	fp_builder_start(&alignment->shape, &views[FP_AFTER].profile, 0);
	for (int side = FP_AFTER; ok && side >= FP_BEFORE; side--) {
		ok = fp_remap_init(&mappings[side], &views[side].profile, &alignment->shape, error);
		if (ok) {
			fp_remap_place_all(&mappings[side]);
		}
	}
	ok = ok && fp_check(error, alignment->shape.status, "cannot align the trees");
	for (int side = 0; side < FP_SIDE_COUNT; side++) {
		struct fp_profile *values = &alignment->sides[side];

		*values = alignment->shape.profile;
		ok = ok &&
		     lay_out_column(values, &mappings[side], views[side].options.metric, error) &&
		     lay_out_column(values, &mappings[side], FP_METRIC_CALLS, error);
		fp_remap_finish(&mappings[side]);
	}
	return ok;
}

static bool write_tree(const struct fp_view views[FP_SIDE_COUNT], cJSON *tree,
                       struct fp_error *error)
{
	const struct fp_view_options *options = &views[FP_AFTER].options;
	struct alignment alignment = {0};
	struct fp_top_nodes top = {0};
	bool ok = align(&alignment, views, error) &&
	          fp_top_nodes_init(&top, &alignment.shape.profile,
	                            alignment.sides[FP_BEFORE].self[options->metric],
	                            alignment.sides[FP_AFTER].self[options->metric], options,
	                            error) &&
	          fp_top_nodes_write_shape(&top, tree, error);

	for (int side = 0; side < FP_SIDE_COUNT; side++) {
		const struct fp_profile *values = &alignment.sides[side];
		cJSON *object = cJSON_AddObjectToObject(tree, fp_side_names[side]);

		ok = ok &&
		     fp_top_nodes_write_metric(&top, values, options->metric, object, error) &&
		     fp_top_nodes_write_calls(&top, values, views[side].inverted, object, error);
		for (int m = 0; m < FP_METRIC_COUNT; m++) {
			free(values->self[m]);
		}
	}
	fp_top_nodes_finish(&top);
	fp_builder_finish(&alignment.shape);
	return ok;
}

static bool has_stage(const struct fp_pipeline *pipeline, const char *name)
{
	for (uint32_t i = 0; i < pipeline->option_count; i++) {
		if (strcmp(pipeline->options[i].key, name) == 0) {
			return true;
		}
	}
	return false;
}

struct comparison {
	const struct fp_pipeline *pipeline;
	struct fp_stratified_pair stratified;
	struct fp_route_changes routes;
	struct fp_causes causes;
	struct fp_noise noise;
	double samples[FP_SIDE_COUNT];
	struct fp_view views[FP_SIDE_COUNT];
	cJSON *answer, *tree;
};

/* The views have only the metrics that both sides have. */
static bool make_views(struct fp_view views[FP_SIDE_COUNT], const struct comparison *comparison,
                       bool draws_tree, struct fp_error *error)
{
	const struct fp_stratified_pair *stratified = &comparison->stratified;

	for (int side = 0; side < FP_SIDE_COUNT; side++) {
		struct fp_profile profile = *stratified->sides[side];

		for (int m = 0; m < FP_METRIC_COUNT; m++) {
			if (stratified->sides[!side]->self[m] == NULL &&
			    !fp_metrics[m].is_internal) {
				profile.self[m] = NULL;
			}
		}
		profile.self[FP_METRIC_STANDARD_ERROR] = comparison->noise.columns[side];
		if (!fp_view_init(&views[side], comparison->pipeline, &profile, draws_tree,
		                  error)) {
			return false;
		}
	}
	return true;
}

static bool estimate_noise(void *context, struct fp_error *error)
{
	struct comparison *comparison = context;

	return fp_noise_init(&comparison->noise, &comparison->stratified, error);
}

static bool describe_routes(void *context, struct fp_error *error)
{
	struct comparison *comparison = context;
	const struct fp_merge_set *sides = comparison->stratified.merge_sets;

	for (int side = 0; side < FP_SIDE_COUNT; side++) {
		comparison->samples[side] = count_samples(&comparison->stratified, side);
	}
	fp_stratified_pair_describe(&comparison->stratified, comparison->answer);
	return fp_route_changes_init(&comparison->routes, &sides[FP_BEFORE].timings,
	                             &sides[FP_AFTER].timings, error) &&
	       fp_diff_routes(&comparison->routes, &comparison->stratified, &comparison->causes,
	                      comparison->answer, error);
}

static bool write_tables(void *context, struct fp_error *error)
{
	const struct comparison *comparison = context;

	describe(comparison->views, comparison->samples,
	         find_headline(comparison->views, &comparison->routes.all.mean,
	                       has_stage(comparison->pipeline, "focus")),
	         comparison->answer);
	return fp_diff_functions(comparison->views, &comparison->noise, &comparison->causes,
	                         comparison->answer, error) &&
	       fp_diff_spans(comparison->views, &comparison->noise, &comparison->causes,
	                     comparison->answer, error);
}

static bool draw_tree(void *context, struct fp_error *error)
{
	const struct comparison *comparison = context;
	struct fp_view inverted[FP_SIDE_COUNT] = {0};

	if (!has_stage(comparison->pipeline, "invert")) {
		return write_tree(comparison->views, comparison->tree, error);
	}
	bool ok = make_views(inverted, comparison, true, error) &&
	          write_tree(inverted, comparison->tree, error);
	fp_view_finish(&inverted[FP_BEFORE]);
	fp_view_finish(&inverted[FP_AFTER]);
	return ok;
}

static bool compare(struct comparison *comparison, struct fp_error *error)
{
	struct fp_profile **sides = comparison->stratified.sides;
	bool is_large =
		sides[FP_BEFORE]->node_count + sides[FP_AFTER]->node_count >= NODES_WORTH_A_THREAD;
	bool ok = fp_thread_run_both(estimate_noise, describe_routes, comparison, is_large, error);

	for (int side = 0; side < FP_SIDE_COUNT; side++) {
		if (!fp_stratum_has_trees(&comparison->stratified.whole)) {
			clear_tree(sides[side]);
		}
		divide_by_requests(sides[side]);
	}
	comparison->tree = cJSON_CreateObject();
	ok = ok && make_views(comparison->views, comparison, false, error) &&
	     fp_thread_run_both(write_tables, draw_tree, comparison, is_large, error);
	fp_cjson_set(comparison->answer, "tree", comparison->tree);
	fp_view_finish(&comparison->views[FP_BEFORE]);
	fp_view_finish(&comparison->views[FP_AFTER]);
	fp_noise_finish(&comparison->noise);
	fp_route_changes_finish(&comparison->routes);
	return ok;
}

cJSON *fp_pipeline_diff(const struct fp_pipeline *pipeline, const struct fp_source *before,
                        const struct fp_source *after, struct fp_error *error)
{
	struct comparison comparison = {.pipeline = pipeline};

	if (fp_stratified_pair_init(&comparison.stratified, before, after, error)) {
		comparison.answer = fp_answer_create(error);
	}
	if (comparison.answer != NULL && !compare(&comparison, error)) {
		cJSON_Delete(comparison.answer);
		comparison.answer = NULL;
	}
	fp_stratified_pair_finish(&comparison.stratified);
	return comparison.answer;
}
