/* Gives a diff the store's measured times of each route, which merged trees have lost. */
#ifndef FP_SERVER_HTTP_TIMINGS_H
#define FP_SERVER_HTTP_TIMINGS_H

#include "server/analysis/merge_set.h"
#include "server/store/query/query.h"

/*
 * Call it once the selection's trees are in `merge_set`, with their `notes`. Where the store has
 * the times but no tree, each route gets an empty one, and `notes` is no longer empty.
 */
bool fp_http_read_timings(struct fp_store *store, const struct fp_selection *selection,
                          struct fp_notes *notes, struct fp_merge_set *merge_set,
                          struct fp_error *error);

#endif
