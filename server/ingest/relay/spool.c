#include "server/ingest/relay/spool.h"

#include <fcntl.h>
#include <sodium.h>
#include <sqlite3.h>
#include <stdlib.h>
#include <unistd.h>
#include <uv.h>

#include "server/base/file.h"
#include "server/base/units.h"

#define PIECE_BYTES (128U << 10)
#define SPARED_BYTES (16U << 20) /* of the disk, since forwarding a load has to write too */
#define SPOOL_VERSION 1
#define APPLICATION_ID 0x46505350 /* "FPSP" */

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

struct fp_spool {
	uv_mutex_t lock;
	sqlite3 *db;
	const char *path;
	uint64_t max_bytes;
	uint64_t version;

	/* New on each start, so that copies of one spool can't pass for each other's repeats. */
	uint64_t origin, sequence;
};

static bool fail(const struct fp_spool *spool, struct fp_error *error)
{
	if (sqlite3_errcode(spool->db) == SQLITE_BUSY) {
		return fp_fail(error, "the spool %s is in use by another relay", spool->path);
	}
	return fp_fail_as(error, FP_FAULT_TRY_LATER, "cannot use the spool %s: %s", spool->path,
	                  sqlite3_errmsg(spool->db));
}

static bool run(const struct fp_spool *spool, const char *sql, struct fp_error *error)
{
	return sqlite3_exec(spool->db, sql, NULL, NULL, NULL) == SQLITE_OK || fail(spool, error);
}

/* One statement and what it works on. */
struct call {
	const char *sql;
	uint64_t in[3];          /* ?1 to ?3 */
	struct fp_bytes blob;    /* ?4 */
	uint64_t out[4];         /* the numbers of the last row */
	struct fp_buffer *blobs; /* gets every blob of every row */
};

static bool call(const struct fp_spool *spool, struct call *call, struct fp_error *error)
{
	sqlite3_stmt *statement = NULL;
	int status = sqlite3_prepare_v2(spool->db, call->sql, -1, &statement, NULL);
	int parameters = sqlite3_bind_parameter_count(statement);

	for (int i = 0; i < FP_MIN(parameters, 3); i++) {
		sqlite3_bind_int64(statement, i + 1, (sqlite3_int64)call->in[i]);
	}
	if (parameters == 4) {
		status = sqlite3_bind_blob64(statement, 4, call->blob.data, call->blob.size,
		                             SQLITE_STATIC);
	}
	while ((status == SQLITE_OK || status == SQLITE_ROW) &&
	       (status = sqlite3_step(statement)) == SQLITE_ROW) {
		for (int i = 0; i < sqlite3_column_count(statement); i++) {
			if (sqlite3_column_type(statement, i) != SQLITE_BLOB) {
				call->out[i] = (uint64_t)sqlite3_column_int64(statement, i);
			} else if (call->blobs != NULL) {
				const void *blob = sqlite3_column_blob(statement, i);
				call->blobs->failed |= blob == NULL;
				fp_write(call->blobs, blob,
				         (size_t)sqlite3_column_bytes(statement, i));
			}
		}
	}
	bool done = status == SQLITE_DONE || fail(spool, error);
	sqlite3_finalize(statement);
	return done && (call->blobs == NULL || !call->blobs->failed ||
	                fp_check(error, FP_NO_MEMORY, "cannot read the spool"));
}

static bool begin(struct fp_spool *spool, struct fp_error *error)
{
	uv_mutex_lock(&spool->lock);
	return run(spool, "BEGIN IMMEDIATE", error);
}

/* After every begin(), even a failed one. */
static bool end(struct fp_spool *spool, bool done, struct fp_error *error)
{
	done = done && run(spool, "COMMIT", error);
	if (!sqlite3_get_autocommit(spool->db)) {
		sqlite3_exec(spool->db, "ROLLBACK", NULL, NULL, NULL);
	}
	uv_mutex_unlock(&spool->lock);
	return done;
}

