/* Spans for phpredis. Each of its methods is named after its command, but for a few. */
#include "agent/php/spans/spans.h"

#include "agent/php/vocabulary.h"

/* Besides those that begin with an underscore. */
static const char *const not_commands[] = {
	"clearlasterror",
	"cleartransferredbytes",
	"close",
	"connect",
	"getauth",
	"getdbnum",
	"gethost",
	"getlasterror",
	"getmode",
	"getoption",
	"getpersistentid",
	"getport",
	"getreadtimeout",
	"gettimeout",
	"gettransferredbytes",
	"isconnected",
	"open",
	"pconnect",
	"pipeline",
	"popen",
	"servername",
	"serverversion",
	"setoption",
};

/* These page, wait or control the connection. */
static bool is_repeatable(struct fp_bytes command)
{
	static const char others[] =
		" SCAN HSCAN SSCAN ZSCAN XREAD XREADGROUP BLPOP BRPOP BLMOVE BLMPOP "
		"BRPOPLPUSH BZPOPMIN BZPOPMAX BZMPOP MULTI EXEC DISCARD WATCH UNWATCH "
		"SELECT AUTH HELLO CLIENT PING ";

	return !fp_word_is_listed(others, command);
}

struct fp_span_run fp_spans_describe_redis(struct fp_bytes name, bool is_batched,
                                           uint8_t memory[FP_SPAN_NAME_BYTES])
{
	const struct fp_bytes command = {memory, FP_MIN(name.size, FP_SPAN_NAME_BYTES)};

	for (size_t i = 0; i < command.size; i++) {
		memory[i] = zend_toupper_ascii(name.data[i]);
	}
	return (struct fp_span_run){.kind = FP_SPAN_REDIS,
	                            .text = command,
	                            .is_repeatable = !is_batched && is_repeatable(command)};
}

static void record(const struct fp_probed_call *call, struct fp_bytes name)
{
	uint8_t memory[FP_SPAN_NAME_BYTES];
	/* In a pipeline or a transaction, a command only returns the connection. */
	const bool is_batched = Z_TYPE_P(call->result) == IS_OBJECT &&
	                        Z_OBJ_P(call->result) == fp_spans_subject(call);

	if (fp_spans_are_recorded(call->worker)) {
		fp_spans_record_call(call, fp_spans_describe_redis(name, is_batched, memory));
	}
}

static void method(const struct fp_probed_call *call)
{
	record(call, fp_spans_bytes(call->frame->func->common.function_name));
}

bool fp_spans_is_own_redis_command(struct fp_worker *worker, struct fp_bytes name)
{
	for (size_t i = 0; i < name.size; i++) {
		const uint8_t c = name.data[i];
		if (c >= 0x80 || (!fp_is_letter(c) && c != '.' && c != '_')) {
			return false;
		}
	}
	return name.size > 0 && fp_vocabulary_has_whole(fp_vocabulary_of(worker), name);
}

static void raw_command(const struct fp_probed_call *call)
{
	const struct fp_bytes name = fp_spans_string(call, 1);

	if (fp_spans_is_own_redis_command(call->worker, name)) {
		record(call, name);
	} else {
		method(call);
	}
}

static bool is_command(const zend_string *method_name)
{
	for (size_t i = 0; i < FP_COUNT_OF(not_commands); i++) {
		if (strcmp(ZSTR_VAL(method_name), not_commands[i]) == 0) {
			return false;
		}
	}
	return *ZSTR_VAL(method_name) != '_';
}

static void wrap_class(const char *class_name)
{
	static const struct fp_probe probe = {.notice = method, .sees_start = true};
	zend_class_entry *class =
		zend_hash_str_find_ptr(CG(class_table), class_name, strlen(class_name));
	const zend_string *name;
	zend_function *function;

	if (class == NULL) {
		return;
	}
	ZEND_HASH_FOREACH_STR_KEY_PTR(&class->function_table, name, function)
	{
		if (name != NULL && is_command(name)) {
			fp_spans_wrap_function(function, &probe);
		}
	}
	ZEND_HASH_FOREACH_END();
}

void fp_spans_install_redis(void)
{
	/* Not a cluster's, whose first argument is a key. */
	static const struct fp_probe raw = {
		.name = "redis::rawcommand", .notice = raw_command, .sees_start = true};

	fp_spans_wrap(&raw, 1);
	wrap_class("redis");
	wrap_class("rediscluster");
}
