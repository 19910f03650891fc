#include "agent/php/hooks/names.h"

#include <xxhash.h>

#include "agent/core/generated.h"
#include "agent/core/random.h"
#include "agent/core/words.h"
#include "agent/php/peek.h"

#define NAMES_AHEAD 8

static const struct fp_bytes no_file = {(const uint8_t *)"", 0};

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
	if (fp_php_is_closure(function)) {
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
	if (flags & FP_UNSTEADY_FUNCTION) {
		return (uintptr_t)function | FP_KEY_IS_NO_ADDRESS;
	}
	/* The next call may run another hook, so its address must never predict a node. */
	return (uintptr_t)function + fp_marks_runs_hooks(function);
}

bool fp_names_has_listener(zend_string *hook)
{
	const zval *listeners = fp_peek_global("wp_filter");

	return fp_peek_is(listeners, IS_ARRAY) && zend_hash_exists(Z_ARRVAL_P(listeners), hook);
}

uint64_t fp_names_hook_key(uint64_t key, const zend_string *hook)
{
	/* PHP's own hash is the same for names as close as `ab` and `bA`. */
	return XXH3_64bits_withSeed(ZSTR_VAL(hook), ZSTR_LEN(hook), key) | FP_KEY_IS_NO_ADDRESS;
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

struct fp_namer fp_names_namer(struct fp_worker *worker)
{
	return (struct fp_namer){.root = fp_names_root(worker), .worker = worker};
}

void fp_names_write_class(struct fp_worker *worker, struct fp_buffer *out,
                          const zend_class_entry *class)
{
	struct fp_namer namer = fp_names_namer(worker);
	struct fp_description description;

	fp_describe_class(&namer, class, &description);
	for (size_t i = 0; i < description.name.part_count; i++) {
		fp_write(out, description.name.parts[i].data, description.name.parts[i].size);
	}
}

static void resolve_name(struct fp_worker *worker, const struct fp_deferred_name *deferred_name)
{
	struct fp_frames *frames = &worker->recorder.frames;
	const zend_string *file = deferred_name->file;
	/* A function that is never freed keeps its file's name in place, so that is a key too. */
	uint32_t neighbour = fp_frames_find(frames, (uintptr_t)file);
	const zend_class_entry *scope = deferred_name->scope;
	struct fp_frame_name name;

	name.part_count = 0;
	name.neighbour = neighbour != FP_NONE ? neighbour : 0;
	name.file = neighbour == FP_NONE && file != NULL
	                    ? fp_names_file(worker, ZSTR_VAL(file), ZSTR_LEN(file))
	                    : no_file;
	if (scope != NULL) {
		name.parts[name.part_count++] = fp_php_bytes(scope->name);
		name.parts[name.part_count++] = fp_bytes_of("::");
	}
	name.parts[name.part_count++] = fp_php_bytes(deferred_name->name);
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

/* A trait's method was compiled before it had a class. Symfony's lazy classes have little else. */
FP_INLINE bool is_borrowed_by_generated(const zend_function *method)
{
	const zend_class_entry *class = method->common.scope;

	return (method->common.fn_flags & ZEND_ACC_TRAIT_CLONE) && class->type == ZEND_USER_CLASS &&
	       *ZSTR_VAL(class->name) == 'C' &&
	       fp_generated_is_name(fp_php_bytes(class->name),
	                            fp_php_bytes(class->info.user.filename));
}

/* Whether its name, class and file last for the request, are its alone, and are shown as they are.
 */
static bool can_wait(const zend_function *function)
{
	const zend_class_entry *scope = function->common.scope;
	/* A closure of __call() is an internal function of no module, with a passing name. */
	bool is_declared = ZEND_USER_CODE(function->type)
	                           ? !fp_php_is_closure(function)
	                           : function->internal_function.module != NULL;

	return is_declared && function->common.function_name != NULL &&
	       !(function->common.fn_flags & (ZEND_ACC_NEVER_CACHE | FP_ACC_RENAMED)) &&
	       (scope == NULL ||
	        !((scope->ce_flags & ZEND_ACC_ANON_CLASS) || is_borrowed_by_generated(function)));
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

static uint32_t add_now(struct fp_worker *worker, uint64_t key, const zend_function *function,
                        const zend_string *hook)
{
	struct fp_frames *frames = &worker->recorder.frames;
	struct fp_namer namer = fp_names_namer(worker);
	struct fp_description description;

	fp_describe_function(&namer, function, &description);
	if (hook != NULL) {
		fp_describe_hook(&namer, fp_php_bytes(hook), &description);
	}
	const uint32_t frame = fp_frames_name(frames, key, &description.name);
	if (description.line_map != NULL) {
		fp_frames_set_line_map(frames, frame, description.line_map);
	}
	return frame;
}

uint32_t fp_names_add(struct fp_worker *worker, uint64_t key, const zend_function *function,
                      const zend_string *hook)
{
	static const char *const engine_names[] = {
		[FP_KEY_GC] = FP_NAME_GC,
		[FP_KEY_COMPILE] = FP_NAME_COMPILE,
		[FP_KEY_MISSED] = FP_NAME_MISSED,
	};
	struct fp_frames *frames = &worker->recorder.frames;

	if (!fp_frames_has_room(frames)) {
		fp_names_settle(worker);
	}
	if (function != NULL) {
		return can_wait(function) ? deferred_name(frames, key, function)
		                          : add_now(worker, key, function, hook);
	}
	return fp_frames_name(frames, key,
	                      &(struct fp_frame_name){.kind = FP_FRAME_ENGINE,
	                                              .parts = {fp_bytes_of(engine_names[key])},
	                                              .part_count = 1,
	                                              .file = no_file});
}
