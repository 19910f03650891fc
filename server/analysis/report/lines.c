/* The lines of one function, or the hottest of all. */
#include <math.h>

#include "proto/lines.h"
#include "server/analysis/frames.h"
#include "server/analysis/json.h"
#include "server/analysis/report/ranking.h"
#include "server/analysis/stages.h"
#include "server/analysis/walk.h"

struct cost {
	double value; /* the function's own work, or a callee's total with recursion counted once */
	double calls; /* of that callee */
	double built_in; /* the share of `value` that went to built-ins which called nothing */

	/* In the first site of a line. */
	double self, total;
	uint32_t open; /* calls from this line that the walk is inside */
};

struct table {
	const struct fp_view *view;
	struct fp_sites sites;
	double *values;     /* by part */
	struct cost *costs; /* by site */
};

static bool has_source(const struct fp_frame *frame)
{
	return frame->file[0] != '\0';
}

static struct cost *line_of(const struct table *table, uint32_t site)
{
	return &table->costs[table->sites.all.items[site].first];
}

/* Adds a call part or an own part, and its entries. */
static void add_parts(const struct table *table, uint32_t whole, bool is_built_in_leaf)
{
	const struct fp_sites *sites = &table->sites;
	const bool is_own = whole >= sites->profile->node_count;
	const bool counts_calls = table->view->options.metric == FP_METRIC_CALLS;

	for (uint32_t part = whole; part != FP_NONE; part = sites->next_part[part]) {
		struct cost *cost = &table->costs[sites->site_of[part]];
		struct cost *line = line_of(table, sites->site_of[part]);
		double value = table->values[part];
		double once = line->open == 0 || counts_calls ? value : 0;

		line->self += is_own ? value : 0;
		line->total += once;
		cost->value += once;
		cost->built_in += is_built_in_leaf ? value : 0;
	}
}

static bool add_up(const struct table *table, struct fp_error *error)
{
	const struct fp_sites *sites = &table->sites;
	const struct fp_profile *profile = sites->profile;
	struct fp_walk walk;
	bool ok = fp_walk_init(&walk, profile, error);

	if (profile->self[FP_METRIC_CALLS] != NULL) {
		fp_sites_values(sites, FP_METRIC_CALLS, table->values);
		for (uint32_t part = 1; part < sites->part_count; part++) {
			table->costs[sites->site_of[part]].calls += table->values[part];
		}
	}
	fp_sites_values(sites, table->view->options.metric, table->values);
	while (ok && fp_walk_next(&walk)) {
		const uint32_t node = walk.node;
		const bool is_leaf = walk.entered == profile->node_count ||
		                     profile->parent[walk.order[walk.entered]] != node;

		if (walk.entering && node > 0) {
			add_parts(table, node,
			          is_leaf && !has_source(fp_node_frame(profile, node)));
		}
		for (uint32_t part = node; node > 0 && part != FP_NONE;
		     part = sites->next_part[part]) {
			line_of(table, sites->site_of[part])->open += walk.entering ? 1 : -1U;
		}
		if (walk.entering) {
			add_parts(table, fp_own_part(sites, node), false);
		}
	}
	fp_walk_finish(&walk);
	return ok;
}

/* The sites of one line. */
struct row {
	uint32_t first, end;
	double self, total, built_in, calls;
};

static struct row row_at(const struct table *table, uint32_t first)
{
	const struct cost *line = &table->costs[first];
	struct row row = {first, first, line->self, fmax(line->total, line->self), 0, 0};

	for (; row.end < table->sites.all.count && table->sites.all.items[row.end].first == first;
	     row.end++) {
		row.built_in += table->costs[row.end].built_in;
		row.calls += table->costs[row.end].calls;
	}
	return row;
}

