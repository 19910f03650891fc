#include "agent/php/running/stack_reader.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <xxhash.h>

#include "agent/php/hooks/copies.h"
#include "agent/php/hooks/delegates.h"
#include "agent/php/hooks/names.h"
#include "agent/ship/process.h"
#include "proto/stack.h"
#include "proto/text.h"

#define MOST_CALLS 512 /* shown or not */
#define LITERALS_AT_ONCE 64
#define MOST_LITERALS 16384
#define ROOT_FRAMES_BYTES 64

union string_copy {
	zend_string string;
	char memory[sizeof(zend_string) + FP_MAX_TEXT_BYTES];
};

/* Copies of all that a function's name is made of, which point to each other. */
struct function_copy {
	zend_function function;
	zend_class_entry scope;
	union string_copy name, file, scope_name, scope_file;
};

struct reader {
	struct fp_namer namer; /* first, so that fetch_for_namer() finds the reader */
	int pipe[2];
	struct function_copy *copy; /* of two; NULL on PHP's own thread, which reads in place */
	struct fp_stack_reading *reading;
	bool failed;
};

/* The write is a raw system call, since a sanitizer's wrapper would object to a stale address. */
static void fetch(struct reader *reader, void *to, const void *from, size_t size)
{
	if (reader->copy == NULL) {
		memcpy(to, from, size);
		return;
	}
	for (size_t done = 0; done < size && !reader->failed;) {
		long piece = (long)FP_MIN(size - done, PIPE_BUF);
		reader->failed = syscall(SYS_write, reader->pipe[1], (uintptr_t)from + done,
		                         piece) != piece ||
		                 read(reader->pipe[0], (char *)to + done, (size_t)piece) != piece;
		done += (size_t)piece;
	}
	if (reader->failed) {
		memset(to, 0, size);
	}
}

static void fetch_for_namer(struct fp_namer *namer, void *to, const void *from, size_t size)
{
	fetch((struct reader *)namer, to, from, size);
}

static zend_string *fetch_string(struct reader *reader, union string_copy *to,
                                 const zend_string *from)
{
	const size_t head = offsetof(zend_string, val);

	fetch(reader, to, from, head);
	reader->failed |= GC_TYPE(&to->string) != IS_STRING;
	to->string.len = reader->failed ? 0 : FP_MIN(to->string.len, FP_MAX_TEXT_BYTES);
	fetch(reader, to->memory + head, (const void *)((uintptr_t)from + head), to->string.len);
	to->memory[head + to->string.len] = '\0';
	return &to->string;
}

static zend_class_entry *fetch_scope(struct reader *reader, const zend_class_entry *from)
{
	struct function_copy *copy = reader->copy;
	zend_class_entry *scope = &copy->scope;

	fetch(reader, scope, from, sizeof(*scope));
	reader->failed |= scope->type != ZEND_USER_CLASS && scope->type != ZEND_INTERNAL_CLASS;
	scope->name = fetch_string(reader, &copy->scope_name, scope->name);
	if (scope->type == ZEND_USER_CLASS) {
		scope->info.user.filename =
			fetch_string(reader, &copy->scope_file, scope->info.user.filename);
	}
	return scope;
}

/* Of the copy's pointers, only those that describe.h reads may be followed. */
static zend_function *fetch_function(struct reader *reader, zend_function *from)
{
	struct function_copy *copy = reader->copy;

	if (copy == NULL || from == NULL) {
		return from;
	}
	zend_function *function = &copy->function;
	fetch(reader, function, from, sizeof(function->internal_function));
	if (function->type != ZEND_INTERNAL_FUNCTION) {
		fetch(reader, function, from, sizeof(function->op_array));
		reader->failed |=
			function->type != ZEND_USER_FUNCTION && function->type != ZEND_EVAL_CODE;
	}
	/* A private copy of a closure no longer says that it is one. It keeps its own opcodes. */
	if (!reader->failed && fp_copies_original(function) != function) {
		fetch(reader, &function->common.fn_flags,
		      &fp_copies_original(function)->common.fn_flags, sizeof(uint32_t));
	}
	if (function->common.fn_flags & ZEND_ACC_CALL_VIA_TRAMPOLINE) {
		return function; /* which is not shown */
	}
	if (function->type != ZEND_INTERNAL_FUNCTION) {
		function->op_array.filename =
			fetch_string(reader, &copy->file, function->op_array.filename);
	}
	if (function->common.function_name != NULL) {
		function->common.function_name =
			fetch_string(reader, &copy->name, function->common.function_name);
	}
	if (function->common.scope != NULL) {
		function->common.scope = fetch_scope(reader, function->common.scope);
	}
	return function;
}

