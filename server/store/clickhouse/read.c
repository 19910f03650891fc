#include <inttypes.h>
#include <stdlib.h>

#include "server/store/clickhouse/clickhouse.h"

#define FIRST_PAGE 256
#define LARGEST_PAGE 65536
#define USAGE_LIFE_US (10 * FP_SECOND_US)
#define REQUEST_HEAD_BYTES 100

bool fp_clickhouse_windows(struct fp_store *base, int64_t from_unix_us, int64_t to_unix_us,
                           struct fp_windows *windows, struct fp_error *error)
{
	struct fp_clickhouse *store = (struct fp_clickhouse *)base;

	if (!fp_clickhouse_look(store, error)) {
		return false;
	}
	struct fp_answer answer =
		fp_clickhouse_ask(store, error,
	                          "SELECT id, any(tier), any(start_us), any(written_us), "
	                          "any(parts), any(bytes) FROM windows%s "
	                          "WHERE start_us >= %" PRId64 " AND start_us < %" PRId64
	                          " AND %s GROUP BY id HAVING min(sign) > 0",
	                          store->all, from_unix_us, to_unix_us, store->valid.data);
	for (struct fp_window window;
	     fp_answer_read(&answer, &fp_window_table, fp_window_table.count, &window);) {
		fp_array_add(windows, window);
		windows->failed |= fp_index_add(&store->partitions, window.id,
		                                fp_partition_of(&window)) == FP_NONE;
	}
	return fp_answer_finish(&answer) && fp_check_buffer(error, windows);
}

/* Appends a condition on the partitions of these windows, which the snapshot has listed. */
static void write_partitions(struct fp_buffer *sql, const struct fp_clickhouse *store,
                             const uint64_t *first_window, size_t item_bytes, size_t count)
{
	struct fp_index written = {0};

	fp_write_text(sql, "shelf IN (-1");
	for (uint32_t i = 0; i < count; i++) {
		uint64_t window = *(const uint64_t *)((const char *)first_window + i * item_bytes);
		uint32_t partition = fp_index_find(&store->partitions, window);
		if (fp_index_add(&written, partition, i) >= i) {
			fp_write_format(sql, ",%" PRIu32, partition);
		}
	}
	fp_write_u8(sql, ')');
	fp_index_finish(&written);
}

/* A copy that was resumed may have written a rollup twice. */
static bool visit_rollups(struct fp_clickhouse *store, const struct fp_table *table,
                          struct fp_buffer *where, fp_rollup_fn *visit, void *context,
                          struct fp_error *error)
{
	struct fp_answer answer = {.failed = true};

	if (fp_sql_ready(where, error)) {
		answer = fp_clickhouse_ask(store, error,
		                           "SELECT %s FROM %s%s PREWHERE %s LIMIT 1 BY id",
		                           fp_sql_columns(table, table->head_count).text,
		                           table->name, store->all, where->data);
	}
	for (struct fp_rollup rollup; fp_answer_read(&answer, table, table->head_count, &rollup);) {
		answer.failed = !visit(context, &rollup);
	}
	fp_buffer_finish(where);
	return fp_answer_finish(&answer);
}

bool fp_clickhouse_rollups(struct fp_store *base, const struct fp_window *windows, size_t count,
                           enum fp_scope scope, const char *name, fp_rollup_fn *visit,
                           void *context, struct fp_error *error)
{
	struct fp_clickhouse *store = (struct fp_clickhouse *)base;
	struct fp_buffer where = {0};

	write_partitions(&where, store, &windows->id, sizeof(*windows), count);
	fp_write_format(&where, " AND scope = %d AND window_id IN ", (int)scope);
	fp_sql_list(&where, &windows->id, sizeof(*windows), count);
	if (name != NULL) {
		fp_write_text(&where, " AND (name = '" FP_NAME_OTHER "' OR name = ");
		fp_sql_text(&where, &fp_clickhouse_dialect, name);
		fp_write_u8(&where, ')');
	}
	return visit_rollups(store, &fp_rollup_table, &where, visit, context, error);
}

bool fp_clickhouse_trees(struct fp_store *base, const struct fp_rollup *rollups, size_t count,
                         fp_rollup_fn *visit, void *context, struct fp_error *error)
{
	struct fp_clickhouse *store = (struct fp_clickhouse *)base;
	struct fp_buffer where = {0};

	write_partitions(&where, store, &rollups->window, sizeof(*rollups), count);
	fp_write_text(&where, " AND id IN ");
	fp_sql_list(&where, &rollups->id, sizeof(*rollups), count);
	return visit_rollups(store, &fp_tree_table, &where, visit, context, error);
}

