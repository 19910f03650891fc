/* Spans for connecting to a database or a broker: the driver and the host, and no user or password.
 */
#include "agent/php/spans/spans.h"

#include "agent/core/path.h"
#include "agent/php/peek.h"
#include "agent/php/vocabulary.h"

#define PDO_DRIVERS " mysql pgsql sqlite sqlsrv dblib oci odbc firebird "

struct fp_span_ref fp_spans_record_connect(const struct fp_probed_call *call, const char *driver,
                                           struct fp_bytes host)
{
	uint8_t memory[FP_SPAN_NAME_BYTES];
	struct fp_buffer text = fp_buffer_fixed(memory, sizeof(memory));
	const uint8_t *end = host.data + host.size;
	const uint8_t *scheme_end = memmem(host.data, host.size, "://", 3);

	if (!fp_spans_are_recorded(call->worker)) {
		return (struct fp_span_ref){0};
	}
	host = scheme_end != NULL ? fp_bytes_between(scheme_end + 3, end) : host;
	const uint8_t *at = memrchr(host.data, '@', host.size);
	host = at != NULL ? fp_bytes_between(at + 1, end) : host;
	for (size_t i = 0; i < host.size; i++) {
		/* After it come a port, a socket's path, a database or more hosts. */
		if (strchr(*host.data == '[' ? "/?," : ":/?,", host.data[i]) != NULL) {
			host.size = i;
		}
	}
	fp_write_text(&text, "CONNECT ");
	fp_write_text(&text, driver);
	if (host.size > 0) {
		fp_write_u8(&text, ' ');
		fp_path_write_host(&text, host, fp_vocabulary_of(call->worker));
	}
	return fp_spans_record_call(
		call, (struct fp_span_run){.kind = FP_SPAN_CONNECT, .text = {memory, text.size}});
}

static struct fp_bytes string_argument(const struct fp_probed_call *call, uint32_t number)
{
	return fp_spans_bytes(number > 0 ? fp_peek_string(fp_peek_argument(call->frame, number))
	                                 : NULL);
}

/* The driver is the probe's text, and the host its argument. */
static void to_host(const struct fp_probed_call *call)
{
	struct fp_bytes host = string_argument(call, call->probe->argument);
	/* mysqli's mark of a persistent connection. */
	const size_t prefix_size = strncmp((const char *)host.data, "p:", 2) == 0 ? 2 : 0;

	fp_spans_record_connect(
		call, call->probe->text,
		(struct fp_bytes){host.data + prefix_size, host.size - prefix_size});
}

/* Of `host=name` among other settings. */
static struct fp_bytes host_setting(const char *settings)
{
	for (const char *at = settings; (at = strstr(at, "host=")) != NULL; at++) {
		if (at == settings || strchr(":; ", at[-1]) != NULL) {
			const char *host = at + strlen("host=") + (at[strlen("host=")] == '\'');
			return fp_bytes_between(host, host + strcspn(host, "; '"));
		}
	}
	return fp_bytes_of("");
}

static void pdo(const struct fp_probed_call *call)
{
	const char *dsn = (const char *)string_argument(call, 1).data;
	const struct fp_bytes prefix = fp_bytes_between(dsn, dsn + strcspn(dsn, ":"));
	char driver[sizeof(PDO_DRIVERS)] = "pdo";

	if (fp_word_is_listed(PDO_DRIVERS, prefix)) {
		snprintf(driver, sizeof(driver), "%.*s", (int)prefix.size, dsn);
	}
	fp_spans_record_connect(call, driver, host_setting(dsn));
}

static void postgresql(const struct fp_probed_call *call)
{
	const struct fp_bytes settings = string_argument(call, 1);
	const char *text = (const char *)settings.data;
	const bool is_url = strncmp(text, "postgres", strlen("postgres")) == 0;

	if (Z_TYPE_P(call->result) == IS_OBJECT) {
		call->worker->drivers.default_postgresql = Z_OBJ_HANDLE_P(call->result);
	}
	fp_spans_record_connect(call, "pgsql", is_url ? settings : host_setting(text));
}

static void amqp(const struct fp_probed_call *call)
{
	const zval *host = fp_peek_property(&call->frame->This, "host");

	fp_spans_record_connect(call, "amqp", fp_spans_bytes(fp_peek_string(host)));
}

/* `new mysqli()` does not connect. */
static bool has_arguments(const zend_execute_data *frame)
{
	return ZEND_CALL_NUM_ARGS(frame) > 0;
}

#define HOST(function, driver, number)                                                             \
	{                                                                                          \
		.name = (function), .notice = to_host, .text = (driver), .argument = (number),     \
		.sees_start = true                                                                 \
	}

void fp_spans_install_connect(void)
{
	static const struct fp_probe probes[] = {
		{.name = "pdo::__construct", .notice = pdo, .sees_start = true},
		{.name = "pdo::connect", .notice = pdo, .sees_start = true},
		{.name = "pg_connect", .notice = postgresql, .sees_start = true},
		{.name = "pg_pconnect", .notice = postgresql, .sees_start = true},
		{.name = "mysqli::__construct",
	         .notice = to_host,
	         .applies = has_arguments,
	         .text = "mysql",
	         .argument = 1},
		HOST("mysqli::connect", "mysql", 1),
		HOST("mysqli::real_connect", "mysql", 1),
		HOST("mysqli_connect", "mysql", 1),
		HOST("mysqli_real_connect", "mysql", 2),
		HOST("sqlite3::__construct", "sqlite", 0),
		HOST("sqlite3::open", "sqlite", 0),
		HOST("redis::connect", "redis", 1),
		HOST("redis::pconnect", "redis", 1),
		HOST("redis::open", "redis", 1),
		HOST("redis::popen", "redis", 1),
		HOST("rediscluster::__construct", "redis", 0),
		{.name = "amqpconnection::connect", .notice = amqp},
		{.name = "amqpconnection::pconnect", .notice = amqp},
		{.name = "amqpconnection::reconnect", .notice = amqp},
		{.name = "amqpconnection::preconnect", .notice = amqp},
	};

	fp_spans_wrap(probes, FP_COUNT_OF(probes));
}
