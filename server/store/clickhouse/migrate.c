/*
 * The history of the ClickHouse store's schema. Add to the end, and never change a migration that
 * has been released.
 *
 * ClickHouse has no transactions and no locks, so a migration must be idempotent: it is run again
 * after a kill, and several collectors may run it at once.
 *
 * The table `versions` gets the row N before the migration to schema N changes anything, so that
 * older collectors refuse the database from then on, and the row -N when it has finished.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "server/store/clickhouse/clickhouse.h"
#include "server/store/migration.h"

#define KIND "ClickHouse database"

/*
 * A collector of the older schema that is still running can no longer write to the table, so it
 * acknowledges nothing more. A replicated table keeps its path in ZooKeeper.
 */
static bool rename_table(struct fp_clickhouse *store, const char *from, const char *to,
                         const char *sharding, struct fp_error *error)
{
	char all_from[32];
	char all_to[32];

	(void)snprintf(all_from, sizeof(all_from), "%s_all", from);
	(void)snprintf(all_to, sizeof(all_to), "%s_all", to);
	return fp_clickhouse_rename(store, from, to, error) &&
	       (*store->cluster == '\0' ||
	        (fp_clickhouse_define(store, error, "CREATE TABLE IF NOT EXISTS", all_to,
	                              "AS %s.%s ENGINE = Distributed(%s, %s, %s, %s)",
	                              store->database, to, store->cluster, store->database, to,
	                              sharding) &&
	         fp_clickhouse_define(store, error, "DROP TABLE IF EXISTS", all_from, " ")));
}

/* Columns keep their names: 18.16 can rename none, and no version one in a partition key. */
static bool to_schema_2(struct fp_clickhouse *store, struct fp_migration_log *log,
                        struct fp_error *error)
{
	static const char *const tables[][3] = {
		{"parcels", "journal", "intHash64(origin)"},
		{"marks", "watermarks", "intHash64(origin)"},
		{"cells", "rollups", "intHash64(id)"},
	};
	bool ok = true;

	for (size_t i = 0; ok && i < FP_COUNT_OF(tables); i++) {
		fp_migration_progress(log, (int64_t)i, FP_COUNT_OF(tables));
		ok = rename_table(store, tables[i][0], tables[i][1], tables[i][2], error);
	}
	return ok;
}

static const struct migration {
	const char *purpose; /* for the log */
	bool (*run)(struct fp_clickhouse *store, struct fp_migration_log *log,
	            struct fp_error *error);
} migrations[] = {
	{"allow records of format 2, and rename tables", to_schema_2},
};
_Static_assert(FP_COUNT_OF(migrations) == FP_SCHEMA_VERSION - 1, "one for each later version");

bool fp_clickhouse_version(struct fp_clickhouse *store, struct fp_schema_version *version,
                           struct fp_error *error)
{
	int64_t range[2] = {0};
	struct fp_answer answer = fp_clickhouse_ask(
		store, error, "SELECT min(version), max(version) FROM %s.versions%s",
		store->database, store->all);

	fp_answer_numbers(&answer, range, 2);
	version->begun = FP_MAX(range[1], 0);
	version->finished = FP_MAX(-range[0], range[1] > 0); /* schema 1 has no row -1 */
	return fp_answer_finish(&answer) &&
	       fp_schema_is_known(KIND, store->database, FP_MAX(version->begun, version->finished),
	                          FP_SCHEMA_VERSION, error);
}

bool fp_clickhouse_check_version(struct fp_clickhouse *store, struct fp_error *error)
{
	struct fp_schema_version version;
	int64_t now_unix_us = fp_now_unix_us();

	if (llabs(now_unix_us - store->version_checked_unix_us) < FP_SECOND_US) {
		return true;
	}
	if (!fp_clickhouse_version(store, &version, error)) {
		error->fault = FP_FAULT_TRY_LATER; /* a newer collector can take the request */
		return false;
	}
	store->version_checked_unix_us = now_unix_us;
	return true;
}

static bool add_version(struct fp_clickhouse *store, int64_t row, struct fp_error *error)
{
	return fp_clickhouse_run(store, error,
	                         "INSERT INTO versions%s (version) VALUES (%" PRId64 ")",
	                         store->all, row);
}

bool fp_clickhouse_migrate(struct fp_clickhouse *store, struct fp_schema_version version,
                           struct fp_error *error)
{
	if (version.finished == 0) { /* the tables are new */
		version.finished = FP_SCHEMA_VERSION;
		if (!add_version(store, -version.finished, error)) {
			return false;
		}
	}
	bool ok = version.begun >= version.finished || add_version(store, version.finished, error);

	for (int64_t next = version.finished + 1; ok && next <= FP_SCHEMA_VERSION; next++) {
		const struct migration *migration = &migrations[next - 2];
		struct fp_migration_log log = {KIND, store->database, .version = next};

		fp_migration_begin(&log, migration->purpose);
		ok = add_version(store, next, error) && migration->run(store, &log, error) &&
		     add_version(store, -next, error);
		ok = fp_migration_end(&log, ok, error);
	}
	return ok;
}
