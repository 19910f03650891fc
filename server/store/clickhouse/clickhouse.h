/*
 * The ClickHouse back end. docs/clickhouse.md explains how it does without transactions.
 *
 * Journal entries, requests and states are simply inserted, by any collector. The rows of a change
 * carry the leader's number and a generation, and count only once a row in `commits` reaches them.
 */
#ifndef FP_SERVER_STORE_CLICKHOUSE_CLICKHOUSE_H
#define FP_SERVER_STORE_CLICKHOUSE_CLICKHOUSE_H

#include "proto/array.h"
#include <stdarg.h>

#include "server/base/remote.h"
#include "server/store/kept.h"
#include "server/store/sql.h"

/* An insert that takes longer has failed, and must be sent again. */
#define FP_CLICKHOUSE_INSERT_S 30
/* A journal entry is written, or given up on, well within this. */
#define FP_CLICKHOUSE_LANDING_S (4 * FP_CLICKHOUSE_INSERT_S)
/* Aggregated journal entries stay this long: FP_JOURNAL_US, FP_CLOCK_SLACK_US and a little. */
#define FP_CLICKHOUSE_JOURNAL_S 660
/* While this state lasts, the journal lacks recent requests, because they were copied in. */
#define FP_COPIED_STATE "journal/partial"

/* The newest row of `commits`: which changes count. */
struct fp_head {
	int64_t writer, generation;
	int64_t aggregated_before_s; /* every journal entry written earlier is aggregated */
	int64_t written_s, now_s;    /* by the server's clock */
	struct fp_bytes history;     /* the last writer and generation of each earlier leader */
};

struct fp_clickhouse {
	struct fp_store base;
	FP_ARRAY(struct fp_remote *) servers; /* queries go to the first */
	char database[64], cluster[64];
	const char *all; /* the suffix of the tables that span the cluster; "" with no cluster */
	bool on_cluster; /* tables are made and altered by ClickHouse, not by us on each server */
	bool replicated, cloud;
	int64_t fewest_replicas;   /* of any shard */
	struct fp_buffer settings; /* the path and query string of every request */
	int error_code;            /* why the last request failed */
	int64_t version_checked_unix_us;

	/* The snapshot. */
	bool begun;
	struct fp_head head;
	struct fp_buffer history;
	struct fp_buffer valid; /* a condition on `writer` and `generation` */

	struct fp_index partitions; /* of the windows that have been listed, by id */

	struct fp_usage usage;
	int64_t usage_unix_us;

	/* For writing. */
	int64_t writer;  /* ours while we lead, or 0 */
	int64_t claimed; /* the last that was ours */
	int64_t aggregated_before_s;
	int64_t state_version;
	int64_t advanced_unix_us, swept_unix_us;
	struct fp_index shapes; /* those written since `shapes_unix_us` */
	int64_t shapes_unix_us;
	struct fp_packer packer;
};

struct fp_store *fp_clickhouse_create(const char *urls, enum fp_store_mode mode,
                                      struct fp_error *error);

extern const struct fp_dialect fp_clickhouse_dialect;
extern const struct fp_table fp_shape_table;

/* The error codes that we act on, under ClickHouse's own names. */
enum {
	FP_CLICKHOUSE_NO_ANSWER = -1,
	FP_CLICKHOUSE_TIMEOUT_EXCEEDED = 159,
	FP_CLICKHOUSE_UNSATISFIED_QUORUM_FOR_PREVIOUS_WRITE = 286,
	FP_CLICKHOUSE_REPLICA_IS_NOT_IN_QUORUM = 289,
	FP_CLICKHOUSE_ALL_REPLICAS_ARE_STALE = 369,
	FP_CLICKHOUSE_INCONSISTENT_CLUSTER_DEFINITION = 371,
};

struct fp_clickhouse_request {
	size_t server;            /* an index into `servers` */
	const char *insert;       /* the statement, if `body` is its rows; or NULL */
	struct fp_bytes body;     /* the statement or the rows */
	const char *settings;     /* optional: more of them, as "&name=value" */
	struct fp_buffer *answer; /* optional; empty */
};

