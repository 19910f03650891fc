/* The tables of a diff: what changed in each function and in each statement. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "proto/totals.h"
#include "server/analysis/diff/diff.h"
#include "server/analysis/json.h"
#include "server/analysis/report/ranking.h"
#include "server/analysis/report/statements.h"

/* A power of two that lifts a value above any other, and keeps its digits. */
#define SURE_FIRST 200
#define LEAST_SHARE_OF_CAUSE 0.25

static const char *status_of(bool before, bool after)
{
	if (before == after) {
		return "both";
	}
	return before ? "removed" : "added";
}

struct names {
	const char *before, *after, *change;
};

#define NAMES(stem) ((struct names){stem "_before", stem "_after", stem "_change"})

static void write_pair(struct fp_buffer *json, struct names names, double before, double after)
{
	fp_json_number(json, names.before, before);
	fp_json_number(json, names.after, after);
	fp_json_number(json, names.change, after - before);
}

/* One function's frame on each side, or FP_NONE. */
struct pair {
	uint32_t frames[FP_SIDE_COUNT];
};

struct table {
	const struct fp_view *views;
	struct fp_functions sides[FP_SIDE_COUNT];
	struct pair *pairs;
	uint32_t pair_count;
	const struct fp_noise *noise;
	const struct fp_causes *causes; /* none unless the metric is wall time */
	double threshold;               /* in standard errors; NAN if noise is not known */
	double request_us;
};

enum extent {
	SELF,
	TOTAL
};

static double value(const struct table *table, const struct pair *pair, enum fp_side side,
                    enum fp_metric metric, enum extent extent)
{
	const struct fp_functions *functions = &table->sides[side];
	const double *column = extent == SELF ? functions->self[metric] : functions->total[metric];

	if (column == NULL) {
		return NAN;
	}
	return pair->frames[side] != FP_NONE ? column[pair->frames[side]] / fp_metric_scale(metric)
	                                     : 0;
}

static double change(const struct table *table, const struct pair *pair, enum fp_metric metric,
                     enum extent extent)
{
	return value(table, pair, FP_AFTER, metric, extent) -
	       value(table, pair, FP_BEFORE, metric, extent);
}

static bool pair_functions(struct table *table)
{
	struct fp_index index = {0};
	bool ok = true;

	for (int side = 0; side < FP_SIDE_COUNT; side++) {
		const struct fp_profile *profile = &table->views[side].profile;

		for (uint32_t frame = 0; ok && frame < profile->frame_count; frame++) {
			if (!fp_function_has_cost(&table->sides[side], frame)) {
				continue;
			}

			uint32_t at =
				fp_index_add(&index, profile->frames[frame].id, table->pair_count);
			if (at == table->pair_count) {
				table->pairs[table->pair_count++] =
					(struct pair){{FP_NONE, FP_NONE}};
			}
			ok = at != FP_NONE;
			if (ok) {
				table->pairs[at].frames[side] = frame;
			}
		}
	}
	fp_index_finish(&index);
	return ok;
}

static const struct fp_frame *frame_of(const struct table *table, const struct pair *pair)
{
	enum fp_side side = pair->frames[FP_AFTER] != FP_NONE ? FP_AFTER : FP_BEFORE;

	return &table->views[side].profile.frames[pair->frames[side]];
}

/* NAN if it is not known. */
static double noise_us(const struct table *table, const struct pair *pair)
{
	double error_us = value(table, pair, FP_BEFORE, FP_METRIC_STANDARD_ERROR, SELF) +
	                  value(table, pair, FP_AFTER, FP_METRIC_STANDARD_ERROR, SELF);

	/* A transform may keep a small part of a function, which is noisier than the whole. */
	if (table->views[FP_AFTER].transformed) {
		double mean_us = fmax(value(table, pair, FP_BEFORE, FP_METRIC_WALL_NS, SELF),
		                      value(table, pair, FP_AFTER, FP_METRIC_WALL_NS, SELF));

		error_us = fmax(error_us, sqrt(table->noise->sampling_variance * mean_us));
	}
	return table->threshold * error_us;
}

static bool is_significant(const struct table *table, const struct pair *pair)
{
	double before = value(table, pair, FP_BEFORE, FP_METRIC_WALL_NS, SELF);
	double after = value(table, pair, FP_AFTER, FP_METRIC_WALL_NS, SELF);

	return fabs(after - before) > noise_us(table, pair) &&
	       fp_change_matters(before, after, table->request_us);
}

/* The first cause whose time is spent in this function, if that is not the cause itself. */
static const struct fp_cause *cause_through(const struct table *table, const struct fp_frame *frame)
{
	for (uint32_t i = 0; i < table->causes->count; i++) {
		const struct fp_cause *cause = &table->causes->items[i];

		if (cause->through->id == frame->id && cause->frame->id != frame->id) {
			return cause;
		}
	}
	return NULL;
}

/* The change that this function is a significant cause of, or 0. */
static double caused_us(const struct table *table, const struct fp_frame *frame)
{
	for (uint32_t i = 0; i < table->causes->count; i++) {
		const struct fp_cause *cause = &table->causes->items[i];

		if (cause->frame->id == frame->id && cause->significance == FP_SIGNIFICANT) {
			return cause->change_us;
		}
	}
	return 0;
}

