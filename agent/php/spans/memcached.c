/* Spans for the Memcached extension: the command, and no key. */
#include "agent/php/spans/spans.h"

static void record(const struct fp_probed_call *call, bool is_repeatable)
{
	if (fp_spans_are_recorded(call->worker)) {
		fp_spans_record_call(call,
		                     (struct fp_span_run){.kind = FP_SPAN_MEMCACHED,
		                                          .text = fp_bytes_of(call->probe->text),
		                                          .is_repeatable = is_repeatable});
	}
}

/* A command that has a form for many keys. */
static void single(const struct fp_probed_call *call)
{
	record(call, true);
}

static void other(const struct fp_probed_call *call)
{
	record(call, false);
}

#define METHOD(method, handler, command)                                                           \
	{                                                                                          \
		.name = "memcached::" method, .notice = (handler), .text = (command)               \
	}
#define KEYED(method, handler, command)                                                            \
	METHOD(method, handler, command), METHOD(method "bykey", handler, command)

void fp_spans_install_memcached(void)
{
	static const struct fp_probe probes[] = {
		KEYED("get", single, "get"),
		KEYED("set", single, "set"),
		KEYED("delete", single, "delete"),
		KEYED("getmulti", other, "getMulti"),
		KEYED("setmulti", other, "setMulti"),
		KEYED("deletemulti", other, "deleteMulti"),
		KEYED("getdelayed", other, "getDelayed"),
		KEYED("add", other, "add"),
		KEYED("replace", other, "replace"),
		KEYED("append", other, "append"),
		KEYED("prepend", other, "prepend"),
		KEYED("cas", other, "cas"),
		KEYED("touch", other, "touch"),
		KEYED("increment", other, "increment"),
		KEYED("decrement", other, "decrement"),
		METHOD("flush", other, "flush"),
		METHOD("getstats", other, "getStats"),
		METHOD("getversion", other, "getVersion"),
		METHOD("getallkeys", other, "getAllKeys"),
	};

	fp_spans_wrap(probes, FP_COUNT_OF(probes));
}
