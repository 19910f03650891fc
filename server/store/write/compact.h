/* Merges stored windows into a new one, rollup by rollup. */
#ifndef FP_SERVER_STORE_WRITE_COMPACT_H
#define FP_SERVER_STORE_WRITE_COMPACT_H

#include "server/store/write/pending_change.h"

/*
 * Adds to the pending change a window like `target` that holds all of `sources`, an array of struct
 * fp_window. Past the caps, the routes and hosts with the fewest requests become FP_NAME_OTHER,
 * as do the releases that the cardinality limiter leaves out.
 */
bool fp_compact(struct fp_store *store, const struct fp_windows *sources, struct fp_window target,
                struct fp_pending_change *pending, struct fp_error *error);

#endif