/* A significant regression goes before any that may be chance, however large. Its cause is next. */
static double rank_of(const struct table *table, const struct pair *pair)
{
	const struct fp_view_options *options = &table->views[FP_AFTER].options;
	double self = change(table, pair, options->metric, SELF);
	double sure =
		is_significant(table, pair) ? self : caused_us(table, frame_of(table, pair)) / 2;
	bool goes_first = sure > 0 || (sure < 0 && options->order == FP_ORDER_SIZE);

	return fp_ranking_value(options->order, goes_first ? ldexp(sure, SURE_FIRST) : self,
	                        change(table, pair, options->metric, TOTAL));
}

static void write_function(struct fp_buffer *json, const struct table *table,
                           const struct pair *pair)
{
	static const struct {
		const char *self, *total;
		enum fp_metric metric;
	} changes[] = {
		{"self_us_change", "total_us_change", FP_METRIC_WALL_NS},
		{"self_cpu_us_change", "total_cpu_us_change", FP_METRIC_CPU_NS},
		{"self_bytes_change", "total_bytes_change", FP_METRIC_MEMORY_BYTES},
	};
	enum fp_metric metric = table->views[FP_AFTER].options.metric;
	const struct fp_cause *cause = cause_through(table, frame_of(table, pair));

	fp_json_open_frame(json, NULL, frame_of(table, pair));
	fp_json_text(
		json, "status",
		status_of(pair->frames[FP_BEFORE] != FP_NONE, pair->frames[FP_AFTER] != FP_NONE));
	write_pair(json, NAMES("self"), value(table, pair, FP_BEFORE, metric, SELF),
	           value(table, pair, FP_AFTER, metric, SELF));
	write_pair(json, NAMES("total"), value(table, pair, FP_BEFORE, metric, TOTAL),
	           value(table, pair, FP_AFTER, metric, TOTAL));
	write_pair(json, NAMES("calls"), value(table, pair, FP_BEFORE, FP_METRIC_CALLS, SELF),
	           value(table, pair, FP_AFTER, FP_METRIC_CALLS, SELF));
	for (size_t i = 0; i < FP_COUNT_OF(changes); i++) {
		fp_json_number(json, changes[i].self, change(table, pair, changes[i].metric, SELF));
		fp_json_number(json, changes[i].total,
		               change(table, pair, changes[i].metric, TOTAL));
	}
	fp_json_number(json, "noise_us", noise_us(table, pair));
	if (isnan(table->threshold)) {
		fp_json_raw(json, "significant", "null");
	} else {
		fp_json_bool(json, "significant", is_significant(table, pair));
	}
	if (cause != NULL) {
		fp_json_text(json, "caller", cause->frame->name);
	}
	if (caused_us(table, frame_of(table, pair)) != 0) {
		fp_json_bool(json, "is_cause", true);
	}
	fp_write_u8(json, '}');
}

static bool write_functions(const struct table *table, cJSON *answer, struct fp_error *error)
{
	const struct fp_view_options *options = &table->views[FP_AFTER].options;
	struct fp_ranking ranking = {0};
	struct fp_buffer json = {0};
	double significant = isnan(table->threshold) ? NAN : 0;

	for (uint32_t i = 0; i < table->pair_count; i++) {
		const struct pair *pair = &table->pairs[i];

		significant += is_significant(table, pair);
		fp_ranking_add(&ranking, rank_of(table, pair), frame_of(table, pair)->name, i);
	}

	bool ok = fp_ranking_sort(&ranking, options->limit, error);
	fp_write_u8(&json, '[');
	for (uint32_t i = 0; i < ranking.shown; i++) {
		write_function(&json, table, &table->pairs[ranking.rows[i].index]);
	}
	fp_write_u8(&json, ']');
	cJSON_AddNumberToObject(answer, "function_count", ranking.count);
	cJSON_AddNumberToObject(answer, "significant_count", significant);
	fp_ranking_finish(&ranking);
	return fp_json_attach(answer, "functions", &json, error) && ok;
}

bool fp_diff_functions(const struct fp_view views[FP_SIDE_COUNT], const struct fp_noise *noise,
                       const struct fp_causes *causes, cJSON *answer, struct fp_error *error)
{
	static const struct fp_causes none;
	const struct fp_profile *before = &views[FP_BEFORE].profile;
	const struct fp_profile *after = &views[FP_AFTER].profile;
	struct table table = {
		.views = views,
		.pairs = calloc((size_t)before->frame_count + after->frame_count,
	                        sizeof(struct pair)),
		.noise = noise,
		.causes = views[FP_AFTER].options.metric == FP_METRIC_WALL_NS ? causes : &none,
		.threshold = NAN,
		.request_us = fp_metric_sum(before, FP_METRIC_WALL_NS) / FP_NS_PER_US,
	};
	bool ok = table.pairs != NULL &&
	          fp_functions_init(&table.sides[FP_BEFORE], before) == FP_OK &&
	          fp_functions_init(&table.sides[FP_AFTER], after) == FP_OK &&
	          pair_functions(&table);

	if (noise->is_known && views[FP_AFTER].options.metric == FP_METRIC_WALL_NS) {
		table.threshold = fp_threshold(noise->degrees_of_freedom, table.pair_count);
	}
	ok = ok ? write_functions(&table, answer, error) : fp_fail(error, "out of memory");
	fp_functions_finish(&table.sides[FP_BEFORE]);
	fp_functions_finish(&table.sides[FP_AFTER]);
	free(table.pairs);
	return ok;
}

