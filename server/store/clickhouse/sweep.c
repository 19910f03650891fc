/* Deleting from ClickHouse, which rewrites whole parts and so is done now and then. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "server/store/clickhouse/clickhouse.h"

#define ADVANCE_US (10 * FP_SECOND_US)
#define SWEEP_US (10 * FP_MINUTE_US)
/* No snapshot, and no change that another leader will overrule, is this old. */
#define GRACE_S 600
#define SHAPE_GRACE_S 3600
#define IDS_AT_ONCE 20000

struct sweep {
	struct fp_clickhouse *store;
	const struct fp_expiry *expiry;
	struct fp_error *error;
	int64_t old_s; /* rows written before this are past their grace */
	struct fp_buffer list;
	struct fp_deleter deleter;
};

/* Moves the time before which the journal need not be read. The next commit publishes it. */
static bool advance(struct fp_clickhouse *store, struct fp_error *error)
{
	struct fp_listed_entries listed = {0};
	int64_t before_s = store->head.now_s - FP_CLICKHOUSE_LANDING_S;
	bool ok = fp_clickhouse_unaggregated(store, 0, FP_END_OF_TIME_US, &listed, error);
	const struct fp_listed_entry *rows = listed.items;

	for (size_t i = 0; ok && i < listed.count; i++) {
		before_s = FP_MIN(before_s, rows[i].written_s);
	}
	store->aggregated_before_s =
		ok ? FP_MAX(store->aggregated_before_s, before_s) : store->aggregated_before_s;
	fp_array_finish(&listed);
	return ok;
}

/* Sets `sweep->list` to an answer's numbers, as SQL. It is empty if there are none. */
static bool list_ids(struct sweep *sweep, struct fp_answer answer)
{
	fp_buffer_clear(&sweep->list);
	for (int64_t id = 0; fp_answer_numbers(&answer, &id, 1);) {
		fp_write_format(&sweep->list, "%s%" PRId64, sweep->list.size == 0 ? "" : ",", id);
	}
	return fp_answer_finish(&answer) && fp_sql_ready(&sweep->list, sweep->error);
}

/* The row that drops a window outlasts the one that added it, or the window would come back. */
static bool sweep_windows(struct sweep *sweep)
{
	struct fp_clickhouse *store = sweep->store;
	const char *valid = (const char *)store->valid.data;

	if (!list_ids(sweep,
	              fp_clickhouse_ask(store, sweep->error,
	                                "SELECT id FROM windows%s GROUP BY id "
	                                "HAVING max(sign) < 0 AND toUInt32(max(written)) < %" PRId64
	                                " LIMIT %d",
	                                store->all, sweep->old_s, IDS_AT_ONCE)) ||
	    (sweep->list.size > 0 &&
	     !fp_deleter_delete(&sweep->deleter, "windows", "id IN (%s)", sweep->list.data)) ||
	    !list_ids(sweep, fp_clickhouse_ask(store, sweep->error,
	                                       "SELECT id FROM windows%s GROUP BY id "
	                                       "HAVING max(sign) > 0 AND minIf(sign, %s) <= 0 "
	                                       "AND toUInt32(max(written)) < %" PRId64 " LIMIT %d",
	                                       store->all, valid, sweep->old_s, IDS_AT_ONCE))) {
		return false;
	}
	return sweep->list.size == 0 ||
	       (fp_deleter_delete(&sweep->deleter, "trees", "window_id IN (%s)",
	                          sweep->list.data) &&
	        fp_deleter_delete(&sweep->deleter, "rollups", "window_id IN (%s)",
	                          sweep->list.data) &&
	        fp_deleter_delete(&sweep->deleter, "windows", "sign > 0 AND id IN (%s)",
	                          sweep->list.data));
}

