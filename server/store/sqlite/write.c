#include <inttypes.h>
#include <sys/stat.h>

#include "server/base/file.h"
#include "server/store/damage.h"
#include "server/store/sqlite/sqlite.h"

/* Ingest waits while requests expire, so they go a few at a time. */
#define EXPIRED_AT_ONCE 2000
#define EXPIRED_BYTES_AT_ONCE (32 << 20)

/* What a write leaves of the disk. Arrivals stop first, so that there is room to roll them up. */
#define ARRIVAL_SPARES_BYTES (FP_DISK_HEADROOM_BYTES / 4 * 3)
#define MAINTENANCE_SPARES_BYTES (FP_DISK_HEADROOM_BYTES / 8)

/*
 * If the log held pages that the file has no room for, it could never be emptied, and then not even
 * a deletion could be written. New pages are in both for a while, so they may take half the room.
 */
static bool begin_write(struct fp_store *store, uint64_t spared_bytes, struct fp_error *error)
{
	const char *path = ((struct fp_sqlite *)store)->path;
	uint64_t free_bytes = fp_file_free_bytes(path);
	uint64_t room_bytes = free_bytes - FP_MIN(free_bytes, spared_bytes);
	struct stat file = {0};

	stat(path, &file);
	uint64_t most_bytes =
		FP_MAX((uint64_t)file.st_size + room_bytes / 2, FP_DISK_HEADROOM_BYTES);
	return fp_sqlite_run(store, NULL, error, "PRAGMA max_page_count = %" PRIu64,
	                     FP_MIN(most_bytes / FP_SQLITE_PAGE_BYTES, INT32_MAX)) &&
	       fp_sqlite_run(store, NULL, error, "BEGIN IMMEDIATE");
}

/* On a full disk the log can't grow to where it is emptied as a rule, but it can be used again. */
static bool end_write(struct fp_store *store, bool ok, struct fp_error *error)
{
	if (fp_sqlite_conclude(store, ok, error)) {
		return true;
	}
	sqlite3_wal_checkpoint(((struct fp_sqlite *)store)->db, NULL);
	return false;
}

static struct fp_sqlite_statement prepare_insert(struct fp_store *store,
                                                 const struct fp_table *table, const char *verb,
                                                 struct fp_error *error)
{
	static const char parameters[] =
		"?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?";
	return fp_sqlite_statement_prepare(
		store, error, "%s INTO %s (%s, checksum) VALUES (%.*s, :checksum)", verb,
		table->name, fp_sql_columns(table, table->head_count).text,
		(int)(2 * table->head_count - 1), parameters);
}

static bool write_rows(struct fp_sqlite_statement statement, const struct fp_table *table,
                       const void *rows, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		fp_sqlite_statement_write(&statement, table,
		                          (const char *)rows + i * table->row_bytes);
	}
	return fp_sqlite_statement_finish(&statement);
}

static bool insert_rows(struct fp_store *store, const struct fp_table *table, const char *verb,
                        const void *rows, size_t count, struct fp_error *error)
{
	return count == 0 ||
	       write_rows(prepare_insert(store, table, verb, error), table, rows, count);
}

/* Runs `insert` for the large value of the row that has just been added. */
static bool add_value(struct fp_sqlite_statement *insert, struct fp_bytes value)
{
	fp_sqlite_statement_bind(insert, 1, sqlite3_last_insert_rowid(insert->database.db));
	fp_sqlite_statement_bind_bytes(insert, 2, value);
	fp_sqlite_statement_step(insert);
	return !insert->failed;
}

static bool raise_watermarks(struct fp_store *store, const struct fp_journal_entry *entries,
                             size_t count, struct fp_error *error)
{
	struct fp_sqlite_statement replace =
		fp_sqlite_statement_prepare(store, error,
	                                    "REPLACE INTO watermarks (origin, sequence, "
	                                    "written_us, checksum) VALUES (?, ?, ?, ?)");

	for (size_t i = 0; i < count; i++) {
		struct fp_watermark watermark = {entries[i].origin, entries[i].sequence};
		fp_sqlite_statement_bind(&replace, 1, (int64_t)watermark.origin);
		fp_sqlite_statement_bind(&replace, 2, (int64_t)watermark.sequence);
		fp_sqlite_statement_bind(&replace, 3, entries[i].arrived_unix_us);
		fp_sqlite_statement_bind(&replace, 4,
		                         fp_sqlite_checksum(&fp_watermark_table, &watermark));
		fp_sqlite_statement_step(&replace);
	}
	return fp_sqlite_statement_finish(&replace);
}

