/*
 * What kind of ClickHouse the URL leads to, the settings that make it consistent, and the refusal
 * of a set-up that would lose rows or give partial answers.
 */
#include <inttypes.h>
#include <string.h>

#include "server/store/clickhouse/clickhouse.h"

/* Twice the max_replica_delay that queries are sent with. */
#define REPLICA_LAG_US (4 * FP_SECOND_US)

#define BALANCER_PROBES 6

/*
 * Sent with every statement, whatever the user's profile says, to each server that knows them.
 * A server refuses a setting that it does not know.
 */
static const char *const settings[][2] = {
	/* On by default from 26.2, and then refused with a quorum that is not parallel. */
	{"async_insert", "0"},
	/* A table's own setting can still make inserts asynchronous. */
	{"wait_for_async_insert", "1"},
	/* Sequential consistency works only if a table has one quorum insert at a time. */
	{"insert_quorum_parallel", "0"},
	/* Readers ignore repeated rows, and a shape that was swept must be written again. */
	{"insert_deduplicate", "0"},
	{"deduplicate_insert", "disable"},
	{"use_query_cache", "0"},
	{"mutations_sync", "0"},
};

static bool read_numbers(struct fp_answer answer, int64_t *numbers, size_t count)
{
	fp_answer_numbers(&answer, numbers, count);
	return fp_answer_finish(&answer);
}

static bool learn_settings(struct fp_clickhouse *store, struct fp_error *error)
{
	struct fp_buffer names = {0};
	int64_t found[2] = {0}; /* a bit for each setting that it knows; whether it is Cloud */

	for (size_t i = 0; i < FP_COUNT_OF(settings); i++) {
		fp_write_format(&names, " + (name = '%s') * %u", settings[i][0], 1U << i);
	}
	bool ok = fp_sql_ready(&names, error) &&
	          read_numbers(
			  fp_clickhouse_ask(store, error,
	                                    "SELECT toInt64(sum(0%s)), toInt64(countIf(name = "
	                                    "'cloud_mode' AND value = '1')) FROM system.settings",
	                                    names.data),
			  found, FP_COUNT_OF(found));
	for (size_t i = 0; i < FP_COUNT_OF(settings); i++) {
		if ((found[0] >> i & 1) != 0) {
			fp_write_format(&store->settings, "&%s=%s", settings[i][0], settings[i][1]);
		}
	}
	store->cloud = found[1] > 0;
	fp_buffer_finish(&names);
	return ok;
}

/*
 * Sequential consistency checks only that a replica has a table's newest insert. One that has just
 * restarted may lack earlier ones, so a replica that is seconds behind is not read.
 */
static void require_majority(struct fp_clickhouse *store, int64_t replicas)
{
	fp_write_format(&store->settings,
	                "&insert_quorum=%" PRId64 "&insert_quorum_timeout=%d"
	                "&max_replica_delay_for_distributed_queries=2"
	                "&fallback_to_stale_replicas_for_distributed_queries=0",
	                replicas / 2 + 1, 1000 * FP_CLICKHOUSE_INSERT_S);
}

static bool learn_layout(struct fp_clickhouse *store, struct fp_error *error)
{
	int64_t row[3] = {0};

	if (!read_numbers(
		    fp_clickhouse_ask(store, error,
	                              "SELECT toInt64(sum(n)), toInt64(min(n)), toInt64(max(n)) "
	                              "FROM (SELECT count() AS n FROM system.clusters "
	                              "WHERE cluster = '%s' GROUP BY shard_num)",
	                              store->cluster),
		    row, FP_COUNT_OF(row))) {
		return false;
	}
	const int64_t given = (int64_t)store->servers.count;
	const int64_t servers = row[0];
	const int64_t most_replicas = row[2];

	store->fewest_replicas = row[1];
	store->on_cluster = given < servers;
	store->replicated = most_replicas > 1;
	store->base.lag_us = store->replicated ? REPLICA_LAG_US : 0;
	if (servers == 0) {
		return fp_fail_as(error, FP_FAULT_INPUT, "ClickHouse has no cluster named %s",
		                  store->cluster);
	}
	if (given > 1 && given != servers) {
		return fp_fail_as(error, FP_FAULT_INPUT,
		                  "the cluster %s has %" PRId64 " servers: give a URL for "
		                  "each, or only one if it has ZooKeeper",
		                  store->cluster, servers);
	}
	if (store->fewest_replicas <= most_replicas / 2) {
		return fp_fail_as(
			error, FP_FAULT_INPUT,
			"the shards of the cluster %s have from %" PRId64 " to %" PRId64
			" replicas, so one quorum cannot serve them: give them equally many",
			store->cluster, store->fewest_replicas, most_replicas);
	}
	if (store->replicated) {
		require_majority(store, most_replicas);
	}
	return true;
}

bool fp_clickhouse_learn_cluster(struct fp_clickhouse *store, struct fp_error *error)
{
	store->fewest_replicas = 1;
	return learn_settings(store, error) &&
	       (*store->cluster == '\0' || learn_layout(store, error));
}

