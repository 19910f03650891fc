#include "agent/php/failures/exceptions.h"

#include <zend_exceptions.h>

#include "agent/core/words.h"
#include "agent/php/hooks/names.h"
#include "agent/php/peek.h"

#define UNCAUGHT "Uncaught "
#define MOST_CALLS 4096 /* that are searched for a handler */

/* A script can implement Throwable only by extending one of these two. */
static const zend_class_entry *base_of(const zend_object *object)
{
	const zend_class_entry *class = object->ce;

	while (class->parent != NULL) {
		class = class->parent;
	}
	return class == zend_ce_exception || class == zend_ce_error ? class : NULL;
}

bool fp_is_exception(const zend_object *object)
{
	return base_of(object) != NULL;
}

/* Reflection can give these any value, and a subclass can have a private one of the same name. */
static const zval *property(const zend_object *exception, zend_known_string_id name)
{
	const zend_property_info *info =
		zend_hash_find_ptr(&base_of(exception)->properties_info, ZSTR_KNOWN(name));
	const zval *value = OBJ_PROP(exception, info->offset);

	ZVAL_DEREF(value);
	return value;
}

static const zend_object *as_exception(const zval *value)
{
	return fp_peek_is(value, IS_OBJECT) && fp_is_exception(Z_OBJ_P(value)) ? Z_OBJ_P(value)
	                                                                       : NULL;
}

/* While a call includes a file, its variables are that file's, and its own slots are stale. */
static const zend_object *exception_in(const zend_execute_data *call, uint32_t variable)
{
	const zval *value = (ZEND_CALL_INFO(call) & ZEND_CALL_HAS_SYMBOL_TABLE)
	                            ? zend_hash_find_ind(call->symbol_table,
	                                                 call->func->op_array.vars[variable])
	                            : ZEND_CALL_VAR_NUM(call, variable);

	return as_exception(value != NULL && Z_ISREF_P(value) ? Z_REFVAL_P(value) : value);
}

/* Where an opcode may jump to, or itself. */
static const zend_op *target_of(const zend_op *op)
{
	const uint32_t flags = zend_get_opcode_flags(op->opcode);

	if ((ZEND_VM_OP1_FLAGS(flags) & ZEND_VM_OP_MASK) == ZEND_VM_OP_JMP_ADDR) {
		return OP_JMP_ADDR(op, op->op1);
	}
	if ((ZEND_VM_OP2_FLAGS(flags) & ZEND_VM_OP_MASK) == ZEND_VM_OP_JMP_ADDR) {
		bool is_last = op->opcode == ZEND_CATCH && (op->extended_value & ZEND_LAST_CATCH);
		return is_last ? op : OP_JMP_ADDR(op, op->op2);
	}
	return (flags & ZEND_VM_EXT_MASK) == ZEND_VM_EXT_JMP_ADDR
	               ? ZEND_OFFSET_TO_OPLINE(op, op->extended_value)
	               : op;
}

/*
 * A try block ends with a jump past its catch blocks. Opcache may make that a return or a jump
 * back, and then they end at the first such opcode that none of their own jumps passes.
 */
static bool is_in_catch_blocks(const zend_op *first_catch, const zend_op *at)
{
	const zend_op *jump = first_catch - 1;
	const zend_op *furthest = first_catch;

	if (at < first_catch) {
		return false;
	}
	if (jump->opcode == ZEND_JMP && target_of(jump) > jump) {
		return at < target_of(jump);
	}
	for (const zend_op *op = first_catch; op < at; op++) {
		const zend_op *target = target_of(op);
		bool leaves = op->opcode == ZEND_RETURN || op->opcode == ZEND_RETURN_BY_REF ||
		              op->opcode == ZEND_GENERATOR_RETURN || op->opcode == ZEND_THROW ||
		              (op->opcode == ZEND_JMP && (target < op || target > at));
		if (leaves && furthest <= op && op[1].opcode != ZEND_CATCH) {
			return false;
		}
		furthest = target <= at && target > furthest ? target : furthest;
	}
	return true;
}

static const zend_object *caught_by(const zend_execute_data *call, const zend_op *catch)
{
	while (!(catch->extended_value & ZEND_LAST_CATCH) &&
	       OP_JMP_ADDR(catch, catch->op2) <= call->opline) {
		catch = OP_JMP_ADDR(catch, catch->op2);
		if (catch->opcode != ZEND_CATCH) {
			return NULL;
		}
	}
	return catch->result_type == IS_CV ? exception_in(call, EX_VAR_TO_NUM(catch->result.var))
	                                   : NULL;
}

