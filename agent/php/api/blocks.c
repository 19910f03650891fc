#include "agent/php/api/blocks.h"

#include <Zend/zend_smart_str.h>

#include "agent/core/blocks.h"
#include "agent/php/hooks/stack.h"
#include "agent/php/spans/spans.h"
#include "proto/text.h"

#define LONGEST_SHOWN_NAME 200
#define LONGEST_NUMBER 32
#define LINE_BYTES 8192

struct object {
	struct fp_blocks *blocks; /* NULL until it is constructed; outside PHP's heap */
	enum fp_block_unit unit;
	zend_resource *output;
	uint64_t period;
	uint32_t columns; /* of the last header, the time included */
	zend_object std;
};

static zend_object_handlers handlers;

/* Of the blocks that this request began. It saves looking through every object when it is 0. */
ZEND_TLS uint64_t open_count;

static struct object *object_of(zend_object *std)
{
	return (struct object *)((char *)std - offsetof(struct object, std));
}

static zend_object *create(zend_class_entry *class)
{
	struct object *self = zend_object_alloc(sizeof(*self), class);

	zend_object_std_init(&self->std, class);
	self->std.handlers = &handlers;
	return &self->std;
}

static void write_name(struct fp_buffer *out, const struct fp_block *block)
{
	fp_text_write_printable(out, (const char *)block->name.data, block->name.size,
	                        LONGEST_SHOWN_NAME);
}

/* `call` is the end() that closed it, or NULL: the stack may then be in no state to be read. */
static void record_span(const struct fp_block *block, struct fp_stamp end,
                        const zend_execute_data *call)
{
	struct fp_worker *worker = fp_worker();
	uint8_t memory[LONGEST_SHOWN_NAME + 1];
	struct fp_buffer text = fp_buffer_fixed(memory, sizeof(memory));

	/* One that began before this job is no part of it. */
	if (block->start.monotonic_ns < worker->request.start_ns) {
		return;
	}
	open_count -= open_count > 0;
	if (!fp_spans_are_recorded(worker)) {
		return;
	}
	write_name(&text, block);
	struct fp_span_run run = {
		.kind = FP_SPAN_BLOCK,
		.is_repeatable = true,
		.text = {memory, text.size},
		.node = call != NULL ? fp_stack_locate(worker, call) : 0,
		.wall_ns = end.monotonic_ns - block->start.monotonic_ns,
	};
	uint8_t lines[FP_SPAN_LINES_BYTES];
	run.lines = fp_lines_of_span(&worker->recorder, call, lines, sizeof(lines));
	fp_spans_record(worker, &run, block->start.ticks, end.ticks);
}

static void record_open(const struct fp_blocks *blocks)
{
	for (uint32_t i = 0; blocks != NULL && open_count > 0 && i < blocks->count; i++) {
		if (blocks->all[i].depth > 0) {
			record_span(&blocks->all[i], fp_clock_stamp(), NULL);
		}
	}
}

void fp_blocks_record_open(void)
{
	const zend_objects_store *store = &EG(objects_store);

	for (uint32_t handle = 1; open_count > 0 && handle < store->top; handle++) {
		zend_object *std = store->object_buckets[handle];

		if (IS_OBJ_VALID(std) && std->handlers == &handlers) {
			record_open(object_of(std)->blocks);
		}
	}
	open_count = 0;
}

static void destroy(zend_object *std)
{
	struct object *self = object_of(std);

	record_open(self->blocks);
	for (uint32_t i = 0; self->blocks != NULL && i < self->blocks->count; i++) {
		const uint8_t *name = self->blocks->all[i].name.data;
		zend_string_release((zend_string *)(name - offsetof(zend_string, val)));
	}
	fp_blocks_destroy(self->blocks);
	self->blocks = NULL;
	if (self->output != NULL) {
		zend_list_delete(self->output);
	}
	zend_object_std_dtor(std);
}

void fp_blocks_register(zend_class_entry *class)
{
	handlers = std_object_handlers;
	handlers.offset = offsetof(struct object, std);
	handlers.free_obj = destroy;
	handlers.clone_obj = NULL;
	class->create_object = create;
}

/* Each of these three throws if it fails. */

static struct object *constructed(const zval *object)
{
	struct object *self = object_of(Z_OBJ_P(object));

	if (self->blocks == NULL) {
		zend_throw_error(NULL, "Profiler\\Blocks has not been constructed");
		return NULL;
	}
	return self;
}

/* Leaves `unit` as it is if `name` is NULL. */
static bool parse_unit(const zend_string *name, uint32_t argument, enum fp_block_unit *unit)
{
	for (int i = 0; name != NULL && i < FP_BLOCK_UNIT_COUNT; i++) {
		if (zend_string_equals_cstr(name, fp_block_unit_names[i],
		                            strlen(fp_block_unit_names[i]))) {
			*unit = i;
			return true;
		}
	}
	if (name != NULL) {
		zend_argument_value_error(argument, "must be \"s\", \"ms\", \"us\" or \"percent\"");
	}
	return name == NULL;
}

