/* Running SQL on a SQLite file. The store and a relay's spool both go through this. */
#ifndef FP_SERVER_BASE_DATABASE_H
#define FP_SERVER_BASE_DATABASE_H

#include <sqlite3.h>

#include "proto/bytes.h"
#include "server/base/error.h"

/* A connection, and what messages call it. All three are borrowed. */
struct fp_database {
	sqlite3 *db;
	const char *role; /* "store" or "spool" */
	const char *path;
};

/* Fails with SQLite's last error. */
bool fp_database_fail(struct fp_database database, struct fp_error *error);

/* Whether SQLite's last error was that the file is damaged. */
bool fp_database_is_damaged(struct fp_database database);

/* Runs one statement. If `number` is not NULL, it gets the first value of the last row. */
__attribute__((format(printf, 4, 5))) bool fp_database_run(struct fp_database database,
                                                           int64_t *number, struct fp_error *error,
                                                           const char *format, ...);

/* Runs any number of statements. */
bool fp_database_script(struct fp_database database, const char *sql, struct fp_error *error);

/* Commits if `ok`; otherwise, or if that fails, rolls back. */
bool fp_database_conclude(struct fp_database database, bool ok, struct fp_error *error);

/* Failure is sticky: do the work, then ask fp_sqlite_statement_finish(). */
struct fp_sqlite_statement {
	struct fp_database database;
	struct fp_error *error;
	sqlite3_stmt *handle;
	bool failed;
};

__attribute__((format(printf, 3, 4))) struct fp_sqlite_statement
fp_database_prepare(struct fp_database database, struct fp_error *error, const char *format, ...);
bool fp_sqlite_statement_finish(struct fp_sqlite_statement *statement);

/* Marks the statement as failed unless `code`, from a call on its handle, is SQLITE_OK. */
void fp_sqlite_statement_check(struct fp_sqlite_statement *statement, int code);

/* Parameters count from 1. Bytes are borrowed until the statement has run. */
void fp_sqlite_statement_bind(struct fp_sqlite_statement *statement, int parameter, int64_t number);
void fp_sqlite_statement_bind_bytes(struct fp_sqlite_statement *statement, int parameter,
                                    struct fp_bytes bytes);

/* True if there is a row. Otherwise the statement is ready to be run again. */
bool fp_sqlite_statement_step(struct fp_sqlite_statement *statement);

/* A column of the current row, counting from 0. The bytes last until the next step. */
struct fp_bytes fp_sqlite_statement_bytes(struct fp_sqlite_statement *statement, int column);

#endif
