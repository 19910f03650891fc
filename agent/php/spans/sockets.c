/*
 * Spans for Predis and php-amqplib, which are written in PHP. Hooking their methods would slow
 * every call of every request, so their calls of the stream functions are watched instead: a write
 * begins a run for each command in it, and the reads that follow add their time to the last.
 */
#include "agent/php/spans/spans.h"

#include "agent/php/peek.h"

#define PREDIS "Predis\\"
#define AMQPLIB "PhpAmqpLib\\"
#define AMQP_METHOD_FRAME 1
#define AMQP_HEADER_BYTES 7 /* a frame's type, channel and size */
#define AMQP_NAME_OFFSET 6  /* after its class, its method and two reserved bytes */

static const struct amqp_method {
	uint8_t class, method;
	bool has_name; /* its first field is a queue or an exchange */
	const char *text;
} amqp_methods[] = {
	{60, 40, true, "basic.publish"},    {60, 70, true, "basic.get"},
	{60, 80, false, "basic.ack"},       {60, 120, false, "basic.nack"},
	{60, 90, false, "basic.reject"},    {60, 10, false, "basic.qos"},
	{20, 10, false, "channel.open"},    {90, 20, false, "tx.commit"},
	{40, 10, true, "exchange.declare"}, {40, 20, true, "exchange.delete"},
	{50, 10, true, "queue.declare"},    {50, 20, true, "queue.bind"},
	{50, 50, true, "queue.unbind"},     {50, 30, true, "queue.purge"},
	{50, 40, true, "queue.delete"},
};

static inline bool is_in(const zend_execute_data *frame, const char *namespace)
{
	const zend_class_entry *class =
		frame != NULL && frame->func != NULL ? frame->func->common.scope : NULL;

	return class != NULL && ZSTR_LEN(class->name) > strlen(namespace) &&
	       memcmp(ZSTR_VAL(class->name), namespace, strlen(namespace)) == 0;
}

static bool is_from_predis(const zend_execute_data *frame)
{
	return is_in(frame->prev_execute_data, PREDIS "Connection\\");
}

static bool is_from_client(const zend_execute_data *frame)
{
	return is_from_predis(frame) || is_in(frame->prev_execute_data, AMQPLIB "Wire\\IO\\");
}

/* The call with which the application entered php-amqplib. */
static const zend_execute_data *amqplib_entry(const zend_execute_data *frame)
{
	const zend_execute_data *entry = frame;

	for (; frame != NULL && frame->func != NULL; frame = frame->prev_execute_data) {
		if (is_in(frame, AMQPLIB)) {
			entry = frame;
		} else if (frame->func->type != ZEND_INTERNAL_FUNCTION) {
			break;
		}
	}
	return entry;
}

static void begin(const struct fp_probed_call *call, struct fp_span_ref run)
{
	struct fp_drivers *drivers = &call->worker->drivers;

	if (is_from_predis(call->frame)) {
		drivers->predis.run = run;
	} else {
		const zend_execute_data *entry = amqplib_entry(call->frame);
		drivers->amqplib =
			(struct fp_open_run){.run = run, .frame = entry, .function = entry->func};
	}
}

static void add_time(const struct fp_probed_call *call)
{
	const struct fp_drivers *drivers = &call->worker->drivers;

	if (!fp_spans_are_recorded(call->worker)) {
		return;
	}
	if (is_from_predis(call->frame)) {
		fp_spans_extend(call->worker, &drivers->predis.run, call->start, call->end);
		return;
	}
	/* A read in a later call, such as wait(), is the wait for work. */
	const zend_execute_data *entry = amqplib_entry(call->frame);
	if (entry == drivers->amqplib.frame && entry->func == drivers->amqplib.function) {
		fp_spans_extend(call->worker, &drivers->amqplib.run, call->start, call->end);
	}
}

static void notice_connect(const struct fp_probed_call *call)
{
	const struct fp_bytes address =
		fp_spans_bytes(fp_peek_string(fp_peek_argument(call->frame, 1)));

	begin(call, fp_spans_record_connect(call, is_from_predis(call->frame) ? "redis" : "amqp",
	                                    address));
}

static struct fp_bytes read_bytes(struct fp_reader *reader, size_t size)
{
	const uint8_t *data = fp_read(reader, size);

	return reader->failed ? fp_bytes_of("") : (struct fp_bytes){data, size};
}

/* Reads `*3\r\n` or `$5\r\n`. */
static size_t read_length(struct fp_reader *reader, uint8_t type)
{
	size_t length = 0;
	const bool has_type = fp_read_u8(reader) == type;
	uint8_t c;

	while (fp_is_digit(c = fp_read_u8(reader))) {
		length = length * 10 + (c - '0');
	}
	if (!has_type || c != '\r' || fp_read_u8(reader) != '\n') {
		fp_read_fail(reader);
	}
	return length;
}

