/* A budget file: upper limits on a request, on each route, or on functions. docs/cli.md describes
 * it. */
#ifndef FP_SERVER_ANALYSIS_BUDGET_BUDGET_H
#define FP_SERVER_ANALYSIS_BUDGET_BUDGET_H

#include "proto/array.h"
#include "server/analysis/import/import.h"

/*
 * The route of what a `fleetprof run` did outside its tests or jobs. A source that has it is of
 * whole commands, one for each of its requests, and it holds their peak memory and errors.
 */
#define FP_REST_ROUTE "{rest of the command}"

enum fp_percentile {
	FP_P95,
	FP_P99,
	FP_PERCENTILE_COUNT,
};

enum fp_measure_kind {
	FP_MEASURE_COUNTER,
	FP_MEASURE_SELF,
	FP_MEASURE_TOTAL,
	FP_MEASURE_SPAN_COUNT,
	FP_MEASURE_SPAN_TIME,
	FP_MEASURE_PERCENTILE,
};

/* What a key of a budget limits. */
struct fp_measure {
	const char *key;
	enum fp_unit unit;
	enum fp_measure_kind kind;
	enum fp_metric metric; /* for a counter, the one that shows where it comes from */
	enum fp_counter counter;
	enum fp_span_kind span;
	enum fp_percentile percentile;
};

enum fp_limit_kind {
	FP_LIMIT_ABSOLUTE,
	FP_LIMIT_PLUS, /* the baseline and this much */
	FP_LIMIT_PLUS_PERCENT,
};

struct fp_rule {
	const char *function; /* a pattern; NULL for the whole request */
	const char *route;    /* a pattern, each match of which is judged by itself; or NULL */
	struct fp_measure measure;
	enum fp_limit_kind kind;
	double amount; /* in the measure's unit, or percent */
	size_t line;
};

struct fp_budget {
	const struct fp_rule *rules;
	size_t rule_count; /* at least one */
	bool has_percentile;
	FP_ARRAY(struct fp_rule) storage;
	struct fp_arena strings;
};

/* A message names the file and line. Finish the budget even if this fails. */
bool fp_budget_init(struct fp_budget *budget, const struct fp_file *file, struct fp_error *error);
void fp_budget_finish(struct fp_budget *budget);

struct fp_latencies;

struct fp_budget_source {
	struct fp_source profiles;
	const struct fp_latencies *latencies; /* needed only if the budget has a percentile */
};

/*
 * An object with a "verdict" of "pass", "broken" or "unjudged", and one for each of its "rules": a
 * rule about routes has a row for each. `baseline` may be NULL.
 */
cJSON *fp_budget_check(const struct fp_budget *budget, const struct fp_budget_source *source,
                       const struct fp_budget_source *baseline, struct fp_error *error);

#endif
