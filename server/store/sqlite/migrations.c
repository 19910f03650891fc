/*
 * The history of the SQLite store's schema. Together these turn schema 1 into what schema.sql
 * creates. Add to the end, and never change one that has been released.
 */
#include "server/store/sqlite/migrate.h"
#include "server/store/store.h"

static const struct fp_sqlite_migration migrations[] = {
	{
		.purpose = "allow records of format 2, add checksums and rename tables",
		.sql = "DROP TRIGGER parcel_removed;"
		       "DROP INDEX parcels_to_fold;"
		       "ALTER TABLE parcels RENAME TO journal;"
		       "ALTER TABLE journal RENAME COLUMN folded TO aggregated;"
		       "ALTER TABLE parcel_batches RENAME TO journal_batches;"
		       "ALTER TABLE marks RENAME TO watermarks;"
		       "ALTER TABLE cells RENAME TO rollups;"
		       "ALTER TABLE journal ADD COLUMN checksum INTEGER;"
		       "ALTER TABLE watermarks ADD COLUMN checksum INTEGER;"
		       "ALTER TABLE windows ADD COLUMN checksum INTEGER;"
		       "ALTER TABLE rollups ADD COLUMN checksum INTEGER;"
		       "ALTER TABLE requests ADD COLUMN checksum INTEGER;"
		       "ALTER TABLE states ADD COLUMN checksum INTEGER;"
		       "CREATE INDEX journal_to_aggregate ON journal (origin, sequence)"
		       " WHERE aggregated = 0;"
		       "CREATE INDEX by_latency_ns ON requests (unix_us / 3600000000, latency_ns);"
		       "CREATE INDEX by_trace_id ON requests (substr(labels, 1, 42), unix_us)"
		       " WHERE substr(labels, 1, 9) = x'747261636520696400';"
		       "CREATE TRIGGER entry_removed AFTER DELETE ON journal BEGIN"
		       " DELETE FROM journal_batches WHERE slot = old.slot;"
		       " UPDATE totals SET trimmed_us = max(trimmed_us, old.last_us);"
		       " END",
	},
};
_Static_assert(FP_COUNT_OF(migrations) == FP_SCHEMA_VERSION - 1, "one for each later version");

const struct fp_sqlite_schema fp_sqlite_store_schema = {"store", FP_SCHEMA_VERSION, migrations};
