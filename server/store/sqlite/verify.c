#include "server/store/sqlite/verify.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "proto/batch.h"
#include "server/store/damage.h"
#include "server/store/migration.h"
#include "server/store/sqlite/sqlite.h"

/* A row is checked together with its large values, which are NULL if they are lost. */
static const struct check {
	const struct fp_table *table;
	const char *large_values;
} checks[] = {
	{&fp_journal_entry_table,
         "(SELECT batches FROM journal_batches WHERE journal_batches.slot = journal.slot),"},
	{&fp_watermark_table, ""},
	{&fp_window_table, ""},
	{&fp_rollup_table, "(SELECT tree FROM trees WHERE trees.id = rollups.id),"},
	{&fp_kept_request_table, "(SELECT body FROM bodies WHERE bodies.slot = requests.slot),"
                                 "(SELECT shape FROM shapes WHERE shapes.id = shape_id),"},
	{&fp_state_table, ""},
};

/* What no row refers to any more, and the totals, of which the journal's is no longer known. */
static const char cleanup_sql[] =
	"DELETE FROM rollups WHERE window_id NOT IN (SELECT id FROM windows);"
	"DELETE FROM trees WHERE id NOT IN (SELECT id FROM rollups);"
	"DELETE FROM journal_batches WHERE slot NOT IN (SELECT slot FROM journal);"
	"DELETE FROM bodies WHERE slot NOT IN (SELECT slot FROM requests);"
	"DELETE FROM shapes WHERE id NOT IN (SELECT shape_id FROM requests);"
	"DELETE FROM totals; INSERT INTO totals (request_bytes, trimmed_us) VALUES ("
	" (SELECT coalesce(sum(bytes + 500), 0) FROM requests) +"
	" (SELECT coalesce(sum(length(shape)), 0) FROM shapes),"
	" (strftime('%s') + 1) * 1000000)";

struct pass {
	const struct fp_table *table;
	struct fp_packer packer;
	bool repairing;
};

static enum fp_status check_batches(struct fp_bytes batches)
{
	enum fp_status status = FP_OK;

	for (struct fp_batch batch; status == FP_OK && batches.size > 0;) {
		status = fp_batch_next(&batches, &batch);
	}
	return status;
}

union row {
	struct fp_journal_entry entry;
	struct fp_watermark watermark;
	struct fp_window window;
	struct fp_rollup rollup;
	struct fp_kept_request request;
	struct fp_state state;
};

static enum fp_status check_large_values(struct pass *pass, const union row *row)
{
	if (pass->table == &fp_journal_entry_table) {
		return check_batches(row->entry.batches);
	}
	if (pass->table == &fp_rollup_table) {
		return row->rollup.tree.size > 0 ? check_batches(row->rollup.tree) : FP_CORRUPT;
	}
	return pass->table == &fp_kept_request_table ? fp_kept_open(&pass->packer, &row->request)
	                                             : FP_OK;
}

/* The SQL function is_damaged(columns..., checksum). */
static void is_damaged(sqlite3_context *context, int count, sqlite3_value **values)
{
	struct pass *pass = sqlite3_user_data(context);
	union row row;
	enum fp_status status = fp_sqlite_decode_row(pass->table, values, count, &row);

	status = status == FP_OK ? check_large_values(pass, &row) : status;
	if (status == FP_NO_MEMORY) {
		sqlite3_result_error_nomem(context);
		return;
	}
	if (status != FP_OK && pass->repairing) {
		fp_damage_report_row(pass->table, &row);
	}
	sqlite3_result_int(context, status != FP_OK);
}

static bool check_table(struct fp_store *store, const struct check *check, bool repairing,
                        uint64_t *damaged, struct fp_error *error)
{
	const struct fp_table *table = check->table;
	struct fp_database database = fp_sqlite_database(store);
	struct pass pass = {.table = table, .repairing = repairing};

	int64_t count = 0;
	bool ok = (sqlite3_create_function(database.db, "is_damaged", -1, SQLITE_UTF8, &pass,
	                                   is_damaged, NULL, NULL) == SQLITE_OK ||
	           fp_database_fail(database, error)) &&

	          fp_database_run(
			  database, &count, error, "%s FROM %s WHERE is_damaged(%s, %s checksum)",
			  repairing ? "DELETE" : "SELECT count(*)", table->name,
			  fp_sql_columns(table, table->head_count).text, check->large_values);

	*damaged += (uint64_t)(repairing ? sqlite3_changes(database.db) : count);
	fp_packer_finish(&pass.packer);
	return ok;
}

