#include "server/base/database_rescue.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

/* Past a damaged page, each key that is tried is a sixteenth further on than the one before. */
#define STRIDE_GROWTH 16

struct rescue {
	struct fp_database from, to;
	struct fp_error *error;
	uint64_t gaps;

	/* For the current table. The first two give a row's key, and then its columns. */
	struct fp_sqlite_statement upward, downward, insert;
	int64_t last_key;
	uint64_t rows;
};

static const char *text_of(const struct fp_sqlite_statement *statement, int column)
{
	const unsigned char *text = sqlite3_column_text(statement->handle, column);
	return text != NULL ? (const char *)text : "";
}

static bool has_failed(const struct rescue *rescue)
{
	return rescue->upward.failed || rescue->downward.failed || rescue->insert.failed;
}

/* Copies the rows with keys from `low` to `high`. False if damage stopped it. */
static bool copy_rows(struct rescue *rescue, struct fp_sqlite_statement *select, int64_t low,
                      int64_t high)
{
	struct fp_sqlite_statement *insert = &rescue->insert;
	int code = SQLITE_DONE;

	fp_sqlite_statement_bind(select, 1, low);
	fp_sqlite_statement_bind(select, 2, high);
	while (!has_failed(rescue) && (code = sqlite3_step(select->handle)) == SQLITE_ROW) {
		for (int i = 1; i < sqlite3_column_count(select->handle); i++) {
			sqlite3_value *value = sqlite3_column_value(select->handle, i);
			fp_sqlite_statement_check(insert,
			                          sqlite3_bind_value(insert->handle, i, value));
		}
		code = sqlite3_step(insert->handle); /* a damaged key may be of the wrong type */
		fp_sqlite_statement_check(
			insert, code == SQLITE_DONE || code == SQLITE_MISMATCH ? SQLITE_OK : code);
		sqlite3_reset(insert->handle);
		rescue->gaps += code == SQLITE_MISMATCH;
		rescue->last_key = sqlite3_column_int64(select->handle, 0);
		rescue->rows++;
	}
	bool damaged = code == SQLITE_CORRUPT || code == SQLITE_IOERR || code == SQLITE_TOOBIG;
	if (!damaged && !has_failed(rescue)) {
		fp_sqlite_statement_check(select, code == SQLITE_DONE ? SQLITE_OK : code);
	}
	sqlite3_reset(select->handle);
	return !damaged;
}

/*
 * Reads upward until it meets damage, and tries keys further and further on until it can read
 * again. From there it also reads downward, back to the damage.
 */
static void copy_range(struct rescue *rescue, int64_t low, int64_t high)
{
	int64_t gap_start = low;

	for (int64_t stride = 0; !has_failed(rescue);) {
		uint64_t rows = rescue->rows;
		bool ended = copy_rows(rescue, &rescue->upward, low, high);
		bool moved = rescue->rows > rows;
		int64_t reached = moved ? FP_MIN(FP_MAX(rescue->last_key, low), high) : low;

		if (stride > 0 && (ended || moved || low == high)) {
			copy_rows(rescue, &rescue->downward, gap_start, low);
			stride = 0;
		}
		if (ended || reached == high) {
			return;
		}
		if (stride == 0) {
			gap_start = reached;
			rescue->gaps++;
		}
		stride += 1 + stride / STRIDE_GROWTH;
		low = reached + FP_MIN(stride, high - reached);
	}
}

static bool copy_table(struct rescue *rescue, const char *table, const char *key)
{
	static const char select[] = "SELECT %2$s, * FROM \"%1$s\" NOT INDEXED "
				     "WHERE %2$s BETWEEN ?1 AND ?2 ORDER BY %2$s %3$s";
	struct fp_error *error = rescue->error;
	struct fp_buffer values = {0};

	rescue->upward = fp_database_prepare(rescue->from, error, select, table, key, "ASC");
	rescue->downward = fp_database_prepare(rescue->from, error, select, table, key, "DESC");
	for (int i = 1; i < sqlite3_column_count(rescue->upward.handle); i++) {
		fp_write_text(&values, i > 1 ? ", ?" : "?");
	}
	rescue->insert =
		fp_database_prepare(rescue->to, error, "INSERT OR IGNORE INTO \"%s\" VALUES (%s)",
	                            table, fp_buffer_string(&values));
	fp_buffer_finish(&values);

	/* Most keys are small positive numbers, which a search from far below would jump over. */
	copy_range(rescue, 0, INT64_MAX);
	uint64_t gaps = rescue->gaps;
	copy_range(rescue, INT64_MIN, -1);
	rescue->gaps = gaps > 0 ? gaps : rescue->gaps; /* a damaged first page is met by both */

	fp_sqlite_statement_finish(&rescue->upward);
	fp_sqlite_statement_finish(&rescue->downward);
	fp_sqlite_statement_finish(&rescue->insert);
	return !has_failed(rescue);
}

