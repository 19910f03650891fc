#include <inttypes.h>
#include <stdlib.h>

#include "server/store/clickhouse/clickhouse.h"

#define HEARTBEAT_S 3
#define LEASE_S 12
#define SHAPE_MEMORY_US (10 * FP_MINUTE_US) /* far less than an unused shape lasts */

static bool add_shapes(struct fp_clickhouse *store, const struct fp_arrival *arrival,
                       struct fp_error *error)
{
	struct fp_insert insert = {store, error, "shapes", &fp_shape_table, 2, .extras = ""};
	int64_t now_unix_us = fp_now_unix_us();

	if (llabs(now_unix_us - store->shapes_unix_us) > SHAPE_MEMORY_US) {
		fp_index_finish(&store->shapes);
		store->shapes_unix_us = now_unix_us;
	}
	for (size_t i = 0; i < arrival->request_count && !insert.failed; i++) {
		struct fp_kept_request row = arrival->requests[i];
		uint32_t known = store->shapes.count;
		if (row.shape.size > 0 &&
		    fp_index_add(&store->shapes, row.shape_id, known) >= known) {
			insert.failed = !fp_kept_pack(&store->packer, row.shape, &row.shape, error);
			fp_insert_row(&insert, &row, NULL);
		}
	}
	if (!fp_insert_finish(&insert)) {
		fp_index_finish(&store->shapes);
		return false;
	}
	return true;
}

static bool add_requests(struct fp_clickhouse *store, const char *name, uint32_t columns,
                         const struct fp_arrival *arrival, struct fp_error *error)
{
	struct fp_insert insert = {
		store, error, name, &fp_kept_request_table, columns, .extras = ", shelf"};

	for (size_t i = 0; i < arrival->request_count; i++) {
		fp_insert_row(&insert, &arrival->requests[i],
		              &(int64_t){arrival->requests[i].unix_us / FP_DAY_US});
	}
	return fp_insert_finish(&insert);
}

static bool add_entries(struct fp_clickhouse *store, const struct fp_arrival *arrival,
                        struct fp_error *error)
{
	struct fp_insert insert = {store,
	                           error,
	                           "journal",
	                           &fp_journal_entry_table,
	                           fp_journal_entry_table.count,
	                           .extras = ""};

	for (size_t i = 0; i < arrival->entry_count; i++) {
		fp_insert_row(&insert, &arrival->entries[i], NULL);
	}
	return fp_insert_finish(&insert);
}

static bool add_states(struct fp_clickhouse *store, const struct fp_arrival *arrival,
                       struct fp_error *error)
{
	struct fp_insert insert = {store,
	                           error,
	                           "states",
	                           &fp_state_table,
	                           fp_state_table.count,
	                           .extras = ", version"};

	store->state_version = FP_MAX(store->state_version, fp_now_unix_us());
	for (size_t i = 0; i < arrival->state_count; i++) {
		store->state_version++;
		fp_insert_row(&insert, &arrival->states[i], &store->state_version);
	}
	return fp_insert_finish(&insert);
}

/*
 * Rows are written before the rows that refer to them. The journal entry follows its requests,
 * because a retry is skipped once it is there.
 */
bool fp_clickhouse_append(struct fp_store *base, const struct fp_arrival *arrival,
                          struct fp_error *error)
{
	struct fp_clickhouse *store = (struct fp_clickhouse *)base;

	return fp_clickhouse_check_version(store, error) && add_shapes(store, arrival, error) &&
	       add_requests(store, "bodies", fp_kept_request_table.count - 1, arrival, error) &&
	       add_requests(store, "requests", fp_kept_request_table.head_count, arrival, error) &&
	       add_entries(store, arrival, error) && add_states(store, arrival, error);
}

/*
 * Makes the next generation count. One that is held up must not land at all: a claim that did,
 * long after, would bring back windows that have been swept away. After a failure nobody knows
 * whether it counts, so we lead no more until a new claim settles that.
 */
static bool commit(struct fp_clickhouse *store, struct fp_bytes history, int64_t within_s,
                   struct fp_error *error)
{
	struct fp_buffer text = {0};
	int64_t generation = store->head.writer == store->writer ? store->head.generation + 1 : 1;

	fp_sql_bytes(&text, &fp_clickhouse_dialect, history);
	bool ok = fp_sql_ready(&text, error) &&
	          fp_clickhouse_run(
			  store, error,
			  "INSERT INTO commits%s (writer, generation, folded_before_s, history) "
			  "SELECT toInt64(%" PRId64 "), toInt64(%" PRId64 "), toInt64(%" PRId64
			  "), %s "
			  "FROM system.one WHERE toUInt32(now()) < %" PRId64,
			  store->all, store->writer, generation, store->aggregated_before_s,
			  text.data, store->head.now_s + within_s) &&
	          fp_clickhouse_look(store, error);
	fp_buffer_finish(&text);
	if (!ok || store->head.writer != store->writer || store->head.generation != generation) {
		store->writer = 0;
	}
	return ok;
}