static bool add_entries(struct fp_store *store, const struct fp_journal_entry *entries,
                        size_t count, struct fp_error *error)
{
	struct fp_sqlite_statement head =
		prepare_insert(store, &fp_journal_entry_table, "INSERT", error);
	struct fp_sqlite_statement value = fp_sqlite_statement_prepare(
		store, error, "INSERT INTO journal_batches VALUES (?, ?)");
	bool ok = true;

	for (size_t i = 0; ok && i < count; i++) {
		ok = fp_sqlite_statement_write(&head, &fp_journal_entry_table, &entries[i]) &&
		     add_value(&value, entries[i].batches);
	}
	fp_sqlite_statement_finish(&head);
	fp_sqlite_statement_finish(&value);
	return ok && raise_watermarks(store, entries, count, error);
}

static bool add_shape(struct fp_store *store, const struct fp_kept_request *request,
                      struct fp_error *error)
{
	int64_t id = (int64_t)request->shape_id;
	int64_t known = request->shape.size == 0;
	struct fp_bytes packed = {0};

	/* Where there is damage it is written again, or a damaged shape would spoil new traces. */
	if (!known && fp_damage_count() == 0 &&
	    !fp_sqlite_run(store, &known, error, "SELECT 1 FROM shapes WHERE id = %" PRId64, id)) {
		return false;
	}
	if (known) {
		return true;
	}
	if (!fp_kept_pack(&((struct fp_sqlite *)store)->packer, request->shape, &packed, error)) {
		return false;
	}
	struct fp_sqlite_statement insert =
		fp_sqlite_statement_prepare(store, error,
	                                    "INSERT INTO shapes VALUES (%" PRId64
	                                    ", ?1) ON CONFLICT (id) DO UPDATE SET shape = ?1",
	                                    id);
	fp_sqlite_statement_bind_bytes(&insert, 1, packed);
	fp_sqlite_statement_step(&insert);
	return fp_sqlite_statement_finish(&insert);
}

static bool add_requests(struct fp_store *store, const struct fp_kept_request *requests,
                         size_t count, struct fp_error *error)
{
	struct fp_sqlite_statement head =
		prepare_insert(store, &fp_kept_request_table, "INSERT OR IGNORE", error);
	struct fp_sqlite_statement value =
		fp_sqlite_statement_prepare(store, error, "INSERT INTO bodies VALUES (?, ?)");
	bool ok = true;

	for (size_t i = 0; ok && i < count; i++) {
		ok = add_shape(store, &requests[i], error) &&
		     fp_sqlite_statement_write(&head, &fp_kept_request_table, &requests[i]) &&
		     (sqlite3_changes(head.database.db) == 0 ||
		      add_value(&value, requests[i].body));
	}
	fp_sqlite_statement_finish(&head);
	fp_sqlite_statement_finish(&value);
	return ok;
}

bool fp_sqlite_append(struct fp_store *store, const struct fp_arrival *arrival,
                      struct fp_error *error)
{
	bool ok = begin_write(store, ARRIVAL_SPARES_BYTES, error) &&
	          (arrival->entry_count == 0 ||
	           add_entries(store, arrival->entries, arrival->entry_count, error)) &&
	          (arrival->request_count == 0 ||
	           add_requests(store, arrival->requests, arrival->request_count, error)) &&
	          insert_rows(store, &fp_state_table, "REPLACE", arrival->states,
	                      arrival->state_count, error);
	return end_write(store, ok, error);
}

bool fp_sqlite_change(struct fp_store *store, const struct fp_change *change,
                      struct fp_error *error)
{
	static const char drop[] = "DELETE FROM windows WHERE id = ?1 AND start_us = ?3";
	static const char aggregate[] = "UPDATE journal SET aggregated = 1 WHERE origin = ?1 AND "
					"sequence <= ?2 AND aggregated = 0";
	bool ok = begin_write(store, MAINTENANCE_SPARES_BYTES, error) &&
	          write_rows(fp_sqlite_statement_prepare(store, error, drop), &fp_window_table,
	                     change->dropped, change->dropped_count) &&
	          insert_rows(store, &fp_window_table, "INSERT", change->added, change->added_count,
	                      error) &&
	          insert_rows(store, &fp_rollup_table, "INSERT", change->rollups,
	                      change->rollup_count, error) &&
	          write_rows(fp_sqlite_statement_prepare(store, error,
	                                                 "INSERT INTO trees VALUES (?, ?)"),
	                     &fp_tree_table, change->rollups, change->rollup_count) &&
	          write_rows(fp_sqlite_statement_prepare(store, error, aggregate),
	                     &fp_watermark_table, change->aggregated, change->aggregated_count);
	return end_write(store, ok, error);
}

