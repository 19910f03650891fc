/*
 * What the migrations of both stores and of the spool share: the check of a version, and the log
 * of progress. docs/storage.md says how to add a migration.
 */
#ifndef FP_SERVER_STORE_MIGRATION_H
#define FP_SERVER_STORE_MIGRATION_H

#include <stdint.h>

#include "server/base/error.h"

/* Of the store. Each back end has one migration for every version after the first. */
#define FP_SCHEMA_VERSION 2

/* Refuses a schema that a later release wrote. `kind` and `name` are as in "store", "/a.db". */
bool fp_schema_is_known(const char *kind, const char *name, int64_t version, int64_t known,
                        struct fp_error *error);

/* One migration while it runs. Set the first three fields. */
struct fp_migration_log {
	const char *kind, *name;
	int64_t version; /* that it leads to */
	uint64_t began_ns, logged_ns;
};

void fp_migration_begin(struct fp_migration_log *log, const char *purpose);

/* Call it as often as you like: it logs every ten seconds. `total` is 0 if it is unknown. */
void fp_migration_progress(struct fp_migration_log *log, int64_t done, int64_t total);

/* Logs the end, or says in `error` which migration failed. Returns `ok`. */
bool fp_migration_end(const struct fp_migration_log *log, bool ok, struct fp_error *error);

#endif
