#include "server/store/rows.h"
#include "server/store/summary.h"

#include <stdlib.h>
#include <string.h>

#define COLUMN(row, name, type, field)                                                             \
	{                                                                                          \
		name, FP_COLUMN_##type, offsetof(struct row, field)                                \
	}
#define TABLE(name, row, columns, large)                                                           \
	{                                                                                          \
		name, sizeof(struct row), FP_COUNT_OF(columns) - (large), FP_COUNT_OF(columns),    \
			columns                                                                    \
	}

_Static_assert(sizeof(size_t) == sizeof(int64_t), "sizes are read as 64-bit columns");

static const struct fp_column entry_columns[] = {
	COLUMN(fp_journal_entry, "origin", INT64, origin),
	COLUMN(fp_journal_entry, "sequence", INT64, sequence),
	COLUMN(fp_journal_entry, "arrived_us", INT64, arrived_unix_us),
	COLUMN(fp_journal_entry, "first_us", INT64, first_unix_us),
	COLUMN(fp_journal_entry, "last_us", INT64, last_unix_us),
	COLUMN(fp_journal_entry, "bytes", INT64, batches.size),
	COLUMN(fp_journal_entry, "batches", BYTES, batches),
};

static const struct fp_column watermark_columns[] = {
	COLUMN(fp_watermark, "origin", INT64, origin),
	COLUMN(fp_watermark, "sequence", INT64, sequence),
};

static const struct fp_column window_columns[] = {
	COLUMN(fp_window, "id", INT64, id),
	COLUMN(fp_window, "tier", INT32, tier),
	COLUMN(fp_window, "start_us", INT64, start_unix_us),
	COLUMN(fp_window, "written_us", INT64, written_unix_us),
	COLUMN(fp_window, "parts", INT64, parts),
	COLUMN(fp_window, "bytes", INT64, bytes),
};

static const struct fp_column rollup_columns[] = {
	COLUMN(fp_rollup, "window_id", INT64, window),
	COLUMN(fp_rollup, "id", INT64, id),
	COLUMN(fp_rollup, "scope", INT32, scope),
	COLUMN(fp_rollup, "kind", INT32, kind),
	COLUMN(fp_rollup, "name", TEXT, name),
	COLUMN(fp_rollup, "app", TEXT, app),
	COLUMN(fp_rollup, "release_name", TEXT, release),
	COLUMN(fp_rollup, "type", TEXT, type),
	COLUMN(fp_rollup, "summary", BYTES, summary),
	COLUMN(fp_rollup, "bytes", INT64, tree.size),
	COLUMN(fp_rollup, "tree", BYTES, tree),
};

static const struct fp_column tree_columns[] = {
	COLUMN(fp_rollup, "id", INT64, id),
	COLUMN(fp_rollup, "tree", BYTES, tree),
};

static const struct fp_column request_columns[] = {
	COLUMN(fp_kept_request, "id", ID, id),
	COLUMN(fp_kept_request, "part", INT64, part),
	COLUMN(fp_kept_request, "unix_us", INT64, unix_us),
	COLUMN(fp_kept_request, "kind", INT32, kind),
	COLUMN(fp_kept_request, "flags", INT32, flags),
	COLUMN(fp_kept_request, "http_status", INT32, http_status),
	COLUMN(fp_kept_request, "order_id", INT64, trace_request),
	COLUMN(fp_kept_request, "requests", INT64, requests),
	COLUMN(fp_kept_request, "errors", INT64, errors),
	COLUMN(fp_kept_request, "wall_ns", INT64, wall_ns),
	COLUMN(fp_kept_request, "cpu_ns", INT64, cpu_ns),
	COLUMN(fp_kept_request, "latency_ns", INT64, latency_ns),
	COLUMN(fp_kept_request, "peak_bytes", INT64, peak_bytes),
	COLUMN(fp_kept_request, "retained_bytes", INT64, retained_bytes),
	COLUMN(fp_kept_request, "counted", INT32, counted),
	COLUMN(fp_kept_request, "origin", INT64, origin),
	COLUMN(fp_kept_request, "safe_until_us", INT64, safe_until_unix_us),
	COLUMN(fp_kept_request, "method", TEXT, method),
	COLUMN(fp_kept_request, "route", TEXT, route),
	COLUMN(fp_kept_request, "host", TEXT, host),
	COLUMN(fp_kept_request, "labels", BYTES, labels),
	COLUMN(fp_kept_request, "shape_id", INT64, shape_id),
	COLUMN(fp_kept_request, "bytes", INT64, body.size),
	COLUMN(fp_kept_request, "body", BYTES, body),
	COLUMN(fp_kept_request, "shape", BYTES, shape),
};

static const struct fp_column state_columns[] = {
	COLUMN(fp_state, "name", TEXT, key),
	COLUMN(fp_state, "value", BYTES, value),
	COLUMN(fp_state, "expires_s", INT64, expires_unix_s),
};

