#include "server/ingest/relay/spool.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sodium.h>
#include <stdlib.h>
#include <unistd.h>
#include <uv.h>

#include "server/base/database.h"
#include "server/base/file.h"
#include "server/base/log.h"
#include "server/base/units.h"
#include "server/store/journal_entry.h"

#define PIECE_BYTES (128U << 10)
#define SPARED_BYTES (16U << 20) /* of the disk, since forwarding a load has to write too */
#define SPOOL_VERSION 1

/* Holding the lock for good is what keeps a second relay out. */
static const char settings_sql[] = "PRAGMA locking_mode = EXCLUSIVE; PRAGMA synchronous = FULL;"
				   "PRAGMA secure_delete = OFF;"
				   "PRAGMA journal_size_limit = 8388608;";

/* The load that is on its way is the pieces up to `last_piece`; there is none while that is 0. */
static const char schema_sql[] =
	"PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL; BEGIN;"
	"CREATE TABLE pieces (id INTEGER PRIMARY KEY, requests INTEGER, batches BLOB);"
	"CREATE TABLE relay (origin INTEGER, sequence INTEGER, last_piece INTEGER,"
	" spooled INTEGER, bytes INTEGER, given_up INTEGER);"
	"CREATE TABLE books (books BLOB);"
	"INSERT INTO relay VALUES (0, 0, 0, 0, 0, 0); INSERT INTO books VALUES (NULL);"
	"PRAGMA application_id = 0x46505350; PRAGMA user_version = 1; COMMIT;";

/* After damage or a rescue the totals may not match the pieces. What has gone counts as lost. */
static const char recount_sql[] =
	"UPDATE relay SET given_up = given_up + max(0, spooled - held.requests),"
	" spooled = held.requests, bytes = held.size"
	" FROM (SELECT coalesce(sum(requests), 0) AS requests,"
	"  coalesce(sum(length(batches)), 0) AS size FROM pieces) AS held"
	" WHERE spooled != held.requests OR bytes != held.size";

struct fp_spool {
	uv_mutex_t lock;
	struct fp_database database;
	uint64_t max_bytes, spared_bytes;
	uint64_t version;

	/* New on each start, so that copies of one spool can't pass for each other's repeats. */
	uint64_t origin, sequence;
};

static bool begin(struct fp_spool *spool, struct fp_error *error)
{
	uv_mutex_lock(&spool->lock);
	return fp_database_script(spool->database, "BEGIN IMMEDIATE", error);
}

/* After every begin(), even a failed one. */
static bool end(struct fp_spool *spool, bool done, struct fp_error *error)
{
	done = fp_database_conclude(spool->database, done, error);
	uv_mutex_unlock(&spool->lock);
	return done;
}

static bool check_schema(struct fp_database database, struct fp_error *error)
{
	int64_t application = 0;
	int64_t version = 0;
	int64_t objects = 0;

	if (!fp_database_script(database, settings_sql, error) ||
	    !fp_database_run(database, &application, error, "PRAGMA application_id") ||
	    !fp_database_run(database, &version, error, "PRAGMA user_version") ||
	    !fp_database_run(database, &objects, error, "SELECT count(*) FROM sqlite_schema")) {
		return false;
	}
	if (objects == 0) {
		return fp_database_script(database, schema_sql, error);
	}
	if (application != FP_SPOOL_APPLICATION_ID) {
		return fp_fail_as(error, FP_FAULT_INPUT, "%s is not a relay's spool",
		                  database.path);
	}
	if (version > SPOOL_VERSION) {
		return fp_fail_as(error, FP_FAULT_INPUT, "the spool %s is from a newer fleetprof",
		                  database.path);
	}
	return fp_database_script(database, "BEGIN EXCLUSIVE; COMMIT", error) &&
	       fp_database_script(database, recount_sql, error);
}