/* Each origin's old high-water marks become one, of generation 0, which always counts. */
static bool sweep_journal(struct sweep *sweep)
{
	struct fp_clickhouse *store = sweep->store;
	int64_t aggregated_s = 0;
	struct fp_answer answer = fp_clickhouse_ask(store, sweep->error,
	                                            "SELECT max(folded_before_s) FROM commits%s "
	                                            "WHERE %s AND toUInt32(written) < %" PRId64,
	                                            store->all, store->valid.data, sweep->old_s);
	int64_t before_s = FP_MIN(sweep->old_s, store->head.now_s - 1);

	fp_answer_numbers(&answer, &aggregated_s, 1);
	aggregated_s = FP_MIN(aggregated_s, store->head.now_s - FP_CLICKHOUSE_JOURNAL_S -
	                                            FP_CLICKHOUSE_LANDING_S);
	return fp_answer_finish(&answer) &&
	       fp_deleter_delete(&sweep->deleter, "journal", "written < toDateTime(%" PRId64 ")",
	                         aggregated_s) &&
	       fp_clickhouse_run(
		       store, sweep->error,
		       "INSERT INTO watermarks%s (origin, sequence, writer, generation, touched_s) "
		       "SELECT origin, highest, toInt64(0), toInt64(0), latest FROM (SELECT "
		       "origin, "
		       "max(sequence) AS highest, max(touched_s) AS latest FROM watermarks%s WHERE "
		       "%s "
		       "AND written < toDateTime(%" PRId64
		       ") GROUP BY origin HAVING latest >= %" PRId64 ")",
		       store->all, store->all, store->valid.data, before_s,
		       sweep->expiry->watermarks_before_unix_us / FP_SECOND_US) &&
	       fp_deleter_delete(&sweep->deleter, "watermarks", "written < toDateTime(%" PRId64 ")",
	                         before_s) &&
	       fp_deleter_delete(&sweep->deleter, "commits", "written < toDateTime(%" PRId64 ")",
	                         FP_MIN(sweep->old_s, store->head.written_s) - GRACE_S);
}

static bool spare_pin(void *condition, const struct fp_state *state)
{
	uint8_t id[FP_ID_BYTES];

	if (fp_id_parse(state->key + strlen(FP_PIN_PREFIX), id)) {
		fp_write_u8(condition, ',');
		fp_clickhouse_write_id(condition, id);
	}
	return true;
}

/* The time before which requests hold about the bytes that must be freed. */
static bool find_cut(struct sweep *sweep, int64_t *before_unix_us)
{
	struct fp_clickhouse *store = sweep->store;
	struct fp_answer answer = fp_clickhouse_ask(store, sweep->error,
	                                            "SELECT toInt64(intDiv(unix_us, %" PRId64
	                                            ")) AS minute, sum(bytes) FROM requests%s "
	                                            "WHERE %s GROUP BY minute ORDER BY minute",
	                                            FP_MINUTE_US, store->all, sweep->list.data);
	int64_t row[2];

	for (uint64_t freed = 0;
	     freed < sweep->expiry->request_bytes && fp_answer_numbers(&answer, row, 2);
	     freed += (uint64_t)row[1] + 1) {
		*before_unix_us = FP_MAX(*before_unix_us, (row[0] + 1) * FP_MINUTE_US);
	}
	return fp_answer_finish(&answer);
}

static bool sweep_requests(struct sweep *sweep)
{
	struct fp_clickhouse *store = sweep->store;
	int64_t before_unix_us = sweep->expiry->requests_before_unix_us;
	struct fp_buffer *condition = &sweep->list;

	fp_buffer_clear(condition);
	fp_write_format(condition, "safe_until_us <= %" PRId64 " AND id NOT IN (''",
	                sweep->expiry->now_unix_us);
	if (!fp_clickhouse_states(&store->base, FP_PIN_PREFIX, spare_pin, condition,
	                          sweep->error)) {
		return false;
	}
	fp_write_u8(condition, ')');
	if (!fp_sql_ready(condition, sweep->error) ||
	    (sweep->expiry->request_bytes > 0 && !find_cut(sweep, &before_unix_us))) {
		return false;
	}
	fp_write_format(condition, " AND shelf <= %" PRId64 " AND unix_us < %" PRId64,
	                before_unix_us / FP_DAY_US, before_unix_us);
	return before_unix_us <= 0 ||
	       (fp_sql_ready(condition, sweep->error) &&
	        fp_deleter_delete(&sweep->deleter, "requests", "%s", condition->data) &&
	        fp_deleter_delete(&sweep->deleter, "bodies", "%s", condition->data));
}

