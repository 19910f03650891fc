/* SQL and RowBinary over HTTP. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <uv.h>

#include "server/store/clickhouse/clickhouse.h"
#include "server/store/damage.h"

#define QUERY_TIMEOUT_S 60L
#define CONTENTION_MS 10000
#define LONGEST_PAUSE_MS 50
#define INSERT_BYTES (16 << 20)
#define INSERT_PARTITIONS 64 /* ClickHouse refuses an insert into over 100 partitions */

const struct fp_dialect fp_clickhouse_dialect = {"unhex('", "')", "unhex('", "')", "position"};

/* These refusals only mean that another collector's insert has not reached every replica yet. */
static bool is_contention(int code)
{
	return code == FP_CLICKHOUSE_UNSATISFIED_QUORUM_FOR_PREVIOUS_WRITE ||
	       code == FP_CLICKHOUSE_REPLICA_IS_NOT_IN_QUORUM ||
	       code == FP_CLICKHOUSE_ALL_REPLICAS_ARE_STALE;
}

static int error_code_of(const struct fp_remote *server, const struct fp_error *cause)
{
	const char *code = strstr(cause->message, "Code: ");

	return fp_remote_status(server) == 0 || code == NULL
	               ? FP_CLICKHOUSE_NO_ANSWER
	               : (int)strtol(code + strlen("Code: "), NULL, 10);
}

/*
 * An insert that is tried again may repeat the rows that some shard had taken, which readers
 * ignore. The pauses are random and stay short, so that no collector is starved by the others.
 */
static bool send_patiently(struct fp_clickhouse *store, struct fp_remote *server,
                           struct fp_remote_request request, struct fp_buffer *answer,
                           struct fp_error *cause)
{
	const uint64_t began_ns = uv_hrtime();
	const long timeout_ms = request.timeout_ms;

	while (!fp_remote_send(server, &request, answer, cause)) {
		store->error_code = error_code_of(server, cause);
		long spent_ms = (long)((uv_hrtime() - began_ns) / 1000000);
		if (!is_contention(store->error_code) || spent_ms >= CONTENTION_MS) {
			return false;
		}
		uv_sleep(1 + fp_random_id() % LONGEST_PAUSE_MS);
		fp_buffer_clear(answer);
		request.timeout_ms = timeout_ms - spent_ms;
	}
	return true;
}

bool fp_clickhouse_send(struct fp_clickhouse *store, const struct fp_clickhouse_request *request,
                        struct fp_error *error)
{
	struct fp_buffer target = {0};
	struct fp_buffer ignored = {0};
	struct fp_error cause;

	fp_write(&target, store->settings.data, store->settings.size);
	fp_write_text(&target, request->settings != NULL ? request->settings : "");
	if (request->insert != NULL) {
		fp_remote_write_parameter(&target, "query", request->insert);
	}
	const struct fp_remote_request post = {
		.method = "POST",
		.target = fp_buffer_string(&target),
		.body = request->body,
		.timeout_ms =
			1000 * (request->insert != NULL ? FP_CLICKHOUSE_INSERT_S : QUERY_TIMEOUT_S),
	};
	store->error_code = 0;
	bool ok = fp_check_buffer(error, &target) &&
	          (send_patiently(store, store->servers.items[request->server], post,
	                          request->answer != NULL ? request->answer : &ignored, &cause) ||
	           fp_fail_as(error, FP_FAULT_TRY_LATER, "ClickHouse%s is down or refuses: %s",
	                      *store->cluster != '\0' ? ", or one of its shards," : "",
	                      cause.message));
	fp_buffer_finish(&target);
	fp_buffer_finish(&ignored);
	return ok;
}

void fp_clickhouse_write_sql(struct fp_buffer *sql, const char *format, va_list arguments)
{
	char *text = NULL;

	if (vasprintf(&text, format, arguments) < 0) {
		sql->failed = true;
		return;
	}
	fp_write_text(sql, text);
	free(text);
}

__attribute__((format(printf, 3, 0))) static struct fp_answer
ask(struct fp_clickhouse *store, struct fp_error *error, const char *format, va_list arguments)
{
	struct fp_answer answer = {.error = error};
	struct fp_buffer sql = {0};

	fp_clickhouse_write_sql(&sql, format, arguments);
	const struct fp_clickhouse_request request = {.body = fp_buffer_bytes(&sql),
	                                              .answer = &answer.bytes};
	answer.failed =
		!fp_check_buffer(error, &sql) || !fp_clickhouse_send(store, &request, error);
	fp_buffer_finish(&sql);
	return answer;
}

struct fp_answer fp_clickhouse_ask(struct fp_clickhouse *store, struct fp_error *error,
                                   const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	struct fp_answer answer = ask(store, error, format, arguments);
	va_end(arguments);
	return answer;
}

bool fp_clickhouse_run(struct fp_clickhouse *store, struct fp_error *error, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	struct fp_answer answer = ask(store, error, format, arguments);
	va_end(arguments);
	return fp_answer_finish(&answer);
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
		answer->row_count++;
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
	const struct fp_clickhouse_request request = {.insert = query,
	                                              .body = fp_buffer_bytes(&insert->body)};
	insert->failed =
		insert->failed || !fp_check_buffer(insert->error, &insert->body) ||
		(insert->body.size > 0 && !fp_clickhouse_send(store, &request, insert->error));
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