/* Waits its turn behind other collectors' inserts. Any refusal is FP_FAULT_TRY_LATER. */
bool fp_clickhouse_send(struct fp_clickhouse *store, const struct fp_clickhouse_request *request,
                        struct fp_error *error);

__attribute__((format(printf, 2, 0))) void
fp_clickhouse_write_sql(struct fp_buffer *sql, const char *format, va_list arguments);

/* An answer in RowBinary. Failure is sticky: do the work, then ask fp_answer_finish(). */
struct fp_answer {
	struct fp_buffer bytes;
	size_t at;
	size_t row_count; /* read so far, with the damaged ones that were skipped */
	struct fp_error *error;
	bool failed;
};

/* Every number that it selects must be an Int64. */
__attribute__((format(printf, 3, 4))) struct fp_answer
fp_clickhouse_ask(struct fp_clickhouse *store, struct fp_error *error, const char *format, ...);
bool fp_answer_finish(struct fp_answer *answer);

/* Reads a row of the table's first `count` columns. It lasts as long as the answer. */
bool fp_answer_read(struct fp_answer *answer, const struct fp_table *table, uint32_t count,
                    void *row);

/* Reads a row of just numbers. */
bool fp_answer_numbers(struct fp_answer *answer, int64_t *numbers, size_t count);

__attribute__((format(printf, 3, 4))) bool
fp_clickhouse_run(struct fp_clickhouse *store, struct fp_error *error, const char *format, ...);

/* Runs "`verb` database.`name` `rest`" on every server. */
__attribute__((format(printf, 5, 6))) bool fp_clickhouse_define(struct fp_clickhouse *store,
                                                                struct fp_error *error,
                                                                const char *verb, const char *name,
                                                                const char *rest, ...);

/* A run of deletes, which waits only once for a server that is down. Set the first two fields. */
struct fp_deleter {
	struct fp_clickhouse *store;
	struct fp_error *error;
	bool timed_out;         /* ON CLUSTER has, so it no longer waits */
	struct fp_index silent; /* the servers that have not answered */
};

/* Queues the delete on every shard. The rows go later. */
__attribute__((format(printf, 3, 4))) bool
fp_deleter_delete(struct fp_deleter *deleter, const char *table, const char *condition, ...);
void fp_deleter_finish(struct fp_deleter *deleter);

/* Rows on their way to one table. Set the first six fields. Failure is sticky. */
struct fp_insert {
	struct fp_clickhouse *store;
	struct fp_error *error;
	const char *name;
	const struct fp_table *table;
	uint32_t count;     /* of the table's columns */
	const char *extras; /* further Int64 columns, each after a comma; any `shelf` comes first */

	struct fp_buffer body;
	uint32_t partition_changes;
	int64_t partition;
	bool failed;
};

void fp_insert_row(struct fp_insert *insert, const void *row, const int64_t *extras);
bool fp_insert_finish(struct fp_insert *insert);

/* Appends "(1,2,3)" from one 64-bit field of each of `count` items, which must not be 0. */
void fp_sql_list(struct fp_buffer *sql, const void *first_field, size_t item_bytes, size_t count);

/* As a literal, which is all that a list may hold. */
void fp_clickhouse_write_id(struct fp_buffer *sql, const uint8_t id[FP_ID_BYTES]);

/* The partition of a window's rollups, which is stored in the column `shelf`. */
static inline uint32_t fp_partition_of(const struct fp_window *window)
{
	return (uint32_t)(window->start_unix_us / FP_DAY_US * FP_TIER_COUNT + window->tier);
}

/* Renames a table on each server that has not done so yet. */
bool fp_clickhouse_rename(struct fp_clickhouse *store, const char *from, const char *to,
                          struct fp_error *error);

/* The newest schemas whose migrations have begun and finished. Both are 0 in a new database. */
struct fp_schema_version {
	int64_t begun, finished;
};

/* Fails if a later release has begun to migrate the database. */
bool fp_clickhouse_version(struct fp_clickhouse *store, struct fp_schema_version *version,
                           struct fp_error *error);

/* Fails once a later release has begun to migrate the database. It asks once a second at most. */
bool fp_clickhouse_check_version(struct fp_clickhouse *store, struct fp_error *error);

