/* What PHP keeps in the heap for itself. With opcache, most of the code is not there. */
#include "agent/php/heap/walk.h"

#include <main/php_output.h>

/* A table of pointers: its buckets, its keys, and the block that each value points to. */
static void charge_pointers(struct fp_heap_walk *walk, const HashTable *table, uint32_t node)
{
	struct fp_heap_cursor cursor = fp_heap_open_table(walk, table, node);

	for (; cursor.at < cursor.end && fp_heap_walk_goes_on(walk); cursor.at += cursor.stride) {
		if (Z_TYPE_P((const zval *)cursor.at) == IS_PTR) {
			fp_heap_charge(walk, Z_PTR_P((const zval *)cursor.at), node);
		}
	}
}

static void charge_attributes(struct fp_heap_walk *walk, const HashTable *table, uint32_t node)
{
	if (fp_heap_charge(walk, table, node)) {
		charge_pointers(walk, table, node);
	}
}

static void charge_function(struct fp_heap_walk *walk, const zend_op_array *code, uint32_t node)
{
	if (!ZEND_USER_CODE(code->type) || !fp_heap_charge(walk, code->refcount, node)) {
		return;
	}
	bool has_return_type =
		code->arg_info != NULL && (code->fn_flags & ZEND_ACC_HAS_RETURN_TYPE);
	const void *blocks[] = {code->opcodes,     code->vars,
	                        code->live_range,  code->try_catch_array,
	                        code->doc_comment, code->arg_info - has_return_type};
	zval statics;

	for (size_t i = 0; i < FP_COUNT_OF(blocks); i++) {
		fp_heap_charge(walk, blocks[i], node);
	}
	charge_attributes(walk, code->attributes, node);
	fp_heap_walk_values(walk, code->literals, (size_t)code->last_literal, sizeof(zval), node);
	ZVAL_ARR(&statics, code->static_variables);
	fp_heap_walk_value(walk, &statics, node);

	size_t room = fp_heap_map_room(&walk->map, code->dynamic_func_defs) / sizeof(void *);
	fp_heap_charge(walk, code->dynamic_func_defs, node);
	for (size_t i = 0; i < FP_MIN(code->num_dynamic_func_defs, room); i++) {
		if (fp_heap_map_room(&walk->map, code->dynamic_func_defs[i]) >= sizeof(*code)) {
			charge_function(walk, code->dynamic_func_defs[i], node);
		}
	}
}

static void charge_functions(struct fp_heap_walk *walk, HashTable *table, uint32_t node)
{
	const zend_op_array *code;

	ZEND_HASH_MAP_FOREACH_PTR(table, code)
	{
		charge_function(walk, code, node);
	}
	ZEND_HASH_FOREACH_END();
}

/* The class itself, and each of its members, is in the compiler's arena. */
static void charge_class(struct fp_heap_walk *walk, zend_class_entry *class, uint32_t node)
{
	const zend_property_info *info;

	fp_heap_charge(walk, fp_php_class_comment(class), node);
	fp_heap_charge(walk, class->interfaces, node);
	charge_attributes(walk, class->attributes, node);
	fp_heap_open_table(walk, &class->function_table, node);
	fp_heap_open_table(walk, &class->properties_info, node);
	fp_heap_open_table(walk, &class->constants_table, node);
	charge_functions(walk, &class->function_table, node);
	ZEND_HASH_MAP_FOREACH_PTR(&class->properties_info, info)
	{
		fp_heap_charge(walk, info->doc_comment, node);
		charge_attributes(walk, info->attributes, node);
	}
	ZEND_HASH_FOREACH_END();
	if (fp_heap_charge(walk, class->default_properties_table, node)) {
		fp_heap_walk_values(walk, class->default_properties_table,
		                    (size_t) class->default_properties_count, sizeof(zval), node);
	}
	if (fp_heap_charge(walk, class->default_static_members_table, node)) {
		fp_heap_walk_values(walk, class->default_static_members_table,
		                    (size_t) class->default_static_members_count, sizeof(zval),
		                    node);
	}
}

static void charge_code(struct fp_heap_walk *walk, uint32_t node)
{
	const zval *slot;

	for (const zend_arena *arena = CG(arena); arena != NULL; arena = arena->prev) {
		fp_heap_charge(walk, arena, node);
	}
	charge_functions(walk, EG(function_table), node);
	ZEND_HASH_MAP_FOREACH_VAL(EG(class_table), slot)
	{
		if (Z_TYPE_P(slot) == IS_PTR && Z_CE_P(slot)->type == ZEND_USER_CLASS &&
		    !(Z_CE_P(slot)->ce_flags & ZEND_ACC_IMMUTABLE)) {
			charge_class(walk, Z_CE_P(slot), node);
		}
	}
	ZEND_HASH_FOREACH_END();
	for (const zend_execute_data *call = EG(current_execute_data); call != NULL;
	     call = call->prev_execute_data) {
		if (call->func != NULL) {
			charge_function(walk, &fp_copies_original(call->func)->op_array, node);
		}
	}
	fp_heap_walk_table(walk, &EG(included_files), node);
}

static void charge_constants(struct fp_heap_walk *walk, uint32_t node)
{
	const zend_constant *constant;

	ZEND_HASH_MAP_FOREACH_PTR(EG(zend_constants), constant)
	{
		fp_heap_charge(walk, constant, node);
	}
	ZEND_HASH_FOREACH_END();
}

static void charge_output_buffers(struct fp_heap_walk *walk, uint32_t node)
{
	php_output_handler *const *handlers = zend_stack_base(&OG(handlers));

	for (int i = 0; i < zend_stack_count(&OG(handlers)); i++) {
		fp_heap_charge(walk, handlers[i]->buffer.data, node);
	}
}

void fp_heap_walk_interned(struct fp_heap_walk *walk)
{
	fp_heap_walk_table(walk, &CG(interned_strings), fp_heap_text_node(walk, 0, FP_NAME_CODE));
}

void fp_heap_walk_engine(struct fp_heap_walk *walk)
{
	uint32_t node = fp_heap_text_node(walk, 0, FP_NAME_ENGINE);

	charge_code(walk, fp_heap_text_node(walk, 0, FP_NAME_CODE));
	charge_output_buffers(walk, fp_heap_text_node(walk, 0, FP_NAME_OUTPUT));
	charge_constants(walk, node);
	for (zend_vm_stack page = EG(vm_stack); page != NULL; page = page->prev) {
		fp_heap_charge(walk, page, node);
	}
	fp_heap_charge(walk, EG(objects_store).object_buckets, node);
	fp_heap_open_table(walk, &EG(weakrefs), node);
	fp_heap_walk_table(walk, &EG(regular_list), node);
	fp_heap_walk_queue(walk);
}
