/*
 * The damaged rows that have been found in this process's store. Whoever finds one reports it here
 * and goes on without it, so it is in no answer and no rollup. The journal keeps the list in the
 * store, so that it outlasts a restart and reaches other collectors. Any thread may call these.
 */
#ifndef FP_SERVER_STORE_DAMAGE_H
#define FP_SERVER_STORE_DAMAGE_H

#include "server/store/rows.h"

struct fp_damage {
	uint64_t key;                     /* a hash of what names the row, so that it counts once */
	int64_t from_unix_us, to_unix_us; /* when requests may be missing; empty if none are */
};

/* Counts and logs a row, unless it is known already. `what` is such as "a rollup". */
void fp_damage_report(const char *what, struct fp_damage damage);

/* Likewise for a row of one of the tables in rows.h. Its fields may be wrong. */
void fp_damage_report_row(const struct fp_table *table, const void *row);

/* Reports the row if `status` says that it is damaged. False only for any other failure. */
bool fp_damage_check(enum fp_status status, const struct fp_table *table, const void *row,
                     struct fp_error *error);

/* As the store's rollups(). It also reports a window that has lost some of its rollups. */
bool fp_damage_scan_rollups(struct fp_store *store, const struct fp_window *windows, size_t count,
                            enum fp_scope scope, const char *name, fp_rollup_fn *visit,
                            void *context, struct fp_error *error);

uint64_t fp_damage_count(void);

/* How often this thread has met a damaged row, known or not. */
uint64_t fp_damage_encounters(void);

/* Whether requests of a range may be missing. */
bool fp_damage_overlaps(int64_t from_unix_us, int64_t to_unix_us);

/* Takes in the store's list. */
bool fp_damage_load(struct fp_store *store, struct fp_error *error);

/* Adds the new reports to the store's list. Only one thread may call it. */
bool fp_damage_save(struct fp_store *store, struct fp_error *error);

#endif
