/*
 * Where an answer comes from when the rollups and their breakdowns can't give it: the kept
 * requests, if they are provably all of the selection's, or else the fair sample.
 */
#ifndef FP_SERVER_STORE_QUERY_FALLBACK_H
#define FP_SERVER_STORE_QUERY_FALLBACK_H

#include "server/store/fair_sample.h"
#include "server/store/query/breakdown_scan.h"
#include "server/store/query/kept_scan.h"

/* An estimate needs this many requests. */
#define FP_FEWEST_IN_ESTIMATE 5

/*
 * Plans shorter windows, if there are not too many. They have more of the fair sample, and fewer
 * of their labels have given way. `changed` may be NULL.
 */
bool fp_fallback_plan(struct fp_query_source *source, bool *changed);

/*
 * Sets `complete` if every request of the selection was kept, and then `kept` has them, perhaps
 * among others. `exact` is what the breakdowns gave. The caller sets the limit and frees the rows.
 */
bool fp_fallback_kept(struct fp_query_source *source, const struct fp_breakdown_scan *exact,
                      struct fp_kept_scan *kept, bool *complete);

/*
 * The members of the fair sample that match. It sets `source->usual_weight` to what a request that
 * matches and was not drawn would weigh, which may be much more than those that were drawn do.
 */
bool fp_fallback_members(struct fp_query_source *source, fp_rollup_fn *visit, void *context);

/* A member's value for any key. */
const char *fp_fallback_value(const struct fp_rollup *rollup, const struct fp_member *member,
                              const char *key);

/* Notes that there is no answer: for `reason`, unless the breakdowns were missing. */
void fp_fallback_refuse(struct fp_query_source *source, const struct fp_breakdown_scan *exact,
                        enum fp_unanswerable reason);

#endif
