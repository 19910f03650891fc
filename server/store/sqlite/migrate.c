/* While a migration has steps left, the table `migration` exists and holds their cursor. */
#include "server/store/sqlite/migrate.h"

#include <stdarg.h>

#define PROGRESS_INSTRUCTIONS 100000

struct migrator {
	sqlite3 *db;
	struct fp_error *error;
	struct fp_migration_log log;
	struct fp_migration_cursor cursor;
};

/* Takes the formats of sqlite3_mprintf(). */
__attribute__((format(printf, 2, 3))) static bool run(struct migrator *migrator, const char *format,
                                                      ...)
{
	va_list arguments;

	va_start(arguments, format);
	char *sql = sqlite3_vmprintf(format, arguments);
	va_end(arguments);
	bool ok = fp_check(migrator->error, sql == NULL ? FP_NO_MEMORY : FP_OK, "cannot write") &&
	          (sqlite3_exec(migrator->db, sql, NULL, NULL, NULL) == SQLITE_OK ||
	           fp_fail(migrator->error, "%s", sqlite3_errmsg(migrator->db)));
	sqlite3_free(sql);
	return ok;
}

static bool read_number(struct migrator *migrator, const char *sql, int64_t *number)
{
	sqlite3_stmt *select = NULL;
	bool ok = (sqlite3_prepare_v2(migrator->db, sql, -1, &select, NULL) == SQLITE_OK &&
	           sqlite3_step(select) == SQLITE_ROW) ||
	          fp_fail(migrator->error, "cannot read the %s %s: %s", migrator->log.kind,
	                  migrator->log.name, sqlite3_errmsg(migrator->db));

	*number = ok ? sqlite3_column_int64(select, 0) : 0;
	sqlite3_finalize(select);
	return ok;
}

static int log_progress(void *context)
{
	struct migrator *migrator = context;

	fp_migration_progress(&migrator->log, migrator->cursor.done, migrator->cursor.total);
	return 0;
}

static bool raise_version(struct migrator *migrator, const struct fp_sqlite_migration *migration)
{
	return run(migrator, "BEGIN IMMEDIATE; %s; PRAGMA user_version = %lld", migration->sql,
	           (long long)migrator->log.version) &&
	       (migration->step == NULL ||
	        run(migrator, "CREATE TABLE migration AS "
	                      "SELECT 0 AS position, 0 AS done, 0 AS total")) &&
	       run(migrator, "COMMIT");
}

static bool run_steps(struct migrator *migrator, const struct fp_sqlite_migration *migration)
{
	struct fp_migration_cursor *cursor = &migrator->cursor;
	bool ok = read_number(migrator, "SELECT position FROM migration", &cursor->position) &&
	          read_number(migrator, "SELECT done FROM migration", &cursor->done) &&
	          read_number(migrator, "SELECT total FROM migration", &cursor->total);

	while (ok && !cursor->finished) {
		ok = run(migrator, "BEGIN IMMEDIATE") &&
		     migration->step(migrator->db, cursor, migrator->error) &&
		     run(migrator,
		         "UPDATE migration SET position = %lld, done = %lld, total = %lld; %s "
		         "COMMIT",
		         (long long)cursor->position, (long long)cursor->done,
		         (long long)cursor->total, cursor->finished ? "DROP TABLE migration;" : "");
		log_progress(migrator);
	}
	return ok;
}

static bool apply(struct migrator *migrator, const struct fp_sqlite_migration *migration,
                  bool resuming)
{
	migrator->cursor = (struct fp_migration_cursor){0};
	fp_migration_begin(&migrator->log, migration->purpose);
	sqlite3_progress_handler(migrator->db, PROGRESS_INSTRUCTIONS, log_progress, migrator);
	bool ok = (resuming || raise_version(migrator, migration)) &&
	          (migration->step == NULL || run_steps(migrator, migration));
	sqlite3_progress_handler(migrator->db, 0, NULL, NULL);
	if (!sqlite3_get_autocommit(migrator->db)) {
		sqlite3_exec(migrator->db, "ROLLBACK", NULL, NULL, NULL);
	}
	return fp_migration_end(&migrator->log, ok, migrator->error);
}

bool fp_sqlite_migrate(sqlite3 *db, const char *path, const struct fp_sqlite_schema *schema,
                       struct fp_error *error)
{
	struct migrator migrator = {db, error, .log = {schema->kind, path}};
	int64_t version = 0;
	int64_t unfinished = 0;
	bool ok = read_number(&migrator, "PRAGMA user_version", &version) &&
	          read_number(&migrator,
	                      "SELECT count(*) FROM sqlite_master WHERE name = 'migration'",
	                      &unfinished) &&
	          fp_schema_is_known(schema->kind, path, version, schema->version, error) &&
	          (version - unfinished >= 1 ||
	           fp_fail_as(error, FP_FAULT_INPUT, "the %s %s has no schema version",
	                      schema->kind, path));

	for (int64_t next = version - unfinished + 1; ok && next <= schema->version; next++) {
		migrator.log.version = next;
		ok = apply(&migrator, &schema->migrations[next - 2], next == version);
	}
	return ok;
}
