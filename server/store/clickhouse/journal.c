/* Reading the journal, in which a retry may have put a journal entry twice. */
#include <inttypes.h>

#include "server/store/clickhouse/clickhouse.h"
#include "server/store/journal_entry.h"

#define LOADED_BYTES (16 << 20)
#define LOADED_ENTRIES 2000

static bool list_entries(struct fp_clickhouse *store, int64_t since_s, int64_t from_unix_us,
                         int64_t to_unix_us, struct fp_listed_entries *listed,
                         struct fp_error *error)
{
	struct fp_answer answer = fp_clickhouse_ask(
		store, error,
		"SELECT %s, toInt64(toUInt32(written)) FROM journal%s WHERE "
		"written >= toDateTime(%" PRId64 ") "
		"AND last_us >= %" PRId64 " AND first_us < %" PRId64
		" ORDER BY origin, sequence, written, arrived_us",
		fp_sql_columns(&fp_journal_entry_table, fp_journal_entry_table.head_count).text,
		store->all, since_s, from_unix_us, to_unix_us);
	struct fp_listed_entry row;

	for (struct fp_journal_entry last = {0};
	     fp_answer_read(&answer, &fp_journal_entry_table, fp_journal_entry_table.head_count,
	                    &row.entry) &&
	     fp_answer_numbers(&answer, &row.written_s, 1);
	     last = row.entry) {
		if (row.entry.origin != last.origin || row.entry.sequence != last.sequence) {
			fp_array_add(listed, row);
		}
	}
	return fp_answer_finish(&answer) && fp_check_buffer(error, listed);
}

bool fp_clickhouse_unaggregated(struct fp_clickhouse *store, int64_t from_unix_us,
                                int64_t to_unix_us, struct fp_listed_entries *listed,
                                struct fp_error *error)
{
	if (!list_entries(store, store->head.aggregated_before_s, from_unix_us, to_unix_us, listed,
	                  error)) {
		return false;
	}
	struct fp_listed_entry *rows = listed->items;
	size_t count = listed->count;
	struct fp_buffer origins = {0};
	size_t kept = 0;

	if (count == 0) {
		return true;
	}
	for (size_t i = 0; i < count; i++) {
		if (i == 0 || rows[i].entry.origin != rows[i - 1].entry.origin) {
			fp_write_format(&origins, "%s%" PRId64, i == 0 ? "" : ",",
			                (int64_t)rows[i].entry.origin);
		}
	}
	struct fp_answer answer = {.failed = true};
	if (fp_sql_ready(&origins, error)) {
		answer = fp_clickhouse_ask(
			store, error,
			"SELECT origin, max(sequence) FROM watermarks%s WHERE origin IN (%s) "
			"AND %s GROUP BY origin ORDER BY origin",
			store->all, origins.data, store->valid.data);
	}
	int64_t watermark[2] = {0};
	bool marked = fp_answer_numbers(&answer, watermark, 2);
	for (size_t i = 0; i < count; i++) {
		int64_t origin = (int64_t)rows[i].entry.origin;
		while (marked && watermark[0] < origin) {
			marked = fp_answer_numbers(&answer, watermark, 2);
		}
		if (!marked || watermark[0] != origin ||
		    (int64_t)rows[i].entry.sequence > watermark[1]) {
			rows[kept++] = rows[i];
		}
	}
	listed->count = kept;
	fp_buffer_finish(&origins);
	return fp_answer_finish(&answer);
}

static bool load_entries(struct fp_clickhouse *store, const struct fp_listed_entry *rows,
                         size_t count, fp_journal_entry_fn *visit, void *context,
                         struct fp_error *error)
{
	struct fp_buffer names = {0};
	struct fp_answer answer = {.failed = true};
	int64_t first_s = INT64_MAX;
	int64_t last_s = 0;
	size_t found = 0;

