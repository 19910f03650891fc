/* The parts of a diff's answer. Their views have values that are already means per request. */
#ifndef FP_SERVER_ANALYSIS_DIFF_DIFF_H
#define FP_SERVER_ANALYSIS_DIFF_DIFF_H

#include "server/analysis/diff/causes.h"
#include "server/analysis/diff/noise.h"
#include "server/analysis/diff/route_changes.h"
#include "server/analysis/view.h"

/* Adds "latency", "routes" and "causes", and fills `causes` with the last. */
bool fp_diff_routes(const struct fp_route_changes *changes,
                    const struct fp_stratified_pair *stratified, struct fp_causes *causes,
                    cJSON *answer, struct fp_error *error);

/* Adds "functions", "function_count" and "significant_count". */
bool fp_diff_functions(const struct fp_view views[FP_SIDE_COUNT], const struct fp_noise *noise,
                       const struct fp_causes *causes, cJSON *answer, struct fp_error *error);

/* Adds "spans". */
bool fp_diff_spans(const struct fp_view views[FP_SIDE_COUNT], const struct fp_noise *noise,
                   const struct fp_causes *causes, cJSON *answer, struct fp_error *error);

#endif
