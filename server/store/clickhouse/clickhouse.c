#include "server/store/clickhouse/clickhouse.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/*
 * An answer is whole or an error, and has every acknowledged insert whichever replica gives it. An
 * insert has reached its shard when it returns. cluster.c adds what depends on the server.
 */
static const char settings[] =
	"/?default_format=RowBinary&wait_end_of_query=1&insert_distributed_sync=1"
	"&select_sequential_consistency=1"
	"&skip_unavailable_shards=0&max_query_size=16777216&max_ast_elements=10000000"
	"&max_expanded_ast_elements=10000000";

static const struct fp_column head_columns[] = {
	{"writer", FP_COLUMN_INT64, offsetof(struct fp_head, writer)},
	{"generation", FP_COLUMN_INT64, offsetof(struct fp_head, generation)},
	{"folded_before_s", FP_COLUMN_INT64, offsetof(struct fp_head, aggregated_before_s)},
	{"written", FP_COLUMN_INT64, offsetof(struct fp_head, written_s)},
	{"now", FP_COLUMN_INT64, offsetof(struct fp_head, now_s)},
	{"history", FP_COLUMN_BYTES, offsetof(struct fp_head, history)},
};
static const struct fp_table head_table = {"commits", sizeof(struct fp_head),
                                           FP_COUNT_OF(head_columns), FP_COUNT_OF(head_columns),
                                           head_columns};

static void write_array(struct fp_buffer *sql, struct fp_bytes history, size_t field, int64_t last)
{
	fp_write_text(sql, "CAST([");
	for (struct fp_reader reader = {history.data, history.size, false};
	     reader.left > 0 && !reader.failed;) {
		uint64_t pair[2];
		pair[0] = fp_read_u64(&reader);
		pair[1] = fp_read_u64(&reader);
		fp_write_format(sql, "%" PRIu64 ",", pair[field]);
	}
	fp_write_format(sql, "%" PRId64 "] AS Array(Int64))", last);
}

bool fp_clickhouse_look(struct fp_clickhouse *store, struct fp_error *error)
{
	struct fp_head head = {0};

	if (store->begun) {
		return true;
	}
	if (!fp_clickhouse_check_version(store, error)) {
		return false;
	}
	struct fp_answer answer = fp_clickhouse_ask(
		store, error,
		"SELECT writer, generation, folded_before_s, toInt64(toUInt32(written)), "
		"toInt64(toUInt32(now())), history FROM commits%s ORDER BY writer DESC, generation "
		"DESC LIMIT 1",
		store->all);
	if (!answer.failed && answer.bytes.size == 0) {
		fp_answer_finish(&answer);
		answer = fp_clickhouse_ask(store, error, "SELECT toInt64(toUInt32(now()))");
		fp_answer_numbers(&answer, &head.now_s, 1);
	} else {
		fp_answer_read(&answer, &head_table, head_table.count, &head);
	}
	fp_buffer_clear(&store->history);
	fp_write(&store->history, head.history.data, head.history.size);
	store->head = head;
	store->head.history = fp_buffer_bytes(&store->history);

	/* A writer that is not listed gets the element 0, which is 0. */
	fp_buffer_clear(&store->valid);
	fp_write_text(&store->valid, "generation <= arrayElement(");
	write_array(&store->valid, store->head.history, 1, head.generation);
	fp_write_text(&store->valid, ", indexOf(");
	write_array(&store->valid, store->head.history, 0, head.writer);
	fp_write_text(&store->valid, ", writer))");
	return fp_answer_finish(&answer) && fp_check_buffer(error, &store->history) &&
	       fp_sql_ready(&store->valid, error);
}

static bool begin(struct fp_store *base, struct fp_error *error)
{
	struct fp_clickhouse *store = (struct fp_clickhouse *)base;

	fp_index_finish(&store->partitions);
	store->begun = fp_clickhouse_look(store, error);
	return store->begun;
}

static void end(struct fp_store *base)
{
	((struct fp_clickhouse *)base)->begun = false;
}

static bool backup(struct fp_store *base, const char *path, struct fp_error *error)
{
	(void)base;
	return fp_fail_as(error, FP_FAULT_INPUT,
	                  "cannot write %s: back ClickHouse up with its own tools", path);
}

