/*
 * Statements that must reach every server: through ON CLUSTER if the user gave one URL for a
 * cluster, and otherwise by sending them to each URL.
 */
#include <stdio.h>
#include <stdlib.h>

#include "server/store/clickhouse/clickhouse.h"

#define DELETE_WAIT_S 2

static size_t count_targets(const struct fp_clickhouse *store)
{
	return store->on_cluster ? 1 : store->servers.count;
}

static void write_target(struct fp_buffer *sql, const struct fp_clickhouse *store, const char *verb,
                         const char *name)
{
	fp_write_format(sql, "%s %s%s%s ", verb, store->database, *name != '\0' ? "." : "", name);
	if (store->on_cluster) {
		fp_write_format(sql, "ON CLUSTER %s ", store->cluster);
	}
}

static bool send_sql(struct fp_clickhouse *store, size_t server, const struct fp_buffer *sql,
                     const char *settings, struct fp_error *error)
{
	const struct fp_clickhouse_request request = {
		.server = server, .body = fp_buffer_bytes(sql), .settings = settings};

	return fp_check_buffer(error, sql) && fp_clickhouse_send(store, &request, error);
}

bool fp_clickhouse_define(struct fp_clickhouse *store, struct fp_error *error, const char *verb,
                          const char *name, const char *rest, ...)
{
	struct fp_buffer sql = {0};
	va_list arguments;
	bool ok = true;

	write_target(&sql, store, verb, name);
	va_start(arguments, rest);
	fp_clickhouse_write_sql(&sql, rest, arguments);
	va_end(arguments);
	for (size_t i = 0; ok && i < count_targets(store); i++) {
		ok = send_sql(store, i, &sql, NULL, error);
	}
	fp_buffer_finish(&sql);
	return ok;
}

static bool has_table(struct fp_clickhouse *store, size_t server, const char *name)
{
	struct fp_buffer sql = {0};
	struct fp_buffer answer = {0};
	struct fp_error ignored;

	fp_write_format(&sql, "EXISTS TABLE %s.%s", store->database, name);
	const struct fp_clickhouse_request request = {
		.server = server, .body = fp_buffer_bytes(&sql), .answer = &answer};
	bool has = fp_clickhouse_send(store, &request, &ignored) && answer.size == 1 &&
	           answer.data[0] == 1;
	fp_buffer_finish(&sql);
	fp_buffer_finish(&answer);
	return has;
}

bool fp_clickhouse_rename(struct fp_clickhouse *store, const char *from, const char *to,
                          struct fp_error *error)
{
	struct fp_buffer sql = {0};
	bool ok = true;

	fp_write_format(&sql, "RENAME TABLE %s.%s", store->database, from);
	write_target(&sql, store, " TO", to);
	/* If the statement fails, another collector may have been quicker. */
	for (size_t i = 0; ok && i < count_targets(store); i++) {
		ok = has_table(store, i, to) || send_sql(store, i, &sql, NULL, error) ||
		     has_table(store, i, to);
	}
	fp_buffer_finish(&sql);
	return ok;
}

/*
 * ON CLUSTER waits for every server, to report its errors. A statement that times out stays in
 * ZooKeeper's queue, and a server that was down runs it when it is back.
 */
static bool delete_on_cluster(struct fp_deleter *deleter, const struct fp_buffer *sql)
{
	char settings[64];

	(void)snprintf(settings, sizeof(settings), "&distributed_ddl_task_timeout=%d",
	               deleter->timed_out ? 0 : DELETE_WAIT_S);
	if (send_sql(deleter->store, 0, sql, settings, deleter->error)) {
		return true;
	}
	deleter->timed_out |= deleter->store->error_code == FP_CLICKHOUSE_TIMEOUT_EXCEEDED;
	return deleter->store->error_code == FP_CLICKHOUSE_TIMEOUT_EXCEEDED;
}

/* Replicas pass a delete on, so it is enough that fewer servers fail than any shard has. */
static bool delete_on_each(struct fp_deleter *deleter, const struct fp_buffer *sql)
{
	struct fp_clickhouse *store = deleter->store;
	int64_t failures = 0;

	for (uint32_t i = 0; i < store->servers.count; i++) {
		if (fp_index_find(&deleter->silent, i) != FP_NONE) {
			failures++;
		} else if (!send_sql(store, i, sql, NULL, deleter->error)) {
			failures++;
			if (store->error_code == FP_CLICKHOUSE_NO_ANSWER) {
				fp_index_add(&deleter->silent, i, i);
			}
		}
	}
	return failures < store->fewest_replicas;
}

bool fp_deleter_delete(struct fp_deleter *deleter, const char *table, const char *condition, ...)
{
	struct fp_buffer sql = {0};
	va_list arguments;

	write_target(&sql, deleter->store, "ALTER TABLE", table);
	fp_write_text(&sql, "DELETE WHERE ");
	va_start(arguments, condition);
	fp_clickhouse_write_sql(&sql, condition, arguments);
	va_end(arguments);
	bool ok = fp_check_buffer(deleter->error, &sql) &&
	          (deleter->store->on_cluster ? delete_on_cluster(deleter, &sql)
	                                      : delete_on_each(deleter, &sql));
	fp_buffer_finish(&sql);
	return ok;
}

void fp_deleter_finish(struct fp_deleter *deleter)
{
	fp_index_finish(&deleter->silent);
}
