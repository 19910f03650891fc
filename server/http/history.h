/* One function's or span's cost in each step of a series. */
#ifndef FP_SERVER_HTTP_HISTORY_H
#define FP_SERVER_HTTP_HISTORY_H

#include "server/analysis/report/cost.h"
#include "server/http/call.h"

/* Zeroed, it asks for nothing. */
struct fp_history {
	struct fp_cost_subject subject;
	struct fp_pipeline pipeline;
};

/* Takes `function`, or `span` and `caller`; and with either, the transforms and `metric`. */
bool fp_history_init(struct fp_history *history, struct fp_http_call *call);
void fp_history_finish(struct fp_history *history);

static inline bool fp_history_is_wanted(const struct fp_history *history)
{
	return history->subject.function != NULL || history->subject.span != NULL;
}

/* Adds `cost` to the call's answer. `series` has the selection's steps, and at least one. */
bool fp_history_add(const struct fp_history *history, struct fp_http_call *call,
                    const struct fp_selection *selection, const struct fp_groups *series);

#endif
