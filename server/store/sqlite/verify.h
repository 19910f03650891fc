/* Checking every row of a SQLite store, and removing the damaged ones from a rescued copy. */
#ifndef FP_SERVER_STORE_SQLITE_VERIFY_H
#define FP_SERVER_STORE_SQLITE_VERIFY_H

#include "server/store/store.h"

/*
 * Reports damage to the pages and indexes of the two small tables from which every answer starts.
 * It can hide whole rows, which no row's checksum would show.
 */
bool fp_sqlite_check_catalog(struct fp_store *store, struct fp_error *error);

/* Fails if any page, index or row is damaged. The file is left as it is. */
bool fp_sqlite_verify(const char *path, struct fp_error *error);

/*
 * Deletes the damaged rows and those that have lost a part, and counts them. The store then lists
 * the times that they covered as damaged; or all times until now, if it `has_gaps` as well.
 */
bool fp_sqlite_repair(const char *path, bool has_gaps, uint64_t *removed, struct fp_error *error);

#endif
