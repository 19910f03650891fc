#include "agent/php/hooks/describe.h"

#include "agent/core/generated.h"
#include "agent/core/identifiers.h"
#include "agent/php/hooks/marks.h"
#include "agent/php/hooks/twig.h"
#include "agent/php/vocabulary.h"

#define LONGEST_MASKED_BYTES 256

static void start(struct fp_description *out, enum fp_frame_kind kind)
{
	out->name.kind = kind;
	out->name.part_count = out->name.neighbour = out->name.line = 0;
	out->name.file = fp_bytes_of("");
	out->line_map = NULL;
	out->room = fp_buffer_fixed(out->memory, sizeof(out->memory));
}

FP_INLINE void add(struct fp_description *out, struct fp_bytes part)
{
	out->name.parts[out->name.part_count++] = part;
}

/* What has been written to the room since it had `size` bytes. */
static struct fp_bytes since(const struct fp_description *out, size_t size)
{
	return fp_bytes_between(out->room.data + size, out->room.data + out->room.size);
}

/* Text that may be made from data keeps only the words that the application spells. */
static struct fp_bytes masked(struct fp_namer *namer, struct fp_bytes text,
                              struct fp_description *out)
{
	const size_t size = out->room.size;
	uint8_t *copy = namer->worker != NULL && text.size <= LONGEST_MASKED_BYTES
	                        ? fp_buffer_reserve(&out->room, text.size)
	                        : NULL;

	if (copy == NULL) {
		return fp_bytes_of("?");
	}
	out->room.size += fp_identifiers_mask(copy, text, fp_vocabulary_of(namer->worker));
	return since(out, size);
}

static struct fp_bytes without_hash(struct fp_bytes name, struct fp_bytes file,
                                    struct fp_description *out)
{
	const size_t size = out->room.size;

	if (!fp_generated_is_name(name, file)) {
		return name;
	}
	fp_generated_write_name(&out->room, name, file);
	return since(out, size);
}

/* A cache may have been filled in another folder: a build's, or an earlier release's. */
static struct fp_bytes relative_template(const struct fp_root *root, struct fp_bytes path)
{
	static const char *const folders[] = {"/vendor/", "/resources/views/", "/templates/"};
	const struct fp_bytes relative = fp_root_relative(root, (const char *)path.data, path.size);

	for (size_t i = 0; relative.size == path.size && i < FP_COUNT_OF(folders); i++) {
		const uint8_t *found = memmem(path.data, path.size, folders[i], strlen(folders[i]));
		if (found != NULL) {
			return fp_bytes_between(found + 1, path.data + path.size);
		}
	}
	return relative;
}

static void set_plain_file(struct fp_namer *namer, const zend_string *file,
                           struct fp_description *out)
{
	out->name.file = fp_root_relative(namer->root, ZSTR_VAL(file), ZSTR_LEN(file));
}

/* Blade adds and removes lines as it compiles, and keeps no account of them. */
static void set_file(struct fp_namer *namer, const zend_string *file, struct fp_description *out)
{
	const size_t size = out->room.size;
	char memory[FP_BLADE_PATH_BYTES];

	set_plain_file(namer, file, out);
	if (!fp_generated_is_file(fp_php_bytes(file))) {
		return;
	}
	if (fp_generated_is_nameless(out->name.file)) {
		const struct fp_bytes source =
			fp_blade_source(namer->worker != NULL ? &namer->worker->blade : NULL,
		                        fp_php_bytes(file), memory);
		out->name.file =
			source.size > 0 ? relative_template(namer->root, source) : out->name.file;
		out->line_map = FP_NO_LINES;
	}
	fp_generated_write_file(&out->room, out->name.file);
	out->name.file = since(out, size);
}

/* Returns false, having done nothing, if the class is not a template's. */
static bool set_template(struct fp_namer *namer, const zend_class_entry *class,
                         struct fp_twig_source *source, struct fp_description *out)
{
	if (!fp_twig_read(namer, class, &out->room, source)) {
		return false;
	}
	if (source->path.size > 0) {
		out->name.file = relative_template(namer->root, source->path);
	} else {
		/* It came from a database or a string, and a person may have named it. */
		source->name = masked(namer, without_hash(source->name, source->path, out), out);
		out->name.file = source->name;
	}
	out->line_map = source->lines;
	return true;
}

static void add_numbers(struct fp_description *out, uint32_t line, uint32_t earlier)
{
	const size_t size = out->room.size;

	if (line > 0) {
		fp_write_u8(&out->room, ':');
		fp_write_decimal(&out->room, line);
	}
	if (earlier > 0) {
		fp_write_u8(&out->room, '#');
		fp_write_decimal(&out->room, (int64_t)earlier + 1);
	}
	add(out, since(out, size));
}

static void add_template(const struct fp_twig_source *source, struct fp_description *out)
{
	add(out, source->name);
	if (source->embed_line > 0) {
		add(out, fp_bytes_of("@embed"));
		add_numbers(out, source->embed_line, 0);
	}
}