/* Returns the command's name. */
static struct fp_bytes read_redis_command(struct fp_reader *reader)
{
	struct fp_bytes name = {0};

	for (size_t i = 0, count = read_length(reader, '*'); i < count && !reader->failed; i++) {
		const struct fp_bytes argument = read_bytes(reader, read_length(reader, '$'));
		name = i == 0 ? argument : name;
		read_bytes(reader, strlen("\r\n"));
	}
	return name;
}

static bool is_in_predis_batch(const zend_execute_data *frame)
{
	for (frame = frame->prev_execute_data; is_in(frame, PREDIS);
	     frame = frame->prev_execute_data) {
		if (is_in(frame, PREDIS "Pipeline\\") || is_in(frame, PREDIS "Transaction\\")) {
			return true;
		}
	}
	return false;
}

/* These two return whether the data begins any run. `call` has its time only for the first. */
static bool write_redis(struct fp_probed_call call, struct fp_bytes data)
{
	struct fp_reader reader = {.at = data.data, .left = data.size};
	const bool is_batched = is_in_predis_batch(call.frame);
	uint8_t memory[FP_SPAN_NAME_BYTES];
	bool found = false;

	while (reader.left > 0) {
		const struct fp_bytes name = read_redis_command(&reader);
		if (reader.failed || name.size == 0) {
			break;
		}
		const bool is_own = fp_spans_is_own_redis_command(call.worker, name);
		begin(&call,
		      fp_spans_record_call(&call, fp_spans_describe_redis(
							  is_own ? name : fp_bytes_of("RAWCOMMAND"),
							  is_batched, memory)));
		call.start = call.end;
		found = true;
	}
	return found;
}

static const struct amqp_method *find_amqp_method(struct fp_bytes payload)
{
	for (size_t i = 0; payload.size >= 4 && i < FP_COUNT_OF(amqp_methods); i++) {
		if (payload.data[1] == amqp_methods[i].class &&
		    payload.data[3] == amqp_methods[i].method) {
			return &amqp_methods[i];
		}
	}
	return NULL;
}

static bool write_amqp(struct fp_probed_call call, struct fp_bytes chunk)
{
	/* StreamIO::write() hands its argument on in chunks. */
	const struct fp_bytes data =
		fp_spans_bytes(fp_peek_string(fp_peek_argument(call.frame->prev_execute_data, 1)));
	struct fp_reader reader = {.at = data.data, .left = data.size};
	bool found = false;

	if (chunk.size > data.size || memcmp(chunk.data, data.data, chunk.size) != 0) {
		return false;
	}
	while (reader.left > AMQP_HEADER_BYTES && !reader.failed) {
		const bool is_method = *read_bytes(&reader, 3).data == AMQP_METHOD_FRAME;
		const struct fp_bytes payload =
			read_bytes(&reader, __builtin_bswap32(fp_read_u32(&reader)));
		const struct amqp_method *method = is_method ? find_amqp_method(payload) : NULL;
		fp_read_u8(&reader);
		if (method != NULL) {
			struct fp_reader fields = {.at = payload.data, .left = payload.size};
			read_bytes(&fields, AMQP_NAME_OFFSET);
			const struct fp_bytes name =
				read_bytes(&fields, method->has_name ? fp_read_u8(&fields) : 0);
			begin(&call, fp_spans_record_amqp(&call, method->text, name));
			call.start = call.end;
			found = true;
		}
	}
	return found;
}

static void notice_write(const struct fp_probed_call *call)
{
	const struct fp_bytes data =
		fp_spans_bytes(fp_peek_string(fp_peek_argument(call->frame, 2)));
	const bool has_written = Z_TYPE_P(call->result) == IS_LONG && Z_LVAL_P(call->result) > 0;

	if (fp_spans_are_recorded(call->worker) &&
	    !(has_written &&
	      (is_from_predis(call->frame) ? write_redis : write_amqp)(*call, data))) {
		add_time(call);
	}
}

void fp_spans_install_sockets(void)
{
	static const struct fp_probe probes[] = {
		{.name = "stream_socket_client",
	         .notice = notice_connect,
	         .applies = is_from_client},
		{.name = "fwrite", .notice = notice_write, .applies = is_from_client},
		{.name = "fread", .notice = add_time, .applies = is_from_client},
		{.name = "fgets", .notice = add_time, .applies = is_from_client},
		{.name = "stream_select", .notice = add_time, .applies = is_from_client},
	};

	fp_spans_wrap(probes, FP_COUNT_OF(probes));
}