static const zend_object *handled_by(const zend_execute_data *call)
{
	const zend_op_array *code = &call->func->op_array;
	const uint32_t argument_count = FP_MIN(ZEND_CALL_NUM_ARGS(call), code->num_args);
	const bool knows_place =
		(uintptr_t)call->opline - (uintptr_t)code->opcodes < code->last * sizeof(zend_op);
	const zend_object *found = NULL;

	for (uint32_t i = 0; found == NULL && i < argument_count; i++) {
		found = exception_in(call, i);
	}
	for (int i = 0; found == NULL && knows_place && i < code->last_try_catch; i++) {
		const zend_op *catch = code->opcodes + code->try_catch_array[i].catch_op;
		if (catch != code->opcodes && catch->opcode == ZEND_CATCH &&
		    is_in_catch_blocks(catch, call->opline)) {
			found = caught_by(call, catch);
		}
	}
	return found;
}

const zend_object *fp_exception_find_handled(const zend_execute_data *call)
{
	const zend_object *outermost = NULL;

	for (int i = 0; call != NULL && i < MOST_CALLS; call = call->prev_execute_data, i++) {
		if (fp_names_is_shown(call) && ZEND_USER_CODE(call->func->type)) {
			const zend_object *found = handled_by(call);
			outermost = found != NULL ? found : outermost;
		}
	}
	return outermost;
}

/* PHP has let go of it by now, but has just stored in it the text that the message quotes. */
const zend_object *fp_exception_find_uncaught(const zend_string *message)
{
	const zend_objects_store *store = &EG(objects_store);

	if (strncmp(ZSTR_VAL(message), ZEND_STRL(UNCAUGHT)) != 0) {
		return NULL;
	}
	const char *quoted = ZSTR_VAL(message) + strlen(UNCAUGHT);
	const zend_object *found = NULL;
	size_t longest = 0;

	/* Its text starts with that of its previous exception, which may have been printed too. */
	for (uint32_t handle = 1; handle < store->top; handle++) {
		const zend_object *object = store->object_buckets[handle];
		const zend_string *text =
			IS_OBJ_VALID(object) && fp_is_exception(object)
				? fp_peek_string(property(object, ZEND_STR_STRING))
				: NULL;
		if (text != NULL && ZSTR_LEN(text) > longest &&
		    strncmp(quoted, ZSTR_VAL(text), strlen(ZSTR_VAL(text))) == 0) {
			found = object;
			longest = ZSTR_LEN(text);
		}
	}
	return found;
}

const zend_object *fp_exception_unwrap(const zend_object *exception)
{
	const zend_object *previous = as_exception(property(exception, ZEND_STR_PREVIOUS));

	return previous != NULL ? previous : exception;
}

static struct fp_place place_of(const zval *file, const zval *line)
{
	bool has_line =
		fp_peek_is(line, IS_LONG) && Z_LVAL_P(line) > 0 && Z_LVAL_P(line) <= INT_MAX;

	return (struct fp_place){fp_peek_string(file), has_line ? (uint32_t)Z_LVAL_P(line) : 0};
}

struct fp_place fp_exception_place(const zend_object *exception)
{
	return place_of(property(exception, ZEND_STR_FILE), property(exception, ZEND_STR_LINE));
}

/* Only a declared function's name is used: that of a closure of __call() may be a visitor's. */
static const zend_function *find_function(const zend_string *class_name, const zend_string *name)
{
	const HashTable *functions = EG(function_table);

	if (class_name != NULL) {
		/* An anonymous class is listed under its name in lower case, as any other. */
		const zend_class_entry *class =
			zend_hash_find_ptr_lc(EG(class_table), (zend_string *)class_name);
		functions = class != NULL ? &class->function_table : NULL;
	}
	return functions != NULL ? zend_hash_find_ptr_lc(functions, (zend_string *)name) : NULL;
}

static bool is_inclusion(const zend_string *name)
{
	return fp_word_is_listed(" include include_once require require_once eval ",
	                         fp_bytes_of(ZSTR_VAL(name)));
}

static const zend_function *function_of(const zval *entry)
{
	const zend_string *name = fp_peek_string(fp_peek_item(entry, "function"));

	return name != NULL ? find_function(fp_peek_string(fp_peek_item(entry, "class")), name)
	                    : NULL;
}

/* The class of an entry's function, if `file` is that class's. */
static const zend_class_entry *class_in(const zval *entry, const zend_string *file)
{
	const zend_string *name = fp_peek_string(fp_peek_item(entry, "class"));
	const zend_class_entry *class =
		name != NULL ? zend_hash_find_ptr_lc(EG(class_table), (zend_string *)name) : NULL;

	return class != NULL && class->type == ZEND_USER_CLASS && file != NULL &&
	                       zend_string_equals(file, class->info.user.filename)
	               ? class
	               : NULL;
}