/* The highest claim wins. It fixes how much of each earlier leader's work counts. */
static bool claim(struct fp_clickhouse *store, struct fp_error *error)
{
	const struct fp_head *head = &store->head;
	struct fp_buffer history = {0};

	store->writer = FP_MAX(head->now_s, (head->writer >> 24) + 1) << 24 |
	                (int64_t)(fp_random_id() & 0xffffff);
	store->aggregated_before_s = head->aggregated_before_s;
	fp_write(&history, head->history.data, head->history.size);
	fp_write_u64(&history, (uint64_t)head->writer);
	fp_write_u64(&history, (uint64_t)head->generation);
	bool ok = fp_check_buffer(error, &history) &&
	          commit(store, fp_buffer_bytes(&history), LEASE_S, error);
	fp_buffer_finish(&history);
	store->claimed = store->writer;
	return ok;
}

bool fp_clickhouse_lead(struct fp_store *base, bool *leading, struct fp_error *error)
{
	struct fp_clickhouse *store = (struct fp_clickhouse *)base;
	const struct fp_head *head = &store->head;
	bool ok = fp_clickhouse_look(store, error);
	int64_t age_s = llabs(head->now_s - head->written_s);

	if (ok && store->writer != 0 && head->writer == store->writer) {
		ok = age_s < HEARTBEAT_S || commit(store, head->history, LEASE_S, error);
	} else if (ok) {
		store->writer = 0;
		ok = (age_s < LEASE_S && head->writer != store->claimed) || claim(store, error);
	}
	*leading = ok && store->writer != 0;
	return ok;
}

static bool add_windows(struct fp_clickhouse *store, const struct fp_change *change,
                        struct fp_error *error)
{
	struct fp_insert insert = {store,
	                           error,
	                           "windows",
	                           &fp_window_table,
	                           fp_window_table.count,
	                           .extras = ", writer, generation, sign"};
	int64_t extras[] = {store->writer, store->head.generation + 1, 1};

	fp_index_finish(&store->partitions);
	for (size_t i = 0; i < change->added_count; i++) {
		fp_insert_row(&insert, &change->added[i], extras);
		insert.body.failed |= fp_index_add(&store->partitions, change->added[i].id,
		                                   fp_partition_of(&change->added[i])) == FP_NONE;
	}
	extras[2] = -1;
	for (size_t i = 0; i < change->dropped_count; i++) {
		fp_insert_row(&insert, &change->dropped[i], extras);
	}
	return fp_insert_finish(&insert);
}

static bool add_rollups(struct fp_clickhouse *store, const struct fp_table *table,
                        const char *extras, const struct fp_change *change, struct fp_error *error)
{
	struct fp_insert insert = {store,           error, table->name, table, table->head_count,
	                           .extras = extras};

	for (size_t i = 0; i < change->rollup_count; i++) {
		const struct fp_rollup *rollup = &change->rollups[i];
		fp_insert_row(&insert, rollup,
		              (int64_t[]){fp_index_find(&store->partitions, rollup->window),
		                          (int64_t)rollup->window});
	}
	return fp_insert_finish(&insert);
}

static bool add_watermarks(struct fp_clickhouse *store, const struct fp_change *change,
                           struct fp_error *error)
{
	struct fp_insert insert = {store,
	                           error,
	                           "watermarks",
	                           &fp_watermark_table,
	                           fp_watermark_table.count,
	                           .extras = ", writer, generation, touched_s"};
	const int64_t extras[] = {store->writer, store->head.generation + 1, store->head.now_s};

	for (size_t i = 0; i < change->aggregated_count; i++) {
		if (i + 1 == change->aggregated_count ||
		    change->aggregated[i + 1].origin != change->aggregated[i].origin) {
			fp_insert_row(&insert, &change->aggregated[i], extras);
		}
	}
	return fp_insert_finish(&insert);
}

/* If another collector takes over meanwhile, this change never counts, which is harmless. */
bool fp_clickhouse_change(struct fp_store *base, const struct fp_change *change,
                          struct fp_error *error)
{
	struct fp_clickhouse *store = (struct fp_clickhouse *)base;
	bool ok = fp_clickhouse_look(store, error);

	if (ok && store->writer != 0 && store->head.writer == store->writer) {
		ok = add_windows(store, change, error) &&
		     add_rollups(store, &fp_rollup_table, ", shelf", change, error) &&
		     add_rollups(store, &fp_tree_table, ", shelf, window_id", change, error) &&
		     add_watermarks(store, change, error) &&
		     commit(store, store->head.history, FP_CLICKHOUSE_LANDING_S, error);
		if (ok && store->writer != 0) {
			return true;
		}
	}
	store->writer = 0;
	return ok && fp_fail_as(error, FP_FAULT_TRY_LATER,
	                        "another collector has taken over the rollups");
}