/* The JIT does not always keep `opline`. */
static uint32_t line_of(struct reader *reader, const zend_execute_data *call)
{
	const zend_op_array *code = &call->func->op_array;
	uint32_t line = 0;

	if (!ZEND_USER_CODE(code->type)) {
		return 0;
	}
	/* A call that is being unwound no longer points to its own code. */
	const zend_op *opline = reader->copy == NULL && call->opline == EG(exception_op)
	                                ? EG(opline_before_exception)
	                                : call->opline;
	uintptr_t offset = (uintptr_t)opline - (uintptr_t)code->opcodes;
	if (offset >= code->last * sizeof(zend_op)) {
		return code->line_start;
	}
	fetch(reader, &line, &opline->lineno, sizeof(line));
	return line;
}

const char *fp_stack_join_text(char memory[FP_MAX_TEXT_BYTES + 1], const struct fp_bytes *parts,
                               size_t count)
{
	struct fp_buffer text = fp_buffer_fixed(memory, FP_MAX_TEXT_BYTES + 1);

	fp_frames_write_text(&text, parts, count);
	return memory;
}

/* Frames are met from the innermost, so the stack grows down from the end of its memory. */
static bool prepend(struct fp_stack_reading *reading, const struct fp_frame *frame, size_t reserve)
{
	struct fp_buffer bytes =
		fp_buffer_fixed(reading->frame_memory, sizeof(reading->frame_memory));
	size_t room = FP_MAX_STACK_BYTES - reading->stack.size;

	fp_stack_write(&bytes, frame);
	if (bytes.failed || bytes.size + reserve > room) {
		return false;
	}
	reading->stack.data =
		memcpy(reading->stack_memory + room - bytes.size, bytes.data, bytes.size);
	reading->stack.size += bytes.size;
	return true;
}

bool fp_stack_add_caller(struct fp_stack_reading *reading, const struct fp_frame *frame)
{
	return prepend(reading, frame, ROOT_FRAMES_BYTES);
}

void fp_stack_add_root(struct fp_stack_reading *reading, bool is_cut)
{
	struct fp_frame root = {.name = FP_NAME_OVERFLOW, .file = "", .kind = FP_FRAME_ENGINE};

	if (is_cut) {
		prepend(reading, &root, 0);
	}
	root.name = FP_NAME_MAIN;
	prepend(reading, &root, 0);
}

struct fp_frame fp_stack_frame_of(struct fp_stack_reading *reading, struct fp_namer *namer,
                                  uint32_t line)
{
	const struct fp_frame_name *name = &reading->description.name;

	return (struct fp_frame){
		.name = fp_stack_join_text(reading->name, name->parts, name->part_count),
		.file = fp_stack_join_text(reading->file, &name->file, 1),
		.line = line > 0 ? fp_describe_line(namer, reading->description.line_map, line)
	                         : name->line,
		.kind = name->kind,
	};
}

/* The vocabulary is the PHP thread's. Another can only see that the caller's source has the text.
 */
static bool is_literal_of(struct reader *reader, const zend_execute_data *at,
                          const zend_string *text)
{
	zend_execute_data caller = {0};
	zval literals[LITERALS_AT_ONCE];

	if (at != NULL) {
		fetch(reader, &caller, at, sizeof(caller));
	}
	/* The callee's copy is still in use. */
	reader->copy++;
	const zend_function *function = fetch_function(reader, caller.func);
	reader->copy--;
	if (function == NULL || reader->failed || !ZEND_USER_CODE(function->type) ||
	    (function->common.fn_flags & ZEND_ACC_CALL_VIA_TRAMPOLINE) ||
	    strstr(ZSTR_VAL(function->op_array.filename), "eval()'d code") != NULL) {
		return false;
	}
	const size_t count = FP_MIN((size_t)function->op_array.last_literal, MOST_LITERALS);
	for (size_t i = 0; i < count && !reader->failed; i++) {
		if (i % LITERALS_AT_ONCE == 0) {
			fetch(reader, literals, function->op_array.literals + i,
			      FP_MIN(count - i, LITERALS_AT_ONCE) * sizeof(zval));
		}
		const zval *literal = &literals[i % LITERALS_AT_ONCE];
		if (Z_TYPE_P(literal) == IS_STRING && Z_STR_P(literal) == text) {
			return true;
		}
	}
	return false;
}

/* Adds the WordPress hook to the description of `call`, whose original is at `at`. */
static void describe_hook(struct reader *reader, const zend_execute_data *call,
                          const zend_execute_data *at)
{
	struct fp_description *description = &reader->reading->description;
	zval hook;

	fetch(reader, &hook, ZEND_CALL_ARG(at, 1), sizeof(hook));
	if (Z_TYPE(hook) != IS_STRING) {
		return;
	}
	if (reader->copy == NULL) {
		fp_describe_hook(&reader->namer, fp_php_bytes(Z_STR(hook)), description);
	} else if (is_literal_of(reader, call->prev_execute_data, Z_STR(hook))) {
		fp_describe_hook(
			&reader->namer,
			fp_namer_copy_string(&reader->namer, Z_STR(hook), &description->room),
			description);
	} else {
		fp_describe_hook(&reader->namer, fp_bytes_of("?"), description);
	}
}

