#include <inttypes.h>
#include <string.h>

#include "server/base/file.h"
#include "server/store/sqlite/sqlite.h"

#define HEADS(table) fp_sql_columns(&(table), (table).head_count).text

static const struct fp_dialect dialect = {"x'", "'", "CAST(x'", "' AS TEXT)", "instr"};

/* The whole of time also takes in rows whose times are damaged, so that they are reported. */
static void bind_range(struct fp_sqlite_statement *select, int64_t from_unix_us, int64_t to_unix_us)
{
	bool whole = from_unix_us == 0 && to_unix_us >= FP_END_OF_TIME_US;

	fp_sqlite_statement_bind(select, 1, whole ? INT64_MIN : from_unix_us);
	fp_sqlite_statement_bind(select, 2, whole ? INT64_MAX : to_unix_us);
}

static struct fp_bytes bytes_of(const char *text)
{
	return (struct fp_bytes){(const uint8_t *)text, strlen(text)};
}

bool fp_sqlite_entries(struct fp_store *store, int64_t from_unix_us, int64_t to_unix_us,
                       bool *complete, fp_journal_entry_fn *visit, void *context,
                       struct fp_error *error)
{
	if (complete != NULL) {
		int64_t trimmed_us = 0;
		if (!fp_sqlite_run(store, &trimmed_us, error, "SELECT trimmed_us FROM totals")) {
			return false;
		}
		*complete = trimmed_us < from_unix_us;
		if (!*complete) {
			return true;
		}
	}
	struct fp_sqlite_statement select = fp_sqlite_statement_prepare(
		store, error,
		"SELECT %s, batches, checksum FROM journal LEFT JOIN journal_batches USING (slot) "
		"WHERE journal.slot IN (SELECT slot FROM journal %s last_us >= ?1 AND first_us < "
		"?2) "
		"ORDER BY journal.slot",
		HEADS(fp_journal_entry_table),
		complete != NULL ? "WHERE"
				 : "INDEXED BY journal_to_aggregate WHERE aggregated = 0 AND");
	bind_range(&select, from_unix_us, to_unix_us);
	for (struct fp_journal_entry entry;
	     fp_sqlite_statement_read(&select, &fp_journal_entry_table, &entry);) {
		select.failed = !visit(context, &entry);
	}
	return fp_sqlite_statement_finish(&select);
}

bool fp_sqlite_watermarks(struct fp_store *store, struct fp_watermarks *watermarks,
                          struct fp_error *error)
{
	struct fp_watermark *wanted = watermarks->items;
	size_t count = watermarks->count;
	struct fp_sqlite_statement select = fp_sqlite_statement_prepare(
		store, error, "SELECT origin, sequence, checksum FROM watermarks %s",
		count > 0 ? "WHERE origin = ?1" : "");
	struct fp_watermark watermark;

	for (size_t i = 0; i < count; i++) {
		wanted[i].sequence = 0;
		fp_sqlite_statement_bind(&select, 1, (int64_t)wanted[i].origin);
		while (fp_sqlite_statement_read(&select, &fp_watermark_table, &watermark)) {
			wanted[i] = watermark;
		}
	}
	while (count == 0 && fp_sqlite_statement_read(&select, &fp_watermark_table, &watermark)) {
		fp_array_add(watermarks, watermark);
	}
	return fp_sqlite_statement_finish(&select) && fp_check_buffer(error, watermarks);
}

bool fp_sqlite_windows(struct fp_store *store, int64_t from_unix_us, int64_t to_unix_us,
                       struct fp_windows *windows, struct fp_error *error)
{
	struct fp_sqlite_statement select = fp_sqlite_statement_prepare(
		store, error,
		"SELECT %s, checksum FROM windows WHERE start_us >= ?1 AND start_us < ?2",
		HEADS(fp_window_table));
	bind_range(&select, from_unix_us, to_unix_us);
	for (struct fp_window window;
	     fp_sqlite_statement_read(&select, &fp_window_table, &window);) {
		fp_array_add(windows, window);
	}
	return fp_sqlite_statement_finish(&select) && fp_check_buffer(error, windows);
}

