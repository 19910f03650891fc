#include "server/analysis/view.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "proto/lines.h"
#include "proto/totals.h"
#include "server/analysis/frames.h"
#include "server/base/units.h"

#define DEFAULT_NODES 10000
#define KEY_BITS 52 /* JavaScript holds these exactly */

const struct fp_stage_option fp_report_options[] = {
	{"metric", "NAME", NULL /* the help is fp_metric_list() */},
	{"sort", "ORDER", "order functions by self, total, name or size (self, up or down)"},
	{"limit", "N", "show at most N rows"},
	{"function", "NAME", "the function whose callers and callees are wanted"},
	{"nodes", "N", "keep the N largest nodes of a tree"},
	{"under", "KEY", "spend those nodes under the node with this key"},
	{"also", "METRICS", "more metrics for a flame graph, comma-separated"},
	{0},
};

struct fp_metric_list fp_metric_list(void)
{
	struct fp_metric_list names = {""};
	struct fp_buffer list = fp_buffer_fixed(names.text, sizeof(names.text));

	for (int m = 0; m < FP_METRIC_COUNT; m++) {
		if (!fp_metrics[m].is_internal) {
			fp_write_format(&list, "%s%s", m > 0 ? ", " : "", fp_metrics[m].name);
		}
	}
	return names;
}

static bool parse_metric(const char *text, size_t size, enum fp_metric *metric,
                         struct fp_error *error)
{
	for (int m = 0; m < FP_METRIC_COUNT; m++) {
		if (!fp_metrics[m].is_internal && strlen(fp_metrics[m].name) == size &&
		    memcmp(fp_metrics[m].name, text, size) == 0) {
			*metric = m;
			return true;
		}
	}
	return fp_fail_as(error, FP_FAULT_INPUT, "there is no metric \"%.*s\": choose from %s",
	                  (int)FP_MIN(size, 64), text, fp_metric_list().text);
}

static bool parse_metrics(const char *text, uint32_t *mask, struct fp_error *error)
{
	while (*text != '\0') {
		size_t size = strcspn(text, ",");
		enum fp_metric metric = 0;

		if (!parse_metric(text, size, &metric, error)) {
			return false;
		}
		*mask |= FP_BIT(metric);
		text += size + strspn(text + size, ", ");
	}
	return true;
}

static bool parse_order(const char *text, enum fp_order *order, struct fp_error *error)
{
	static const char *const names[] = {"self", "total", "name", "size"};

	for (size_t i = 0; i < FP_COUNT_OF(names); i++) {
		if (strcmp(text, names[i]) == 0) {
			*order = i;
			return true;
		}
	}
	return fp_fail_as(error, FP_FAULT_INPUT,
	                  "sort must be self, total, name or size, not \"%s\"", text);
}

bool fp_view_options_set(struct fp_view_options *options, const char *name, const char *value,
                         struct fp_error *error)
{
	int64_t number = 0;
	bool ok = true;

	if (strcmp(name, "metric") == 0) {
		ok = parse_metric(value, strlen(value), &options->metric, error);
	} else if (strcmp(name, "also") == 0) {
		ok = parse_metrics(value, &options->also_mask, error);
	} else if (strcmp(name, "sort") == 0) {
		ok = parse_order(value, &options->order, error);
	} else if (strcmp(name, "limit") == 0) {
		ok = fp_parse_integer(name, value, 0, UINT32_MAX, &number, error);
		options->limit = number > 0 ? (uint32_t)number : UINT32_MAX;
	} else if (strcmp(name, "nodes") == 0) {
		ok = fp_parse_integer(name, value, 1, FP_MAX_FLAME_NODES, &number, error);
		options->nodes = (uint32_t)number;
	} else if (strcmp(name, "under") == 0) {
		ok = fp_parse_integer(name, value, 0, (1LL << KEY_BITS) - 1, &number, error);
		options->under = (uint64_t)number;
	} else if (strcmp(name, "function") == 0) {
		options->function = value;
	}
	return ok;
}

