/* Chooses which combinations of app, release and type one window tells apart. */
#ifndef FP_SERVER_STORE_WRITE_CARDINALITY_LIMITER_H
#define FP_SERVER_STORE_WRITE_CARDINALITY_LIMITER_H

#include "server/store/store.h"

/* Zeroed, it admits all. */
struct fp_cardinality_limiter {
	struct fp_index admitted; /* the combinations, and the apps and types that they have */
};

void fp_cardinality_limiter_finish(struct fp_cardinality_limiter *limiter);

/* `rollups` are those of FP_SCOPE_ALL, from all that the window is made of. */
bool fp_cardinality_limiter_choose(struct fp_cardinality_limiter *limiter,
                                   const struct fp_rollup *rollups, size_t count,
                                   struct fp_error *error);

/* A rollup that is not admitted gets FP_NAME_OTHER as its release, and if need be its type and app.
 */
void fp_cardinality_limiter_apply(const struct fp_cardinality_limiter *limiter,
                                  struct fp_rollup *rollup);

#endif