/* `kinds` is a list of values of sqlite_schema.type. */
static bool copy_definitions(struct rescue *rescue, const char *kinds)
{
	struct fp_sqlite_statement list = fp_database_prepare(
		rescue->from, rescue->error,
		"SELECT sql FROM sqlite_schema WHERE type IN (%s) AND name NOT LIKE 'sqlite%%'",
		kinds);

	while (fp_sqlite_statement_step(&list)) {
		list.failed =
			!fp_database_run(rescue->to, NULL, rescue->error, "%s", text_of(&list, 0));
	}
	return fp_sqlite_statement_finish(&list);
}

static bool copy_tables(struct rescue *rescue)
{
	struct fp_sqlite_statement list = fp_database_prepare(
		rescue->from, rescue->error,
		"SELECT name, iif(sql LIKE '%%WITHOUT ROWID', "
		"(SELECT name FROM pragma_table_info(tables.name) WHERE pk = 1), 'rowid') "
		"FROM sqlite_schema AS tables WHERE type = 'table' AND name NOT LIKE 'sqlite%%'");

	while (fp_sqlite_statement_step(&list)) {
		list.failed = !copy_table(rescue, text_of(&list, 0), text_of(&list, 1));
	}
	return fp_sqlite_statement_finish(&list);
}

static bool copy_settings(struct rescue *rescue)
{
	static const char *const names[] = {"page_size", "auto_vacuum", "application_id",
	                                    "user_version"};
	bool ok = true;

	for (size_t i = 0; ok && i < FP_COUNT_OF(names); i++) {
		int64_t value = 0;
		ok = fp_database_run(rescue->from, &value, rescue->error, "PRAGMA %s", names[i]) &&
		     fp_database_run(rescue->to, NULL, rescue->error, "PRAGMA %s = %" PRId64,
		                     names[i], value);
	}
	return ok;
}

static bool open_database(struct fp_database *database, int flags, struct fp_error *error)
{
	return sqlite3_open_v2(database->path, &database->db, flags, NULL) == SQLITE_OK ||
	       fp_database_fail(*database, error);
}

bool fp_database_rescue(const char *from, const char *to, struct fp_rescued *rescued,
                        struct fp_error *error)
{
	struct rescue rescue = {{NULL, "file", from}, {NULL, "file", to}, .error = error};
	int file = open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (file < 0) {
		return fp_fail_as(error, FP_FAULT_INPUT, "cannot create %s: %m", to);
	}
	close(file);
	/* With writable_schema on, SQLite also reads a file that has lost its end. */
	bool ok =
		open_database(&rescue.from, SQLITE_OPEN_READONLY, error) &&
		open_database(&rescue.to, SQLITE_OPEN_READWRITE, error) &&
		fp_database_script(
			rescue.from,
			"PRAGMA writable_schema = ON; PRAGMA cell_size_check = ON; BEGIN", error) &&
		fp_database_run(rescue.from, &rescued->application_id, error,
	                        "PRAGMA application_id") &&
		copy_settings(&rescue) && fp_database_script(rescue.to, "BEGIN", error) &&
		copy_definitions(&rescue, "'table', 'index'") && copy_tables(&rescue) &&
		copy_definitions(&rescue, "'trigger', 'view'") &&
		fp_database_script(rescue.to, "COMMIT; PRAGMA journal_mode = WAL", error);

	sqlite3_close(rescue.from.db);
	sqlite3_close(rescue.to.db);
	if (!ok) {
		unlink(to);
	}
	rescued->gaps = rescue.gaps;
	return ok;
}
