/* SQL and RowBinary over HTTP. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "server/store/clickhouse/clickhouse.h"
#include "server/store/damage.h"

#define QUERY_TIMEOUT_S 60L
#define INSERT_BYTES (16 << 20)
#define INSERT_PARTITIONS 64 /* ClickHouse refuses an insert into over 100 partitions */

const struct fp_dialect fp_clickhouse_dialect = {"unhex('", "')", "unhex('", "')", "position"};

static struct fp_remote **servers_of(const struct fp_clickhouse *store)
{
	return store->servers.items;
}

/* `query` goes in the URL if `body` is data. Whatever the server refuses may work later. */
static bool send_to(struct fp_clickhouse *store, struct fp_remote *server, const char *query,
                    struct fp_bytes body, struct fp_buffer *answer, struct fp_error *error)
{
	struct fp_buffer target = {0};
	struct fp_buffer ignored = {0};
	struct fp_error cause;

	fp_write(&target, store->settings.data, store->settings.size);
	if (query != NULL) {
		fp_remote_write_parameter(&target, "query", query);
	}
	const struct fp_remote_request request = {
		.method = "POST",
		.target = fp_buffer_string(&target),
		.body = body,
		.timeout_ms = 1000 * (query != NULL ? FP_CLICKHOUSE_INSERT_S : QUERY_TIMEOUT_S),
	};
	bool ok = fp_check_buffer(error, &target) &&
	          (fp_remote_send(server, &request, answer != NULL ? answer : &ignored, &cause) ||
	           fp_fail_as(error, FP_FAULT_TRY_LATER, "ClickHouse%s is down or refuses: %s",
	                      *store->cluster != '\0' ? ", or one of its shards," : "",
	                      cause.message));
	fp_buffer_finish(&target);
	fp_buffer_finish(&ignored);
	return ok;
}

static struct fp_bytes text_bytes(const char *text)
{
	return (struct fp_bytes){(const uint8_t *)text, strlen(text)};
}

/* The caller frees it. */
__attribute__((format(printf, 2, 0))) static char *format_sql(struct fp_error *error,
                                                              const char *format, va_list arguments)
{
	char *sql = NULL;
	return fp_check(error, vasprintf(&sql, format, arguments) < 0 ? FP_NO_MEMORY : FP_OK,
	                "cannot use the store")
	               ? sql
	               : NULL;
}

struct fp_answer fp_clickhouse_ask(struct fp_clickhouse *store, struct fp_error *error,
                                   const char *format, ...)
{
	struct fp_answer answer = {.error = error};
	va_list arguments;

	va_start(arguments, format);
	char *sql = format_sql(error, format, arguments);
	va_end(arguments);
	answer.failed = sql == NULL || !send_to(store, servers_of(store)[0], NULL, text_bytes(sql),
	                                        &answer.bytes, error);
	free(sql);
	return answer;
}

bool fp_clickhouse_run(struct fp_clickhouse *store, struct fp_error *error, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	char *sql = format_sql(error, format, arguments);
	va_end(arguments);
	bool ok = sql != NULL &&
	          send_to(store, servers_of(store)[0], NULL, text_bytes(sql), NULL, error);
	free(sql);
	return ok;
}

bool fp_clickhouse_define(struct fp_clickhouse *store, struct fp_error *error, const char *verb,
                          const char *name, const char *rest, ...)
{
	struct fp_buffer sql = {0};
	size_t count = store->on_cluster ? 1 : store->servers.count;
	va_list arguments;

	va_start(arguments, rest);
	char *ending = format_sql(error, rest, arguments);
	va_end(arguments);
	if (ending == NULL) {
		return false;
	}
	fp_write_format(&sql, "%s %s%s%s ", verb, store->database, *name != '\0' ? "." : "", name);
	if (store->on_cluster) {
		fp_write_format(&sql, "ON CLUSTER %s ", store->cluster);
	}
	fp_write_text(&sql, ending);
	bool ok = fp_check_buffer(error, &sql);
	for (size_t i = 0; ok && i < count; i++) {
		ok = send_to(store, store->servers.items[i], NULL, fp_buffer_bytes(&sql), NULL,
		             error);
	}
	free(ending);
	fp_buffer_finish(&sql);
	return ok;
}

static bool has_table(struct fp_clickhouse *store, struct fp_remote *server, const char *name)
{
	struct fp_buffer answer = {0};
	struct fp_error ignored;
	char sql[128];

	(void)snprintf(sql, sizeof(sql), "EXISTS TABLE %s.%s", store->database, name);
	bool has = send_to(store, server, NULL, text_bytes(sql), &answer, &ignored) &&
	           answer.size == 1 && answer.data[0] == 1;
	fp_buffer_finish(&answer);
	return has;
}

bool fp_clickhouse_rename(struct fp_clickhouse *store, const char *from, const char *to,
                          struct fp_error *error)
{
	size_t count = store->on_cluster ? 1 : store->servers.count;
	char sql[320];
	bool ok = true;

	(void)snprintf(sql, sizeof(sql), "RENAME TABLE %s.%s TO %s.%s%s%s", store->database, from,
	               store->database, to, store->on_cluster ? " ON CLUSTER " : "",
	               store->on_cluster ? store->cluster : "");
	/* If the statement fails, another collector may have been quicker. */
	for (size_t i = 0; ok && i < count; i++) {
		struct fp_remote *server = store->servers.items[i];
		ok = has_table(store, server, to) ||
		     send_to(store, server, NULL, text_bytes(sql), NULL, error) ||
		     has_table(store, server, to);
	}
	return ok;
}

