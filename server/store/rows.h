/* The store's structs as tables, so that each back end reads and writes them all in one way. */
#ifndef FP_SERVER_STORE_ROWS_H
#define FP_SERVER_STORE_ROWS_H

#include "proto/array.h"
#include "server/store/store.h"

enum fp_column_type {
	FP_COLUMN_INT64,
	FP_COLUMN_INT32,
	FP_COLUMN_TEXT,
	FP_COLUMN_BYTES,
	FP_COLUMN_ID,
};

struct fp_table {
	const char *name;
	size_t row_bytes;
	uint32_t head_count; /* the columns that a scan gives; the large values follow them */
	uint32_t count;
	const struct fp_column {
		const char *name;
		enum fp_column_type type;
		size_t offset;
	} * columns;
};

extern const struct fp_table fp_journal_entry_table, fp_watermark_table, fp_window_table,
	fp_rollup_table, fp_tree_table, fp_kept_request_table, fp_state_table;

/* One field, whatever its type. */
struct fp_field {
	int64_t number;
	struct fp_bytes bytes; /* a text's size leaves out the NUL that follows it */
};

static inline bool fp_column_is_number(const struct fp_column *column)
{
	return column->type == FP_COLUMN_INT64 || column->type == FP_COLUMN_INT32;
}

struct fp_field fp_field_get(const struct fp_column *column, const void *row);
void fp_field_set(const struct fp_column *column, void *row, struct fp_field field);

/* Whether a row that was read decodes, and its fields are within their ranges. */
bool fp_row_is_sound(const struct fp_table *table, const void *row);

static inline struct fp_bytes fp_buffer_bytes(const struct fp_buffer *buffer)
{
	return (struct fp_bytes){buffer->data, buffer->size};
}

/* For a buffer or an array. */
#define fp_check_buffer(error, buffer)                                                             \
	fp_check(error, (buffer)->failed ? FP_NO_MEMORY : FP_OK, "cannot use the store")

/* An array of rows that owns what they point to. It needs only `table` set. */
struct fp_rows {
	const struct fp_table *table;
	struct fp_buffer items;
	FP_ARRAY(void *) blocks;
	size_t count;
	size_t bytes; /* of all that the rows point to */
};

/* Leaves it empty, ready for use again. */
void fp_rows_finish(struct fp_rows *rows);

/* Appends a deep copy. */
bool fp_rows_add(struct fp_rows *rows, const void *row, struct fp_error *error);

/* As qsort(). */
void fp_rows_sort(struct fp_rows *rows, int (*compare)(const void *, const void *));

static inline struct fp_kept_request *fp_rows_requests(const struct fp_rows *rows)
{
	return (struct fp_kept_request *)rows->items.data;
}

static inline struct fp_rollup *fp_rows_rollups(const struct fp_rows *rows)
{
	return (struct fp_rollup *)rows->items.data;
}

#endif
