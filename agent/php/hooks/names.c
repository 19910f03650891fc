#include "agent/php/hooks/names.h"

#include <xxhash.h>

#include "agent/core/random.h"

#define NAMES_AHEAD 8

static const struct fp_bytes no_file = {(const uint8_t *)"", 0};

/* Not a named function that is passed around as one. */
static bool is_closure(const zend_function *function)
{
	return (function->common.fn_flags & (ZEND_ACC_CLOSURE | ZEND_ACC_FAKE_CLOSURE)) ==
	       ZEND_ACC_CLOSURE;
}

static bool is_in_opcache(const zend_op_array *code)
{
	return code->refcount == NULL;
}

uint64_t fp_names_unsteady_key(const struct fp_worker *worker, const zend_function *function)
{
	const zend_op_array *code = &function->op_array;
	const zend_string *name = function->common.function_name;
	uint32_t flags = function->common.fn_flags;

	if (name == NULL) {
		/* A file's code is freed after it has run. Only opcache keeps its name in place. */
		const zend_string *file = code->filename;
		return (is_in_opcache(code) ? (uintptr_t)file
		                            : XXH3_64bits(ZSTR_VAL(file), ZSTR_LEN(file))) |
		       FP_KEY_IS_NO_ADDRESS;
	}
	if (is_closure(function)) {
		/* Each closure object has its own function, but they share their opcodes. */
		return ((uintptr_t)code->opcodes ^
		        (is_in_opcache(code) ? 0 : worker->compile_salt)) |
		       FP_KEY_IS_NO_ADDRESS;
	}
	if (flags & (ZEND_ACC_CLOSURE | ZEND_ACC_NEVER_CACHE)) {
		/* A passing copy of a named function. */
		uint64_t scope = fp_random_mix((uintptr_t)function->common.scope);
		return (XXH3_64bits(ZSTR_VAL(name), ZSTR_LEN(name)) ^ scope) | FP_KEY_IS_NO_ADDRESS;
	}
	return (uintptr_t)function | FP_KEY_IS_NO_ADDRESS;
}

const struct fp_root *fp_names_root(struct fp_worker *worker)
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
	return &worker->root;
}

struct fp_bytes fp_names_file(struct fp_worker *worker, const char *file, size_t size)
{
	return fp_root_relative(fp_names_root(worker), file, size);
}

FP_INLINE void add(struct fp_frame_name *name, const void *text, size_t size)
{
	name->parts[name->part_count++] = (struct fp_bytes){text, size};
}

static void add_place(struct fp_frame_name *name, struct fp_bytes file, uint32_t line,
                      char digits[FP_LINE_BYTES])
{
	struct fp_buffer text = fp_buffer_fixed(digits, FP_LINE_BYTES);

	fp_write_u8(&text, ':');
	fp_write_decimal(&text, line);
	add(name, ZEND_STRL(":"));
	add(name, file.data, file.size);
	add(name, digits, text.size);
}

static void add_class(const struct fp_root *root, struct fp_frame_name *name,
                      const zend_class_entry *class, char digits[FP_LINE_BYTES])
{
	if (!(class->ce_flags & ZEND_ACC_ANON_CLASS) || class->type != ZEND_USER_CLASS) {
		add(name, ZSTR_VAL(class->name), ZSTR_LEN(class->name));
		return;
	}
	/* After a NUL, PHP's own name has a counter that differs from process to process. */
	const zend_string *file = class->info.user.filename;
	add(name, ZSTR_VAL(class->name), strlen(ZSTR_VAL(class->name)));
	add_place(name, fp_root_relative(root, ZSTR_VAL(file), ZSTR_LEN(file)),
	          class->info.user.line_start, digits);
}

void fp_names_write_class(struct fp_worker *worker, struct fp_buffer *out,
                          const zend_class_entry *class)
{
	struct fp_frame_name name = {0};
	char digits[FP_LINE_BYTES];

	add_class(fp_names_root(worker), &name, class, digits);
	for (size_t i = 0; i < name.part_count; i++) {
		fp_write(out, name.parts[i].data, name.parts[i].size);
	}
}

static void add_own_name(const struct fp_root *root, struct fp_frame_name *name,
                         const zend_class_entry *scope, const zend_string *own_name,
                         char digits[FP_LINE_BYTES])
{
	if (scope != NULL) {
		add_class(root, name, scope, digits);
		add(name, ZEND_STRL("::"));
	}
	add(name, ZSTR_VAL(own_name), ZSTR_LEN(own_name));
}

static void resolve_name(struct fp_worker *worker, const struct fp_deferred_name *deferred_name)
{
	struct fp_frames *frames = &worker->recorder.frames;
	const zend_string *file = deferred_name->file;
	/* A function that is never freed keeps its file's name in place, so that is a key too. */
	uint32_t neighbour = fp_frames_find(frames, (uintptr_t)file);
	struct fp_frame_name name;
	char digits[FP_LINE_BYTES];

	name.part_count = 0;
	name.neighbour = neighbour != FP_NONE ? neighbour : 0;
	name.file = neighbour == FP_NONE && file != NULL
	                    ? fp_names_file(worker, ZSTR_VAL(file), ZSTR_LEN(file))
	                    : no_file;
	add_own_name(fp_names_root(worker), &name, deferred_name->scope, deferred_name->name,
	             digits);
	fp_frames_resolve_name(frames, deferred_name->frame, &name);
	if (neighbour == FP_NONE) {
		fp_frames_link(frames, (uintptr_t)file, deferred_name->frame);
	}
}

