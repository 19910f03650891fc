#include "server/base/database.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool fp_database_is_damaged(struct fp_database database)
{
	return sqlite3_errcode(database.db) == SQLITE_CORRUPT;
}

bool fp_database_fail(struct fp_database database, struct fp_error *error)
{
	int code = sqlite3_errcode(database.db);
	int cause = code == SQLITE_IOERR ? sqlite3_system_errno(database.db) : 0;
	bool passing = code == SQLITE_FULL || code == SQLITE_IOERR || code == SQLITE_BUSY;
	const char *detail = cause != 0 ? strerror(cause) : "";

	if (fp_database_is_damaged(database)) {
		detail = "\"fleetprof backup --rescue\" saves what can still be read";
	}
	return fp_fail_as(error, passing ? FP_FAULT_TRY_LATER : FP_FAULT_OURS,
	                  "cannot use the %s %s: %s%s%s", database.role, database.path,
	                  sqlite3_errmsg(database.db), *detail != '\0' ? ": " : "", detail);
}

void fp_sqlite_statement_check(struct fp_sqlite_statement *statement, int code)
{
	if (code != SQLITE_OK && !statement->failed) {
		statement->failed = !fp_database_fail(statement->database, statement->error);
	}
}

__attribute__((format(printf, 3, 0))) static struct fp_sqlite_statement
prepare(struct fp_database database, struct fp_error *error, const char *format, va_list arguments)
{
	struct fp_sqlite_statement statement = {.database = database, .error = error};
	char *sql = NULL;

	if (vasprintf(&sql, format, arguments) < 0) {
		statement.failed = true;
		fp_fail(error, "cannot use the %s: out of memory", database.role);
		return statement;
	}
	fp_sqlite_statement_check(
		&statement, sqlite3_prepare_v2(database.db, sql, -1, &statement.handle, NULL));
	free(sql);
	return statement;
}

struct fp_sqlite_statement fp_database_prepare(struct fp_database database, struct fp_error *error,
                                               const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	struct fp_sqlite_statement statement = prepare(database, error, format, arguments);
	va_end(arguments);
	return statement;
}

bool fp_sqlite_statement_finish(struct fp_sqlite_statement *statement)
{
	sqlite3_finalize(statement->handle);
	return !statement->failed;
}

void fp_sqlite_statement_bind(struct fp_sqlite_statement *statement, int parameter, int64_t number)
{
	if (!statement->failed) {
		fp_sqlite_statement_check(statement,
		                          sqlite3_bind_int64(statement->handle, parameter, number));
	}
}

void fp_sqlite_statement_bind_bytes(struct fp_sqlite_statement *statement, int parameter,
                                    struct fp_bytes bytes)
{
	const void *data = bytes.size > 0 ? (const void *)bytes.data : ""; /* NULL would be SQL's */

	if (!statement->failed) {
		int code = sqlite3_bind_blob64(statement->handle, parameter, data, bytes.size,
		                               SQLITE_STATIC);
		fp_sqlite_statement_check(statement, code);
	}
}

bool fp_sqlite_statement_step(struct fp_sqlite_statement *statement)
{
	if (statement->failed) {
		return false;
	}
	int code = sqlite3_step(statement->handle);
	if (code == SQLITE_ROW) {
		return true;
	}
	fp_sqlite_statement_check(statement, code == SQLITE_DONE ? SQLITE_OK : code);
	sqlite3_reset(statement->handle);
	return false;
}

struct fp_bytes fp_sqlite_statement_bytes(struct fp_sqlite_statement *statement, int column)
{
	const uint8_t *data = sqlite3_column_blob(statement->handle, column);

	if (data == NULL && sqlite3_errcode(statement->database.db) == SQLITE_NOMEM) {
		fp_sqlite_statement_check(statement, SQLITE_NOMEM);
		return (struct fp_bytes){0};
	}
	return (struct fp_bytes){data, (size_t)sqlite3_column_bytes(statement->handle, column)};
}

bool fp_database_run(struct fp_database database, int64_t *number, struct fp_error *error,
                     const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	struct fp_sqlite_statement statement = prepare(database, error, format, arguments);
	va_end(arguments);

	while (fp_sqlite_statement_step(&statement)) {
		if (number != NULL) {
			*number = sqlite3_column_int64(statement.handle, 0);
		}
	}
	return fp_sqlite_statement_finish(&statement);
}

bool fp_database_script(struct fp_database database, const char *sql, struct fp_error *error)
{
	return sqlite3_exec(database.db, sql, NULL, NULL, NULL) == SQLITE_OK ||
	       fp_database_fail(database, error);
}

bool fp_database_conclude(struct fp_database database, bool ok, struct fp_error *error)
{
	ok = ok && fp_database_run(database, NULL, error, "COMMIT");
	/* A full disk rolls back by itself. A transaction left open would never see new commits. */
	while (!sqlite3_get_autocommit(database.db) &&
	       sqlite3_exec(database.db, "ROLLBACK", NULL, NULL, NULL) == SQLITE_NOMEM) {
		sqlite3_sleep(1);
	}
	return ok;
}