static struct fp_block *find_block(const zval *object, zend_string *name, bool may_add)
{
	const struct fp_bytes text = {(const uint8_t *)ZSTR_VAL(name), ZSTR_LEN(name)};
	const struct object *self = constructed(object);

	if (self == NULL) {
		return NULL;
	}
	struct fp_block *block = fp_blocks_find(self->blocks, text);
	if (block != NULL) {
		return block;
	}
	if (text.size == 0) {
		zend_argument_value_error(1, "must not be empty");
	} else if (!may_add) {
		zend_argument_value_error(1, "must be a block that has begun, and \"%s\" never has",
		                          ZSTR_VAL(name));
	} else if ((block = fp_blocks_add(self->blocks, text)) != NULL) {
		zend_string_addref(name);
	} else {
		zend_argument_value_error(1, "must be one of at most %d names", FP_MAX_BLOCKS);
	}
	return block;
}

ZEND_METHOD(Profiler_Blocks, __construct)
{
	struct object *self = object_of(Z_OBJ_P(ZEND_THIS));
	double smoothing = 0;
	zend_string *path = NULL;
	zend_long period = 1;
	zend_string *unit_name = NULL;
	enum fp_block_unit unit = FP_BLOCK_MS;

	if (zend_parse_parameters(ZEND_NUM_ARGS(), "|dP!lS", &smoothing, &path, &period,
	                          &unit_name) == FAILURE ||
	    !parse_unit(unit_name, 4, &unit)) {
		RETURN_THROWS();
	}
	if (self->blocks != NULL) {
		zend_throw_error(NULL, "Profiler\\Blocks has been constructed already");
	} else if (!isfinite(smoothing) || smoothing < 0) {
		zend_argument_value_error(1, "must be finite, and 0 or more");
	} else if (period < 1) {
		zend_argument_value_error(3, "must be 1 or more");
	} else if ((self->blocks = fp_blocks_create(smoothing, fp_clock_ns(CLOCK_MONOTONIC))) ==
	           NULL) {
		zend_throw_error(NULL, "Profiler\\Blocks: out of memory");
	} else {
		self->unit = unit;
		self->period = (uint64_t)period;
		const php_stream *stream =
			path != NULL
				? php_stream_open_wrapper(ZSTR_VAL(path), "a", REPORT_ERRORS, NULL)
				: NULL;
		self->output = stream != NULL ? stream->res : NULL;
	}
}

ZEND_METHOD(Profiler_Blocks, begin)
{
	zend_string *name;
	struct fp_block *block;

	if (zend_parse_parameters(ZEND_NUM_ARGS(), "S", &name) == SUCCESS &&
	    (block = find_block(ZEND_THIS, name, true)) != NULL) {
		open_count += block->depth == 0;
		fp_block_begin(block, fp_clock_stamp());
	}
}

ZEND_METHOD(Profiler_Blocks, end)
{
	const struct fp_stamp now = fp_clock_stamp();
	zend_string *name;
	struct fp_block *block;

	if (zend_parse_parameters(ZEND_NUM_ARGS(), "S", &name) == FAILURE ||
	    (block = find_block(ZEND_THIS, name, false)) == NULL) {
		RETURN_THROWS();
	}
	if (block->depth == 0) {
		zend_argument_value_error(1, "must be an open block, and \"%s\" has ended",
		                          ZSTR_VAL(name));
	} else if (fp_block_end(block, now.monotonic_ns)) {
		record_span(block, now, execute_data);
	}
}

/* A line is written whole if it fits, so that workers can share a file. */
static void flush_line(const struct object *self, struct fp_buffer *line, bool only_if_full)
{
	if (only_if_full && line->capacity - line->size > 2 * (size_t)LONGEST_SHOWN_NAME) {
		return;
	}
	/* PHP closes every stream as the request ends. */
	php_stream *stream = zend_fetch_resource(self->output, NULL, php_file_le_stream());
	if (stream != NULL) {
		php_stream_write(stream, (const char *)line->data, line->size);
	}
	fp_buffer_clear(line);
}

static void write_header(struct object *self, struct fp_buffer *line)
{
	fp_write_text(line, "# t(s)");
	for (self->columns = 1; self->columns <= self->blocks->count; self->columns++) {
		fp_write_u8(line, ' ');
		size_t at = line->size;
		for (write_name(line, &self->blocks->all[self->columns - 1]); at < line->size;
		     at++) {
			line->data[at] = line->data[at] == ' ' ? '_' : line->data[at];
		}
		fp_write_format(line, "(%s)", fp_block_unit_names[self->unit]);
		flush_line(self, line, true);
	}
	fp_write_u8(line, '\n');
}