static bool expire_requests(struct fp_store *store, const struct fp_expiry *expiry,
                            struct fp_error *error)
{
	struct fp_sqlite_statement oldest = fp_sqlite_statement_prepare(
		store, error,
		"SELECT slot, bytes FROM requests INDEXED BY by_time WHERE unix_us < ?1 "
		"AND safe_until_us <= ?2 AND NOT EXISTS (SELECT 1 FROM states "
		"WHERE name = '" FP_PIN_PREFIX "' || lower(hex(id)) AND expires_s = 0) "
		"ORDER BY unix_us LIMIT %d",
		EXPIRED_AT_ONCE);
	struct fp_sqlite_statement delete =
		fp_sqlite_statement_prepare(store, error, "DELETE FROM requests WHERE slot = ?1");
	bool pressed = expiry->request_bytes > 0;
	int64_t goal = (int64_t)FP_MIN(pressed ? expiry->request_bytes : UINT64_MAX,
	                               EXPIRED_BYTES_AT_ONCE);

	fp_sqlite_statement_bind(&oldest, 1,
	                         pressed ? FP_END_OF_TIME_US : expiry->requests_before_unix_us);
	fp_sqlite_statement_bind(&oldest, 2, expiry->now_unix_us);
	for (int64_t freed = 0;
	     freed < goal && !delete.failed && fp_sqlite_statement_step(&oldest);) {
		freed += sqlite3_column_int64(oldest.handle, 1);
		fp_sqlite_statement_bind(&delete, 1, sqlite3_column_int64(oldest.handle, 0));
		fp_sqlite_statement_step(&delete);
	}
	bool ok = fp_sqlite_statement_finish(&oldest);
	return fp_sqlite_statement_finish(&delete) && ok;
}

static bool shrink_file(struct fp_store *store, uint64_t file_bytes, struct fp_error *error)
{
	int64_t pages = 0;
	return fp_sqlite_run(store, &pages, error,
	                     "SELECT min(freelist_count, page_count - %" PRIu64
	                     " / page_size, 4096) "
	                     "FROM pragma_page_size, pragma_page_count, pragma_freelist_count",
	                     file_bytes) &&
	       (pages <= 0 ||
	        fp_sqlite_run(store, NULL, error, "PRAGMA incremental_vacuum(%" PRId64 ")", pages));
}

bool fp_sqlite_expire(struct fp_store *store, const struct fp_expiry *expiry,
                      struct fp_error *error)
{
	bool ok = begin_write(store, MAINTENANCE_SPARES_BYTES, error) &&
	          expire_requests(store, expiry, error) &&
	          fp_sqlite_run(
			  store, NULL, error,
			  "DELETE FROM journal WHERE slot IN (SELECT slot FROM (SELECT slot, "
			  "arrived_us, sum(bytes) OVER (ORDER BY slot DESC) AS room FROM journal "
			  "WHERE aggregated = 1) WHERE arrived_us < %" PRId64 " OR room > %" PRIu64
			  ")",
			  expiry->entries_before_unix_us, expiry->entry_room_bytes) &&
	          fp_sqlite_run(store, NULL, error,
	                        "DELETE FROM watermarks WHERE written_us < %" PRId64,
	                        expiry->watermarks_before_unix_us) &&
	          fp_sqlite_run(store, NULL, error,
	                        "DELETE FROM states WHERE expires_s != 0 AND expires_s <= %" PRId64,
	                        expiry->now_unix_us / FP_SECOND_US) &&
	          shrink_file(store, expiry->file_bytes, error);
	return end_write(store, ok, error);
}

bool fp_sqlite_remove(struct fp_store *store, const uint8_t id[FP_ID_BYTES], struct fp_error *error)
{
	char text[FP_ID_TEXT_BYTES];

	fp_id_format(id, text);
	bool ok = begin_write(store, MAINTENANCE_SPARES_BYTES, error) &&
	          fp_sqlite_run(store, NULL, error, "DELETE FROM requests WHERE id = x'%s'", text);
	return end_write(store, ok, error);
}
