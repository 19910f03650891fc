/* Finds the line of the application that each span should be blamed on. */
#ifndef FP_SERVER_ANALYSIS_REPORT_SPAN_CALLERS_H
#define FP_SERVER_ANALYSIS_REPORT_SPAN_CALLERS_H

#include "server/analysis/view.h"

struct fp_span_caller {
	uint32_t node; /* the root, if the application has no function on the stack */
	uint32_t line; /* of the call, or 0 if it was not recorded */
};

/*
 * One for each span: the innermost of the application's own functions on its stack, past its thin
 * helpers. The caller frees it.
 */
struct fp_span_caller *fp_span_callers(const struct fp_profile *profile, struct fp_error *error);

#endif