static bool open_file(struct fp_database *database, struct fp_error *error)
{
	int made = open(database->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (made >= 0) {
		close(made);
	}
	if (sqlite3_open(database->path, &database->db) != SQLITE_OK) {
		return fp_database_fail(*database, error);
	}
	bool opened = check_schema(*database, error);
	if (!opened && sqlite3_errcode(database->db) == SQLITE_BUSY) {
		fp_fail(error, "the spool %s is in use by another relay", database->path);
	}
	return opened;
}

struct fp_spool *fp_spool_create(const char *path, uint64_t max_bytes, struct fp_error *error)
{
	struct fp_spool *spool = calloc(1, sizeof(*spool));

	if (spool == NULL) {
		fp_check(error, FP_NO_MEMORY, "cannot open the spool");
		return NULL;
	}
	uv_mutex_init(&spool->lock);
	spool->database = (struct fp_database){.role = "spool", .path = path};
	spool->max_bytes = max_bytes != 0 ? max_bytes : UINT64_MAX;
	spool->spared_bytes = SPARED_BYTES;
	randombytes_buf(&spool->origin, sizeof(spool->origin));
	if (!open_file(&spool->database, error)) {
		fp_spool_destroy(spool);
		return NULL;
	}
	return spool;
}

void fp_spool_destroy(struct fp_spool *spool)
{
	if (spool != NULL) {
		sqlite3_close(spool->database.db);
		uv_mutex_destroy(&spool->lock);
		free(spool);
	}
}

void fp_spool_lift_limit(struct fp_spool *spool)
{
	uv_mutex_lock(&spool->lock);
	spool->max_bytes = UINT64_MAX;
	spool->spared_bytes = SPARED_BYTES / 4;
	uv_mutex_unlock(&spool->lock);
}

/* Runs a statement whose one parameter is a blob. */
static bool run_with(struct fp_sqlite_statement statement, struct fp_bytes blob)
{
	fp_sqlite_statement_bind_bytes(&statement, 1, blob);
	fp_sqlite_statement_step(&statement);
	return fp_sqlite_statement_finish(&statement);
}

/* Small pieces let a load be cut to fit whatever a proxy on the way allows. */
static bool insert_pieces(struct fp_database database, struct fp_bytes batches,
                          struct fp_error *error)
{
	bool inserted = true;

	while (inserted && batches.size > 0) {
		struct fp_bytes piece = {.data = batches.data};
		uint64_t requests = 0;
		struct fp_batch batch;
		for (struct fp_bytes rest = batches; rest.size > 0; batches = rest) {
			if (!fp_check(error, fp_batch_next(&rest, &batch),
			              "cannot spool a batch")) {
				return false;
			}
			if (piece.size > 0 && piece.size + batch.bytes.size > PIECE_BYTES) {
				break;
			}
			piece.size += batch.bytes.size;
			requests += batch.sender.requests;
		}
		inserted = run_with(fp_database_prepare(database, error,
		                                        "INSERT INTO pieces VALUES (NULL, %" PRIu64
		                                        ", ?)",
		                                        requests),
		                    piece) &&
		           fp_database_run(database, NULL, error,
		                           "UPDATE relay SET spooled = spooled + %" PRIu64
		                           ", bytes = bytes + %zu",
		                           requests, piece.size);
	}
	return inserted;
}

/* An empty spool takes anything, or one large delivery would stop the relay for good. */
static bool has_room(struct fp_spool *spool, size_t size, struct fp_error *error)
{
	const char *path = spool->database.path;
	int64_t held = 0;

	if (!fp_database_run(spool->database, &held, error, "SELECT bytes FROM relay")) {
		return false;
	}
	if (size == 0 || held == 0) {
		return true;
	}
	if (fp_file_free_bytes(path) < spool->spared_bytes + 2 * size) {
		return fp_fail_as(error, FP_FAULT_TRY_LATER,
		                  "the spool %s takes no more: the disk is nearly full", path);
	}
	return (uint64_t)held + size <= spool->max_bytes ||
	       fp_fail_as(error, FP_FAULT_TRY_LATER,
	                  "the spool %s is full: it has reached its --max-size of %s", path,
	                  fp_format_size((double)spool->max_bytes).text);
}

bool fp_spool_append(void *context, struct fp_delivery *delivery, struct fp_error *error)
{
	struct fp_spool *spool = context;
	bool done =
		begin(spool, error) && has_room(spool, delivery->batches.size, error) &&
		insert_pieces(spool->database, delivery->batches, error) &&
		(delivery->state_count == 0 ||
	         run_with(fp_database_prepare(spool->database, error, "UPDATE books SET books = ?"),
	                  delivery->states[0].value));

	spool->version += done;
	return end(spool, done, error);
}

bool fp_spool_stats(struct fp_spool *spool, bool as_forwarded, struct fp_delivery_stats *stats,
                    struct fp_error *error)
{
	enum fp_status status = FP_OK;

	uv_mutex_lock(&spool->lock);
	struct fp_sqlite_statement select = fp_database_prepare(
		spool->database, error, "SELECT spooled, given_up, books FROM relay, books");
	if (fp_sqlite_statement_step(&select)) {
		struct fp_bytes encoded = fp_sqlite_statement_bytes(&select, 2);
		status = encoded.size > 0 ? fp_delivery_stats_decode(stats, encoded) : FP_OK;
		if (as_forwarded) {
			stats->spooled += (uint64_t)sqlite3_column_int64(select.handle, 0);
			stats->rejected_later += (uint64_t)sqlite3_column_int64(select.handle, 1);
		}
	}
	bool done = fp_sqlite_statement_finish(&select);
	if (done && status != FP_OK && status != FP_NO_MEMORY) {
		fp_log(FP_LOG_ERROR,
		       "the delivery stats in the spool %s are damaged, and start anew",
		       spool->database.path);
		fp_delivery_stats_finish(stats);
		done = fp_database_script(
			spool->database,
			"UPDATE books SET books = NULL; UPDATE relay SET given_up = 0", error);
	}
	uv_mutex_unlock(&spool->lock);
	return done && (status != FP_NO_MEMORY || fp_check(error, status, "cannot read the spool"));
}

bool fp_spool_is_empty(struct fp_spool *spool, uint64_t *version)
{
	struct fp_error error;
	int64_t held = 0;

	uv_mutex_lock(&spool->lock);
	bool read = fp_database_run(spool->database, &held, &error,
	                            "SELECT EXISTS (SELECT 1 FROM pieces)");
	*version = spool->version;
	uv_mutex_unlock(&spool->lock);
	return read && !held;
}

/* Appends the sound batches of the current row, and rewrites the piece if there are others. */
static bool take_piece(struct fp_sqlite_statement *piece, struct fp_buffer *out)
{
	int64_t id = sqlite3_column_int64(piece->handle, 0);
	int64_t lost = sqlite3_column_int64(piece->handle, 1);
	struct fp_bytes input = fp_sqlite_statement_bytes(piece, 2);
	size_t size = input.size;
	size_t start = out->size;

	for (struct fp_batch batch; input.size > 0;) {
		if (fp_batch_next_or_skip(&input, &batch) == FP_OK) {
			fp_write(out, batch.bytes.data, batch.bytes.size);
			lost -= (int64_t)batch.sender.requests;
		}
	}
	if (piece->failed ||
	    !fp_check(piece->error, out->failed ? FP_NO_MEMORY : FP_OK, "cannot read the spool")) {
		return false;
	}
	struct fp_bytes sound = {out->size > start ? out->data + start : NULL, out->size - start};
	if (sound.size == size) {
		return true;
	}
	fp_log(FP_LOG_ERROR, "dropped %" PRId64 " requests that are damaged in the spool %s", lost,
	       piece->database.path);
	return run_with(fp_database_prepare(piece->database, piece->error,
	                                    "UPDATE pieces SET requests = requests - %" PRId64
	                                    ", batches = ? WHERE id = %" PRId64,
	                                    lost, id),
	                sound) &&
	       fp_database_script(piece->database, recount_sql, piece->error);
}

/* Names the oldest pieces as a load, unless one is on its way. */
static bool name_load(struct fp_spool *spool, size_t max_bytes, struct fp_error *error)
{
	return fp_database_run(
		spool->database, NULL, error,
		"UPDATE relay SET origin = %" PRId64 ", sequence = %" PRIu64 ", last_piece = ("
		" SELECT coalesce(max(id), 0) FROM ("
		"  SELECT id, row_number() OVER so_far AS place, sum(size) OVER so_far AS size"
		"  FROM (SELECT id, length(batches) AS size FROM pieces ORDER BY id LIMIT 4096)"
		"  WINDOW so_far AS (ORDER BY id))"
		" WHERE place = 1 OR size <= %zu) "
		"WHERE last_piece < (SELECT min(id) FROM pieces) OR sequence <= 0",
		(int64_t)spool->origin, ++spool->sequence, max_bytes);
}

bool fp_spool_load(struct fp_spool *spool, size_t max_bytes, struct fp_load *load,
                   struct fp_error *error)
{
	fp_buffer_clear(&load->batches);
	if (!begin(spool, error) || !name_load(spool, max_bytes, error)) {
		return end(spool, false, error);
	}
	struct fp_sqlite_statement select =
		fp_database_prepare(spool->database, error,
	                            "SELECT id, requests, batches, (SELECT origin FROM relay), "
	                            "(SELECT sequence FROM relay) FROM pieces "
	                            "WHERE id <= (SELECT last_piece FROM relay) ORDER BY id");
	for (size_t count = 0; fp_sqlite_statement_step(&select); count++) {
		load->origin = (uint64_t)sqlite3_column_int64(select.handle, 3);
		load->sequence = (uint64_t)sqlite3_column_int64(select.handle, 4);
		load->divisible = count > 0;
		select.failed = !take_piece(&select, &load->batches);
	}
	return end(spool, fp_sqlite_statement_finish(&select), error);
}

bool fp_spool_settle(struct fp_spool *spool, enum fp_load_result outcome, struct fp_error *error)
{
	struct fp_database database = spool->database;
	bool done = begin(spool, error);

	if (done && outcome != FP_LOAD_RETURNED) {
		done = fp_database_run(
			       database, NULL, error,
			       "UPDATE relay SET spooled = spooled - load.requests,"
			       " bytes = bytes - load.size, given_up = given_up + %d * "
			       "load.requests"
			       " FROM (SELECT sum(requests) AS requests, sum(length(batches)) AS "
			       "size"
			       "  FROM pieces WHERE id <= (SELECT last_piece FROM relay)) AS load"
			       " WHERE load.size IS NOT NULL",
			       outcome == FP_LOAD_GIVEN_UP) &&
		       fp_database_script(
			       database,
			       "DELETE FROM pieces WHERE id <= (SELECT last_piece FROM relay)",
			       error);
	}
	done = done && fp_database_script(database, "UPDATE relay SET last_piece = 0", error);
	spool->version += done;
	return end(spool, done, error);
}