FP_INLINE void fetch(const zend_string *text)
{
	__builtin_prefetch(text);
	__builtin_prefetch((const void *)((uintptr_t)text + FP_CACHE_LINE_BYTES));
}

void fp_names_settle(struct fp_worker *worker)
{
	struct fp_frames *frames = &worker->recorder.frames;
	const uint32_t count = frames->deferred_name_count;

	/* Running code never reads these strings, so they are far from the cache. */
	for (uint32_t i = 0; i < count + NAMES_AHEAD; i++) {
		if (i < count) {
			const zend_class_entry *scope = frames->deferred_names[i].scope;
			fetch(frames->deferred_names[i].name);
			fetch(frames->deferred_names[i].file);
			fetch(scope != NULL ? scope->name : NULL);
		}
		if (i >= NAMES_AHEAD) {
			resolve_name(worker, &frames->deferred_names[i - NAMES_AHEAD]);
		}
	}
	frames->deferred_name_count = 0;
}

/* Whether the function's name, class and file last for the request, and are its alone. */
static bool can_wait(const zend_function *function)
{
	const zend_class_entry *scope = function->common.scope;
	/* A closure of __call() is an internal function of no module, with a passing name. */
	bool is_declared = ZEND_USER_CODE(function->type)
	                           ? !is_closure(function)
	                           : function->internal_function.module != NULL;

	return is_declared && function->common.function_name != NULL &&
	       !(function->common.fn_flags & ZEND_ACC_NEVER_CACHE) &&
	       (scope == NULL || !(scope->ce_flags & ZEND_ACC_ANON_CLASS));
}

static uint32_t deferred_name(struct fp_frames *frames, uint64_t key, const zend_function *function)
{
	bool is_user = ZEND_USER_CODE(function->type);
	struct fp_deferred_name deferred_name = {
		.name = function->common.function_name,
		.scope = function->common.scope,
		.file = is_user ? function->op_array.filename : NULL,
	};

	return fp_frames_defer_name(frames, key, deferred_name,
	                            is_user ? FP_FRAME_USER : FP_FRAME_INTERNAL,
	                            is_user ? function->op_array.line_start : 0);
}

uint32_t fp_names_add_quickly(struct fp_worker *worker, uint64_t key, const zend_function *function)
{
	struct fp_frames *frames = &worker->recorder.frames;

	return function != NULL && can_wait(function) && fp_frames_has_room(frames)
	               ? deferred_name(frames, key, function)
	               : FP_NONE;
}

void fp_names_describe(const struct fp_root *root, const zend_function *function,
                       struct fp_frame_name *name, char digits[FP_LINE_BYTES])
{
	const zend_string *own_name = function->common.function_name;

	name->kind = FP_FRAME_INTERNAL;
	if (ZEND_USER_CODE(function->type)) {
		const zend_string *file = function->op_array.filename;
		name->kind = own_name != NULL ? FP_FRAME_USER : FP_FRAME_FILE;
		name->file = fp_root_relative(root, ZSTR_VAL(file), ZSTR_LEN(file));
		name->line = function->op_array.line_start;
	}
	if (own_name == NULL) {
		add(name, ZEND_STRL("{file:"));
		add(name, name->file.data, name->file.size);
		add(name, ZEND_STRL("}"));
	} else if (is_closure(function)) {
		add(name, ZEND_STRL("{closure"));
		add_place(name, name->file, name->line, digits);
		add(name, ZEND_STRL("}"));
	} else if (name->kind == FP_FRAME_INTERNAL && function->common.scope != NULL &&
	           (function->common.fn_flags & ZEND_ACC_CLOSURE) &&
	           function->internal_function.module == NULL) {
		/* A closure of __call() has the name that was asked for, which may be a visitor's.
		 */
		add_class(root, name, function->common.scope, digits);
		add(name, ZEND_STRL("::{closure}"));
	} else {
		add_own_name(root, name, function->common.scope, own_name, digits);
	}
}

uint32_t fp_names_add(struct fp_worker *worker, uint64_t key, const zend_function *function)
{
	static const char *const engine_names[] = {
		[FP_KEY_GC] = FP_NAME_GC,
		[FP_KEY_COMPILE] = FP_NAME_COMPILE,
		[FP_KEY_MISSED] = FP_NAME_MISSED,
	};
	struct fp_frames *frames = &worker->recorder.frames;
	struct fp_frame_name name = {.kind = FP_FRAME_ENGINE, .file = no_file};
	char digits[FP_LINE_BYTES];

	if (!fp_frames_has_room(frames)) {
		fp_names_settle(worker);
	}
	if (function == NULL) {
		add(&name, engine_names[key], strlen(engine_names[key]));
	} else if (can_wait(function)) {
		return deferred_name(frames, key, function);
	} else {
		fp_names_describe(fp_names_root(worker), function, &name, digits);
	}
	return fp_frames_name(frames, key, &name);
}
