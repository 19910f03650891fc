/* Judges one rule of a budget. */
#ifndef FP_SERVER_ANALYSIS_BUDGET_JUDGE_H
#define FP_SERVER_ANALYSIS_BUDGET_JUDGE_H

#include "server/analysis/budget/latencies.h"
#include "server/analysis/diff/stratified_pair.h"

/* In rising order of what they mean for the whole. */
enum fp_verdict {
	FP_PASS,
	FP_UNJUDGED,
	FP_BROKEN,
};

extern const char *const fp_verdict_names[];

/* What is judged: a whole source, or one of its routes. */
struct fp_subject {
	const struct fp_profile *profile;
	const struct fp_stratified_pair *stratified; /* with its baseline, or NULL */
	struct fp_percentiles percentiles[FP_SIDE_COUNT];
};

/* Adds to `row` the verdict, the values, and the reason or the stack. */
bool fp_judge(const struct fp_rule *rule, const struct fp_subject *subject, cJSON *row,
              enum fp_verdict *verdict, struct fp_error *error);

#endif