/* The file and the line map must be set. */
static void add_class(struct fp_namer *namer, const zend_class_entry *class,
                      struct fp_description *out)
{
	if (class->type != ZEND_USER_CLASS) {
		add(out, fp_php_bytes(class->name));
		return;
	}
	const zend_string *file = class->info.user.filename;
	if (!(class->ce_flags & ZEND_ACC_ANON_CLASS)) {
		add(out, without_hash(fp_php_bytes(class->name), fp_php_bytes(file), out));
		return;
	}
	/* A trait's method is in another file than its class. */
	const struct fp_bytes own_file = out->name.file;
	const void *own_map = out->line_map;
	out->line_map = NULL;
	set_file(namer, file, out);
	/* After a NUL, PHP's own name has a counter that differs from process to process. */
	add(out, fp_bytes_of(ZSTR_VAL(class->name)));
	add(out, fp_bytes_of(":"));
	add(out, out->name.file);
	add_numbers(out, fp_describe_line(namer, out->line_map, class->info.user.line_start), 0);
	out->name.file = own_file;
	out->line_map = own_map;
}

static void add_own_name(struct fp_namer *namer, const zend_function *function,
                         struct fp_description *out)
{
	const struct fp_bytes name = fp_php_bytes(function->common.function_name);

	if (function->common.scope != NULL) {
		add_class(namer, function->common.scope, out);
		add(out, fp_bytes_of("::"));
	}
	add(out, (function->common.fn_flags & FP_ACC_RENAMED)
	                 ? without_hash(name, out->name.file, out)
	                 : name);
}

static void describe_builtin(struct fp_namer *namer, const zend_function *function,
                             struct fp_description *out)
{
	/* A closure of __call() has the name that was asked for, which may be a visitor's. */
	if (function->common.scope != NULL && (function->common.fn_flags & ZEND_ACC_CLOSURE) &&
	    function->internal_function.module == NULL) {
		add_class(namer, function->common.scope, out);
		add(out, fp_bytes_of("::{closure}"));
	} else {
		add_own_name(namer, function, out);
	}
}

void fp_describe_function(struct fp_namer *namer, const zend_function *function,
                          struct fp_description *out)
{
	const zend_op_array *code = &function->op_array;
	const zend_string *own_name = function->common.function_name;
	struct fp_twig_source source;
	bool is_twig = false;

	if (!ZEND_USER_CODE(function->type)) {
		start(out, FP_FRAME_INTERNAL);
		describe_builtin(namer, function, out);
		return;
	}
	start(out, own_name != NULL ? FP_FRAME_USER : FP_FRAME_FILE);
	if (!(code->fn_flags & FP_ACC_RENAMED)) {
		set_plain_file(namer, code->filename, out);
	} else if (own_name != NULL && set_template(namer, code->scope, &source, out)) {
		is_twig = true;
	} else {
		set_file(namer, code->filename, out);
	}
	if (is_twig && !fp_php_is_closure(function) && !fp_twig_has_lines(own_name)) {
		out->line_map = FP_NO_LINES;
	}
	out->name.line = fp_describe_line(namer, out->line_map, code->line_start);
	if (own_name == NULL) {
		add(out, fp_bytes_of("{file:"));
		add(out, out->name.file);
		add(out, fp_bytes_of("}"));
	} else if (fp_php_is_closure(function)) {
		add(out, fp_bytes_of("{closure:"));
		add(out, out->name.file);
		add_numbers(out, out->name.line, fp_marks_earlier_closures(function));
		add(out, fp_bytes_of("}"));
	} else if (is_twig) {
		add_template(&source, out);
		add(out, fp_bytes_of("::"));
		add(out, fp_php_bytes(own_name));
	} else {
		add_own_name(namer, function, out);
	}
}

void fp_describe_class(struct fp_namer *namer, const zend_class_entry *class,
                       struct fp_description *out)
{
	struct fp_twig_source source;

	start(out, class->type == ZEND_USER_CLASS ? FP_FRAME_USER : FP_FRAME_INTERNAL);
	if (set_template(namer, class, &source, out)) {
		add_template(&source, out);
		return;
	}
	if (class->type == ZEND_USER_CLASS) {
		set_file(namer, class->info.user.filename, out);
		out->name.line =
			fp_describe_line(namer, out->line_map, class->info.user.line_start);
	}
	add_class(namer, class, out);
}

void fp_describe_file(struct fp_namer *namer, const zend_string *file,
                      const zend_class_entry *class, struct fp_description *out)
{
	struct fp_twig_source source;

	start(out, FP_FRAME_USER);
	if (file != NULL && !set_template(namer, class, &source, out)) {
		set_file(namer, file, out);
	}
}

void fp_describe_hook(struct fp_namer *namer, struct fp_bytes hook, struct fp_description *out)
{
	add(out, fp_bytes_of("("));
	add(out, namer->worker != NULL ? masked(namer, hook, out) : hook);
	add(out, fp_bytes_of(")"));
}

uint32_t fp_describe_line(struct fp_namer *namer, const void *line_map, uint32_t line)
{
	return line_map != NULL ? fp_twig_line(namer, line_map, line) : line;
}
