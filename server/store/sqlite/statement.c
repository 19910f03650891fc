#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "server/store/sqlite/sqlite.h"

static void fail(struct fp_sqlite_statement *statement)
{
	const struct fp_sqlite *store = statement->store;
	int code = sqlite3_errcode(store->db);
	int cause = code == SQLITE_IOERR ? sqlite3_system_errno(store->db) : 0;
	bool passing = code == SQLITE_FULL || code == SQLITE_IOERR || code == SQLITE_BUSY;

	statement->failed = true;
	fp_fail_as(statement->error, passing ? FP_FAULT_TRY_LATER : FP_FAULT_OURS,
	           "cannot use the store %s: %s%s%s", store->path, sqlite3_errmsg(store->db),
	           cause != 0 ? ": " : "", cause != 0 ? strerror(cause) : "");
}

__attribute__((format(printf, 3, 0))) static struct fp_sqlite_statement
prepare(struct fp_store *store, struct fp_error *error, const char *format, va_list arguments)
{
	struct fp_sqlite_statement statement = {.store = (struct fp_sqlite *)store, .error = error};
	char *sql = NULL;

	if (vasprintf(&sql, format, arguments) < 0) {
		statement.failed = !fp_check(error, FP_NO_MEMORY, "cannot use the store");
		return statement;
	}
	if (sqlite3_prepare_v2(statement.store->db, sql, -1, &statement.handle, NULL) !=
	    SQLITE_OK) {
		fail(&statement);
	}
	free(sql);
	return statement;
}

struct fp_sqlite_statement
fp_sqlite_statement_prepare(struct fp_store *store, struct fp_error *error, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	struct fp_sqlite_statement statement = prepare(store, error, format, arguments);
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
	if (!statement->failed &&
	    sqlite3_bind_int64(statement->handle, parameter, number) != SQLITE_OK) {
		fail(statement);
	}
}

void fp_sqlite_statement_bind_bytes(struct fp_sqlite_statement *statement, int parameter,
                                    struct fp_bytes bytes)
{
	const void *data = bytes.size > 0 ? (const void *)bytes.data : ""; /* NULL would be SQL's */
	if (!statement->failed && sqlite3_bind_blob64(statement->handle, parameter, data,
	                                              bytes.size, SQLITE_STATIC) != SQLITE_OK) {
		fail(statement);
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
	if (code != SQLITE_DONE) {
		fail(statement);
	}
	sqlite3_reset(statement->handle);
	return false;
}

bool fp_sqlite_statement_read(struct fp_sqlite_statement *statement, const struct fp_table *table,
                              void *row)
{
	if (!fp_sqlite_statement_step(statement)) {
		return false;
	}
	memset(row, 0, table->row_bytes);
	for (int i = 0, count = sqlite3_column_count(statement->handle); i < count; i++) {
		const struct fp_column *column = &table->columns[i];
		sqlite3_value *value = sqlite3_column_value(statement->handle, i);
		struct fp_field field = {0};
		if (fp_column_is_number(column)) {
			field.number = sqlite3_value_int64(value);
		} else {
			field.bytes.data = column->type == FP_COLUMN_TEXT
			                           ? sqlite3_value_text(value)
			                           : sqlite3_value_blob(value);
			field.bytes.size = (size_t)sqlite3_value_bytes(value);
		}
		if (field.bytes.data == NULL &&
		    sqlite3_errcode(statement->store->db) == SQLITE_NOMEM) {
			fail(statement);
			return false;
		}
		fp_field_set(column, row, field);
	}
	statement->failed = !fp_row_is_sound(table, row) &&
	                    !fp_fail(statement->error, "the store %s is corrupt: see its %s",
	                             statement->store->path, table->name);
	return !statement->failed;
}

bool fp_sqlite_statement_write(struct fp_sqlite_statement *statement, const struct fp_table *table,
                               const void *row)
{
	for (int i = 0; !statement->failed && i < sqlite3_bind_parameter_count(statement->handle);
	     i++) {
		const struct fp_column *column = &table->columns[i];
		struct fp_field field = fp_field_get(column, row);
		if (fp_column_is_number(column)) {
			fp_sqlite_statement_bind(statement, i + 1, field.number);
		} else if (column->type != FP_COLUMN_TEXT) {
			fp_sqlite_statement_bind_bytes(statement, i + 1, field.bytes);
		} else if (sqlite3_bind_text(statement->handle, i + 1,
		                             (const char *)field.bytes.data, -1,
		                             SQLITE_STATIC) != SQLITE_OK) {
			fail(statement);
		}
	}
	fp_sqlite_statement_step(statement);
	return !statement->failed;
}

bool fp_sqlite_run(struct fp_store *store, int64_t *number, struct fp_error *error,
                   const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	struct fp_sqlite_statement statement = prepare(store, error, format, arguments);
	va_end(arguments);

	while (fp_sqlite_statement_step(&statement)) {
		if (number != NULL) {
			*number = sqlite3_column_int64(statement.handle, 0);
		}
	}
	return fp_sqlite_statement_finish(&statement);
}

bool fp_sqlite_conclude(struct fp_store *store, bool ok, struct fp_error *error)
{
	sqlite3 *db = ((struct fp_sqlite *)store)->db;

	ok = ok && fp_sqlite_run(store, NULL, error, "COMMIT");
	/* A full disk has rolled back by itself. Left open, a handle would see the past for good.
	 */
	while (!sqlite3_get_autocommit(db) &&
	       sqlite3_exec(db, "ROLLBACK", NULL, NULL, NULL) == SQLITE_NOMEM) {
		sqlite3_sleep(1);
	}
	return ok;
}
