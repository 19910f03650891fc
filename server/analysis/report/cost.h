/* What one function or one span costs in a profile. A history has one of these for each step. */
#ifndef FP_SERVER_ANALYSIS_REPORT_COST_H
#define FP_SERVER_ANALYSIS_REPORT_COST_H

#include "server/analysis/view.h"

/* It has either a function or a span. */
struct fp_cost_subject {
	const char *function; /* a name or an id */
	const char *span;     /* its whole text */
	const char *caller;   /* of the span, as the report of spans names it; NULL for any */
};

/* Sums over the profile's requests, in the profile's units. What it can't tell is NAN. */
struct fp_cost {
	const char *name;      /* in the profile; NULL if the subject is not there */
	enum fp_metric metric; /* the view's, or wall time for a span */
	double self, total;
	double calls;
	bool may_be_cut; /* it is not there, but may be within an {overflow} */
};

bool fp_cost_find(const struct fp_view *view, const struct fp_cost_subject *subject,
                  struct fp_cost *cost, struct fp_error *error);

#endif