bool fp_clickhouse_find_tables(struct fp_clickhouse *store, struct fp_found_tables *found,
                               struct fp_error *error)
{
	int64_t row[4] = {0};
	bool ok = read_numbers(
		fp_clickhouse_ask(store, error,
	                          "SELECT toInt64(countIf(name = 'versions')), "
	                          "toInt64(countIf(name = 'versions_all')), "
	                          "toInt64(countIf(engine = 'ReplicatedMergeTree')), "
	                          "toInt64(countIf(engine = 'SharedMergeTree')) FROM system.tables "
	                          "WHERE database = '%s' AND name IN ('versions', 'versions_all')",
	                          store->database),
		row, FP_COUNT_OF(row));

	*found = (struct fp_found_tables){row[0] > 0, row[1] > 0, row[2] > 0, row[3] > 0};
	return ok;
}

/* Catches a balancer that takes turns by request. One that keeps a connection to a server passes.
 */
static bool check_one_server(struct fp_clickhouse *store, struct fp_error *error)
{
	for (int64_t i = 0, first = 0, identity = 0; i < BALANCER_PROBES; i++) {
		if (!read_numbers(fp_clickhouse_ask(store, error,
		                                    "SELECT toInt64(cityHash64(hostName(), "
		                                    "metadata_path)) FROM system.databases "
		                                    "WHERE name = 'system'"),
		                  &identity, 1)) {
			return false;
		}
		first = i == 0 ? identity : first;
		if (identity != first) {
			return fp_fail_as(
				error, FP_FAULT_INPUT,
				"the ClickHouse URL leads to several servers, which would "
				"each hold a part of the data: add ?cluster=NAME");
		}
	}
	return true;
}

bool fp_clickhouse_check_url(struct fp_clickhouse *store, const struct fp_found_tables *found,
                             bool writing, struct fp_error *error)
{
	if (*store->cluster != '\0') {
		return true;
	}
	if (found->distributed) {
		return fp_fail_as(error, FP_FAULT_INPUT,
		                  "the ClickHouse database %s was made for a cluster: add "
		                  "?cluster=NAME to its URL",
		                  store->database);
	}
	return !writing || store->cloud || found->replicated || found->shared ||
	       check_one_server(store, error);
}

/*
 * If internal_replication disagrees with the tables, each insert is sent to every replica, and
 * older servers refuse every delete. Those don't list the flag, so a delete of no rows asks them.
 * Any other failure of either question means only that the server cannot tell.
 */
static bool check_internal_replication(struct fp_clickhouse *store, struct fp_error *error)
{
	struct fp_error ignored;
	struct fp_deleter deleter = {.store = store, .error = &ignored};
	const bool on_cluster = store->on_cluster;
	int64_t unset = 0;

	if (!store->replicated ||
	    !read_numbers(
		    fp_clickhouse_ask(store, &ignored,
	                              "SELECT toInt64(countIf(internal_replication = 0)) FROM "
	                              "system.clusters WHERE cluster = '%s'",
	                              store->cluster),
		    &unset, 1)) {
		store->on_cluster = true;
		unset = !fp_deleter_delete(&deleter, "versions", "version = 0") &&
		        store->error_code == FP_CLICKHOUSE_INCONSISTENT_CLUSTER_DEFINITION;
		store->on_cluster = on_cluster;
	}
	fp_deleter_finish(&deleter);
	return unset == 0 ||
	       fp_fail_as(error, FP_FAULT_INPUT,
	                  "every shard of the cluster %s needs <internal_replication>%s"
	                  "</internal_replication> in ClickHouse's configuration",
	                  store->cluster, store->replicated ? "true" : "false");
}

/* A Replicated database copies a plain table's definition to its replicas, but not its rows. */
static bool check_plain_tables(struct fp_clickhouse *store, struct fp_error *error)
{
	int64_t replicated = store->replicated;

	return (replicated ||
	        read_numbers(fp_clickhouse_ask(store, error,
	                                       "SELECT toInt64(count()) FROM system.databases "
	                                       "WHERE name = '%s' AND engine = 'Replicated'",
	                                       store->database),
	                     &replicated, 1)) &&
	       (!replicated ||
	        fp_fail_as(error, FP_FAULT_INPUT,
	                   "ClickHouse has replicas, but the tables of the database %s are not "
	                   "replicated: use ?cluster=NAME with a new database",
	                   store->database));
}

bool fp_clickhouse_check_tables(struct fp_clickhouse *store, const struct fp_found_tables *found,
                                struct fp_error *error)
{
	int64_t replicas = 0;

	if (found->shared) { /* every insert into a SharedMergeTree has a quorum */
		return true;
	}
	if (!found->replicated && !check_plain_tables(store, error)) {
		return false;
	}
	if (*store->cluster != '\0') {
		return !(store->replicated || store->on_cluster) ||
		       check_internal_replication(store, error);
	}
	/* With no cluster, some hosted services replicate every table themselves. */
	if (!read_numbers(fp_clickhouse_ask(store, error,
	                                    "SELECT toInt64(total_replicas) FROM system.replicas "
	                                    "WHERE database = '%s' AND table = 'versions'",
	                                    store->database),
	                  &replicas, 1)) {
		return false;
	}
	if (replicas > 1) {
		require_majority(store, replicas);
	}
	return true;
}