static bool choose_metric(struct fp_view *view, struct fp_error *error)
{
	const struct fp_profile *profile = &view->profile;
	enum fp_metric *metric = &view->options.metric;

	/* By default it is the first that was recorded: wall time, if there is any. */
	if (*metric == FP_METRIC_COUNT) {
		uint32_t recorded = fp_profile_metrics(profile);
		/* Of an import that has events, they are what its own viewer shows. */
		if ((profile->flags & FP_FLAG_FOREIGN) && profile->self[FP_METRIC_EVENTS] != NULL) {
			recorded = FP_BIT(FP_METRIC_EVENTS);
		}
		*metric = recorded != 0 ? __builtin_ctz(recorded) : FP_METRIC_WALL_NS;
	}
	if (profile->self[*metric] != NULL) {
		return true;
	}

	const char *hint = "";
	const char *setting = "";
	if (fp_profile_metrics(profile) == FP_BIT(FP_METRIC_SAMPLES)) {
		hint = ": folded stacks hold only samples, unless --sample-ms gives them times";
	} else if (profile->flags & FP_FLAG_FOREIGN) {
		hint = ": the imported file does not have it";
	} else if (profile->kind == FP_KIND_HEAP) {
		hint = ": a heap snapshot has bytes and objects";
	} else if (profile->kind == FP_KIND_SAMPLE && *metric != FP_METRIC_BYTES &&
	           *metric != FP_METRIC_OBJECTS) {
		hint = ": these are samples, and it needs traces (kind=trace)";
	} else if (fp_metrics[*metric].needs != NULL) {
		hint = ": it needs ";
		setting = fp_metrics[*metric].needs;
	}
	return fp_fail_as(error, FP_FAULT_INPUT, "the metric \"%s\" was not recorded%s%s",
	                  fp_metrics[*metric].name, hint, setting);
}

static bool matches_any(const struct fp_profile *profile, const char *pattern)
{
	for (uint32_t i = 0; i < profile->frame_count; i++) {
		if (fp_frame_matches(&profile->frames[i], pattern)) {
			return true;
		}
	}
	return false;
}

static bool apply(struct fp_view *view, const struct fp_transform *transform, const char *value,
                  struct fp_error *error)
{
	struct fp_builder next = {0};

	if (transform->takes_pattern && !matches_any(&view->profile, value)) {
		view->unmatched = value;
	}
	if (transform->loses_lines) {
		fp_lines_drop(&view->profile);
	}
	/* The totals that a file gave its pairs say nothing of the pairs that a transform makes. */
	if (!transform->keeps_tree) {
		fp_totals_drop_pairs(&view->profile);
	}
	if (!transform->apply(&view->profile, value, &next, error) ||
	    !fp_check(error, next.status, transform->option.name)) {
		fp_builder_finish(&next);
		return false;
	}
	fp_builder_finish(&view->result);
	view->result = next;
	view->profile = next.profile;
	view->transformed = true;
	view->inverted ^= transform->inverts;
	return true;
}

bool fp_view_init(struct fp_view *view, const struct fp_pipeline *pipeline,
                  const struct fp_profile *profile, bool draws_tree, struct fp_error *error)
{
	*view = (struct fp_view){
		.profile = *profile,
		.options = {.metric = FP_METRIC_COUNT, .limit = UINT32_MAX, .nodes = DEFAULT_NODES},
	};
	for (uint32_t i = 0; i < pipeline->option_count; i++) {
		const struct fp_label *option = &pipeline->options[i];
		const struct fp_transform *transform = fp_transform_find(option->key);

		if (transform == NULL) {
			if (!fp_view_options_set(&view->options, option->key, option->value,
			                         error)) {
				return false;
			}
		} else if ((draws_tree || !transform->inverts) &&
		           !apply(view, transform, option->value, error)) {
			return false;
		}
	}
	return choose_metric(view, error);
}

void fp_view_finish(struct fp_view *view)
{
	fp_builder_finish(&view->result);
}

double fp_metric_sum(const struct fp_profile *profile, enum fp_metric metric)
{
	double sum = 0;

	if (profile->self[metric] == NULL) {
		return NAN;
	}
	for (uint32_t node = 0; node < profile->node_count; node++) {
		sum += profile->self[metric][node];
	}
	return sum;
}

void *fp_array_create(size_t count, size_t size_bytes, struct fp_error *error)
{
	void *array = calloc(FP_MAX(count, 1), size_bytes);

	if (array == NULL) {
		fp_fail(error, "out of memory");
	}
	return array;
}

double *fp_node_totals(const struct fp_profile *profile, enum fp_metric metric,
                       struct fp_error *error)
{
	double *total = fp_array_create(profile->node_count, sizeof(*total), error);

	if (total != NULL) {
		fp_totals_of_nodes(profile, metric, total);
	}
	return total;
}

uint64_t *fp_node_keys(const struct fp_profile *profile, struct fp_error *error)
{
	uint64_t *keys = fp_array_create(profile->node_count, sizeof(*keys), error);

	for (uint32_t node = 1; keys != NULL && node < profile->node_count; node++) {
		keys[node] =
			fp_path_id(keys[profile->parent[node]], fp_node_frame(profile, node)->id) >>
			(64 - KEY_BITS);
	}
	return keys;
}