static bool open_file(struct fp_spool *spool, struct fp_error *error)
{
	struct call look = {
		.sql = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)"
		       " FROM pragma_application_id, pragma_user_version",
	};
	int made = open(spool->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (made >= 0) {
		close(made);
	}
	if (sqlite3_open(spool->path, &spool->db) != SQLITE_OK) {
		return fail(spool, error);
	}
	if (!run(spool, settings_sql, error) || !call(spool, &look, error)) {
		return false;
	}
	if (look.out[2] == 0) {
		return run(spool, schema_sql, error);
	}
	if (look.out[0] != APPLICATION_ID) {
		return fp_fail_as(error, FP_FAULT_INPUT, "%s is not a relay's spool", spool->path);
	}
	if (look.out[1] > SPOOL_VERSION) {
		return fp_fail_as(error, FP_FAULT_INPUT, "the spool %s is from a newer fleetprof",
		                  spool->path);
	}
	return run(spool, "BEGIN EXCLUSIVE; COMMIT", error);
}

struct fp_spool *fp_spool_create(const char *path, uint64_t max_bytes, struct fp_error *error)
{
	struct fp_spool *spool = calloc(1, sizeof(*spool));

	if (spool == NULL) {
		fp_check(error, FP_NO_MEMORY, "cannot open the spool");
		return NULL;
	}
	uv_mutex_init(&spool->lock);
	spool->path = path;
	spool->max_bytes = max_bytes != 0 ? max_bytes : UINT64_MAX;
	randombytes_buf(&spool->origin, sizeof(spool->origin));
	if (!open_file(spool, error)) {
		fp_spool_destroy(spool);
		return NULL;
	}
	return spool;
}

void fp_spool_destroy(struct fp_spool *spool)
{
	if (spool != NULL) {
		sqlite3_close(spool->db);
		uv_mutex_destroy(&spool->lock);
		free(spool);
	}
}

/* Small pieces let a load be cut to fit whatever a proxy on the way allows. */
static bool insert_pieces(struct fp_spool *spool, struct fp_bytes batches, struct fp_error *error)
{
	bool inserted = true;

	while (inserted && batches.size > 0) {
		struct call piece = {.sql = "INSERT INTO pieces VALUES (NULL, ?1, ?4)",
		                     .blob = {.data = batches.data}};
		struct fp_batch batch;
		for (struct fp_bytes rest = batches; rest.size > 0; batches = rest) {
			if (!fp_check(error, fp_batch_next(&rest, &batch),
			              "cannot spool a batch")) {
				return false;
			}
			if (piece.blob.size > 0 &&
			    piece.blob.size + batch.bytes.size > PIECE_BYTES) {
				break;
			}
			piece.blob.size += batch.bytes.size;
			piece.in[0] += batch.sender.requests;
		}
		struct call count = {
			.sql = "UPDATE relay SET spooled = spooled + ?1, bytes = bytes + ?2",
			.in = {piece.in[0], piece.blob.size},
		};
		inserted = call(spool, &piece, error) && call(spool, &count, error);
	}
	return inserted;
}

/* An empty spool takes anything, or one large delivery would stop the relay for good. */
static bool has_room(struct fp_spool *spool, size_t size, struct fp_error *error)
{
	struct call held = {.sql = "SELECT bytes FROM relay"};

	if (!call(spool, &held, error)) {
		return false;
	}
	if (size == 0 || held.out[0] == 0) {
		return true;
	}
	if (fp_file_free_bytes(spool->path) < SPARED_BYTES + 2 * size) {
		return fp_fail_as(error, FP_FAULT_TRY_LATER,
		                  "the spool %s takes no more: the disk is nearly full",
		                  spool->path);
	}
	return held.out[0] + size <= spool->max_bytes ||
	       fp_fail_as(error, FP_FAULT_TRY_LATER, "the spool has reached its --max-size of %s",
	                  fp_format_size((double)spool->max_bytes).text);
}