	for (size_t i = 0; i < count; i++) {
		fp_write_format(&names, "%s(%" PRId64 ",%" PRIu64 ",%" PRId64 ")",
		                i == 0 ? "" : ",", (int64_t)rows[i].entry.origin,
		                rows[i].entry.sequence, rows[i].entry.arrived_unix_us);
		first_s = FP_MIN(first_s, rows[i].written_s);
		last_s = FP_MAX(last_s, rows[i].written_s);
	}
	if (fp_sql_ready(&names, error)) {
		/* The last name is of no journal entry. It makes a list of one still a list. */
		answer = fp_clickhouse_ask(
			store, error,
			"SELECT %s FROM journal%s PREWHERE (origin, sequence, arrived_us) IN "
			"(%s,(0,0,0)) "
			"WHERE written >= toDateTime(%" PRId64
			") AND written <= toDateTime(%" PRId64 ") "
			"ORDER BY origin, sequence LIMIT 1 BY origin, sequence",
			fp_sql_columns(&fp_journal_entry_table, fp_journal_entry_table.count).text,
			store->all, names.data, first_s, last_s);
	}
	for (struct fp_journal_entry entry;
	     fp_answer_read(&answer, &fp_journal_entry_table, fp_journal_entry_table.count, &entry);
	     found++) {
		answer.failed = !visit(context, &entry);
	}
	fp_buffer_finish(&names);
	return fp_answer_finish(&answer) &&
	       (found == count ||
	        fp_fail_as(error, FP_FAULT_TRY_LATER, "a part of the journal has gone: ask again"));
}

static bool note_copy(void *complete, const struct fp_state *state)
{
	(void)state;
	*(bool *)complete = false;
	return true;
}

bool fp_clickhouse_entries(struct fp_store *base, int64_t from_unix_us, int64_t to_unix_us,
                           bool *complete, fp_journal_entry_fn *visit, void *context,
                           struct fp_error *error)
{
	struct fp_clickhouse *store = (struct fp_clickhouse *)base;
	struct fp_listed_entries listed = {0};
	bool ok = fp_clickhouse_look(store, error);

	if (complete == NULL) {
		ok = ok &&
		     fp_clickhouse_unaggregated(store, from_unix_us, to_unix_us, &listed, error);
	} else {
		int64_t since_s = store->head.now_s - FP_CLICKHOUSE_JOURNAL_S;
		/* A request may count at a time as far after its arrival as clocks may be wrong. */
		*complete = from_unix_us >= since_s * FP_SECOND_US + FP_CLOCK_SLACK_US;
		ok = ok &&
		     fp_clickhouse_states(base, FP_COPIED_STATE, note_copy, complete, error) &&
		     (!*complete || to_unix_us <= from_unix_us ||
		      list_entries(store, since_s, from_unix_us, to_unix_us, &listed, error));
	}
	const struct fp_listed_entry *rows = listed.items;
	for (size_t at = 0, end = 0, count = listed.count; ok && at < count; at = end) {
		for (size_t bytes = 0;
		     end < count && end - at < LOADED_ENTRIES && bytes < LOADED_BYTES; end++) {
			bytes += rows[end].entry.batches.size;
		}
		ok = load_entries(store, &rows[at], end - at, visit, context, error);
	}
	fp_array_finish(&listed);
	return ok;
}

/*
 * A journal entry that is older, and not aggregated, may have landed too late for the leader to
 * notice. It does not count as stored, so its retry is written again.
 */
bool fp_clickhouse_watermarks(struct fp_store *base, struct fp_watermarks *watermarks,
                              struct fp_error *error)
{
	struct fp_clickhouse *store = (struct fp_clickhouse *)base;
	struct fp_watermark *wanted = watermarks->items;
	size_t count = watermarks->count;
	struct fp_buffer origins = {0};
	struct fp_answer answer = {.failed = true};

	fp_write_text(&origins, count > 0 ? "origin IN " : "sequence > 0");
	if (count > 0) {
		fp_sql_list(&origins, &wanted->origin, sizeof(*wanted), count);
	}
	if (fp_sql_ready(&origins, error)) {
		answer = fp_clickhouse_ask(store, error,
		                           "SELECT origin, max(sequence) FROM (SELECT origin, "
		                           "sequence FROM watermarks%s WHERE %s "
		                           "UNION ALL SELECT origin, sequence FROM journal%s WHERE "
		                           "written >= now() - %d AND %s) GROUP BY origin",
		                           store->all, origins.data, store->all,
		                           FP_CLICKHOUSE_LANDING_S / 2, origins.data);
	}
	for (size_t i = 0; i < count; i++) {
		wanted[i].sequence = 0;
	}
	for (struct fp_watermark watermark;
	     fp_answer_read(&answer, &fp_watermark_table, fp_watermark_table.count, &watermark);) {
		for (size_t i = 0; i < count; i++) {
			wanted[i] = wanted[i].origin == watermark.origin ? watermark : wanted[i];
		}
		if (count == 0) {
			fp_array_add(watermarks, watermark);
		}
	}
	fp_buffer_finish(&origins);
	return fp_answer_finish(&answer) && fp_check_buffer(error, watermarks);
}