static void write_callees(struct fp_buffer *json, const struct table *table, struct row row)
{
	const struct fp_profile *profile = table->sites.profile;
	const bool has_calls = profile->self[FP_METRIC_CALLS] != NULL;
	struct fp_ranking ranking = {0};
	struct fp_error ignored;

	for (uint32_t site = row.first; site < row.end; site++) {
		const struct cost *cost = &table->costs[site];
		uint32_t callee = table->sites.all.items[site].callee;
		if (callee != FP_NONE && (cost->value > 0 || cost->calls > 0)) {
			fp_ranking_add(&ranking, cost->value, profile->frames[callee].name, site);
		}
	}
	json->failed |= !fp_ranking_sort(&ranking, UINT32_MAX, &ignored);
	fp_json_raw(json, "callees", "[");
	for (uint32_t i = 0; i < ranking.shown; i++) {
		uint32_t site = ranking.rows[i].index;

		fp_json_open_frame(json, NULL,
		                   &profile->frames[table->sites.all.items[site].callee]);
		fp_json_number(json, "total",
		               table->costs[site].value /
		                       fp_metric_scale(table->view->options.metric));
		fp_json_number(json, "calls", has_calls ? table->costs[site].calls : NAN);
		fp_write_u8(json, '}');
	}
	fp_write_u8(json, ']');
	fp_ranking_finish(&ranking);
}

static void write_row(struct fp_buffer *json, const struct table *table, struct row row)
{
	const struct fp_profile *profile = table->sites.profile;
	const struct fp_site *site = &table->sites.all.items[row.first];
	const struct fp_frame *frame = &profile->frames[site->frame];
	const double scale = fp_metric_scale(table->view->options.metric);
	char id[FP_FRAME_ID_TEXT_BYTES];

	fp_frame_id_format(frame->id, id);
	fp_json_raw(json, NULL, "{");
	fp_json_text(json, "file", fp_source_file(profile, site->frame));
	fp_json_number(json, "line", site->line);
	fp_json_text(json, "function", frame->name);
	fp_json_text(json, "function_id", id);
	fp_json_number(json, "function_line", frame->line);
	fp_json_number(json, "self", profile->kind == FP_KIND_TRACE ? NAN : row.self / scale);
	fp_json_number(json, "built_in", row.built_in / scale);
	fp_json_number(json, "total", row.total / scale);
	fp_json_number(json, "calls", profile->self[FP_METRIC_CALLS] != NULL ? row.calls : NAN);
	write_callees(json, table, row);
	fp_write_u8(json, '}');
}

/* Ranks the chosen lines, and returns how much of their functions' cost is at no known line. */
static double rank(const struct table *table, struct fp_ranking *ranking,
                   const struct fp_frame **function)
{
	const struct fp_view_options *options = &table->view->options;
	const struct fp_frame *last = NULL;
	bool is_chosen = false;
	double unplaced = 0;

	for (struct row row = {0}; row.end < table->sites.all.count;) {
		row = row_at(table, row.end);
		const struct fp_site *site = &table->sites.all.items[row.first];
		const struct fp_frame *frame = &table->sites.profile->frames[site->frame];

		if (frame != last) {
			is_chosen = options->function != NULL
			                    ? fp_frame_is_named(frame, options->function)
			                    : fp_source_file(table->sites.profile,
			                                     site->frame)[0] != '\0';
			last = frame;
		}
		if (!is_chosen || (row.total == 0 && row.calls == 0)) {
			continue;
		}
		*function = frame;
		if (site->line == 0 ||
		    fp_source_file(table->sites.profile, site->frame)[0] == '\0') {
			unplaced += options->function != NULL ? row.total : row.self + row.built_in;
		} else if (options->function != NULL) {
			fp_ranking_add(ranking, row.total, frame->file, row.first);
		} else {
			double self = options->metric == FP_METRIC_CALLS ? row.calls
			                                                 : row.self + row.built_in;
			fp_ranking_add(ranking, fp_ranking_value(options->order, self, row.total),
			               frame->file, row.first);
		}
	}
	return unplaced;
}