bool fp_spool_append(void *context, struct fp_delivery *delivery, struct fp_error *error)
{
	struct fp_spool *spool = context;
	bool done = begin(spool, error) && has_room(spool, delivery->batches.size, error) &&
	            insert_pieces(spool, delivery->batches, error);

	if (done && delivery->state_count > 0) {
		struct call stats = {.sql = "UPDATE books SET books = ?4",
		                     .blob = delivery->states[0].value};
		done = call(spool, &stats, error);
	}
	spool->version += done;
	return end(spool, done, error);
}

bool fp_spool_stats(struct fp_spool *spool, bool as_forwarded, struct fp_delivery_stats *stats,
                    struct fp_error *error)
{
	struct fp_buffer encoded = {0};
	struct call read = {.sql = "SELECT spooled, given_up, books FROM relay, books",
	                    .blobs = &encoded};

	uv_mutex_lock(&spool->lock);
	bool done = call(spool, &read, error);
	uv_mutex_unlock(&spool->lock);
	if (done && encoded.size > 0) {
		struct fp_bytes bytes = {encoded.data, encoded.size};
		done = fp_check(error, fp_delivery_stats_decode(stats, bytes),
		                "cannot read the spool's books");
	}
	if (as_forwarded) {
		stats->spooled = read.out[0];
		stats->rejected_later += read.out[1];
	}
	fp_buffer_finish(&encoded);
	return done;
}

bool fp_spool_is_empty(struct fp_spool *spool, uint64_t *version)
{
	struct call held = {.sql = "SELECT bytes FROM relay"};
	struct fp_error error;

	uv_mutex_lock(&spool->lock);
	bool empty = call(spool, &held, &error) && held.out[0] == 0;
	*version = spool->version;
	uv_mutex_unlock(&spool->lock);
	return empty;
}

bool fp_spool_load(struct fp_spool *spool, size_t max_bytes, struct fp_load *load,
                   struct fp_error *error)
{
	struct call name = {
		.sql = "UPDATE relay SET origin = ?1, sequence = ?2, last_piece = ("
		       " SELECT max(id) FROM ("
		       "  SELECT id, row_number() OVER so_far AS place, sum(size) OVER so_far AS "
		       "size"
		       "  FROM (SELECT id, length(batches) AS size FROM pieces ORDER BY id LIMIT "
		       "4096)"
		       "  WINDOW so_far AS (ORDER BY id))"
		       " WHERE place = 1 OR size <= ?3)"
		       "WHERE last_piece = 0 AND bytes > 0",
	};
	struct call read = {
		.sql = "SELECT origin, sequence, id > (SELECT min(id) FROM pieces), batches"
		       " FROM relay, pieces WHERE id <= last_piece ORDER BY id",
		.blobs = &load->batches,
	};
	bool done = begin(spool, error);

	fp_buffer_clear(&load->batches);
	name.in[0] = spool->origin;
	name.in[1] = ++spool->sequence;
	name.in[2] = max_bytes;
	done = done && call(spool, &name, error) && call(spool, &read, error);
	load->origin = read.out[0];
	load->sequence = read.out[1];
	load->divisible = read.out[2] != 0;
	return end(spool, done, error);
}

bool fp_spool_settle(struct fp_spool *spool, enum fp_load_result outcome, struct fp_error *error)
{
	struct call count = {
		.sql = "UPDATE relay SET spooled = spooled - load.requests, bytes = bytes - "
		       "load.size,"
		       " given_up = given_up + ?1 * load.requests"
		       " FROM (SELECT sum(requests) AS requests, sum(length(batches)) AS size"
		       "  FROM pieces WHERE id <= (SELECT last_piece FROM relay)) AS load",
		.in = {outcome == FP_LOAD_GIVEN_UP},
	};
	bool done = begin(spool, error);

	if (done && outcome != FP_LOAD_RETURNED) {
		done = call(spool, &count, error) &&
		       run(spool, "DELETE FROM pieces WHERE id <= (SELECT last_piece FROM relay)",
		           error);
	}
	done = done && run(spool, "UPDATE relay SET last_piece = 0", error);
	spool->version += done;
	return end(spool, done, error);
}