static void destroy(struct fp_store *base)
{
	struct fp_clickhouse *store = (struct fp_clickhouse *)base;

	for (size_t i = 0; i < store->servers.count; i++) {
		fp_remote_destroy(store->servers.items[i]);
	}
	fp_array_finish(&store->servers);
	fp_buffer_finish(&store->settings);
	fp_buffer_finish(&store->history);
	fp_buffer_finish(&store->valid);
	fp_index_finish(&store->partitions);
	fp_index_finish(&store->shapes);
	fp_packer_finish(&store->packer);
	free(store);
}

static const struct fp_store_ops ops = {
	.begin = begin,
	.end = end,
	.entries = fp_clickhouse_entries,
	.watermarks = fp_clickhouse_watermarks,
	.windows = fp_clickhouse_windows,
	.rollups = fp_clickhouse_rollups,
	.trees = fp_clickhouse_trees,
	.requests = fp_clickhouse_requests,
	.bodies = fp_clickhouse_bodies,
	.states = fp_clickhouse_states,
	.usage = fp_clickhouse_usage,
	.backup = backup,
	.append = fp_clickhouse_append,
	.lead = fp_clickhouse_lead,
	.change = fp_clickhouse_change,
	.expire = fp_clickhouse_expire,
	.remove = fp_clickhouse_remove,
	.destroy = destroy,
};

/* These two are written into SQL as they are. */
static bool take_parameter(struct fp_clickhouse *store, const char *parameter,
                           struct fp_error *error)
{
	static const char letters[] =
		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
	const char *value = strchrnul(parameter, '=');
	char *name = strncmp(parameter, "database=", strlen("database=")) == 0 ? store->database
	             : strncmp(parameter, "cluster=", strlen("cluster=")) == 0 ? store->cluster
	                                                                       : NULL;

	if (name == NULL) {
		return fp_fail_as(error, FP_FAULT_INPUT,
		                  "a ClickHouse URL takes only database= and cluster=, not %.*s",
		                  (int)FP_MIN(value - parameter, 64), parameter);
	}
	size_t size = strlen(++value);
	if (size == 0 || size >= sizeof(store->database) || strspn(value, letters) < size) {
		return fp_fail_as(error, FP_FAULT_INPUT,
		                  "in a ClickHouse URL, %.80s must be letters, digits and _",
		                  parameter);
	}
	memcpy(name, value, size + 1);
	return true;
}

static bool take_url(struct fp_clickhouse *store, char *url, struct fp_error *error)
{
	struct fp_remote *server = fp_remote_create(strsep(&url, "?"), "", error);

	if (server == NULL) {
		return false;
	}
	fp_array_add(&store->servers, server);
	if (!fp_check_buffer(error, &store->servers)) {
		fp_remote_destroy(server);
		return false;
	}
	while (url != NULL) {
		if (!take_parameter(store, strsep(&url, "&"), error)) {
			return false;
		}
	}
	return true;
}

struct fp_store *fp_clickhouse_create(const char *urls, enum fp_store_mode mode,
                                      struct fp_error *error)
{
	struct fp_clickhouse *store = malloc(sizeof(*store));
	char *copy = strdup(urls);

	if (store == NULL || copy == NULL) {
		fp_check(error, FP_NO_MEMORY, "cannot open the store");
		free(store);
		free(copy);
		return NULL;
	}
	*store = (struct fp_clickhouse){.base = {&ops, .shared = true}, .database = "fleetprof"};
	fp_write_text(&store->settings, settings);
	bool ok = true;
	for (char *rest = copy; ok && rest != NULL;) {
		ok = take_url(store, strsep(&rest, ","), error);
	}
	free(copy);
	store->all = *store->cluster != '\0' ? "_all" : "";
	if (ok && *store->cluster == '\0' && store->servers.count > 1) {
		ok = fp_fail_as(error, FP_FAULT_INPUT,
		                "several ClickHouse servers need ?cluster=NAME");
	}
	if (!ok || !fp_check_buffer(error, &store->settings) ||
	    !fp_clickhouse_set_up(store, mode == FP_STORE_WRITE, error)) {
		destroy(&store->base);
		return NULL;
	}
	return &store->base;
}
