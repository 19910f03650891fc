#include "agent/php/names.h"

#include <xxhash.h>

#include "agent/core/random.h"

#define NOT_AN_ADDRESS (1ULL << 63)
#define LINE_BYTES 12

uint64_t fp_names_unsteady_key(const struct fp_worker *worker, const zend_function *function)
{
	const zend_op_array *code = &function->op_array;
	const zend_string *name = function->common.function_name;
	uint32_t flags = function->common.fn_flags;

	if (name == NULL) {
		/* A file's code is freed after it has run. */
		return XXH3_64bits(ZSTR_VAL(code->filename), ZSTR_LEN(code->filename)) |
		       NOT_AN_ADDRESS;
	}
	if ((flags & (ZEND_ACC_CLOSURE | ZEND_ACC_FAKE_CLOSURE)) == ZEND_ACC_CLOSURE) {
		/* Each closure object has its own function, but they share their opcodes. */
		bool in_opcache = code->refcount == NULL;
		return ((uintptr_t)code->opcodes ^ (in_opcache ? 0 : worker->compile_salt)) |
		       NOT_AN_ADDRESS;
	}
	if (flags & (ZEND_ACC_CLOSURE | ZEND_ACC_NEVER_CACHE)) {
		/* A passing copy of a named function. */
		uint64_t scope = fp_random_mix((uintptr_t)function->common.scope);
		return (XXH3_64bits(ZSTR_VAL(name), ZSTR_LEN(name)) ^ scope) | NOT_AN_ADDRESS;
	}
	return (uintptr_t)function | NOT_AN_ADDRESS;
}

struct fp_bytes fp_names_file(struct fp_worker *worker, const char *file, size_t size)
{
	if (FP_UNLIKELY(!worker->root_is_current)) {
		char real[PATH_MAX] = "";
		const char *script = worker->script;
		/* A prepended file runs before the main script is compiled. */
		if (*script == '\0' && SG(request_info).path_translated != NULL) {
			script = realpath(SG(request_info).path_translated, real) != NULL ? real
			                                                                  : "";
		}
		fp_root_find(&worker->root, worker->settings.root, script);
		worker->root_is_current = true;
	}
	return fp_root_relative(&worker->root, file, size);
}

FP_INLINE void add(struct fp_frame_name *name, const void *text, size_t size)
{
	name->parts[name->part_count++] = (struct fp_bytes){text, size};
}

static void add_place(struct fp_frame_name *name, struct fp_bytes file, uint32_t line,
                      char digits[LINE_BYTES])
{
	struct fp_buffer text = fp_buffer_fixed(digits, LINE_BYTES);

	fp_write_u8(&text, ':');
	fp_write_decimal(&text, line);
	add(name, ZEND_STRL(":"));
	add(name, file.data, file.size);
	add(name, digits, text.size);
}

static void add_class(struct fp_worker *worker, struct fp_frame_name *name,
                      const zend_class_entry *class, char digits[LINE_BYTES])
{
	if (!(class->ce_flags & ZEND_ACC_ANON_CLASS) || class->type != ZEND_USER_CLASS) {
		add(name, ZSTR_VAL(class->name), ZSTR_LEN(class->name));
		return;
	}
	/* After a NUL, PHP's own name has a counter that differs from process to process. */
	const zend_string *file = class->info.user.filename;
	add(name, ZSTR_VAL(class->name), strlen(ZSTR_VAL(class->name)));
	add_place(name, fp_names_file(worker, ZSTR_VAL(file), ZSTR_LEN(file)),
	          class->info.user.line_start, digits);
}

void fp_names_write_class(struct fp_worker *worker, struct fp_buffer *out,
                          const zend_class_entry *class)
{
	struct fp_frame_name name = {0};
	char digits[LINE_BYTES];

	add_class(worker, &name, class, digits);
	for (size_t i = 0; i < name.part_count; i++) {
		fp_write(out, name.parts[i].data, name.parts[i].size);
	}
}

static void describe(struct fp_worker *worker, const zend_function *function,
                     struct fp_frame_name *name, char digits[LINE_BYTES])
{
	const zend_string *own_name = function->common.function_name;
	uint32_t flags = function->common.fn_flags;

	name->kind = FP_FRAME_INTERNAL;
	if (ZEND_USER_CODE(function->type)) {
		const zend_string *file = function->op_array.filename;
		name->kind = own_name != NULL ? FP_FRAME_USER : FP_FRAME_FILE;
		name->file = fp_names_file(worker, ZSTR_VAL(file), ZSTR_LEN(file));
		name->line = function->op_array.line_start;
	}
	if (own_name == NULL) {
		add(name, ZEND_STRL("{file:"));
		add(name, name->file.data, name->file.size);
		add(name, ZEND_STRL("}"));
	} else if ((flags & (ZEND_ACC_CLOSURE | ZEND_ACC_FAKE_CLOSURE)) == ZEND_ACC_CLOSURE) {
		add(name, ZEND_STRL("{closure"));
		add_place(name, name->file, name->line, digits);
		add(name, ZEND_STRL("}"));
	} else {
		if (function->common.scope != NULL) {
			add_class(worker, name, function->common.scope, digits);
			add(name, ZEND_STRL("::"));
		}
		add(name, ZSTR_VAL(own_name), ZSTR_LEN(own_name));
	}
}

uint32_t fp_names_add(struct fp_worker *worker, uint64_t key, const zend_function *function)
{
	struct fp_frame_name name;
	char digits[LINE_BYTES];

	name.part_count = 0;
	name.file = (struct fp_bytes){(const uint8_t *)"", 0};
	name.line = 0;
	if (function != NULL) {
		describe(worker, function, &name, digits);
	} else {
		static const char *const texts[] = {
			[FP_KEY_GC] = FP_NAME_GC,
			[FP_KEY_COMPILE] = FP_NAME_COMPILE,
			[FP_KEY_MISSED] = FP_NAME_MISSED,
		};
		name.kind = FP_FRAME_ENGINE;
		add(&name, texts[key], strlen(texts[key]));
	}
	return fp_frames_name(&worker->recorder.frames, key, &name);
}
