/* The parts of a diff. Each reads two views whose values are already means per request. */
#ifndef FP_SERVER_ANALYSIS_DIFF_DIFF_H
#define FP_SERVER_ANALYSIS_DIFF_DIFF_H

#include "server/analysis/diff/noise.h"
#include "server/analysis/view.h"

/* Adds "functions", "function_count" and "significant_count". */
bool fp_diff_functions(const struct fp_view views[FP_SIDE_COUNT], const struct fp_noise *noise,
                       cJSON *answer, struct fp_error *error);

/* Adds "spans". */
bool fp_diff_spans(const struct fp_view views[FP_SIDE_COUNT], cJSON *answer,
                   struct fp_error *error);

#endif
