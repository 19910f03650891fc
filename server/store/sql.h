/* The SQL that SQLite and ClickHouse have in common. */
#ifndef FP_SERVER_STORE_SQL_H
#define FP_SERVER_STORE_SQL_H

#include "server/store/rows.h"

struct fp_dialect {
	/* What goes around a value in hex, which needs no escaping. */
	const char *before_bytes, *after_bytes, *before_text, *after_text;
	const char *find; /* the function that gives a position in a string, or 0 */
};

extern const char *const fp_sort_columns[FP_SORT_COUNT];

int64_t fp_sort_value(const struct fp_kept_request *request, enum fp_sort sort);

/* The names of a table's first `count` columns, with commas. */
struct fp_column_list {
	char text[384];
};
struct fp_column_list fp_sql_columns(const struct fp_table *table, uint32_t count);

/* Makes the buffer's data a C string. */
static inline bool fp_sql_ready(struct fp_buffer *sql, struct fp_error *error)
{
	fp_buffer_string(sql);
	return fp_check_buffer(error, sql);
}

void fp_sql_bytes(struct fp_buffer *sql, const struct fp_dialect *dialect, struct fp_bytes bytes);
void fp_sql_text(struct fp_buffer *sql, const struct fp_dialect *dialect, const char *text);

/* Appends a condition that holds for every request of the selection, and for few others. */
void fp_sql_requests(struct fp_buffer *sql, const struct fp_dialect *dialect,
                     const struct fp_selection *selection);

/* The index in schema.sql that leaves few requests to test that condition on, or NULL. */
const char *fp_sql_narrow_index(const struct fp_selection *selection);

#endif
