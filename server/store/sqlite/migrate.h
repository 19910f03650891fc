/*
 * Brings a SQLite file, a store or a spool, to its current schema. The version is SQLite's
 * `user_version`. The process may be killed at any moment, and the next call goes on.
 */
#ifndef FP_SERVER_STORE_SQLITE_MIGRATE_H
#define FP_SERVER_STORE_SQLITE_MIGRATE_H

#include <sqlite3.h>
#include <stddef.h>

#include "server/store/migration.h"

/* How far a migration's steps have come. It starts as zeros, and is saved with each step. */
struct fp_migration_cursor {
	int64_t position;    /* the step's own, such as the last rowid that it rewrote */
	int64_t done, total; /* in any unit, for the log */
	bool finished;
};

struct fp_sqlite_migration {
	const char *purpose; /* for the log */

	/* Runs in the transaction that raises the version, so it is all or nothing. */
	const char *sql;

	/*
	 * Optional, for more data than one transaction should rewrite. After `sql`, it is called
	 * until it sets `finished`, each time in a transaction of its own.
	 */
	bool (*step)(sqlite3 *db, struct fp_migration_cursor *cursor, struct fp_error *error);
};

struct fp_sqlite_schema {
	const char *kind; /* "store" or "spool", for messages */
	int64_t version;
	const struct fp_sqlite_migration *migrations; /* the first leads from version 1 to 2 */
};

extern const struct fp_sqlite_schema fp_sqlite_store_schema;

/* The caller is the file's only writer, and is in no transaction. A newer schema is refused. */
bool fp_sqlite_migrate(sqlite3 *db, const char *path, const struct fp_sqlite_schema *schema,
                       struct fp_error *error);

#endif