static struct fp_frame describe(struct reader *reader, const zend_execute_data *call,
                                const zend_execute_data *at)
{
	const uint32_t line = line_of(reader, call);

	fp_describe_function(&reader->namer,
	                     reader->copy == NULL ? fp_copies_original(call->func) : call->func,
	                     &reader->reading->description);
	if (fp_marks_runs_hooks(call->func) && ZEND_CALL_NUM_ARGS(call) > 0) {
		describe_hook(reader, call, at);
	}
	return fp_stack_frame_of(reader->reading, &reader->namer, line);
}

static void read_span(struct reader *reader, const struct fp_driver_call *call, const uint8_t *text)
{
	struct fp_stack_reading *reading = reader->reading;
	size_t size = FP_MIN(call->size, FP_MAX_SPAN_TEXT_BYTES);

	if (size > 0 && call->kind < FP_SPAN_KIND_COUNT) {
		fetch(reader, reading->span, text, size);
		reading->span[fp_text_printable_prefix(reading->span, size)] = '\0';
		reading->span_kind = call->kind;
	}
}

/* Where a request's stack starts, and what a driver has left of its call. */
struct source {
	const void *top;
	const struct fp_driver_call *driver;
	const uint8_t *driver_text;
};

static struct source source_of(const struct fp_worker *worker, const void *top)
{
	return (struct source){top, &worker->drivers.call, worker->drivers.call_text};
}

static void read_stack(struct reader *reader, struct source source)
{
	struct fp_stack_reading *reading = reader->reading;
	struct fp_driver_call driver_call;
	struct fp_delegates delegates = {0};
	const zend_execute_data *at;

	reading->stack = (struct fp_bytes){0};
	reading->span_kind = 0;
	*reading->span = '\0';
	fetch(reader, &driver_call, source.driver, sizeof(driver_call));
	fetch(reader, (void *)&at, source.top, sizeof(void *));
	const zend_execute_data *next_in_chain = at;
	for (int calls = 0; at != NULL && calls < MOST_CALLS && !reader->failed; calls++) {
		zend_execute_data call;
		fetch(reader, &call, at, sizeof(call));
		if (at == next_in_chain) {
			next_in_chain = call.prev_execute_data;
			fp_delegates_find(&reader->namer, &call, &delegates);
		}
		call.func = fetch_function(reader, call.func);
		if (calls == 0 && at == driver_call.frame) {
			read_span(reader, &driver_call, source.driver_text);
		}
		if (!reader->failed && fp_names_is_shown(&call)) {
			struct fp_frame frame = describe(reader, &call, at);
			if (frame.kind == FP_FRAME_FILE && call.prev_execute_data == NULL) {
				frame.name = FP_NAME_MAIN;
				frame.kind = FP_FRAME_ENGINE;
				if (prepend(reading, &frame, 0)) {
					return;
				}
				break;
			}
			reader->failed |= *frame.name == '\0';
			if (!fp_stack_add_caller(reading, &frame)) {
				break;
			}
		}
		at = delegates.count > 0 ? delegates.calls[--delegates.count] : next_in_chain;
	}
	fp_stack_add_root(reading, at != NULL);
}

void fp_stack_read_from(struct fp_worker *worker, const zend_execute_data *call,
                        struct fp_stack_reading *reading)
{
	struct reader reader = {.namer = {&worker->root, worker}, .reading = reading};

	read_stack(&reader, source_of(worker, (const void *)&call));
}

void fp_stack_read_own(struct fp_worker *worker, struct fp_stack_reading *reading)
{
	fp_stack_read_from(worker, EG(current_execute_data), reading);
}

static uint64_t hash_of(const struct fp_stack_reading *reading)
{
	return XXH3_64bits_withSeed(reading->stack.data, reading->stack.size,
	                            XXH3_64bits(reading->span, strlen(reading->span)));
}

bool fp_stack_read_other(const struct fp_shown *shown, bool is_parked,
                         struct fp_stack_reading *reading)
{
	const struct fp_worker *worker = shown->worker;
	const struct source source =
		is_parked ? (struct source){(const void *)&shown->parked_call,
	                                    &shown->parked_driver, shown->parked_driver_text}
			  : source_of(worker, (const void *)worker->running.top);
	struct function_copy copies[2];
	struct fp_root root;
	struct reader reader = {.namer = {.root = &root, .fetch = fetch_for_namer},
	                        .copy = copies,
	                        .reading = reading};

	if (pipe2(reader.pipe, O_CLOEXEC | O_NONBLOCK) != 0) {
		return false;
	}
	reader.pipe[0] = fp_descriptor_adopt(reader.pipe[0]);
	reader.pipe[1] = fp_descriptor_adopt(reader.pipe[1]);
	reader.failed = reader.pipe[0] < 0 || reader.pipe[1] < 0;
	fetch(&reader, &root, &worker->root, sizeof(root));
	root.size = FP_MIN(root.size, sizeof(root.folder));
	read_stack(&reader, source);
	uint64_t first = hash_of(reading);
	read_stack(&reader, source);
	fp_descriptor_close(reader.pipe[0]);
	fp_descriptor_close(reader.pipe[1]);
	return !reader.failed && hash_of(reading) == first;
}
