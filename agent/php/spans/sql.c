/* Spans for PDO, mysqli, SQLite3 and pgsql. */
#include "agent/php/spans/spans.h"

#include <xxhash.h>

#include "agent/php/vocabulary.h"

/* A PHP that was built without PDO lacks its header. */
#if __has_include(<ext/pdo/php_pdo_driver.h>)
#include <ext/pdo/php_pdo_driver.h>
#define HAS_PDO 1
#endif

#define UNKNOWN_STATEMENT "{prepared statement}"

static void record(const struct fp_probed_call *call, struct fp_sql_statement statement)
{
	fp_spans_record_call(call, (struct fp_span_run){.kind = FP_SPAN_SQL,
	                                                .text = statement.text,
	                                                .is_repeatable = statement.is_repeatable});
}

static struct fp_sql_statement normalise(const struct fp_probed_call *call, struct fp_bytes sql,
                                         enum fp_sql_dialect dialect)
{
	const char *prefix = call->probe->text != NULL ? call->probe->text : "";

	return fp_sql_memo_normalise(&call->worker->drivers.statements, prefix, sql, dialect,
	                             fp_vocabulary_of(call->worker));
}

static void record_sql(const struct fp_probed_call *call, struct fp_bytes sql,
                       enum fp_sql_dialect dialect)
{
	struct fp_drivers *drivers = &call->worker->drivers;
	struct fp_sql_statement statement = {.text = {drivers->call_text, drivers->call.size},
	                                     .is_repeatable = drivers->call_is_repeatable};

	if (!fp_spans_count(call, FP_SPAN_SQL)) {
		return;
	}
	if (sql.data == NULL || sql.data != drivers->call_sql) {
		statement = normalise(call, sql, dialect);
		drivers->call_sql = sql.data;
		drivers->call_is_repeatable = statement.is_repeatable;
	}
	record(call, statement);
}

/* The statement is the probe's text, then the first string among the arguments. */
static void query(const struct fp_probed_call *call)
{
	record_sql(call, fp_spans_string(call, 1), call->probe->dialect);
}

/* The statement is the probe's text alone. */
static void command(const struct fp_probed_call *call)
{
	record_sql(call, (struct fp_bytes){NULL, 0}, FP_SQL_UNKNOWN);
}

static void remember(const struct fp_probed_call *call, uint64_t key, struct fp_bytes sql)
{
	struct fp_drivers *drivers = &call->worker->drivers;

	if (drivers->are_watched && !call->is_starting && sql.data != NULL &&
	    Z_TYPE_P(call->result) != IS_FALSE && EG(exception) == NULL) {
		fp_prepared_put(&drivers->prepared, key,
		                normalise(call, sql, call->probe->dialect));
	}
}

static void recall(const struct fp_probed_call *call, uint64_t key)
{
	struct fp_sql_statement statement = fp_prepared_get(&call->worker->drivers.prepared, key);

	if (statement.text.data == NULL) {
		statement.text = (struct fp_bytes){(const uint8_t *)ZEND_STRL(UNKNOWN_STATEMENT)};
	}
	if (fp_spans_count(call, FP_SPAN_SQL)) {
		record(call, statement);
	}
}

/* The statement is the object that is returned, or else the one that was called. */
static void prepare(const struct fp_probed_call *call)
{
	const zend_object *statement = Z_TYPE_P(call->result) == IS_OBJECT ? Z_OBJ_P(call->result)
	                                                                   : fp_spans_subject(call);

	if (statement != NULL) {
		remember(call, statement->handle, fp_spans_string(call, 1));
	}
}

static void execute(const struct fp_probed_call *call)
{
	const zend_object *statement = fp_spans_subject(call);

	recall(call, statement != NULL ? statement->handle : 0);
}

/* PostgreSQL's statements have names, which each connection keeps apart. */
static uint64_t pg_key(const struct fp_probed_call *call)
{
	const zend_object *connection = fp_spans_subject(call);
	struct fp_bytes name = fp_spans_string(call, 1);

	return XXH3_64bits_withSeed(name.data, name.size,
	                            connection != NULL ? connection->handle
	                                               : call->worker->drivers.default_postgresql);
}

static void pg_prepare(const struct fp_probed_call *call)
{
	remember(call, pg_key(call), fp_spans_string(call, 2));
}

static void pg_execute(const struct fp_probed_call *call)
{
	recall(call, pg_key(call));
}

/* These take a table, and with PGSQL_DML_STRING only return their SQL. */
static void pg_build(const struct fp_probed_call *call)
{
	if (Z_TYPE_P(call->result) != IS_STRING) {
		query(call);
	}
}

