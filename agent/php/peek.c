#include "agent/php/peek.h"

#include <Zend/zend_constants.h>

static const zval *value_of(const zval *slot)
{
	if (slot == NULL) {
		return NULL;
	}
	ZVAL_DEINDIRECT(slot);
	ZVAL_DEREF(slot);
	return Z_ISUNDEF_P(slot) ? NULL : slot;
}

const zval *fp_peek_global(const char *name)
{
	return value_of(zend_hash_str_find(&EG(symbol_table), name, strlen(name)));
}

const zval *fp_peek_constant(const char *name)
{
	const zend_constant *constant =
		zend_hash_str_find_ptr(EG(zend_constants), name, strlen(name));

	return constant != NULL ? &constant->value : NULL;
}

const zval *fp_peek_item(const zval *array, const char *key)
{
	return fp_peek_is(array, IS_ARRAY)
	               ? value_of(zend_hash_str_find(Z_ARRVAL_P(array), key, strlen(key)))
	               : NULL;
}

const zval *fp_peek_element(const zval *array, zend_ulong index)
{
	return fp_peek_is(array, IS_ARRAY)
	               ? value_of(zend_hash_index_find(Z_ARRVAL_P(array), index))
	               : NULL;
}

static const zend_property_info *find_property(const zend_class_entry *class, const char *name,
                                               bool is_static)
{
	const zend_property_info *property =
		zend_hash_str_find_ptr(&class->properties_info, name, strlen(name));

	/* From PHP 8.4, a property with hooks may have no slot. */
	return property != NULL && ((property->flags & ZEND_ACC_STATIC) != 0) == is_static &&
	                       property->offset != UINT32_MAX
	               ? property
	               : NULL;
}

const zval *fp_peek_property(const zval *object, const char *name)
{
	const zend_property_info *property = fp_peek_is(object, IS_OBJECT)
	                                             ? find_property(Z_OBJCE_P(object), name, false)
	                                             : NULL;

	return property != NULL ? value_of(OBJ_PROP(Z_OBJ_P(object), property->offset)) : NULL;
}

const zval *fp_peek_own_property(const zend_execute_data *call, const char *name)
{
	const zend_property_info *property =
		Z_TYPE(call->This) == IS_OBJECT && call->func->common.scope != NULL
			? find_property(call->func->common.scope, name, false)
			: NULL;

	return property != NULL ? value_of(OBJ_PROP(Z_OBJ(call->This), property->offset)) : NULL;
}

bool fp_peek_next_object(const zend_class_entry *class, uint32_t *handle, zval *found)
{
	const zend_objects_store *store = &EG(objects_store);

	while (class != NULL && ++*handle < store->top) {
		zend_object *object = store->object_buckets[*handle];
		if (IS_OBJ_VALID(object) && !(OBJ_FLAGS(object) & IS_OBJ_FREE_CALLED) &&
		    instanceof_function(object->ce, class)) {
			ZVAL_OBJ(found, object);
			return true;
		}
	}
	return false;
}

zend_class_entry *fp_peek_class(const char *name)
{
	zend_class_entry *class = zend_hash_str_find_ptr(EG(class_table), name, strlen(name));

	return class != NULL && (class->ce_flags & ZEND_ACC_LINKED) ? class : NULL;
}

const zval *fp_peek_static(const char *class_name, const char *name)
{
	const zend_class_entry *class = fp_peek_class(class_name);
	const zend_property_info *property =
		class != NULL ? find_property(class, name, true) : NULL;

	/* A class has no table of its statics until it first uses one. */
	if (property == NULL || ZEND_MAP_PTR(class->static_members_table) == NULL ||
	    CE_STATIC_MEMBERS(class) == NULL) {
		return NULL;
	}
	return value_of(&CE_STATIC_MEMBERS(class)[property->offset]);
}

const zval *fp_peek_argument(const zend_execute_data *call, uint32_t number)
{
	return call != NULL && number <= ZEND_CALL_NUM_ARGS(call) &&
	                       number <= call->func->common.num_args
	               ? value_of(ZEND_CALL_ARG(call, number))
	               : NULL;
}

const zval *fp_peek_local(const zend_execute_data *call, const char *name)
{
	if (call == NULL || !ZEND_USER_CODE(call->func->type)) {
		return NULL;
	}
	const zend_op_array *code = &call->func->op_array;
	for (int i = 0; i < code->last_var; i++) {
		if (zend_string_equals_cstr(code->vars[i], name, strlen(name))) {
			return value_of(ZEND_CALL_VAR_NUM(call, i));
		}
	}
	return NULL;
}

const zend_string *fp_peek_string(const zval *value)
{
	return fp_peek_is(value, IS_STRING) && Z_STRLEN_P(value) > 0 ? Z_STR_P(value) : NULL;
}