/* What the server that answers has of the table `versions`, which is created last. */
struct fp_found_tables {
	bool local, distributed;
	bool replicated,
		shared; /* the local one is a ReplicatedMergeTree, or Cloud's SharedMergeTree */
};

/* Learns the servers' layout, and adds the settings that go with it. */
bool fp_clickhouse_learn_cluster(struct fp_clickhouse *store, struct fp_error *error);
bool fp_clickhouse_find_tables(struct fp_clickhouse *store, struct fp_found_tables *found,
                               struct fp_error *error);

/* Refuses a URL that would reach only a part of the data. Call it before creating tables. */
bool fp_clickhouse_check_url(struct fp_clickhouse *store, const struct fp_found_tables *found,
                             bool writing, struct fp_error *error);

/* Refuses tables whose replication disagrees with the servers', and sets any quorum they need. */
bool fp_clickhouse_check_tables(struct fp_clickhouse *store, const struct fp_found_tables *found,
                                struct fp_error *error);

/* Brings the tables from `version` to the current schema, and records that. */
bool fp_clickhouse_migrate(struct fp_clickhouse *store, struct fp_schema_version version,
                           struct fp_error *error);

/* Checks the tables. If `writing`, it first creates or migrates them. */
bool fp_clickhouse_set_up(struct fp_clickhouse *store, bool writing, struct fp_error *error);

/* Reads the head, unless a snapshot has begun. */
bool fp_clickhouse_look(struct fp_clickhouse *store, struct fp_error *error);

/* A journal entry's head, and when the server wrote it. */
struct fp_listed_entry {
	struct fp_journal_entry entry;
	int64_t written_s;
};

FP_NAMED_ARRAY(fp_listed_entries, struct fp_listed_entry);

/* Appends a struct fp_listed_entry for each that is not aggregated, each origin's in order. */
bool fp_clickhouse_unaggregated(struct fp_clickhouse *store, int64_t from_unix_us,
                                int64_t to_unix_us, struct fp_listed_entries *listed,
                                struct fp_error *error);

bool fp_clickhouse_entries(struct fp_store *base, int64_t from_unix_us, int64_t to_unix_us,
                           bool *complete, fp_journal_entry_fn *visit, void *context,
                           struct fp_error *error);
bool fp_clickhouse_watermarks(struct fp_store *base, struct fp_watermarks *watermarks,
                              struct fp_error *error);
bool fp_clickhouse_windows(struct fp_store *base, int64_t from_unix_us, int64_t to_unix_us,
                           struct fp_windows *windows, struct fp_error *error);
bool fp_clickhouse_rollups(struct fp_store *base, const struct fp_window *windows, size_t count,
                           enum fp_scope scope, const char *name, fp_rollup_fn *visit,
                           void *context, struct fp_error *error);
bool fp_clickhouse_trees(struct fp_store *base, const struct fp_rollup *rollups, size_t count,
                         fp_rollup_fn *visit, void *context, struct fp_error *error);
bool fp_clickhouse_requests(struct fp_store *base, struct fp_kept_request_scan *scan,
                            fp_kept_request_fn *visit, void *context, struct fp_error *error);
bool fp_clickhouse_bodies(struct fp_store *base, const struct fp_kept_request *requests,
                          size_t count, fp_kept_request_fn *visit, void *context,
                          struct fp_error *error);
bool fp_clickhouse_states(struct fp_store *base, const char *prefix, fp_state_fn *visit,
                          void *context, struct fp_error *error);
bool fp_clickhouse_usage(struct fp_store *base, struct fp_usage *usage, struct fp_error *error);
bool fp_clickhouse_append(struct fp_store *base, const struct fp_arrival *arrival,
                          struct fp_error *error);
bool fp_clickhouse_lead(struct fp_store *base, bool *leading, struct fp_error *error);
bool fp_clickhouse_change(struct fp_store *base, const struct fp_change *change,
                          struct fp_error *error);
bool fp_clickhouse_remove(struct fp_store *base, const uint8_t id[FP_ID_BYTES],
                          struct fp_error *error);
bool fp_clickhouse_expire(struct fp_store *base, const struct fp_expiry *expiry,
                          struct fp_error *error);

#endif
