/* Decides the next step in turning fresh windows into minutes, and those into longer ones. */
#ifndef FP_SERVER_INGEST_ROLLUP_H
#define FP_SERVER_INGEST_ROLLUP_H

#include "server/ingest/sheet.h"
#include "server/store/plan.h"

/* Draws the step up on an empty sheet, which stays empty if nothing is due. None is above `top`. */
bool fp_rollup_step(struct fp_store *store, const struct fp_catalog *catalog, enum fp_tier top,
                    int64_t now_unix_us, struct fp_sheet *sheet, struct fp_error *error);

#endif
