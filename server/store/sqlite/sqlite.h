/* The SQLite back end: sqlite.c opens it, sqlite_read.c and sqlite_write.c fill its vtable. */
#ifndef FP_SERVER_STORE_SQLITE_SQLITE_H
#define FP_SERVER_STORE_SQLITE_SQLITE_H

#include "server/base/database.h"
#include "server/store/kept.h"
#include "server/store/sql.h"

#define FP_SQLITE_PAGE_BYTES 8192

struct fp_sqlite {
	struct fp_store base;
	sqlite3 *db;
	char *path;
	int lock_fd;
	struct fp_packer packer;
};

struct fp_store *fp_sqlite_create(const char *path, enum fp_store_mode mode,
                                  struct fp_error *error);

static inline struct fp_database fp_sqlite_database(const struct fp_store *base)
{
	const struct fp_sqlite *store = (const struct fp_sqlite *)base;
	return (struct fp_database){store->db, "store", store->path};
}

/* Those of server/base/database.h, on a store. */
#define fp_sqlite_run(store, ...) fp_database_run(fp_sqlite_database(store), __VA_ARGS__)
#define fp_sqlite_conclude(store, ...) fp_database_conclude(fp_sqlite_database(store), __VA_ARGS__)
#define fp_sqlite_statement_prepare(store, ...)                                                    \
	fp_database_prepare(fp_sqlite_database(store), __VA_ARGS__)

/* Of the row's head columns. It is stored, so it must stay the same for those columns. */
int64_t fp_sqlite_checksum(const struct fp_table *table, const void *row);

/* `values` are the table's first columns, and then the checksum. FP_CORRUPT if it is damaged. */
enum fp_status fp_sqlite_decode_row(const struct fp_table *table, sqlite3_value **values, int count,
                                    void *row);

/* Steps to the next such row that is sound. Damaged ones are reported and skipped. */
bool fp_sqlite_statement_read(struct fp_sqlite_statement *statement, const struct fp_table *table,
                              void *row);

/* Runs it with as many of the table's columns as it takes, and then `:checksum` if it has that. */
bool fp_sqlite_statement_write(struct fp_sqlite_statement *statement, const struct fp_table *table,
                               const void *row);

bool fp_sqlite_entries(struct fp_store *store, int64_t from_unix_us, int64_t to_unix_us,
                       bool *complete, fp_journal_entry_fn *visit, void *context,
                       struct fp_error *error);
bool fp_sqlite_watermarks(struct fp_store *store, struct fp_watermarks *watermarks,
                          struct fp_error *error);
bool fp_sqlite_windows(struct fp_store *store, int64_t from_unix_us, int64_t to_unix_us,
                       struct fp_windows *windows, struct fp_error *error);
bool fp_sqlite_rollups(struct fp_store *store, const struct fp_window *windows, size_t count,
                       enum fp_scope scope, const char *name, fp_rollup_fn *visit, void *context,
                       struct fp_error *error);
bool fp_sqlite_trees(struct fp_store *store, const struct fp_rollup *rollups, size_t count,
                     fp_rollup_fn *visit, void *context, struct fp_error *error);
bool fp_sqlite_requests(struct fp_store *store, struct fp_kept_request_scan *scan,
                        fp_kept_request_fn *visit, void *context, struct fp_error *error);
bool fp_sqlite_bodies(struct fp_store *store, const struct fp_kept_request *requests, size_t count,
                      fp_kept_request_fn *visit, void *context, struct fp_error *error);
bool fp_sqlite_states(struct fp_store *store, const char *prefix, fp_state_fn *visit, void *context,
                      struct fp_error *error);
bool fp_sqlite_usage(struct fp_store *store, struct fp_usage *usage, struct fp_error *error);
bool fp_sqlite_append(struct fp_store *store, const struct fp_arrival *arrival,
                      struct fp_error *error);
bool fp_sqlite_change(struct fp_store *store, const struct fp_change *change,
                      struct fp_error *error);
bool fp_sqlite_remove(struct fp_store *store, const uint8_t id[FP_ID_BYTES],
                      struct fp_error *error);
bool fp_sqlite_expire(struct fp_store *store, const struct fp_expiry *expiry,
                      struct fp_error *error);

#endif