static void write_number(struct fp_buffer *line, const char *before, double value)
{
	char text[LONGEST_NUMBER];

	/* PHP's own %F, which does not follow the script's locale. */
	ap_php_snprintf(text, sizeof(text), "%s%.6F", before, value);
	fp_write_text(line, text);
}

static void write_row(struct object *self, uint64_t now_ns)
{
	const struct fp_blocks *blocks = self->blocks;
	uint8_t memory[LINE_BYTES];
	struct fp_buffer line = fp_buffer_fixed(memory, sizeof(memory));

	if (self->columns != blocks->count + 1) {
		write_header(self, &line);
	}
	write_number(&line, "", fp_blocks_elapsed(blocks, FP_BLOCK_S, now_ns));
	for (uint32_t i = 0; i + 1 < self->columns; i++) {
		write_number(&line, " ", fp_blocks_average(blocks, &blocks->all[i], self->unit));
		flush_line(self, &line, true);
	}
	fp_write_u8(&line, '\n');
	flush_line(self, &line, false);
}

ZEND_METHOD(Profiler_Blocks, endCycle)
{
	const uint64_t now_ns = fp_clock_ns(CLOCK_MONOTONIC);
	struct object *self;

	ZEND_PARSE_PARAMETERS_NONE();
	if ((self = constructed(ZEND_THIS)) == NULL) {
		RETURN_THROWS();
	}
	fp_blocks_end_cycle(self->blocks, now_ns);
	if (self->output != NULL && self->blocks->cycles % self->period == 0) {
		write_row(self, now_ns);
	}
}

static void return_time(INTERNAL_FUNCTION_PARAMETERS, bool is_total)
{
	const struct object *self = object_of(Z_OBJ_P(ZEND_THIS));
	enum fp_block_unit unit = self->unit;
	zend_string *name;
	zend_string *unit_name = NULL;
	const struct fp_block *block;

	if (zend_parse_parameters(ZEND_NUM_ARGS(), "S|S!", &name, &unit_name) == FAILURE ||
	    (block = find_block(ZEND_THIS, name, false)) == NULL ||
	    !parse_unit(unit_name, 2, &unit)) {
		RETURN_THROWS();
	}
	RETURN_DOUBLE(
		is_total ? fp_blocks_total(self->blocks, block, unit, fp_clock_ns(CLOCK_MONOTONIC))
			 : fp_blocks_average(self->blocks, block, unit));
}

ZEND_METHOD(Profiler_Blocks, average)
{
	return_time(INTERNAL_FUNCTION_PARAM_PASSTHRU, false);
}

ZEND_METHOD(Profiler_Blocks, total)
{
	return_time(INTERNAL_FUNCTION_PARAM_PASSTHRU, true);
}

/* For a method whose one argument is a unit. NULL if it has thrown. */
static const struct fp_blocks *take_unit(zend_execute_data *execute_data, enum fp_block_unit *unit)
{
	zend_string *name = NULL;
	const struct object *self;

	if (zend_parse_parameters(ZEND_NUM_ARGS(), "|S!", &name) == FAILURE ||
	    (self = constructed(ZEND_THIS)) == NULL) {
		return NULL;
	}
	*unit = self->unit;
	return parse_unit(name, 1, unit) ? self->blocks : NULL;
}

ZEND_METHOD(Profiler_Blocks, elapsed)
{
	enum fp_block_unit unit;
	const struct fp_blocks *blocks = take_unit(execute_data, &unit);

	if (blocks != NULL) {
		RETURN_DOUBLE(fp_blocks_elapsed(blocks, unit, fp_clock_ns(CLOCK_MONOTONIC)));
	}
}

ZEND_METHOD(Profiler_Blocks, summary)
{
	const uint64_t now_ns = fp_clock_ns(CLOCK_MONOTONIC);
	enum fp_block_unit unit;
	const struct fp_blocks *blocks = take_unit(execute_data, &unit);
	smart_str table = {0};
	char total[LONGEST_NUMBER];
	char average[LONGEST_NUMBER];

	if (blocks == NULL) {
		RETURN_THROWS();
	}
	snprintf(total, sizeof(total), "total(%s)", fp_block_unit_names[unit]);
	snprintf(average, sizeof(average), "average(%s)", fp_block_unit_names[unit]);
	smart_str_append_printf(&table, "%16s %16s %10s  block\n", total, average, "runs");
	for (const struct fp_block *block = blocks->all; block < blocks->all + blocks->count;
	     block++) {
		uint8_t memory[LONGEST_SHOWN_NAME + 1];
		struct fp_buffer name = fp_buffer_fixed(memory, sizeof(memory));
		write_name(&name, block);
		smart_str_append_printf(&table, "%16.3F %16.3F %10" PRIu64 "  %s\n",
		                        fp_blocks_total(blocks, block, unit, now_ns),
		                        fp_blocks_average(blocks, block, unit), block->runs,
		                        fp_buffer_string(&name));
	}
	RETURN_STR(smart_str_extract(&table));
}
