/*
 * The store's rows to and from SQLite. SQLite does not notice a changed value, so each row has a
 * checksum of its head columns. Large values have checksums of their own.
 */
#include <string.h>
#include <xxhash.h>

#include "server/store/damage.h"
#include "server/store/sqlite/sqlite.h"

#define MAX_COLUMNS 40

int64_t fp_sqlite_checksum(const struct fp_table *table, const void *row)
{
	uint64_t hash = 0;

	for (uint32_t i = 0; i < table->head_count; i++) {
		struct fp_field field = fp_field_get(&table->columns[i], row);
		/* Each step can be undone, so a change in one field always changes the result. */
		hash ^= fp_column_is_number(&table->columns[i])
		                ? (uint64_t)field.number
		                : XXH3_64bits(field.bytes.data, field.bytes.size);
		hash = (hash ^ hash >> 32) * UINT64_C(0x9e3779b97f4a7c15);
	}
	return (int64_t)hash;
}

enum fp_status fp_sqlite_decode_row(const struct fp_table *table, sqlite3_value **values, int count,
                                    void *row)
{
	memset(row, 0, table->row_bytes);
	for (int i = 0; i + 1 < count; i++) {
		const struct fp_column *column = &table->columns[i];
		struct fp_field field = {0};
		if (fp_column_is_number(column)) {
			field.number = sqlite3_value_int64(values[i]);
		} else {
			bool is_null = sqlite3_value_type(values[i]) == SQLITE_NULL;
			bool is_text = column->type == FP_COLUMN_TEXT;
			field.bytes.size = (size_t)sqlite3_value_bytes(values[i]);
			field.bytes.data = is_text ? sqlite3_value_text(values[i])
			                           : sqlite3_value_blob(values[i]);
			if (field.bytes.data == NULL && !is_null && field.bytes.size > 0) {
				return FP_NO_MEMORY;
			}
		}
		fp_field_set(column, row, field);
	}
	/* Rows that schema 1 wrote have no checksum. */
	sqlite3_value *checksum = values[count - 1];
	bool sound = sqlite3_value_type(checksum) == SQLITE_NULL
	                     ? fp_row_is_sound(table, row)
	                     : sqlite3_value_int64(checksum) == fp_sqlite_checksum(table, row);
	return sound ? FP_OK : FP_CORRUPT;
}

bool fp_sqlite_statement_read(struct fp_sqlite_statement *statement, const struct fp_table *table,
                              void *row)
{
	while (fp_sqlite_statement_step(statement)) {
		sqlite3_value *values[MAX_COLUMNS];
		int count = sqlite3_column_count(statement->handle);
		for (int i = 0; i < count; i++) {
			values[i] = sqlite3_column_value(statement->handle, i);
		}
		enum fp_status status = fp_sqlite_decode_row(table, values, count, row);
		if (status == FP_OK) {
			return true;
		}
		statement->failed = !fp_damage_check(status, table, row, statement->error);
	}
	return false;
}

bool fp_sqlite_statement_write(struct fp_sqlite_statement *statement, const struct fp_table *table,
                               const void *row)
{
	int checksum = sqlite3_bind_parameter_index(statement->handle, ":checksum");
	int count = checksum > 0 ? checksum - 1 : sqlite3_bind_parameter_count(statement->handle);

	for (int i = 0; !statement->failed && i < count; i++) {
		const struct fp_column *column = &table->columns[i];
		struct fp_field field = fp_field_get(column, row);
		if (fp_column_is_number(column)) {
			fp_sqlite_statement_bind(statement, i + 1, field.number);
		} else if (column->type != FP_COLUMN_TEXT) {
			fp_sqlite_statement_bind_bytes(statement, i + 1, field.bytes);
		} else {
			int code = sqlite3_bind_text(statement->handle, i + 1,
			                             (const char *)field.bytes.data, -1,
			                             SQLITE_STATIC);
			fp_sqlite_statement_check(statement, code);
		}
	}
	if (checksum > 0) {
		fp_sqlite_statement_bind(statement, checksum, fp_sqlite_checksum(table, row));
	}
	fp_sqlite_statement_step(statement);
	return !statement->failed;
}
