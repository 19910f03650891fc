/* Where the walk starts. Of two paths of one length the first wins, so what lasts comes first. */
#include "agent/php/heap/walk.h"

static void walk_static_variables(struct fp_heap_walk *walk, const zend_function *function)
{
	const zend_op_array *code = &function->op_array;

	if (function->type != ZEND_USER_FUNCTION || code->static_variables == NULL ||
	    ZEND_MAP_PTR(code->static_variables_ptr) == NULL) {
		return;
	}
	fp_heap_walk_variables(walk, ZEND_MAP_PTR_GET(code->static_variables_ptr),
	                       fp_heap_function_node(walk, 0, function), false);
}

static void walk_statics(struct fp_heap_walk *walk, zend_class_entry *class)
{
	const zval *values = class->default_static_members_count > 0 &&
	                                     ZEND_MAP_PTR(class->static_members_table) != NULL
	                             ? CE_STATIC_MEMBERS(class)
	                             : NULL;
	const zend_property_info *info;
	const zend_function *method;

	ZEND_HASH_MAP_FOREACH_PTR(&class->properties_info, info)
	{
		if (values != NULL && (info->flags & ZEND_ACC_STATIC) && info->ce == class) {
			fp_heap_walk_named(walk, &values[info->offset], 0,
			                   (struct fp_holder){FP_HOLDER_PROPERTY, .class = class,
			                                      .name = info->name});
		}
	}
	ZEND_HASH_FOREACH_END();
	if (class->ce_flags & ZEND_HAS_STATIC_IN_METHODS) {
		ZEND_HASH_MAP_FOREACH_PTR(&class->function_table, method)
		{
			walk_static_variables(walk, method);
		}
		ZEND_HASH_FOREACH_END();
	}
}

static void walk_class_constants(struct fp_heap_walk *walk, zend_class_entry *class)
{
	/* CE_CONSTANTS_TABLE() would make the request's own table, if there is none yet. */
	const zend_class_mutable_data *own = ZEND_MAP_PTR(class->mutable_data) != NULL
	                                             ? ZEND_MAP_PTR_GET_IMM(class->mutable_data)
	                                             : NULL;
	HashTable *table = own != NULL && own->constants_table != NULL ? own->constants_table
	                                                               : &class->constants_table;
	const zend_class_constant *constant;
	const zend_string *name;

	ZEND_HASH_MAP_FOREACH_STR_KEY_PTR(table, name, constant)
	{
		fp_heap_walk_named(walk, &constant->value, 0,
		                   (struct fp_holder){FP_HOLDER_CONSTANT, .class = constant->ce,
		                                      .name = name});
	}
	ZEND_HASH_FOREACH_END();
}

static void walk_classes(struct fp_heap_walk *walk,
                         void (*visit)(struct fp_heap_walk *, zend_class_entry *))
{
	const zval *slot;

	ZEND_HASH_MAP_FOREACH_VAL(EG(class_table), slot)
	{
		if (Z_TYPE_P(slot) == IS_PTR && (Z_CE_P(slot)->ce_flags & ZEND_ACC_LINKED)) {
			visit(walk, Z_CE_P(slot));
		}
	}
	ZEND_HASH_FOREACH_END();
}

void fp_heap_walk_roots(struct fp_heap_walk *walk)
{
	const zend_function *function;
	const zend_constant *constant;

	walk_classes(walk, walk_statics);
	ZEND_HASH_MAP_FOREACH_PTR(EG(function_table), function)
	{
		walk_static_variables(walk, function);
	}
	ZEND_HASH_FOREACH_END();
	fp_heap_walk_variables(walk, &EG(symbol_table), 0, true);

	walk_classes(walk, walk_class_constants);
	ZEND_HASH_MAP_FOREACH_PTR(EG(zend_constants), constant)
	{
		fp_heap_walk_named(
			walk, &constant->value, 0,
			(struct fp_holder){FP_HOLDER_CONSTANT, true, .name = constant->name});
	}
	ZEND_HASH_FOREACH_END();

	for (const zend_execute_data *call = EG(current_execute_data);
	     call != NULL && fp_heap_walk_goes_on(walk); call = call->prev_execute_data) {
		fp_heap_walk_frame(walk, call, 0);
	}
	fp_heap_walk_queue(walk);
}