const zend_class_entry *fp_exception_class_at_place(const zend_object *exception)
{
	return class_in(fp_peek_element(property(exception, ZEND_STR_TRACE), 0),
	                fp_exception_place(exception).file);
}

/*
 * In production a trace has no arguments. But WordPress lists its running hooks, outermost first,
 * and a throw leaves them there. Returns how many, or 0 unless they are as many as the trace has.
 */
static uint32_t count_hooks(const zval *trace, const zval *hooks)
{
	const zval *entry = NULL;
	uint32_t count = 0;

	if (!fp_peek_is(hooks, IS_ARRAY)) {
		return 0;
	}
	for (zend_ulong i = 0; (entry = fp_peek_element(trace, i)) != NULL; i++) {
		const zend_function *function = function_of(entry);
		count += function != NULL && fp_marks_runs_hooks(function);
	}
	return count == zend_hash_num_elements(Z_ARRVAL_P(hooks)) ? count : 0;
}

struct trace_reader {
	struct fp_namer *namer;
	struct fp_stack_reading *reading;
	const zval *hooks;
	uint32_t hooks_left;
};

static void describe_hook(struct trace_reader *reader, const zval *entry)
{
	const zval *listed = reader->hooks_left > 0
	                             ? fp_peek_element(reader->hooks, --reader->hooks_left)
	                             : NULL;
	const zval *argument = fp_peek_element(fp_peek_item(entry, "args"), 0);
	const zend_string *hook = fp_peek_string(argument != NULL ? argument : listed);

	if (hook != NULL) {
		fp_describe_hook(reader->namer, fp_php_bytes(hook), &reader->reading->description);
	}
}

/* An entry of a trace names a function. `place` is where that function was, if it is PHP code. */
static struct fp_frame describe(struct trace_reader *reader, const zval *entry,
                                struct fp_place place)
{
	const zend_string *own_name = fp_peek_string(fp_peek_item(entry, "function"));
	const zend_function *function = function_of(entry);
	struct fp_description *description = &reader->reading->description;
	struct fp_frame_name *name = &description->name;

	if (function != NULL) {
		fp_describe_function(reader->namer, function, description);
		if (fp_marks_runs_hooks(function)) {
			describe_hook(reader, entry);
		}
		bool is_there = ZEND_USER_CODE(function->type) && place.file != NULL &&
		                zend_string_equals(place.file, function->op_array.filename);
		return fp_stack_frame_of(reader->reading, reader->namer, is_there ? place.line : 0);
	}
	fp_describe_file(reader->namer, place.file, class_in(entry, place.file), description);
	if (entry == NULL) {
		name->kind = FP_FRAME_ENGINE;
		name->parts[name->part_count++] = fp_bytes_of(FP_NAME_MAIN);
	} else if (own_name != NULL && fp_peek_item(entry, "class") == NULL &&
	           is_inclusion(own_name)) {
		name->kind = FP_FRAME_FILE;
		name->parts[name->part_count++] = fp_bytes_of("{file:");
		name->parts[name->part_count++] = name->file;
		name->parts[name->part_count++] = fp_bytes_of("}");
	} else {
		name->parts[name->part_count++] = fp_bytes_of("{closure}");
	}
	return fp_stack_frame_of(reader->reading, reader->namer, place.line);
}

void fp_exception_read_stack(struct fp_namer *namer, const zend_object *exception,
                             struct fp_stack_reading *reading)
{
	const zval *trace = property(exception, ZEND_STR_TRACE);
	struct trace_reader reader = {namer, reading, fp_peek_global("wp_current_filter"), 0};
	struct fp_place place = fp_exception_place(exception);
	const zval *entry = NULL;

	reader.hooks_left = count_hooks(trace, reader.hooks);
	reading->stack = (struct fp_bytes){0};
	for (zend_ulong i = 0; (entry = fp_peek_element(trace, i)) != NULL; i++) {
		struct fp_frame frame = describe(&reader, entry, place);
		if (!fp_stack_add_caller(reading, &frame)) {
			fp_stack_add_root(reading, true);
			return;
		}
		place = place_of(fp_peek_item(entry, "file"), fp_peek_item(entry, "line"));
	}
	struct fp_frame frame = describe(&reader, NULL, place);
	if (!fp_stack_add_caller(reading, &frame)) {
		fp_stack_add_root(reading, false);
	}
}
