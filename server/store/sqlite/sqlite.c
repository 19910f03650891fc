#include "server/store/sqlite/sqlite.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "server/store/sqlite/migrate.h"
#include "server/store/sqlite/verify.h"

#define APPLICATION_ID 0x66707266
#define CHECKPOINT_PAGES 1000
#define STARVED_PAGES 32000

extern const char fp_schema_sql[]; /* schema.sql, embedded by meson.build */

static void destroy(struct fp_store *base)
{
	struct fp_sqlite *store = (struct fp_sqlite *)base;

	sqlite3_close(store->db);
	if (store->lock_fd >= 0) {
		close(store->lock_fd);
	}
	fp_packer_finish(&store->packer);
	free(store->path);
	free(store);
}

static bool begin(struct fp_store *store, struct fp_error *error)
{
	return fp_sqlite_run(store, NULL, error, "BEGIN");
}

static void end(struct fp_store *store)
{
	fp_sqlite_conclude(store, false, NULL);
}

static bool lead(struct fp_store *store, bool *leading, struct fp_error *error)
{
	(void)store;
	(void)error;
	*leading = true; /* the lock has seen to that */
	return true;
}

/* Profiles show an application's insides, so only the owner may read them. */
static bool create_private_file(const char *path)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	return fd >= 0 && close(fd) == 0;
}

static bool sync_file(const char *path, struct fp_error *error)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	bool ok = (fd >= 0 && fsync(fd) == 0) ||
	          fp_fail(error, "cannot write %s: %s", path, strerror(errno));
	if (fd >= 0) {
		close(fd);
	}
	return ok;
}

static bool backup(struct fp_store *store, const char *path, struct fp_error *error)
{
	if (!create_private_file(path)) {
		return fp_fail_as(error, FP_FAULT_INPUT, "cannot create %s: %s", path,
		                  strerror(errno));
	}
	struct fp_sqlite_statement vacuum =
		fp_sqlite_statement_prepare(store, error, "VACUUM INTO CAST(?1 AS TEXT)");
	fp_sqlite_statement_bind_bytes(&vacuum, 1,
	                               (struct fp_bytes){(const uint8_t *)path, strlen(path)});
	fp_sqlite_statement_step(&vacuum);
	if (!fp_sqlite_statement_finish(&vacuum) || !sync_file(path, error)) {
		unlink(path);
		return false;
	}
	return true;
}

static const struct fp_store_ops ops = {
	.begin = begin,
	.end = end,
	.entries = fp_sqlite_entries,
	.watermarks = fp_sqlite_watermarks,
	.windows = fp_sqlite_windows,
	.rollups = fp_sqlite_rollups,
	.trees = fp_sqlite_trees,
	.requests = fp_sqlite_requests,
	.bodies = fp_sqlite_bodies,
	.states = fp_sqlite_states,
	.usage = fp_sqlite_usage,
	.backup = backup,
	.append = fp_sqlite_append,
	.lead = lead,
	.change = fp_sqlite_change,
	.expire = fp_sqlite_expire,
	.remove = fp_sqlite_remove,
	.destroy = destroy,
};

/* SQLite before 3.51.3 can lose commits if two connections write, so there is only ever one. */
static bool lock(struct fp_sqlite *store, struct fp_error *error)
{
	char *path = NULL;
	if (sqlite3_db_readonly(store->db, "main") == 1) {
		return fp_fail_as(error, FP_FAULT_INPUT, "the store %s is read-only", store->path);
	}
	if (asprintf(&path, "%s.lock", sqlite3_db_filename(store->db, "main")) < 0) {
		return fp_check(error, FP_NO_MEMORY, "cannot open the store");
	}
	store->lock_fd = open(path, O_RDONLY | O_CREAT | O_CLOEXEC, 0600);
	bool ok = store->lock_fd >= 0 && flock(store->lock_fd, LOCK_EX | LOCK_NB) == 0;
	if (!ok && errno == EWOULDBLOCK) {
		fp_fail_as(error, FP_FAULT_INPUT, "the store %s is in use by another collector",
		           store->path);
	} else if (!ok) {
		fp_fail(error, "cannot lock %s: %s", path, strerror(errno));
	}
	free(path);
	return ok;
}

