/* The SQLite back end: sqlite.c opens it, sqlite_read.c and sqlite_write.c fill its vtable. */
#ifndef FP_SERVER_STORE_SQLITE_SQLITE_H
#define FP_SERVER_STORE_SQLITE_SQLITE_H

#include <sqlite3.h>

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

/* Failure is sticky: do the work, then ask fp_sqlite_statement_finish(). */
struct fp_sqlite_statement {
	struct fp_sqlite *store;
	struct fp_error *error;
	sqlite3_stmt *handle;
	bool failed;
};

__attribute__((format(printf, 3, 4))) struct fp_sqlite_statement
fp_sqlite_statement_prepare(struct fp_store *store, struct fp_error *error, const char *format,
                            ...);
bool fp_sqlite_statement_finish(struct fp_sqlite_statement *statement);

/* Parameters count from 1. Bytes are borrowed until the statement has run. */
void fp_sqlite_statement_bind(struct fp_sqlite_statement *statement, int parameter, int64_t number);
void fp_sqlite_statement_bind_bytes(struct fp_sqlite_statement *statement, int parameter,
                                    struct fp_bytes bytes);

/* True if there is a row. Otherwise the statement is ready to be run again. */
bool fp_sqlite_statement_step(struct fp_sqlite_statement *statement);

/* Steps, and reads as many of the table's columns as the statement gives. */
bool fp_sqlite_statement_read(struct fp_sqlite_statement *statement, const struct fp_table *table,
                              void *row);

/* Runs it with as many of the table's columns as it takes. */
bool fp_sqlite_statement_write(struct fp_sqlite_statement *statement, const struct fp_table *table,
                               const void *row);

/* Runs one statement. If `number` is not NULL, it gets the first value of the result. */
__attribute__((format(printf, 4, 5))) bool fp_sqlite_run(struct fp_store *store, int64_t *number,
                                                         struct fp_error *error, const char *format,
                                                         ...);

/* Commits if `ok`; otherwise, or if that fails, rolls back. */
bool fp_sqlite_conclude(struct fp_store *store, bool ok, struct fp_error *error);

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
bool fp_sqlite_expire(struct fp_store *store, const struct fp_expiry *expiry,
                      struct fp_error *error);

#endif