/* Each page starts at the last value of the one before, so a few requests are visited twice. */
bool fp_clickhouse_requests(struct fp_store *base, struct fp_kept_request_scan *scan,
                            fp_kept_request_fn *visit, void *context, struct fp_error *error)
{
	struct fp_clickhouse *store = (struct fp_clickhouse *)base;
	const struct fp_table *table = &fp_kept_request_table;
	const char *column = fp_sort_columns[scan->sort];
	struct fp_buffer where = {0};
	int64_t ceiling = INT64_MAX;

	fp_sql_requests(&where, &fp_clickhouse_dialect, scan->selection);
	bool ok = fp_sql_ready(&where, error);
	for (size_t page = FIRST_PAGE, found = page; ok && found > 0 && ceiling >= scan->floor;) {
		struct fp_answer answer =
			fp_clickhouse_ask(store, error,
		                          "SELECT %s FROM %s%s WHERE %s AND %s <= %" PRId64
		                          " ORDER BY %s DESC LIMIT %zu",
		                          fp_sql_columns(table, table->head_count).text,
		                          scan->selection->has_id ? "bodies" : "requests",
		                          store->all, where.data, column, ceiling, column, page);
		int64_t start = ceiling;
		for (struct fp_kept_request request;
		     fp_answer_read(&answer, table, table->head_count, &request);) {
			ceiling = fp_sort_value(&request, scan->sort);
			answer.failed = ceiling >= scan->floor && !visit(context, &request);
		}
		ok = fp_answer_finish(&answer);
		found = answer.row_count < page ? 0 : answer.row_count;
		page *= page < LARGEST_PAGE || ceiling == start ? 16 : 1;
	}
	fp_buffer_finish(&where);
	return ok;
}

static const struct fp_column shape_columns[] = {
	{"id", FP_COLUMN_INT64, offsetof(struct fp_kept_request, shape_id)},
	{"shape", FP_COLUMN_BYTES, offsetof(struct fp_kept_request, shape)},
};
const struct fp_table fp_shape_table = {"shapes", sizeof(struct fp_kept_request), 2, 2,
                                        shape_columns};

/* The answers hold the bytes that the rows point to. */
struct loading {
	struct fp_answer shapes, bodies;
	FP_ARRAY(struct fp_bytes) shape_bytes;
	struct fp_buffer sql;
	struct fp_index shape_index, wanted;
};

static bool load_shapes(struct fp_clickhouse *store, struct loading *loading,
                        const struct fp_kept_request *requests, size_t count,
                        struct fp_error *error)
{
	bool any = false;

	for (size_t i = 0; i < count; i++) {
		any |= requests[i].shape_id != 0;
	}
	if (!any) {
		return true;
	}
	fp_sql_list(&loading->sql, &requests->shape_id, sizeof(*requests), count);
	if (!fp_sql_ready(&loading->sql, error)) {
		return false;
	}
	loading->shapes = fp_clickhouse_ask(
		store, error, "SELECT id, shape FROM shapes%s PREWHERE id IN %s LIMIT 1 BY id",
		store->all, loading->sql.data);
	for (struct fp_kept_request row;
	     fp_answer_read(&loading->shapes, &fp_shape_table, 2, &row);) {
		fp_array_add(&loading->shape_bytes, row.shape);
		loading->shape_bytes.failed |= fp_index_add(&loading->shape_index, row.shape_id,
		                                            loading->shape_index.count) == FP_NONE;
	}
	return !loading->shapes.failed && fp_check_buffer(error, &loading->shape_bytes);
}

static bool load_bodies(struct fp_clickhouse *store, struct loading *loading,
                        const struct fp_kept_request *requests, size_t count,
                        struct fp_error *error)
{
	int64_t first_day = INT64_MAX;
	int64_t last_day = 0;

	fp_buffer_clear(&loading->sql);
	for (size_t i = 0; i < count; i++) {
		fp_write_text(&loading->sql, i == 0 ? "" : ",");
		fp_clickhouse_write_id(&loading->sql, requests[i].id);
		loading->sql.failed |=
			fp_index_add(&loading->wanted,
		                     fp_kept_key(requests[i].id, requests[i].part), 0) == FP_NONE;
		first_day = FP_MIN(first_day, requests[i].unix_us / FP_DAY_US);
		last_day = FP_MAX(last_day, requests[i].unix_us / FP_DAY_US);
	}
	if (!fp_sql_ready(&loading->sql, error)) {
		return false;
	}
	loading->bodies = fp_clickhouse_ask(
		store, error,
		"SELECT %s FROM bodies%s PREWHERE id IN (%s) AND shelf >= %" PRId64
		" AND shelf <= %" PRId64 " LIMIT 1 BY id, part",
		fp_sql_columns(&fp_kept_request_table, fp_kept_request_table.count - 1).text,
		store->all, loading->sql.data, first_day, last_day);
	return !loading->bodies.failed;
}