/* Fills `pair` for row `index`. The later side's rows are numbered first. */
static void pair_statements(const struct fp_statements sides[FP_SIDE_COUNT], uint32_t index,
                            struct fp_statement pair[FP_SIDE_COUNT])
{
	uint32_t after_count = sides[FP_AFTER].count;
	uint64_t key = index < after_count ? sides[FP_AFTER].rows[index].key
	                                   : sides[FP_BEFORE].rows[index - after_count].key;

	for (int side = 0; side < FP_SIDE_COUNT; side++) {
		uint32_t row = fp_index_find(&sides[side].index, key);

		pair[side] = row != FP_NONE ? sides[side].rows[row] : (struct fp_statement){0};
	}
}

/* Statements have no variance of their own: one is significant as a good part of a cause that is.
 */
static enum fp_significance judge_statement(const struct fp_statement pair[FP_SIDE_COUNT],
                                            const struct fp_causes *causes)
{
	const struct fp_frame *caller = pair[pair[FP_AFTER].paths > 0].caller;
	double change_us = (pair[FP_AFTER].wall_ns - pair[FP_BEFORE].wall_ns) / FP_NS_PER_US;

	for (uint32_t i = 0; caller != NULL && i < causes->count; i++) {
		const struct fp_cause *cause = &causes->items[i];

		if (cause->significance == FP_SIGNIFICANT && cause->nearest->id == caller->id &&
		    change_us / cause->change_us >= LEAST_SHARE_OF_CAUSE) {
			return FP_SIGNIFICANT;
		}
	}
	return FP_WITHIN_NOISE;
}

static void write_statement(struct fp_buffer *json, const struct fp_statement pair[FP_SIDE_COUNT],
                            enum fp_significance significance)
{
	const struct fp_statement *before = &pair[FP_BEFORE];
	const struct fp_statement *after = &pair[FP_AFTER];

	fp_statement_open(json, after->paths > 0 ? after : before);
	fp_json_text(json, "status", status_of(before->paths > 0, after->paths > 0));
	write_pair(json, NAMES("count"), before->count, after->count);
	write_pair(json, NAMES("total_us"), before->wall_ns / FP_NS_PER_US,
	           after->wall_ns / FP_NS_PER_US);
	fp_json_raw(json, "significant", fp_significance_json[significance]);
	fp_write_u8(json, '}');
}

bool fp_diff_spans(const struct fp_view views[FP_SIDE_COUNT], const struct fp_noise *noise,
                   const struct fp_causes *causes, cJSON *answer, struct fp_error *error)
{
	struct fp_statements sides[FP_SIDE_COUNT] = {0};
	bool by_size = views[FP_AFTER].options.order == FP_ORDER_SIZE;
	struct fp_statement pair[FP_SIDE_COUNT];
	struct fp_ranking ranking = {0};
	struct fp_buffer json = {0};
	bool ok = fp_statements_init(&sides[FP_BEFORE], &views[FP_BEFORE].profile, false, error) &&
	          fp_statements_init(&sides[FP_AFTER], &views[FP_AFTER].profile, false, error);
	uint32_t count = ok ? sides[FP_BEFORE].count + sides[FP_AFTER].count : 0;

	if (((views[FP_BEFORE].profile.flags ^ views[FP_AFTER].profile.flags) & FP_FLAG_SPANS) !=
	    0) {
		fp_answer_note(answer, "Only one side recorded spans, so they are not compared.");
		count = 0;
	}
	for (uint32_t i = 0; i < count; i++) {
		pair_statements(sides, i, pair);
		if (i < sides[FP_AFTER].count || pair[FP_AFTER].paths == 0) {
			fp_ranking_add(&ranking,
			               by_size ? fabs(pair[FP_AFTER].count - pair[FP_BEFORE].count)
			                       : pair[FP_AFTER].wall_ns - pair[FP_BEFORE].wall_ns,
			               "", i);
		}
	}
	ok = ok && fp_ranking_sort(&ranking, views[FP_AFTER].options.limit, error);
	fp_write_u8(&json, '[');
	for (uint32_t i = 0; i < ranking.shown; i++) {
		pair_statements(sides, ranking.rows[i].index, pair);
		write_statement(&json, pair,
		                noise->is_known ? judge_statement(pair, causes) : FP_NOT_JUDGED);
	}
	fp_write_u8(&json, ']');
	fp_ranking_finish(&ranking);
	fp_statements_finish(&sides[FP_BEFORE]);
	fp_statements_finish(&sides[FP_AFTER]);
	return fp_json_attach(answer, "spans", &json, error) && ok;
}