bool fp_answer_finish(struct fp_answer *answer)
{
	fp_buffer_finish(&answer->bytes);
	return !answer->failed;
}

static struct fp_reader start_row(const struct fp_answer *answer)
{
	return (struct fp_reader){.at = answer->bytes.data + answer->at,
	                          .left = answer->bytes.size - answer->at};
}

static bool end_row(struct fp_answer *answer, const struct fp_reader *reader)
{
	answer->at = answer->bytes.size - reader->left;
	answer->failed = reader->failed &&
	                 !fp_fail(answer->error,
	                          "cannot read ClickHouse's answer: it is cut off or corrupt");
	return !answer->failed;
}

static bool read_row(struct fp_answer *answer, const struct fp_table *table, uint32_t count,
                     void *row)
{
	if (answer->failed || answer->at == answer->bytes.size) {
		return false;
	}
	struct fp_reader reader = start_row(answer);
	memset(row, 0, table->row_bytes);
	for (uint32_t i = 0; i < count && !reader.failed; i++) {
		const struct fp_column *column = &table->columns[i];
		struct fp_field field = {0};
		if (fp_column_is_number(column)) {
			field.number = (int64_t)fp_read_u64(&reader);
		} else {
			field.bytes.size = fp_read_varint(&reader);
			field.bytes.data = fp_read(&reader, field.bytes.size);
		}
		/* A text moves back over its size, to make room for its NUL. */
		if (column->type == FP_COLUMN_TEXT && !reader.failed && field.bytes.size > 0) {
			uint8_t *text =
				answer->bytes.data + (field.bytes.data - answer->bytes.data) - 1;
			field.bytes.data = memmove(text, text + 1, field.bytes.size);
			text[field.bytes.size] = 0;
		}
		fp_field_set(column, row, reader.failed ? (struct fp_field){0} : field);
	}
	return end_row(answer, &reader);
}

bool fp_answer_read(struct fp_answer *answer, const struct fp_table *table, uint32_t count,
                    void *row)
{
	while (read_row(answer, table, count, row)) {
		if (fp_row_is_sound(table, row)) {
			return true;
		}
		fp_damage_report_row(table, row);
	}
	return false;
}

bool fp_answer_numbers(struct fp_answer *answer, int64_t *numbers, size_t count)
{
	if (answer->failed || answer->at == answer->bytes.size) {
		return false;
	}
	struct fp_reader reader = start_row(answer);
	for (size_t i = 0; i < count; i++) {
		numbers[i] = (int64_t)fp_read_u64(&reader);
	}
	return end_row(answer, &reader);
}

static void send_rows(struct fp_insert *insert)
{
	struct fp_clickhouse *store = insert->store;
	char query[sizeof(struct fp_column_list) + 256];

	(void)snprintf(query, sizeof(query), "INSERT INTO %s%s (%s%s) FORMAT RowBinary",
	               insert->name, store->all, fp_sql_columns(insert->table, insert->count).text,
	               insert->extras);
	insert->failed = insert->failed || !fp_check_buffer(insert->error, &insert->body) ||
	                 (insert->body.size > 0 &&
	                  !send_to(store, servers_of(store)[0], query,
	                           fp_buffer_bytes(&insert->body), NULL, insert->error));
	fp_buffer_clear(&insert->body);
	insert->partition_changes = 0;
}

void fp_insert_row(struct fp_insert *insert, const void *row, const int64_t *extras)
{
	for (uint32_t i = 0; i < insert->count; i++) {
		const struct fp_column *column = &insert->table->columns[i];
		struct fp_field field = fp_field_get(column, row);
		if (fp_column_is_number(column)) {
			fp_write_u64(&insert->body, (uint64_t)field.number);
		} else {
			fp_write_varint(&insert->body, field.bytes.size);
			fp_write(&insert->body, field.bytes.data, field.bytes.size);
		}
	}
	if (strncmp(insert->extras, ", shelf", strlen(", shelf")) == 0) {
		insert->partition_changes += insert->partition != extras[0];
		insert->partition = extras[0];
	}
	for (const char *comma = insert->extras; (comma = strchr(comma, ',')) != NULL; comma++) {
		fp_write_u64(&insert->body, (uint64_t)*extras++);
	}
	if (insert->body.size >= INSERT_BYTES || insert->partition_changes >= INSERT_PARTITIONS) {
		send_rows(insert);
	}
}

bool fp_insert_finish(struct fp_insert *insert)
{
	send_rows(insert);
	fp_buffer_finish(&insert->body);
	return !insert->failed;
}

void fp_sql_list(struct fp_buffer *sql, const void *first_field, size_t item_bytes, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		fp_write_u8(sql, i == 0 ? '(' : ',');
		fp_write_decimal(sql,
		                 *(const int64_t *)((const char *)first_field + i * item_bytes));
	}
	fp_write_u8(sql, ')');
}

void fp_clickhouse_write_id(struct fp_buffer *sql, const uint8_t id[FP_ID_BYTES])
{
	fp_write_u8(sql, '\'');
	for (size_t i = 0; i < FP_ID_BYTES; i++) {
		fp_write_format(sql, "\\x%02x", id[i]);
	}
	fp_write_u8(sql, '\'');
}
