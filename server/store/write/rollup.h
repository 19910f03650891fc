/* Decides the next step in turning fresh windows into minutes, and those into longer ones. */
#ifndef FP_SERVER_STORE_WRITE_ROLLUP_H
#define FP_SERVER_STORE_WRITE_ROLLUP_H

#include "server/store/plan.h"
#include "server/store/write/pending_change.h"

/* Draws the step up on an empty pending change, which stays empty if nothing is due. None is above
 * `top`. */
bool fp_rollup_step(struct fp_store *store, const struct fp_catalog *catalog, enum fp_tier top,
                    int64_t now_unix_us, struct fp_pending_change *pending, struct fp_error *error);

#endif