bool fp_sqlite_rollups(struct fp_store *store, const struct fp_window *windows, size_t count,
                       enum fp_scope scope, const char *name, fp_rollup_fn *visit, void *context,
                       struct fp_error *error)
{
	struct fp_sqlite_statement select = fp_sqlite_statement_prepare(
		store, error,
		"SELECT %s, checksum FROM rollups WHERE window_id = ?1 AND scope = %d %s",
		HEADS(fp_rollup_table), (int)scope,
		name != NULL ? "AND name IN (CAST(?2 AS TEXT), '" FP_NAME_OTHER "')" : "");
	if (name != NULL) {
		fp_sqlite_statement_bind_bytes(&select, 2, bytes_of(name));
	}
	for (size_t i = 0; i < count; i++) {
		fp_sqlite_statement_bind(&select, 1, (int64_t)windows[i].id);
		for (struct fp_rollup rollup;
		     fp_sqlite_statement_read(&select, &fp_rollup_table, &rollup);) {
			select.failed = !visit(context, &rollup);
		}
	}
	return fp_sqlite_statement_finish(&select);
}

bool fp_sqlite_trees(struct fp_store *store, const struct fp_rollup *rollups, size_t count,
                     fp_rollup_fn *visit, void *context, struct fp_error *error)
{
	struct fp_sqlite_statement select = fp_sqlite_statement_prepare(
		store, error, "SELECT id, tree, NULL FROM trees WHERE id = ?1");
	for (size_t i = 0; i < count; i++) {
		fp_sqlite_statement_bind(&select, 1, (int64_t)rollups[i].id);
		for (struct fp_rollup rollup;
		     fp_sqlite_statement_read(&select, &fp_tree_table, &rollup);) {
			select.failed = !visit(context, &rollup);
		}
	}
	return fp_sqlite_statement_finish(&select);
}

/* `sorted` says that the first request under the floor ends the run. */
static void visit_requests(struct fp_sqlite_statement *select, struct fp_kept_request_scan *scan,
                           bool sorted, fp_kept_request_fn *visit, void *context)
{
	for (struct fp_kept_request request;
	     fp_sqlite_statement_read(select, &fp_kept_request_table, &request);) {
		if (fp_sort_value(&request, scan->sort) >= scan->floor) {
			select->failed = !visit(context, &request);
		} else if (sorted) {
			sqlite3_reset(select->handle);
			return;
		}
	}
}

static bool scan_by_hour(struct fp_store *store, struct fp_kept_request_scan *scan,
                         const char *where, fp_kept_request_fn *visit, void *context,
                         struct fp_error *error)
{
	const char *column = fp_sort_columns[scan->sort];
	struct fp_sqlite_statement select = fp_sqlite_statement_prepare(
		store, error,
		"SELECT %s, checksum FROM requests INDEXED BY by_%s "
		"WHERE unix_us / 3600000000 = ?1 AND %s >= ?2 AND %s ORDER BY %s DESC",
		HEADS(fp_kept_request_table), column, column, where, column);
	int64_t from = 0;
	int64_t before = 0;

	fp_selection_range(scan->selection, &from, &before);
	while (!select.failed) {
		int64_t newest = 0;
		select.failed = !fp_sqlite_run(
			store, &newest, error,
			"SELECT coalesce(max(unix_us), -1) FROM requests WHERE unix_us < %" PRId64,
			before);
		if (newest < from) {
			break;
		}
		fp_sqlite_statement_bind(&select, 1, newest / FP_HOUR_US);
		fp_sqlite_statement_bind(&select, 2, scan->floor);
		visit_requests(&select, scan, true, visit, context);
		before = fp_round_down(newest, FP_HOUR_US);
	}
	return fp_sqlite_statement_finish(&select);
}

