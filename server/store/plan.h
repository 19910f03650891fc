/*
 * Choosing windows. A window holds all that the shorter ones inside it hold, fresh ones aside,
 * and more if some of those have expired.
 */
#ifndef FP_SERVER_STORE_PLAN_H
#define FP_SERVER_STORE_PLAN_H

#include "server/store/rows.h"

/* Zeroed, it is empty. */
struct fp_catalog {
	struct fp_window *windows; /* by start, and the longest first; none is fresh */
	size_t count;
	struct fp_window *fresh; /* by start */
	size_t fresh_count;
	struct fp_windows memory;
};

/* Lists the windows of the days that a range touches. */
bool fp_catalog_init(struct fp_catalog *catalog, struct fp_store *store, int64_t from_unix_us,
                     int64_t to_unix_us, struct fp_error *error);
void fp_catalog_finish(struct fp_catalog *catalog);

/* The position of the first window that is not inside the one at `at`. */
size_t fp_catalog_skip(const struct fp_catalog *catalog, size_t at);

/*
 * Appends the fewest windows that count each request of a range once, none above `top` if that
 * can be helped. The range is of whole minutes, and grows where only a longer window is left.
 */
void fp_catalog_plan(const struct fp_catalog *catalog, enum fp_tier top, int64_t *from_unix_us,
                     int64_t *to_unix_us, struct fp_windows *plan);

#endif
