/* Spans for the AMQP extension: the protocol's method, and the queue or exchange. */
#include "agent/php/spans/spans.h"

#include "agent/core/path.h"
#include "agent/php/peek.h"
#include "agent/php/vocabulary.h"

struct fp_span_ref fp_spans_record_amqp(const struct fp_probed_call *call, const char *method,
                                        struct fp_bytes name)
{
	uint8_t memory[FP_SPAN_NAME_BYTES];
	struct fp_buffer text = fp_buffer_fixed(memory, sizeof(memory));

	fp_write_text(&text, method);
	if (name.size > 0) {
		fp_write_u8(&text, ' ');
		/* As a whole: the server makes random names for temporary queues. */
		fp_path_write_template(&text, name, fp_vocabulary_of(call->worker));
	}
	return fp_spans_record_call(
		call, (struct fp_span_run){.kind = FP_SPAN_AMQP, .text = {memory, text.size}});
}

static void named(const struct fp_probed_call *call)
{
	const zval *name = fp_peek_property(&call->frame->This, "name");

	if (fp_spans_are_recorded(call->worker)) {
		fp_spans_record_amqp(call, call->probe->text, fp_spans_bytes(fp_peek_string(name)));
	}
}

static void unnamed(const struct fp_probed_call *call)
{
	if (fp_spans_are_recorded(call->worker)) {
		fp_spans_record_amqp(call, call->probe->text, fp_bytes_of(""));
	}
}

#define METHOD(method, handler, name_in_span)                                                      \
	{                                                                                          \
		.name = "amqp" method, .notice = (handler), .text = (name_in_span)                 \
	}

void fp_spans_install_amqp(void)
{
	/* Not consume(), which waits for work and runs it. */
	static const struct fp_probe probes[] = {
		METHOD("channel::__construct", unnamed, "channel.open"),
		METHOD("channel::qos", unnamed, "basic.qos"),
		METHOD("channel::committransaction", unnamed, "tx.commit"),
		METHOD("channel::waitforconfirm", unnamed, "confirm"),
		METHOD("exchange::publish", named, "basic.publish"),
		METHOD("exchange::declare", named, "exchange.declare"),
		METHOD("exchange::declareexchange", named, "exchange.declare"),
		METHOD("exchange::delete", named, "exchange.delete"),
		METHOD("queue::declare", named, "queue.declare"),
		METHOD("queue::declarequeue", named, "queue.declare"),
		METHOD("queue::bind", named, "queue.bind"),
		METHOD("queue::unbind", named, "queue.unbind"),
		METHOD("queue::purge", named, "queue.purge"),
		METHOD("queue::delete", named, "queue.delete"),
		METHOD("queue::get", named, "basic.get"),
		METHOD("queue::ack", unnamed, "basic.ack"),
		METHOD("queue::nack", unnamed, "basic.nack"),
		METHOD("queue::reject", unnamed, "basic.reject"),
	};

	fp_spans_wrap(probes, FP_COUNT_OF(probes));
}