bool fp_sqlite_requests(struct fp_store *store, struct fp_kept_request_scan *scan,
                        fp_kept_request_fn *visit, void *context, struct fp_error *error)
{
	const char *index = fp_sql_narrow_index(scan->selection);
	struct fp_buffer condition = {0};

	fp_sql_requests(&condition, &dialect, scan->selection);
	const char *where = fp_buffer_string(&condition);
	bool ok = fp_check_buffer(error, &condition);
	if (ok && index == NULL && scan->sort != FP_SORT_TIME) {
		ok = scan_by_hour(store, scan, where, visit, context, error);
	} else if (ok) {
		struct fp_sqlite_statement select = fp_sqlite_statement_prepare(
			store, error,
			"SELECT %s, checksum FROM requests INDEXED BY %s WHERE %s ORDER BY unix_us "
			"DESC",
			HEADS(fp_kept_request_table), index != NULL ? index : "by_time", where);
		visit_requests(&select, scan, scan->sort == FP_SORT_TIME, visit, context);
		ok = fp_sqlite_statement_finish(&select);
	}
	fp_buffer_finish(&condition);
	return ok;
}

bool fp_sqlite_bodies(struct fp_store *store, const struct fp_kept_request *requests, size_t count,
                      fp_kept_request_fn *visit, void *context, struct fp_error *error)
{
	struct fp_sqlite_statement select = fp_sqlite_statement_prepare(
		store, error,
		"SELECT %s, body, (SELECT shape FROM shapes WHERE shapes.id = shape_id), checksum "
		"FROM requests LEFT JOIN bodies USING (slot) WHERE id = ?1 AND part = ?2",
		HEADS(fp_kept_request_table));
	for (size_t i = 0; i < count; i++) {
		fp_sqlite_statement_bind_bytes(&select, 1,
		                               (struct fp_bytes){requests[i].id, FP_ID_BYTES});
		fp_sqlite_statement_bind(&select, 2, (int64_t)requests[i].part);
		for (struct fp_kept_request whole;
		     fp_sqlite_statement_read(&select, &fp_kept_request_table, &whole);) {
			select.failed = !visit(context, &whole);
		}
	}
	return fp_sqlite_statement_finish(&select);
}

bool fp_sqlite_states(struct fp_store *store, const char *prefix, fp_state_fn *visit, void *context,
                      struct fp_error *error)
{
	struct fp_sqlite_statement select = fp_sqlite_statement_prepare(
		store, error,
		"SELECT name, value, expires_s, checksum FROM states "
		"WHERE name >= CAST(?1 AS TEXT) AND name < CAST(?1 AS TEXT) || CAST(x'ff' AS TEXT) "
		"AND (expires_s = 0 OR expires_s > ?2) ORDER BY name");
	fp_sqlite_statement_bind_bytes(&select, 1, bytes_of(prefix));
	fp_sqlite_statement_bind(&select, 2, fp_now_unix_us() / FP_SECOND_US);
	for (struct fp_state state; fp_sqlite_statement_read(&select, &fp_state_table, &state);) {
		select.failed = !visit(context, &state);
	}
	return fp_sqlite_statement_finish(&select);
}

bool fp_sqlite_usage(struct fp_store *store, struct fp_usage *usage, struct fp_error *error)
{
	uint64_t *fields[] = {&usage->file_bytes, &usage->used_bytes, &usage->request_bytes,
	                      &usage->entry_bytes};
	struct fp_sqlite_statement select = fp_sqlite_statement_prepare(
		store, error,
		"SELECT page_size * page_count, page_size * (page_count - freelist_count), "
		"request_bytes, (SELECT total(bytes) FROM journal) "
		"FROM pragma_page_size, pragma_page_count, pragma_freelist_count, totals");

	*usage = (struct fp_usage){.free_disk_bytes = fp_file_free_bytes(select.database.path)};
	while (fp_sqlite_statement_step(&select)) {
		for (size_t i = 0; i < FP_COUNT_OF(fields); i++) {
			*fields[i] = (uint64_t)sqlite3_column_int64(select.handle, (int)i);
		}
	}
	return fp_sqlite_statement_finish(&select);
}