/* Readers that always overlap would let the log grow for ever, so in the end we wait for them. */
static int checkpoint(void *context, sqlite3 *db, const char *name, int pages)
{
	(void)context;
	if (pages >= CHECKPOINT_PAGES) {
		int mode = pages >= STARVED_PAGES ? SQLITE_CHECKPOINT_RESTART
		                                  : SQLITE_CHECKPOINT_PASSIVE;
		sqlite3_wal_checkpoint_v2(db, name, mode, NULL, NULL);
	}
	return SQLITE_OK;
}

static bool run_script(struct fp_sqlite *store, const char *sql, struct fp_error *error)
{
	return sqlite3_exec(store->db, sql, NULL, NULL, NULL) == SQLITE_OK ||
	       fp_fail(error, "cannot write the store %s: %s", store->path,
	               sqlite3_errmsg(store->db));
}

static bool check_schema(struct fp_sqlite *store, bool may_be_empty, bool *empty,
                         struct fp_error *error)
{
	int64_t application = 0;
	int64_t version = 0;
	int64_t objects = 0;

	if (!fp_sqlite_run(&store->base, &application, error, "PRAGMA application_id") ||
	    !fp_sqlite_run(&store->base, &version, error, "PRAGMA user_version") ||
	    !fp_sqlite_run(&store->base, &objects, error, "SELECT count(*) FROM sqlite_master")) {
		return false;
	}
	*empty = objects == 0;
	if (application != APPLICATION_ID && !(*empty && may_be_empty)) {
		return fp_fail_as(error, FP_FAULT_INPUT, "%s is not a fleetprof store",
		                  store->path);
	}
	return fp_schema_is_known("store", store->path, version, FP_SCHEMA_VERSION, error);
}

static bool prepare_to_write(struct fp_sqlite *store, bool empty, struct fp_error *error)
{
	/* The first two are ignored once the log is on. */
	if ((empty && !(fp_sqlite_run(&store->base, NULL, error, "PRAGMA page_size = %d",
	                              FP_SQLITE_PAGE_BYTES) &&
	                run_script(store, "PRAGMA auto_vacuum = 2", error))) ||
	    !run_script(store,
	                "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
	                "PRAGMA secure_delete = OFF; PRAGMA cache_size = -16384;"
	                "PRAGMA journal_size_limit = 16777216; PRAGMA temp_store = MEMORY",
	                error)) {
		return false;
	}
	sqlite3_wal_hook(store->db, checkpoint, NULL);
	if (!empty) {
		return fp_sqlite_migrate(store->db, store->path, &fp_sqlite_store_schema, error) &&
		       fp_sqlite_check_catalog(&store->base, error);
	}
	return run_script(store, "BEGIN IMMEDIATE", error) &&
	       fp_sqlite_conclude(&store->base, run_script(store, fp_schema_sql, error), error);
}

static bool open_file(struct fp_sqlite *store, bool writing, struct fp_error *error)
{
	int flags = SQLITE_OPEN_NOMUTEX | (writing ? SQLITE_OPEN_READWRITE : SQLITE_OPEN_READONLY);
	bool empty = false;

	if (writing && !create_private_file(store->path) && errno != EEXIST) {
		return fp_fail(error, "cannot create the store %s: %s", store->path,
		               strerror(errno));
	}
	if (sqlite3_open_v2(store->path, &store->db, flags, NULL) != SQLITE_OK) {
		int cause = sqlite3_system_errno(store->db);
		return fp_fail(error, "cannot open the store %s: %s", store->path,
		               cause != 0 ? strerror(cause) : sqlite3_errmsg(store->db));
	}
	sqlite3_busy_timeout(store->db, writing ? 500 : 5000);
	return (!writing || lock(store, error)) && check_schema(store, writing, &empty, error) &&
	       (!writing || prepare_to_write(store, empty, error));
}

struct fp_store *fp_sqlite_create(const char *path, enum fp_store_mode mode, struct fp_error *error)
{
	struct fp_sqlite *store = calloc(1, sizeof(*store));
	if (store == NULL || (store->path = strdup(path)) == NULL) {
		fp_check(error, FP_NO_MEMORY, "cannot open the store");
		free(store);
		return NULL;
	}
	store->base.ops = &ops;
	store->lock_fd = -1;
	if (!open_file(store, mode == FP_STORE_WRITE, error)) {
		destroy(&store->base);
		return NULL;
	}
	return &store->base;
}
