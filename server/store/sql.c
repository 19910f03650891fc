#include "server/store/sql.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "server/store/kept.h"

const char *const fp_sort_columns[FP_SORT_COUNT] = {"unix_us",    "wall_ns",        "cpu_ns",
                                                    "peak_bytes", "retained_bytes", "latency_ns"};

int64_t fp_sort_value(const struct fp_kept_request *request, enum fp_sort sort)
{
	const int64_t values[FP_SORT_COUNT] = {request->unix_us,        request->wall_ns,
	                                       request->cpu_ns,         request->peak_bytes,
	                                       request->retained_bytes, request->latency_ns};
	return values[sort];
}

struct fp_column_list fp_sql_columns(const struct fp_table *table, uint32_t count)
{
	struct fp_column_list list = {0};
	struct fp_buffer out = fp_buffer_fixed(list.text, sizeof(list.text) - 1);
	for (uint32_t i = 0; i < count; i++) {
		fp_write_text(&out, i > 0 ? ", " : "");
		fp_write_text(&out, table->columns[i].name);
	}
	return list;
}

static void write_hex(struct fp_buffer *sql, const char *before, struct fp_bytes bytes,
                      const char *after)
{
	fp_write_text(sql, before);
	for (size_t i = 0; i < bytes.size; i++) {
		fp_write_format(sql, "%02x", bytes.data[i]);
	}
	fp_write_text(sql, after);
}

void fp_sql_bytes(struct fp_buffer *sql, const struct fp_dialect *dialect, struct fp_bytes bytes)
{
	write_hex(sql, dialect->before_bytes, bytes, dialect->after_bytes);
}

void fp_sql_text(struct fp_buffer *sql, const struct fp_dialect *dialect, const char *text)
{
	write_hex(sql, dialect->before_text, (struct fp_bytes){(const uint8_t *)text, strlen(text)},
	          dialect->after_text);
}

static void write_label(struct fp_buffer *sql, const struct fp_dialect *dialect, const char *key,
                        const char *value)
{
	struct fp_term room;
	struct fp_buffer pair = fp_buffer_fixed(&room, sizeof(room));

	if (strcmp(key, "route") == 0 || strcmp(key, "host") == 0) {
		fp_write_format(sql, " AND %s = ", key);
		fp_sql_text(sql, dialect, value);
	} else if (strcmp(key, "status") == 0) {
		fp_write_format(sql, " AND http_status = %ld", strtol(value, NULL, 10));
	} else if (strcmp(key, "method") == 0) {
		fp_write_text(sql, " AND method = ");
		fp_sql_text(sql, dialect, value);
	} else if (*value != '\0') {
		fp_write_string(&pair, key);
		fp_write_string(&pair, value);
		fp_write_format(sql, " AND %s(labels, ", dialect->find);
		fp_sql_bytes(sql, dialect, (struct fp_bytes){pair.data, pair.size});
		fp_write_text(sql, ") > 0");
	}
}

/* SQLite's index by_trace_id is of these very expressions. */
static void write_trace_id(struct fp_buffer *sql, const struct fp_dialect *dialect,
                           const uint8_t id[FP_ID_BYTES])
{
	char pair[sizeof(FP_KEY_TRACE_ID) + FP_ID_TEXT_BYTES] = FP_KEY_TRACE_ID;
	const size_t sizes[] = {sizeof(FP_KEY_TRACE_ID), sizeof(pair)};

	fp_id_format(id, pair + sizeof(FP_KEY_TRACE_ID));
	for (size_t i = 0; i < FP_COUNT_OF(sizes); i++) {
		fp_write_format(sql, " AND substr(labels, 1, %zu) = ", sizes[i]);
		fp_sql_bytes(sql, dialect, (struct fp_bytes){(const uint8_t *)pair, sizes[i]});
	}
}

static bool selects_server_errors(const struct fp_selection *selection)
{
	bool any = false;
	for (uint32_t i = 0; i < selection->term_count; i++) {
		const struct fp_term *term = &selection->terms[i];
		if (!term->negated && strcmp(term->key, "status") == 0) {
			if (term->pattern[0] != '5') {
				return false;
			}
			any = true;
		}
	}
	return any;
}

const char *fp_sql_narrow_index(const struct fp_selection *selection)
{
	if (selection->has_id) {
		return "by_id";
	}
	if (selection->has_trace_id) {
		return "by_trace_id";
	}
	if (selection->trace_request != 0) {
		return "by_order";
	}
	if (fp_selection_exact(selection, "route") != NULL) {
		return "by_route";
	}
	if (selection->failed || selects_server_errors(selection)) {
		return "by_failure";
	}
	if (selection->kinds == FP_BIT(FP_KIND_TRACE)) {
		return "by_trace";
	}
	return fp_selection_exact(selection, "host") != NULL ? "by_host" : NULL;
}

void fp_sql_requests(struct fp_buffer *sql, const struct fp_dialect *dialect,
                     const struct fp_selection *selection)
{
	int64_t from = 0;
	int64_t to = 0;

	fp_selection_range(selection, &from, &to);
	fp_write_format(sql, "unix_us >= %" PRId64 " AND unix_us < %" PRId64, from, to);
	if (selection->has_id) {
		fp_write_text(sql, " AND id = ");
		fp_sql_bytes(sql, dialect, (struct fp_bytes){selection->id, FP_ID_BYTES});
	}
	if (selection->has_trace_id) {
		write_trace_id(sql, dialect, selection->trace_id);
	}
	if (selection->trace_request != 0) {
		fp_write_format(sql, " AND order_id != 0 AND order_id = %" PRId64,
		                (int64_t)selection->trace_request);
	}
	for (uint32_t kind = 0; kind < FP_KIND_COUNT; kind++) {
		if (selection->kinds == FP_BIT(kind)) {
			fp_write_format(sql, " AND kind = %" PRIu32, kind);
		}
	}
	fp_write_text(sql, selection->failed ? " AND errors > 0" : "");
	fp_write_text(sql, selects_server_errors(selection) ? " AND http_status >= 500" : "");
	if (selection->min_ns > 0) {
		fp_write_format(sql, " AND latency_ns >= %.0f",
		                FP_MIN(selection->min_ns - 1, 0x1p62));
	}
	if (selection->max_ns < 0x1p62) {
		fp_write_format(sql, " AND latency_ns <= %.0f", selection->max_ns + 1);
	}
	write_label(sql, dialect, "app", selection->only_app);
	for (uint32_t i = 0; i < selection->term_count; i++) {
		const struct fp_term *term = &selection->terms[i];
		if (fp_selection_exact(selection, term->key) == term->pattern) {
			write_label(sql, dialect, term->key, term->pattern);
		}
	}
}
