/* A budget file: upper limits on a request, or on its functions. docs/cli.md describes it. */
#ifndef FP_SERVER_ANALYSIS_BUDGET_BUDGET_H
#define FP_SERVER_ANALYSIS_BUDGET_BUDGET_H

#include "proto/array.h"
#include "server/analysis/import/import.h"

enum fp_measure_kind {
	FP_MEASURE_COUNTER,
	FP_MEASURE_SELF,
	FP_MEASURE_TOTAL,
	FP_MEASURE_SPAN_COUNT,
	FP_MEASURE_SPAN_TIME,
};

/* What a key of a budget limits. */
struct fp_measure {
	const char *key;
	enum fp_unit unit;
	enum fp_measure_kind kind;
	enum fp_metric metric; /* for a counter, the one that shows where it comes from */
	enum fp_counter counter;
	enum fp_span_kind span;
};

enum fp_limit_kind {
	FP_LIMIT_ABSOLUTE,
	FP_LIMIT_PLUS, /* the baseline and this much */
	FP_LIMIT_PLUS_PERCENT,
};

struct fp_rule {
	const char *function; /* a pattern; NULL for the whole request */
	struct fp_measure measure;
	enum fp_limit_kind kind;
	double amount; /* in the measure's unit, or percent */
	size_t line;
};

struct fp_budget {
	const struct fp_rule *rules;
	size_t rule_count; /* at least one */
	FP_ARRAY(struct fp_rule) storage;
	struct fp_arena strings;
};

/* A message names the file and line. Finish the budget even if this fails. */
bool fp_budget_init(struct fp_budget *budget, const struct fp_file *file, struct fp_error *error);
void fp_budget_finish(struct fp_budget *budget);

/*
 * An object with a "verdict" of "pass", "broken" or "unjudged", and one for each of its "rules".
 * `baseline` may be NULL. Each source may be read twice.
 */
cJSON *fp_budget_check(const struct fp_budget *budget, const struct fp_source *source,
                       const struct fp_source *baseline, struct fp_error *error);

#endif
