/* The requests that reached the store in a stretch of time, whenever they began. */
#ifndef FP_SERVER_STORE_QUERY_ARRIVALS_H
#define FP_SERVER_STORE_QUERY_ARRIVALS_H

#include "proto/builder.h"
#include "server/store/store.h"

/*
 * Merges those that match into `merged`. The selection must allow one kind, and its range is not
 * used. Stretches that follow each other have each request once, however long it ran. They come
 * from the journal, so the stretch must lie within the last few minutes.
 */
bool fp_query_arrivals(struct fp_store *store, const struct fp_selection *selection,
                       int64_t from_unix_us, int64_t to_unix_us, struct fp_builder *merged,
                       struct fp_error *error);

#endif
