/*
 * Spans for MongoDB: the command and the collection. The driver's objects have no properties, and
 * its own ways to show them can run the script's code, so their private structs are read.
 */
#include "agent/php/spans/spans.h"

#include "agent/core/identifiers.h"
#include "agent/php/peek.h"
#include "agent/php/vocabulary.h"
#include "proto/text.h"

#define BSON_STRING 2
#define LONGEST_NAME (FP_SPAN_NAME_BYTES / 2 - 1)
#define LEAST_BATCH_WRITES 50
#define MERGEABLE_COMMANDS " find aggregate count distinct insert update delete "

/* How those structs begin, from version 1.2 of the driver to 2.5. */
struct command {
	const void *document;
};
struct query {
	const void *filter, *options;
};
struct bulk_write {
	const void *operation;
	size_t write_count;
};

static const uint8_t *(*bson_get_data)(const void *document);

static const void *second_argument(const struct fp_probed_call *call)
{
	const zval *object = fp_peek_argument(call->frame, 2);

	return fp_peek_is(object, IS_OBJECT) ? fp_spans_private(Z_OBJ_P(object)) : NULL;
}

/* The document's fields, which end in a NUL; empty if they can't be had. */
static struct fp_bytes fields_of(const void *document)
{
	if (document == NULL || bson_get_data == NULL) {
		return fp_bytes_of("");
	}
	const uint8_t *data = bson_get_data(document);
	struct fp_reader header = {.at = data, .left = sizeof(uint32_t)};
	return fp_bytes_between(data + sizeof(uint32_t), data + fp_read_u32(&header));
}

static void write_name(struct fp_worker *worker, struct fp_buffer *out, struct fp_bytes name)
{
	if (name.size <= LONGEST_NAME && fp_text_is_printable((const char *)name.data, name.size)) {
		out->size +=
			fp_identifiers_mask(out->data + out->size, name, fp_vocabulary_of(worker));
	} else {
		fp_write_u8(out, '?');
	}
}

static void record(const struct fp_probed_call *call, struct fp_bytes command,
                   struct fp_bytes collection, bool is_repeatable)
{
	uint8_t memory[FP_SPAN_NAME_BYTES];
	struct fp_buffer text = fp_buffer_fixed(memory, sizeof(memory));

	if (!fp_spans_are_recorded(call->worker)) {
		return;
	}
	if (command.size > 0) {
		write_name(call->worker, &text, command);
	} else {
		fp_write_text(&text, call->probe->text);
	}
	if (collection.size > 0) {
		fp_write_u8(&text, ' ');
		write_name(call->worker, &text, collection);
	}
	fp_spans_record_call(call, (struct fp_span_run){.kind = FP_SPAN_MONGODB,
	                                                .text = {memory, text.size},
	                                                .is_repeatable = is_repeatable});
}

/* The first argument is `database.collection`. */
static void record_on_namespace(const struct fp_probed_call *call, bool is_repeatable)
{
	const zend_string *namespace = fp_peek_string(fp_peek_argument(call->frame, 1));
	const char *dot = namespace != NULL ? strchr(ZSTR_VAL(namespace), '.') : NULL;

	record(call, fp_bytes_of(""), fp_bytes_of(dot != NULL ? dot + 1 : ""), is_repeatable);
}

static void query(const struct fp_probed_call *call)
{
	const struct query *query = second_argument(call);
	const struct fp_bytes options = fields_of(query != NULL ? query->options : NULL);
	/* The driver writes `skip` as a 64-bit number. Its first four bytes tell if it is 0. */
	static const char skip[] = "\x12skip";
	const uint8_t *found = memmem(options.data, options.size, skip, sizeof(skip));
	const bool is_later_page = found != NULL &&
	                           found + sizeof(skip) + 4 <= options.data + options.size &&
	                           memcmp(found + sizeof(skip), "\0\0\0", 4) != 0;

	record_on_namespace(call, !is_later_page);
}

static void bulk_write(const struct fp_probed_call *call)
{
	const struct bulk_write *writes = second_argument(call);

	record_on_namespace(call, writes != NULL && writes->write_count < LEAST_BATCH_WRITES);
}

/* The first field's name is the command, and if its value is a string, that is the collection. */
static void command(const struct fp_probed_call *call)
{
	const struct command *command = second_argument(call);
	const struct fp_bytes fields = fields_of(command != NULL ? command->document : NULL);
	const struct fp_bytes name =
		fp_bytes_of(fields.size > 1 ? (const char *)fields.data + 1 : "");
	const char *collection = "";

	if (fields.size > 1 && *fields.data == BSON_STRING) {
		collection = (const char *)name.data + name.size + 1 + sizeof(uint32_t);
	}
	record(call, name, fp_bytes_of(collection), fp_word_is_listed(MERGEABLE_COMMANDS, name));
}

#define METHOD(method, handler, name_in_span)                                                      \
	{.name = "mongodb\\driver\\manager::" method,                                              \
	 .notice = (handler),                                                                      \
	 .text = (name_in_span)},                                                                  \
	{                                                                                          \
		.name = "mongodb\\driver\\server::" method, .notice = (handler),                   \
		.text = (name_in_span)                                                             \
	}

static void bulk_write_command(const struct fp_probed_call *call)
{
	record(call, fp_bytes_of(""), fp_bytes_of(""), false);
}

void fp_spans_install_mongodb(void)
{
	static const struct fp_probe probes[] = {
		METHOD("executequery", query, "find"),
		METHOD("executebulkwrite", bulk_write, "bulkWrite"),
		METHOD("executebulkwritecommand", bulk_write_command, "bulkWrite"),
		METHOD("executecommand", command, "command"),
		METHOD("executereadcommand", command, "command"),
		METHOD("executewritecommand", command, "command"),
		METHOD("executereadwritecommand", command, "command"),
	};

	bson_get_data =
		(const uint8_t *(*)(const void *))fp_spans_find_symbol("mongodb", "bson_get_data");
	fp_spans_wrap(probes, FP_COUNT_OF(probes));
}