bool fp_clickhouse_bodies(struct fp_store *base, const struct fp_kept_request *requests,
                          size_t count, fp_kept_request_fn *visit, void *context,
                          struct fp_error *error)
{
	struct fp_clickhouse *store = (struct fp_clickhouse *)base;
	struct loading loading = {0};
	bool ok = load_shapes(store, &loading, requests, count, error) &&
	          load_bodies(store, &loading, requests, count, error);

	for (struct fp_kept_request whole;
	     ok && fp_answer_read(&loading.bodies, &fp_kept_request_table,
	                          fp_kept_request_table.count - 1, &whole);) {
		uint32_t shape = fp_index_find(&loading.shape_index, whole.shape_id);
		if (shape != FP_NONE) {
			whole.shape = loading.shape_bytes.items[shape];
		}
		ok = fp_index_find(&loading.wanted, fp_kept_key(whole.id, whole.part)) == FP_NONE ||
		     visit(context, &whole);
	}
	fp_answer_finish(&loading.shapes);
	fp_array_finish(&loading.shape_bytes);
	fp_buffer_finish(&loading.sql);
	fp_index_finish(&loading.shape_index);
	fp_index_finish(&loading.wanted);
	return fp_answer_finish(&loading.bodies) && ok;
}

bool fp_clickhouse_states(struct fp_store *base, const char *prefix, fp_state_fn *visit,
                          void *context, struct fp_error *error)
{
	struct fp_clickhouse *store = (struct fp_clickhouse *)base;
	struct fp_buffer text = {0};
	struct fp_answer answer = {.failed = true};
	int64_t now_s = fp_now_unix_us() / FP_SECOND_US;

	fp_sql_text(&text, &fp_clickhouse_dialect, prefix);
	if (fp_sql_ready(&text, error)) {
		answer = fp_clickhouse_ask(store, error,
		                           "SELECT name, argMax(value, version), argMax(expires_s, "
		                           "version) FROM states%s "
		                           "WHERE name >= %s AND name < concat(%s, unhex('ff')) "
		                           "GROUP BY name ORDER BY name",
		                           store->all, text.data, text.data);
	}
	for (struct fp_state state;
	     fp_answer_read(&answer, &fp_state_table, fp_state_table.count, &state);) {
		answer.failed = (state.expires_unix_s == 0 || state.expires_unix_s > now_s) &&
		                !visit(context, &state);
	}
	fp_buffer_finish(&text);
	return fp_answer_finish(&answer);
}

static bool measure(struct fp_clickhouse *store, struct fp_error *error)
{
	int64_t bytes[2] = {0};
	struct fp_answer answer = fp_clickhouse_ask(
		store, error,
		"SELECT toInt64(sum(a)), toInt64(sum(b)) FROM ("
		"SELECT toInt64(sum(bytes) + %d * count()) AS a, toInt64(0) AS b FROM requests%s "
		"UNION ALL "
		"SELECT toInt64(sum(length(shape))) AS a, toInt64(0) AS b FROM shapes%s UNION ALL "
		"SELECT toInt64(0) AS a, sum(bytes) AS b FROM journal%s)",
		REQUEST_HEAD_BYTES, store->all, store->all, store->all);

	fp_answer_numbers(&answer, bytes, 2);
	store->usage = (struct fp_usage){.request_bytes = (uint64_t)bytes[0],
	                                 .entry_bytes = (uint64_t)bytes[1],
	                                 .free_disk_bytes = UINT64_MAX};
	store->usage_unix_us = answer.failed ? 0 : fp_now_unix_us();
	return fp_answer_finish(&answer);
}

/* What is live, since deleted rows leave the disk only later. */
bool fp_clickhouse_usage(struct fp_store *base, struct fp_usage *usage, struct fp_error *error)
{
	struct fp_clickhouse *store = (struct fp_clickhouse *)base;
	int64_t window_bytes = 0;

	if (!fp_clickhouse_look(store, error) ||
	    (llabs(fp_now_unix_us() - store->usage_unix_us) > USAGE_LIFE_US &&
	     !measure(store, error))) {
		return false;
	}
	struct fp_answer answer = fp_clickhouse_ask(store, error,
	                                            "SELECT sum(size) FROM (SELECT any(bytes) AS "
	                                            "size FROM windows%s WHERE %s GROUP BY id "
	                                            "HAVING min(sign) > 0)",
	                                            store->all, store->valid.data);
	fp_answer_numbers(&answer, &window_bytes, 1);
	*usage = store->usage;
	usage->file_bytes = usage->used_bytes =
		usage->request_bytes + usage->entry_bytes + (uint64_t)window_bytes;
	return fp_answer_finish(&answer);
}