static bool check_tables(struct fp_store *store, bool repairing, uint64_t *damaged,
                         struct fp_error *error)
{
	bool ok = true;

	*damaged = 0;
	for (size_t i = 0; ok && i < FP_COUNT_OF(checks); i++) {
		ok = check_table(store, &checks[i], repairing, damaged, error);
	}
	return ok;
}

static void report_page(uint64_t key)
{
	fp_damage_report("a page", (struct fp_damage){key, 0, fp_now_unix_us()});
}

bool fp_sqlite_check_catalog(struct fp_store *store, struct fp_error *error)
{
	const char *const names[] = {fp_journal_entry_table.name, fp_window_table.name};
	bool ok = true;

	for (size_t i = 0; ok && i < FP_COUNT_OF(names); i++) {
		int64_t whole = 0;
		ok = fp_sqlite_run(
			store, &whole, error,
			"SELECT integrity_check = 'ok' FROM pragma_integrity_check('%s')",
			names[i]);
		if (ok && !whole) {
			report_page(i);
		}
	}
	return ok;
}

static bool verify(struct fp_store *store, struct fp_error *error)
{
	static const char advice[] =
		"\"fleetprof backup --rescue\" makes a copy without the damage";
	int64_t whole = 0;
	uint64_t damaged = 0;

	return fp_sqlite_run(store, &whole, error,
	                     "SELECT integrity_check = 'ok' FROM pragma_integrity_check") &&
	       (whole || fp_fail(error, "its pages or indexes are damaged; %s", advice)) &&
	       check_tables(store, false, &damaged, error) &&
	       (damaged == 0 || fp_fail(error, "damaged rows: %" PRIu64 "; %s", damaged, advice));
}

/* Closes a store that was opened for writing, and removes the lock file that this made. */
static void close_copy(struct fp_store *store, const char *path)
{
	char lock[PATH_MAX + 16];

	fp_store_destroy(store);
	(void)snprintf(lock, sizeof(lock), "%s.lock", path);
	unlink(lock);
}

/* A backup keeps its schema, for the release that wrote it. So a scratch copy is migrated. */
static bool verify_older(struct fp_store *older, const char *path, struct fp_error *error)
{
	char scratch[PATH_MAX];

	(void)snprintf(scratch, sizeof(scratch), "%s.%" PRIx64, path, fp_random_id());
	if (!fp_store_backup(older, scratch, error)) {
		return false;
	}
	struct fp_store *store = fp_sqlite_create(scratch, FP_STORE_WRITE, error);
	bool ok = store != NULL && verify(store, error);
	close_copy(store, scratch);
	unlink(scratch);
	return ok;
}

bool fp_sqlite_verify(const char *path, struct fp_error *error)
{
	struct fp_store *store = fp_sqlite_create(path, FP_STORE_READ, error);
	int64_t version = 0;
	bool ok = store != NULL && fp_sqlite_run(store, &version, error, "PRAGMA user_version") &&
	          (version < FP_SCHEMA_VERSION ? verify_older(store, path, error)
	                                       : verify(store, error));

	fp_store_destroy(store);
	return ok;
}

static bool repair(struct fp_store *store, bool has_gaps, uint64_t *removed, struct fp_error *error)
{
	int64_t has_lost_windows = 0;

	if (!fp_damage_load(store, error) ||
	    !fp_sqlite_run(store, &has_lost_windows, error,
	                   "SELECT 1 FROM rollups WHERE window_id NOT IN (SELECT id FROM windows) "
	                   "LIMIT 1")) {
		return false;
	}
	if (has_gaps || has_lost_windows) {
		report_page(fp_random_id());
	}
	bool ok = fp_sqlite_run(store, NULL, error, "BEGIN IMMEDIATE") &&
	          check_tables(store, true, removed, error) &&
	          fp_database_script(fp_sqlite_database(store), cleanup_sql, error);
	return fp_sqlite_conclude(store, ok, error) && fp_damage_save(store, error);
}

bool fp_sqlite_repair(const char *path, bool has_gaps, uint64_t *removed, struct fp_error *error)
{
	struct fp_store *store =
		fp_store_create(&(struct fp_store_config){.path = path}, FP_STORE_WRITE, error);
	bool ok = store != NULL && repair(store, has_gaps, removed, error);

	close_copy(store, path);
	return ok;
}