const struct fp_table fp_journal_entry_table = TABLE("journal", fp_journal_entry, entry_columns, 1);
const struct fp_table fp_watermark_table = TABLE("watermarks", fp_watermark, watermark_columns, 0);
const struct fp_table fp_window_table = TABLE("windows", fp_window, window_columns, 0);
const struct fp_table fp_rollup_table = TABLE("rollups", fp_rollup, rollup_columns, 1);
const struct fp_table fp_tree_table = TABLE("trees", fp_rollup, tree_columns, 0);
const struct fp_table fp_kept_request_table =
	TABLE("requests", fp_kept_request, request_columns, 2);
const struct fp_table fp_state_table = TABLE("states", fp_state, state_columns, 0);

struct fp_field fp_field_get(const struct fp_column *column, const void *row)
{
	const void *at = (const char *)row + column->offset;
	switch (column->type) {
	case FP_COLUMN_INT64:
		return (struct fp_field){.number = *(const int64_t *)at};
	case FP_COLUMN_INT32:
		return (struct fp_field){.number = *(const uint32_t *)at};
	case FP_COLUMN_TEXT: {
		const char *text = *(const char *const *)at;
		return (struct fp_field){.bytes = {(const uint8_t *)text, strlen(text)}};
	}
	case FP_COLUMN_BYTES:
		return (struct fp_field){.bytes = *(const struct fp_bytes *)at};
	default:
		return (struct fp_field){.bytes = {at, FP_ID_BYTES}};
	}
}

void fp_field_set(const struct fp_column *column, void *row, struct fp_field field)
{
	void *at = (char *)row + column->offset;
	switch (column->type) {
	case FP_COLUMN_INT64:
		*(int64_t *)at = field.number;
		break;
	case FP_COLUMN_INT32:
		*(uint32_t *)at = (uint32_t)field.number;
		break;
	case FP_COLUMN_TEXT:
		*(const char **)at = field.bytes.size > 0 ? (const char *)field.bytes.data : "";
		break;
	case FP_COLUMN_BYTES:
		*(struct fp_bytes *)at = field.bytes;
		break;
	default:
		if (field.bytes.size == FP_ID_BYTES) {
			memcpy(at, field.bytes.data, FP_ID_BYTES);
		}
	}
}

bool fp_row_is_sound(const struct fp_table *table, const void *row)
{
	if (table == &fp_window_table) {
		const struct fp_window *window = row;
		return window->tier < FP_TIER_COUNT && window->start_unix_us >= 0 &&
		       window->start_unix_us < FP_END_OF_TIME_US;
	}
	if (table == &fp_rollup_table) {
		const struct fp_rollup *rollup = row;
		return rollup->kind < FP_KIND_COUNT && rollup->scope < FP_SCOPE_COUNT &&
		       fp_summary_merge_encoded(&(struct fp_summary){0}, rollup->summary, 1);
	}
	return table != &fp_kept_request_table ||
	       ((const struct fp_kept_request *)row)->kind < FP_KIND_COUNT;
}

void fp_rows_finish(struct fp_rows *rows)
{
	void **blocks = rows->blocks.items;
	for (size_t i = 0; i < rows->blocks.count; i++) {
		free(blocks[i]);
	}
	fp_array_finish(&rows->blocks);
	fp_buffer_finish(&rows->items);
	*rows = (struct fp_rows){.table = rows->table};
}

/* Returns the room that the row's values need, and moves them there if there is a `block`. */
static size_t move_values(const struct fp_table *table, void *row, uint8_t *block)
{
	size_t size = 0;
	for (uint32_t i = 0; i < table->count; i++) {
		const struct fp_column *column = &table->columns[i];
		if (column->type != FP_COLUMN_TEXT && column->type != FP_COLUMN_BYTES) {
			continue;
		}
		struct fp_field field = fp_field_get(column, row);
		if (field.bytes.data == NULL) {
			continue;
		}
		if (block != NULL) {
			field.bytes.data = memcpy(block + size, field.bytes.data, field.bytes.size);
			block[size + field.bytes.size] = 0;
			fp_field_set(column, row, field);
		}
		size += field.bytes.size + 1;
	}
	return size;
}

bool fp_rows_add(struct fp_rows *rows, const void *row, struct fp_error *error)
{
	const struct fp_table *table = rows->table;
	void *copy = fp_buffer_reserve(&rows->items, table->row_bytes);
	void **block = fp_array_extend(&rows->blocks, 1);
	size_t size = 0;

	if (copy != NULL && block != NULL) {
		size = move_values(table, memcpy(copy, row, table->row_bytes), NULL);
		*block = malloc(size + 1);
	}
	if (copy == NULL || block == NULL || *block == NULL) {
		return fp_fail(error, "cannot hold the store's %s: out of memory", table->name);
	}
	move_values(table, copy, *block);
	rows->items.size += table->row_bytes;
	rows->bytes += size;
	rows->count++;
	return true;
}

void fp_rows_sort(struct fp_rows *rows, int (*compare)(const void *, const void *))
{
	if (rows->count > 0) {
		qsort(rows->items.data, rows->count, rows->table->row_bytes, compare);
	}
}
