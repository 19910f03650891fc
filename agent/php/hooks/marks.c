#include "agent/php/hooks/marks.h"

#include <Zend/zend_extensions.h>

#include "agent/core/generated.h"
#include "agent/core/words.h"
#include "proto/version.h"

#define HOOKS_FILE "/wp-includes/plugin.php"
#define DEEPEST_CLOSURE 32

static bool runs_hooks(const zend_op_array *code)
{
	const zend_string *file = code->filename;
	const size_t size = strlen(HOOKS_FILE);

	return code->function_name != NULL && code->scope == NULL && ZSTR_LEN(file) >= size &&
	       strcmp(ZSTR_VAL(file) + ZSTR_LEN(file) - size, HOOKS_FILE) == 0 &&
	       fp_word_is_listed(" apply_filters apply_filters_ref_array do_action"
	                         " do_action_ref_array ",
	                         fp_php_bytes(code->function_name));
}

static bool is_generated(const zend_op_array *code)
{
	const struct fp_bytes file = fp_php_bytes(code->filename);
	const zend_class_entry *class = CG(active_class_entry);

	return fp_generated_is_file(file) ||
	       (class != NULL && fp_generated_is_name(fp_php_bytes(class->name), file)) ||
	       (code->function_name != NULL &&
	        fp_generated_is_name(fp_php_bytes(code->function_name), file));
}

/* In the order of the source, so a closure comes before those inside it. */
static void number_closures(zend_op_array *outermost)
{
	const bool has_lines = !fp_generated_is_nameless(fp_php_bytes(outermost->filename)) ||
	                       CG(active_class_entry) != NULL;
	struct {
		const zend_op_array *code;
		uint32_t next;
	} open[DEEPEST_CLOSURE] = {{outermost, 0}};
	uintptr_t earlier = 0;
	uint32_t line = 0;

	for (int depth = 0; depth >= 0;) {
		if (open[depth].next == open[depth].code->num_dynamic_func_defs) {
			depth--;
			continue;
		}
		zend_op_array *inner = open[depth].code->dynamic_func_defs[open[depth].next++];
		if (!(inner->fn_flags & ZEND_ACC_CLOSURE)) {
			continue;
		}
		earlier = has_lines && inner->line_start != line ? 0 : earlier;
		line = inner->line_start;
		inner->reserved[fp_hooks.mark_slot] = (void *)earlier++;
		if (depth + 1 < DEEPEST_CLOSURE) {
			open[++depth].code = inner;
			open[depth].next = 0;
		}
	}
}

/* PHP calls this for each function and file, after the functions inside it. */
static void mark(zend_op_array *code)
{
	if (runs_hooks(code)) {
		code->fn_flags |= FP_ACC_RENAMED;
		code->reserved[fp_hooks.mark_slot] = (void *)FP_MARK_RUNS_HOOKS;
	} else if (is_generated(code)) {
		code->fn_flags |= FP_ACC_RENAMED;
	}
	if (code->num_dynamic_func_defs > 0) {
		number_closures(code);
	}
}

void fp_marks_install(void)
{
	static zend_extension extension = {
		.name = "profiler", .version = FP_VERSION, .op_array_handler = mark};

	fp_hooks.mark_slot =
		php_during_module_startup() ? zend_get_resource_handle("profiler") : -1;
	if (fp_hooks.mark_slot >= 0) {
		zend_register_extension(&extension, NULL);
	}
}
