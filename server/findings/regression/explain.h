/* Finds the function, line and query behind a regression in its trees, and reports it. */
#ifndef FP_SERVER_FINDINGS_REGRESSION_EXPLAIN_H
#define FP_SERVER_FINDINGS_REGRESSION_EXPLAIN_H

#include "server/findings/regression/judge.h"

bool fp_regression_raise(struct fp_watch *watch, const struct fp_regression *regression);

#endif
