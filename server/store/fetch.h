/* Fetches the stored values of many rollups, a bounded amount at a time. */
#ifndef FP_SERVER_STORE_FETCH_H
#define FP_SERVER_STORE_FETCH_H

#include "proto/batch.h"
#include "server/store/rows.h"

/* `rollup` is one of those that were given. `value` lasts only for the call. */
typedef bool fp_fetched_fn(void *context, const struct fp_rollup *rollup, struct fp_bytes value);

/*
 * Visits the rollups in no order, each with its batch, or with what is in it if there is a `codec`.
 * A damaged one is reported and left out.
 */
bool fp_fetch(struct fp_store *store, const struct fp_rollup *rollups, size_t count,
              struct fp_codec *codec, fp_fetched_fn *visit, void *context, struct fp_error *error);

#endif
