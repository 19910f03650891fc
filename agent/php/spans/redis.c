/* Spans for phpredis. Each of its methods is named after its command, but for a few. */
#include "agent/php/spans/spans.h"

#include "agent/php/vocabulary.h"

#define LONGEST_COMMAND 32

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

static void record(const struct fp_probed_call *call, const char *name, size_t size)
{
	uint8_t command[LONGEST_COMMAND];

	if (!fp_spans_are_recorded(call->worker)) {
		return;
	}
	size = FP_MIN(size, sizeof(command));
	for (size_t i = 0; i < size; i++) {
		command[i] = zend_toupper_ascii(name[i]);
	}
	/* In a pipeline or a transaction, a command only returns the connection. */
	const struct fp_span_run run = {
		.kind = FP_SPAN_REDIS,
		.text = {command, size},
		.is_batched = Z_TYPE_P(call->result) == IS_OBJECT &&
	                      Z_OBJ_P(call->result) == fp_spans_subject(call),
	};
	fp_spans_record_call(call, run);
}

static void method(const struct fp_probed_call *call)
{
	const zend_string *name = call->frame->func->common.function_name;

	record(call, ZSTR_VAL(name), ZSTR_LEN(name));
}

/* Anything but one word of the application's, such as JSON.GET, may hold a key or a value. */
static void raw_command(const struct fp_probed_call *call)
{
	struct fp_bytes name = fp_spans_string(call, 1);
	const char *letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ._";

	if (name.size > 0 && strspn((const char *)name.data, letters) == name.size &&
	    fp_vocabulary_has_whole(fp_vocabulary_of(call->worker), name)) {
		record(call, (const char *)name.data, name.size);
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
	static const struct fp_probe probe = {.notice = method};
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
	static const struct fp_probe raw = {.name = "redis::rawcommand", .notice = raw_command};

	fp_spans_wrap(&raw, 1);
	wrap_class("redis");
	wrap_class("rediscluster");
}