static bool sweep_shapes(struct sweep *sweep)
{
	struct fp_clickhouse *store = sweep->store;
	int64_t before_s = sweep->old_s - SHAPE_GRACE_S;

	return list_ids(sweep, fp_clickhouse_ask(store, sweep->error,
	                                         "SELECT shape_key FROM (SELECT id AS shape_key, "
	                                         "toUInt32(written) >= %" PRId64
	                                         " AS used FROM shapes%s UNION ALL SELECT DISTINCT "
	                                         "shape_id AS shape_key, 1 AS used FROM bodies%s) "
	                                         "GROUP BY shape_key HAVING max(used) = 0 LIMIT %d",
	                                         before_s, store->all, store->all, IDS_AT_ONCE)) &&
	       (sweep->list.size == 0 ||
	        fp_deleter_delete(&sweep->deleter, "shapes",
	                          "id IN (%s) AND written < toDateTime(%" PRId64 ")",
	                          sweep->list.data, before_s));
}

/* A state that has expired must go with all its older rows, or one of them would count again. */
static bool sweep_states(struct sweep *sweep)
{
	struct fp_clickhouse *store = sweep->store;

	return list_ids(sweep,
	                fp_clickhouse_ask(store, sweep->error,
	                                  "SELECT toInt64(cityHash64(name)) FROM states%s GROUP BY "
	                                  "name HAVING count() = 1 "
	                                  "AND max(expires_s) > 0 AND max(expires_s) < %" PRId64
	                                  " LIMIT %d",
	                                  store->all, sweep->old_s, IDS_AT_ONCE)) &&
	       (sweep->list.size == 0 || fp_deleter_delete(&sweep->deleter, "states",
	                                                   "toInt64(cityHash64(name)) IN (%s) AND "
	                                                   "expires_s > 0 AND expires_s < %" PRId64,
	                                                   sweep->list.data, sweep->old_s));
}

/* A table that ClickHouse refuses to sweep does not hold up the others. */
static bool sweep_all(struct sweep *sweep)
{
	static bool (*const steps[])(struct sweep *) = {sweep_requests, sweep_windows,
	                                                sweep_journal, sweep_shapes, sweep_states};
	struct fp_error first = {0};
	bool ok = true;

	for (size_t i = 0; i < FP_COUNT_OF(steps); i++) {
		if (steps[i](sweep)) {
			continue;
		}
		first = ok ? *sweep->error : first;
		ok = false;
		if (sweep->store->error_code == FP_CLICKHOUSE_NO_ANSWER) {
			break;
		}
	}
	return ok || fp_fail_as(sweep->error, first.fault, "%s", first.message);
}

bool fp_clickhouse_expire(struct fp_store *base, const struct fp_expiry *expiry,
                          struct fp_error *error)
{
	struct fp_clickhouse *store = (struct fp_clickhouse *)base;
	int64_t now_unix_us = expiry->now_unix_us;

	if (llabs(now_unix_us - store->advanced_unix_us) < ADVANCE_US) {
		return true;
	}
	store->advanced_unix_us = now_unix_us;
	if (!fp_clickhouse_look(store, error) ||
	    (store->head.writer == store->writer && !advance(store, error))) {
		return false;
	}
	if (store->head.writer != store->writer ||
	    llabs(now_unix_us - store->swept_unix_us) < SWEEP_US) {
		return true;
	}
	/* The caller's time is ours, unless it is simulated; the server's may differ from both. */
	int64_t ahead_s = (now_unix_us - fp_now_unix_us()) / FP_SECOND_US;
	struct sweep sweep = {store, expiry, error, .old_s = store->head.now_s + ahead_s - GRACE_S,
	                      .deleter = {.store = store, .error = error}};

	store->swept_unix_us = now_unix_us;
	store->usage_unix_us = 0;
	bool ok = sweep_all(&sweep);
	fp_deleter_finish(&sweep.deleter);
	fp_buffer_finish(&sweep.list);
	return ok;
}

bool fp_clickhouse_remove(struct fp_store *base, const uint8_t id[FP_ID_BYTES],
                          struct fp_error *error)
{
	struct fp_deleter deleter = {.store = (struct fp_clickhouse *)base, .error = error};
	struct fp_buffer value = {0};

	fp_clickhouse_write_id(&value, id);
	bool ok = fp_sql_ready(&value, error) &&
	          fp_deleter_delete(&deleter, "bodies", "id = %s", value.data) &&
	          fp_deleter_delete(&deleter, "requests", "id = %s", value.data);
	fp_deleter_finish(&deleter);
	fp_buffer_finish(&value);
	return ok;
}
