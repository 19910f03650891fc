/*
 * Reads PHP's variables as they lie in memory: no PHP code runs, and nothing is allocated.
 *
 * Each function gives NULL for what is missing, and takes NULL, so that calls can be chained.
 * A result is borrowed until PHP code next runs.
 */
#ifndef FP_AGENT_PHP_PEEK_H
#define FP_AGENT_PHP_PEEK_H

#include "agent/php/compat.h"

const zval *fp_peek_global(const char *name);
const zval *fp_peek_constant(const char *name);
const zval *fp_peek_item(const zval *array, const char *key);
const zval *fp_peek_element(const zval *array, zend_ulong index);

/* A declared property, whatever its visibility. */
const zval *fp_peek_property(const zval *object, const char *name);

/* Of a running method's object, as the method's class sees it: a subclass may have its own too. */
const zval *fp_peek_own_property(const zend_execute_data *call, const char *name);

/* Steps through the live objects of a class, which may be NULL. `*handle` starts at 0. */
bool fp_peek_next_object(const zend_class_entry *class, uint32_t *handle, zval *found);

/* Classes are named in lower case, and are never autoloaded. */
zend_class_entry *fp_peek_class(const char *name);
const zval *fp_peek_static(const char *class_name, const char *name);

/* Of a running call. Arguments count from 1, and must be declared ones. */
const zval *fp_peek_argument(const zend_execute_data *call, uint32_t number);
const zval *fp_peek_local(const zend_execute_data *call, const char *name);

/* NULL unless the value is a string, and not an empty one. */
const zend_string *fp_peek_string(const zval *value);

/* The same, as its characters. */
static inline const char *fp_peek_text(const zval *value)
{
	const zend_string *text = fp_peek_string(value);

	return text != NULL ? ZSTR_VAL(text) : NULL;
}

static inline bool fp_peek_is(const zval *value, int type)
{
	return value != NULL && Z_TYPE_P(value) == type;
}

/* Whether `call` is of a method that the class declares, or of a file that one has included. */
static inline bool fp_peek_is_in_class(const zend_execute_data *call, const char *class_name)
{
	return call != NULL && call->func != NULL && call->func->common.scope != NULL &&
	       zend_string_equals_cstr(call->func->common.scope->name, class_name,
	                               strlen(class_name));
}

static inline bool fp_peek_is_method(const zend_execute_data *call, const char *class_name,
                                     const char *name)
{
	return fp_peek_is_in_class(call, class_name) && call->func->common.function_name != NULL &&
	       zend_string_equals_cstr(call->func->common.function_name, name, strlen(name));
}

#endif