#ifdef HAS_PDO
static enum fp_sql_dialect pdo_dialect(const pdo_dbh_t *connection)
{
	static const char *const drivers[FP_SQL_DIALECT_COUNT] = {
		[FP_SQL_MYSQL] = "mysql",
		[FP_SQL_POSTGRESQL] = "pgsql",
		[FP_SQL_SQLITE] = "sqlite",
	};
	int dialect = connection != NULL && connection->driver != NULL ? FP_SQL_DIALECT_COUNT - 1
	                                                               : FP_SQL_UNKNOWN;

	while (dialect != FP_SQL_UNKNOWN &&
	       strcmp(connection->driver->driver_name, drivers[dialect]) != 0) {
		dialect--;
	}
	return dialect;
}

static void pdo_query(const struct fp_probed_call *call)
{
	record_sql(call, fp_spans_string(call, 1), pdo_dialect(Z_PDO_DBH_P(&call->frame->This)));
}

static void pdo_execute(const struct fp_probed_call *call)
{
	const pdo_stmt_t *statement = Z_PDO_STMT_P(&call->frame->This);
	const zend_string *sql = statement->query_string;

	if (sql != NULL) {
		record_sql(call, (struct fp_bytes){(const uint8_t *)ZSTR_VAL(sql), ZSTR_LEN(sql)},
		           pdo_dialect(statement->dbh));
	}
}
#endif

/* clang-format off */
#define PROBE(function, handler, sql, prefix) \
	{.name = (function), .notice = (handler), .dialect = (sql), .text = (prefix), \
	 .sees_start = true}
#define MYSQLI(name, notice, text) \
	PROBE("mysqli_" name, notice, FP_SQL_MYSQL, text), PROBE("mysqli::" name, notice, FP_SQL_MYSQL, text)
#define MYSQL(name, notice) PROBE(name, notice, FP_SQL_MYSQL, NULL)
#define SQLITE(name, notice) PROBE(name, notice, FP_SQL_SQLITE, NULL)
#define PGSQL(name, notice, text) PROBE("pg_" name, notice, FP_SQL_POSTGRESQL, text)
#define PDO(name, notice, text) PROBE(name, notice, FP_SQL_UNKNOWN, text)

static const struct fp_probe probes[] = {
#ifdef HAS_PDO
	PDO("pdo::query", pdo_query, NULL),
	PDO("pdo::exec", pdo_query, NULL),
	PDO("pdo::begintransaction", command, "BEGIN"),
	PDO("pdo::commit", command, "COMMIT"),
	PDO("pdo::rollback", command, "ROLLBACK"),
	PDO("pdostatement::execute", pdo_execute, NULL),
#endif
	MYSQLI("query", query, NULL),
	MYSQLI("real_query", query, NULL),
	MYSQLI("multi_query", query, NULL),
	MYSQLI("execute_query", query, NULL),
	MYSQLI("begin_transaction", command, "BEGIN"),
	MYSQLI("commit", command, "COMMIT"),
	MYSQLI("rollback", command, "ROLLBACK"),
	MYSQLI("prepare", prepare, NULL),
	MYSQL("mysqli_stmt::__construct", prepare),
	MYSQL("mysqli_stmt::prepare", prepare),
	MYSQL("mysqli_stmt_prepare", prepare),
	MYSQL("mysqli_stmt::execute", execute),
	MYSQL("mysqli_stmt_execute", execute),
	MYSQL("mysqli_execute", execute),

	SQLITE("sqlite3::query", query),
	SQLITE("sqlite3::querysingle", query),
	SQLITE("sqlite3::exec", query),
	SQLITE("sqlite3::prepare", prepare),
	SQLITE("sqlite3stmt::execute", execute),

	PGSQL("query", query, NULL),
	PGSQL("exec", query, NULL),
	PGSQL("query_params", query, NULL),
	PGSQL("send_query", query, NULL),
	PGSQL("send_query_params", query, NULL),
	PGSQL("prepare", pg_prepare, NULL),
	PGSQL("send_prepare", pg_prepare, NULL),
	PGSQL("execute", pg_execute, NULL),
	PGSQL("send_execute", pg_execute, NULL),
	PGSQL("select", pg_build, "SELECT FROM "),
	PGSQL("insert", pg_build, "INSERT INTO "),
	PGSQL("update", pg_build, "UPDATE "),
	PGSQL("delete", pg_build, "DELETE FROM "),
	PGSQL("copy_from", query, "COPY "),
	PGSQL("copy_to", query, "COPY "),
};
/* clang-format on */

void fp_spans_install_sql(void)
{
	fp_spans_wrap(probes, FP_COUNT_OF(probes));
}
