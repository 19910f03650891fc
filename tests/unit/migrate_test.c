/* Migrations of a SQLite file, on a schema of the test's own. */
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

#include "server/store/sqlite/migrate.h"

#define ROWS 5

static struct fp_error error;
static int steps_until_kill;

static int64_t run(sqlite3 *db, const char *sql)
{
	sqlite3_stmt *statement = NULL;

	assert_int_equal(sqlite3_prepare_v2(db, sql, -1, &statement, NULL), SQLITE_OK);
	assert_in_range(sqlite3_step(statement), SQLITE_ROW, SQLITE_DONE);
	int64_t number = sqlite3_column_int64(statement, 0);
	sqlite3_finalize(statement);
	return number;
}

/* Not idempotent, so a row that is done twice or never shows in the sum. */
static bool double_one_row(sqlite3 *db, struct fp_migration_cursor *cursor, struct fp_error *unused)
{
	char *sql =
		sqlite3_mprintf("UPDATE b SET n = 2 * n WHERE rowid = %d", (int)++cursor->position);

	(void)unused;
	run(db, sql);
	sqlite3_free(sql);
	if (--steps_until_kill == 0) {
		(void)raise(SIGKILL);
	}
	cursor->finished = cursor->position == ROWS;
	return true;
}

static const struct fp_sqlite_migration migrations[] = {
	{"double", "ALTER TABLE a RENAME TO b", double_one_row},
	{"add one", "UPDATE b SET n = n + 1", NULL},
	{"fail", "DELETE FROM b; DELETE FROM missing", NULL},
};

static bool migrate_to(sqlite3 *db, int64_t version)
{
	return fp_sqlite_migrate(db, "test.db",
	                         &(struct fp_sqlite_schema){"spool", version, migrations}, &error);
}

static sqlite3 *open_file(const char *path, bool fill)
{
	sqlite3 *db = NULL;

	assert_int_equal(sqlite3_open(path, &db), SQLITE_OK);
	run(db, "PRAGMA synchronous = OFF");
	if (fill) {
		run(db, "CREATE TABLE a (n)");
		run(db, "INSERT INTO a VALUES (1), (10), (100), (1000), (10000)");
		run(db, "PRAGMA user_version = 1");
	}
	return db;
}

static void steps_go_on_after_each_kill(void **state)
{
	char path[] = "/tmp/fp-migrate-XXXXXX";
	int kills = 0;

	(void)state;
	close(mkstemp(path));
	sqlite3_close(open_file(path, true));
	for (int status = 0; kills < ROWS - 1; kills++) {
		pid_t child = fork();
		if (child == 0) {
			steps_until_kill = 2;
			_exit(migrate_to(open_file(path, false), 3));
		}
		assert_int_equal(waitpid(child, &status, 0), child);
		assert_true(WIFSIGNALED(status));
	}
	sqlite3 *db = open_file(path, false);
	assert_false(migrate_to(db, 1));
	assert_non_null(strstr(error.message, "the spool test.db has the newer schema 2"));
	assert_true(migrate_to(db, 3) && migrate_to(db, 3));
	assert_int_equal(run(db, "SELECT sum(n) FROM b"), 22222 + ROWS);
	assert_int_equal(run(db, "SELECT count(*) FROM sqlite_master"), 1);
	sqlite3_close(db);
	unlink(path);
}

static void a_failed_migration_changes_nothing(void **state)
{
	sqlite3 *db = open_file(":memory:", true);

	(void)state;
	assert_false(migrate_to(db, 4));
	assert_non_null(strstr(error.message, "to schema 4"));
	assert_non_null(strstr(error.message, "no such table: missing"));
	assert_int_equal(run(db, "PRAGMA user_version"), 3);
	assert_int_equal(run(db, "SELECT count(*) FROM b"), ROWS);
	sqlite3_close(db);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(steps_go_on_after_each_kill),
		cmocka_unit_test(a_failed_migration_changes_nothing),
	};
	return cmocka_run_group_tests_name("migrate", tests, NULL, NULL);
}