/* With recursion counted once, so its lines' totals may add up to more. NAN if out of memory. */
static double function_total(const struct table *table, const struct fp_frame *function)
{
	const struct fp_profile *profile = table->sites.profile;
	const double *self = profile->self[table->view->options.metric];
	bool *is_inside = calloc(profile->node_count, sizeof(*is_inside));
	double total = is_inside != NULL ? 0 : NAN;

	for (uint32_t node = 0; is_inside != NULL && node < profile->node_count; node++) {
		is_inside[node] = is_inside[profile->parent[node]] ||
		                  fp_node_frame(profile, node) == function;
		total += is_inside[node] ? self[node] : 0;
	}
	free(is_inside);
	return total;
}

static int by_index(const void *left, const void *right)
{
	const struct fp_rank *a = left;
	const struct fp_rank *b = right;

	return (a->index > b->index) - (a->index < b->index);
}

static bool write_table(const struct table *table, cJSON *answer, struct fp_error *error)
{
	const struct fp_view_options *options = &table->view->options;
	const struct fp_frame *function = NULL;
	struct fp_ranking ranking = {0};
	struct fp_buffer json = {0};
	double unplaced = rank(table, &ranking, &function);
	bool ok = fp_ranking_sort(&ranking, options->limit, error);

	cJSON_AddNumberToObject(answer, "line_count", ranking.count);
	cJSON_AddNumberToObject(answer, "unplaced", unplaced / fp_metric_scale(options->metric));
	if (options->function != NULL && function == NULL) {
		cJSON_AddNullToObject(answer, "function");
		fp_answer_note(answer, "No function here is called \"%s\".", options->function);
	} else if (options->function != NULL) {
		struct fp_frame shown = *function;
		shown.file = fp_source_file(table->sites.profile,
		                            (uint32_t)(function - table->sites.profile->frames));
		fp_json_open_frame(&json, NULL, &shown);
		fp_json_number(&json, "total",
		               function_total(table, function) / fp_metric_scale(options->metric));
		fp_write_u8(&json, '}');
		ok &= fp_json_attach(answer, "function", &json, error);
	}
	/* The limit keeps a function's heaviest lines, which are then shown in the order of its
	 * source. */
	if (options->function != NULL && ranking.shown > 0) {
		qsort(ranking.storage.items, ranking.shown, sizeof(struct fp_rank), by_index);
	}
	fp_write_u8(&json, '[');
	for (uint32_t i = 0; i < ranking.shown && !json.failed; i++) {
		write_row(&json, table, row_at(table, ranking.rows[i].index));
	}
	fp_write_u8(&json, ']');
	fp_ranking_finish(&ranking);
	return fp_json_attach(answer, "lines", &json, error) && ok;
}

bool fp_report_lines(const struct fp_view *view, cJSON *answer, struct fp_error *error)
{
	const struct fp_profile *profile = &view->profile;
	struct table table = {.view = view};

	if (!fp_lines_measure(profile, view->options.metric)) {
		cJSON_AddArrayToObject(answer, "lines");
		fp_answer_note(answer,
		               "Lines have no %s: samples have wall, cpu and samples, and traces "
		               "have wall and calls.",
		               fp_metrics[view->options.metric].name);
		return true;
	}
	cJSON_AddBoolToObject(answer, "mixed_releases", (profile->flags & FP_FLAG_MIXED_CODE) != 0);
	if (profile->call_line == NULL) {
		fp_answer_note(answer, "There are no lines: they were not recorded, or were lost "
		                       "to group or collapse.");
	} else if (profile->kind == FP_KIND_TRACE) {
		fp_answer_note(answer, "A trace times each call from a line, but not a function's "
		                       "own work on it. Samples have that.");
	}
	bool ok = fp_check(error, fp_sites_init(&table.sites, profile), "cannot add up lines");
	if (ok) {
		table.values =
			fp_array_create(table.sites.part_count, sizeof(*table.values), error);
		table.costs = fp_array_create(table.sites.all.count, sizeof(*table.costs), error);
	}
	ok = table.values != NULL && table.costs != NULL && add_up(&table, error) &&
	     write_table(&table, answer, error);
	fp_sites_finish(&table.sites);
	free(table.values);
	free(table.costs);
	return ok;
}
