/*
 * The ClickHouse back end. docs/clickhouse.md explains how it does without transactions.
 *
 * Journal entries, requests and states are simply inserted, by any collector. The rows of a change
 * carry the leader's number and a generation, and count only once a row in `commits` reaches them.
 */
#ifndef FP_SERVER_STORE_CLICKHOUSE_CLICKHOUSE_H
#define FP_SERVER_STORE_CLICKHOUSE_CLICKHOUSE_H

#include "proto/array.h"
#include "server/base/remote.h"
#include "server/store/kept.h"
#include "server/store/sql.h"

/* An insert that takes longer has failed, and must be sent again. */
#define FP_CLICKHOUSE_INSERT_S 30
/* A journal entry is written, or given up on, well within this. */
#define FP_CLICKHOUSE_LANDING_S (4 * FP_CLICKHOUSE_INSERT_S)
/* Folded journal entries stay this long: FP_JOURNAL_US, FP_CLOCK_SLACK_US and a little. */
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
	bool replicated;
	struct fp_buffer settings;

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

/* An answer in RowBinary. Failure is sticky: do the work, then ask fp_answer_finish(). */
struct fp_answer {
	struct fp_buffer bytes;
	size_t at;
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

/* Rows on their way to one table. Set the first six fields. Failure is sticky. */
struct fp_insert {
	struct fp_clickhouse *store;
	struct fp_error *error;
	const char *name;
	const struct fp_table *table;
	uint32_t count; /* of the table's columns */
	const char *
		extras; /* further Int64 columns, each after a comma; any `partition` comes first */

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

/* The partition of a window's rollups. */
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
bool fp_clickhouse_expire(struct fp_store *base, const struct fp_expiry *expiry,
                          struct fp_error *error);

#endif
