/* What only a SQLite store does: its file's size, its lock and its faults. */
#include <signal.h>
#include <sqlite3.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "server/store/migration.h"
#include "tests/unit/store_rig.h"

#define NOBODY 65534

static uint64_t file_bytes(const struct rig *rig)
{
	struct stat file;
	assert_int_equal(stat(rig->path, &file), 0);
	return (uint64_t)file.st_size;
}

/* Ten requests whose functions are all their own, so that they take much room. */
static void add_bulky_minute(struct rig *rig)
{
	for (int i = 0; i < 10; i++) {
		add(rig, (struct request){.route = "/",
		                          .ms = 200,
		                          .paths = 200,
		                          .first = 200 * (uint32_t)(rig->ids % 50)});
	}
	deliver(rig);
}

static void a_full_store_gives_up_detail_before_counts(void **state)
{
	struct rig *rig = *state;
	uint64_t max_bytes = rig->writer.retention.max_bytes = 8 << 20;
	int64_t start_s = rig->now / FP_SECOND_US;
	uint64_t asked_for =
		add(rig, (struct request){.kind = FP_KIND_TRACE, .flags = FP_FLAG_ASKED_FOR});
	uint64_t pinned = add(rig, (struct request){.kind = FP_KIND_TRACE});

	deliver(rig);
	set_pin(rig, pinned, true);
	for (int minute = 0; minute < 300; minute++) {
		add_bulky_minute(rig);
		pass(rig, FP_MINUTE_US);
		assert_in_range(size_of(rig).usage.file_bytes, 1, max_bytes);
	}
	assert_in_range(size_of(rig).usage.used_bytes, max_bytes * 3 / 4, max_bytes);
	assert_int_equal(counted(rig, where(rig, "from=0")), 3002);
	assert_in_range(listed(rig, where(rig, "from=0")), 500, 2900);
	assert_int_equal(listed(rig, where(rig, "from=-10m")), 100);
	assert_int_equal(listed(rig, by_id(rig, asked_for)) + listed(rig, by_id(rig, pinned)), 2);

	/* The first minutes are gone, so the answer is of the hour that they were in, and says so.
	 */
	const struct fp_selection *early =
		where(rig, "from=%" PRId64 " to=%" PRId64, start_s + 60, start_s + 120);
	struct total total = merged(rig, early, false);
	assert_int_equal(total.notes.to_unix_us - total.notes.from_unix_us, FP_HOUR_US);
	assert_int_equal(total.requests, 600);

	rig->writer.retention.max_bytes /= 2;
	for (int i = 0; i < 5; i++) {
		pass(rig, FP_MINUTE_US);
	}
	rig_close(rig);
	assert_in_range(file_bytes(rig), 1, max_bytes / 2);
}

static void a_failed_write_loses_nothing_and_mends_itself(void **state)
{
	struct rig *rig = *state;
	struct rlimit usual;

	add_bulky_minute(rig);
	add(rig, (struct request){.ms = 1});
	struct fp_delivery delivery = {.origin = 1, .sequence = 1, .batches = wrap(rig, false)};
	assert_int_equal(getrlimit(RLIMIT_FSIZE, &usual), 0);
	assert_true(signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
	assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){4096, usual.rlim_max}), 0);
	bool stored = fp_writer_commit(&rig->writer, (struct fp_delivery *[]){&delivery}, 1,
	                               rig->now, &error);
	bool flushed = fp_writer_flush(&rig->writer, rig->now, &error);
	assert_int_equal(setrlimit(RLIMIT_FSIZE, &usual), 0);

	assert_false(stored || flushed);
	assert_int_equal(error.fault, FP_FAULT_TRY_LATER);
	assert_non_null(strstr(error.message, rig->path));
	assert_int_equal(counted(rig, where(rig, "from=0")), 10);
	assert_false(commit(rig, &rig->writer, delivery).repeated);
	pass(rig, FP_HOUR_US);
	assert_int_equal(counted(rig, where(rig, "from=0")), 11);
}

static void assert_refused(const struct rig *rig, const char *cause)
{
	assert_null(fp_store_create(&rig->config.store, FP_STORE_WRITE, &error));
	must(strstr(error.message, cause) != NULL && strstr(error.message, rig->path) != NULL);
}

static void run_sql(const struct rig *rig, const char *sql)
{
	sqlite3 *db = NULL;
	assert_int_equal(sqlite3_open(rig->path, &db), SQLITE_OK);
	assert_int_equal(sqlite3_exec(db, sql, NULL, NULL, NULL), SQLITE_OK);
	sqlite3_close(db);
}

static void a_store_that_cannot_be_used_is_left_alone(void **state)
{
	struct rig *rig = *state;
	bool root = geteuid() == 0;

	add_bulky_minute(rig);
	assert_refused(rig, "in use by another collector");
	rig_close(rig);
	run_sql(rig, "PRAGMA user_version = 99");
	assert_refused(rig, "newer schema 99");
	run_sql(rig, "PRAGMA application_id = 7");
	assert_refused(rig, "not a fleetprof store");
	char *restore = sqlite3_mprintf(
		"PRAGMA application_id = 1718645350; PRAGMA user_version = %d", FP_SCHEMA_VERSION);
	run_sql(rig, restore);
	sqlite3_free(restore);

	must(chmod(rig->folder, 0755) == 0 && chmod(rig->path, 0444) == 0 &&
	     (!root || seteuid(NOBODY) == 0));
	assert_refused(rig, "read-only");
	must((!root || seteuid(0) == 0) && chmod(rig->path, 0600) == 0);
	rig_open(rig);
	assert_int_equal(counted(rig, where(rig, "from=0")), 10);
}

static void a_backup_is_a_whole_store(void **state)
{
	struct rig *rig = *state;
	char copy[sizeof(rig->path)];

	add_bulky_minute(rig);
	pass(rig, FP_HOUR_US);
	add_bulky_minute(rig);
	(void)snprintf(copy, sizeof(copy), "%s/it's a copy", rig->folder);
	must(fp_store_backup(rig->reader, copy, &error));
	assert_false(fp_store_backup(rig->reader, copy, &error));
	add_bulky_minute(rig);
	rig_close(rig);
	memcpy(rig->path, copy, sizeof(copy));
	rig_open(rig);
	pass(rig, FP_HOUR_US);
	assert_int_equal(merged(rig, where(rig, "from=0"), false).wall_ns, 20 * 200000000L);
	assert_int_equal(merged(rig, by_id(rig, 1), false).nodes, 201);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		rig_test(a_full_store_gives_up_detail_before_counts),
		rig_test(a_failed_write_loses_nothing_and_mends_itself),
		rig_test(a_store_that_cannot_be_used_is_left_alone),
		rig_test(a_backup_is_a_whole_store),
	};
	return cmocka_run_group_tests_name("store file", tests, NULL, NULL);
}
