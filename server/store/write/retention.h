/* Decides what must go, for --max-size and --retain. docs/storage.md gives the rules. */
#ifndef FP_SERVER_STORE_WRITE_RETENTION_H
#define FP_SERVER_STORE_WRITE_RETENTION_H

#include "server/store/plan.h"

struct fp_retention {
	uint64_t max_bytes; /* 0 for no limit */
	int64_t retain_us;  /* likewise */
};

/* The longest tier worth building: a window stays until all of it is too old. */
enum fp_tier fp_retention_top(const struct fp_retention *retention);

/* Fills `expiry`, and appends each struct fp_window to drop. */
void fp_retention_plan(const struct fp_retention *retention, const struct fp_catalog *catalog,
                       const struct fp_usage *usage, int64_t now_unix_us, struct fp_expiry *expiry,
                       struct fp_windows *dropped);

#endif
