/* The tables, in SQL that ClickHouse 18.16 and today's both take. */
#include <stdio.h>

#include "server/store/clickhouse/clickhouse.h"
#include "server/store/migration.h"

/* `keys` are a MergeTree's. A small granule makes finding one large value quick. */
static const struct definition {
	const char *name;
	const struct fp_table *table;
	uint32_t left_out; /* of the table's last columns */
	const char *extras, *keys, *sharding;
	int granule;
} definitions[] = {
	{"journal", &fp_journal_entry_table, 0, "",
         "PARTITION BY toStartOfHour(written) ORDER BY (written, origin, sequence)",
         "intHash64(origin)", 8},
	{"watermarks", &fp_watermark_table, 0, "writer Int64, generation Int64, touched_s Int64,",
         "ORDER BY origin", "intHash64(origin)", 1024},
	{"windows", &fp_window_table, 0, "writer Int64, generation Int64, sign Int64,",
         "ORDER BY (start_us, id)", "intHash64(id)", 8192},
	{"rollups", &fp_rollup_table, 1, "shelf Int64,",
         "PARTITION BY shelf ORDER BY (scope, window_id, name)", "intHash64(id)", 128},
	{"trees", &fp_tree_table, 0, "shelf Int64, window_id Int64,",
         "PARTITION BY shelf ORDER BY id", "intHash64(id)", 4},
	{"requests", &fp_kept_request_table, 2, "shelf Int64,",
         "PARTITION BY shelf ORDER BY unix_us", "cityHash64(id)", 1024},
	{"bodies", &fp_kept_request_table, 1, "shelf Int64,",
         "PARTITION BY shelf ORDER BY (id, part)", "cityHash64(id)", 32},
	{"shapes", NULL, 0, "id Int64, shape String,", "ORDER BY id", "intHash64(id)", 4},
	{"states", &fp_state_table, 0, "version UInt64,", "ORDER BY name", "cityHash64(name)", 16},
	{"commits", NULL, 0,
         "writer Int64, generation Int64, folded_before_s Int64, history String,",
         "ORDER BY (writer, generation)", "intHash64(writer)", 64},
	/* Last, so that a row in it means that all the others are there. */
	{"versions", NULL, 0, "version Int64,", "ORDER BY version", "intHash64(version)", 8192},
};

static void write_columns(struct fp_buffer *sql, const struct definition *definition)
{
	const struct fp_table *table = definition->table;

	fp_write_u8(sql, '(');
	for (uint32_t i = 0; table != NULL && i < table->count - definition->left_out; i++) {
		fp_write_format(sql, "%s %s, ", table->columns[i].name,
		                fp_column_is_number(&table->columns[i]) ? "Int64" : "String");
	}
	fp_write_format(sql, "%s written DateTime DEFAULT now())", definition->extras);
}

/* Only the newest row of a state matters, so merges may drop the others. */
static void write_engine(struct fp_buffer *sql, const struct fp_clickhouse *store,
                         const struct definition *definition)
{
	bool replacing = definition->table == &fp_state_table;

	fp_write_format(sql, "%s%sMergeTree(", store->replicated ? "Replicated" : "",
	                replacing ? "Replacing" : "");
	if (store->replicated) {
		fp_write_format(sql, "'/clickhouse/%s/%s/{shard}', '{replica}'%s", store->database,
		                definition->name, replacing ? ", " : "");
	}
	fp_write_format(sql, "%s) %s SETTINGS index_granularity = %d", replacing ? "version" : "",
	                definition->keys, definition->granule);
}

static bool create_table(struct fp_clickhouse *store, const struct definition *definition,
                         struct fp_error *error)
{
	static const char create[] = "CREATE TABLE IF NOT EXISTS";
	struct fp_buffer columns = {0};
	struct fp_buffer engine = {0};
	char all[32];

	write_columns(&columns, definition);
	write_engine(&engine, store, definition);
	(void)snprintf(all, sizeof(all), "%s%s", definition->name, store->all);
	bool ok = fp_sql_ready(&columns, error) && fp_sql_ready(&engine, error) &&
	          fp_clickhouse_define(store, error, create, definition->name, "%s ENGINE = %s",
	                               columns.data, engine.data) &&
	          (*store->cluster == '\0' ||
	           fp_clickhouse_define(store, error, create, all,
	                                "%s ENGINE = Distributed(%s, %s, %s, %s)", columns.data,
	                                store->cluster, store->database, definition->name,
	                                definition->sharding));
	fp_buffer_finish(&columns);
	fp_buffer_finish(&engine);
	return ok;
}

/* A database that was made on one server can be given a cluster later, but not as it is migrated.
 */
static bool read_version(struct fp_clickhouse *store, const struct fp_found_tables *found,
                         struct fp_schema_version *version, struct fp_error *error)
{
	struct fp_schema_version local;
	const char *all = store->all;

	if (!found->local) {
		return true;
	}
	if (found->distributed || *store->cluster == '\0') {
		return fp_clickhouse_version(store, version, error);
	}
	store->all = "";
	bool ok = fp_clickhouse_version(store, &local, error);
	store->all = all;
	return ok && (local.finished == 0 || local.finished == FP_SCHEMA_VERSION ||
	              fp_fail_as(error, FP_FAULT_INPUT,
	                         "the ClickHouse database %s needs a migration: start once without "
	                         "?cluster=, as it was made",
	                         store->database));
}

static bool create_tables(struct fp_clickhouse *store, struct fp_error *error)
{
	bool ok = fp_clickhouse_define(store, error, "CREATE DATABASE IF NOT EXISTS", "", " ");
	for (size_t i = 0; ok && i < FP_COUNT_OF(definitions); i++) {
		ok = create_table(store, &definitions[i], error);
	}
	return ok;
}

bool fp_clickhouse_set_up(struct fp_clickhouse *store, bool writing, struct fp_error *error)
{
	struct fp_schema_version version = {0};
	struct fp_found_tables found;

	if (!fp_clickhouse_learn_cluster(store, error) ||
	    !fp_clickhouse_find_tables(store, &found, error) ||
	    !fp_clickhouse_check_url(store, &found, writing, error) ||
	    !read_version(store, &found, &version, error)) {
		return false;
	}
	if (!writing && version.finished != FP_SCHEMA_VERSION) {
		return fp_fail_as(
			error, FP_FAULT_INPUT,
			"the ClickHouse database %s is not a fleetprof store of schema %d",
			store->database, FP_SCHEMA_VERSION);
	}
	/* Tables that are there are checked first, so that a refusal leaves them as they were. */
	if (writing && found.local && !fp_clickhouse_check_tables(store, &found, error)) {
		return false;
	}
	if (version.finished == 0 && !create_tables(store, error)) {
		return false;
	}
	if (!found.local && !(fp_clickhouse_find_tables(store, &found, error) &&
	                      fp_clickhouse_check_tables(store, &found, error))) {
		return false;
	}
	fp_write_format(&store->settings, "&database=%s", store->database);
	return fp_check_buffer(error, &store->settings) &&
	       (!writing || fp_clickhouse_migrate(store, version, error));
}
