/* This is a generated file, edit the .stub.php file instead.
 * Stub hash: d264d01124f40b0d6148bd825ece8f91feec4ff3 */

ZEND_BEGIN_ARG_WITH_RETURN_TYPE_INFO_EX(arginfo_profiler_enable, 0, 0, IS_VOID, 0)
ZEND_END_ARG_INFO()

#define arginfo_profiler_disable arginfo_profiler_enable

ZEND_BEGIN_ARG_WITH_RETURN_TYPE_INFO_EX(arginfo_profiler_output, 0, 1, IS_VOID, 0)
	ZEND_ARG_TYPE_INFO(0, path, IS_STRING, 0)
ZEND_END_ARG_INFO()

#define arginfo_profiler_reset arginfo_profiler_enable

ZEND_BEGIN_ARG_WITH_RETURN_TYPE_INFO_EX(arginfo_profiler_begin, 0, 1, IS_VOID, 0)
	ZEND_ARG_TYPE_INFO(0, route, IS_STRING, 0)
ZEND_END_ARG_INFO()

#define arginfo_profiler_end arginfo_profiler_enable

#define arginfo_profiler_route arginfo_profiler_begin

ZEND_BEGIN_ARG_WITH_RETURN_TYPE_INFO_EX(arginfo_profiler_label, 0, 2, IS_VOID, 0)
	ZEND_ARG_TYPE_INFO(0, key, IS_STRING, 0)
	ZEND_ARG_TYPE_INFO(0, value, IS_STRING, 0)
ZEND_END_ARG_INFO()

ZEND_BEGIN_ARG_WITH_RETURN_TYPE_INFO_EX(arginfo_profiler_id, 0, 0, IS_STRING, 1)
ZEND_END_ARG_INFO()


ZEND_FUNCTION(profiler_enable);
ZEND_FUNCTION(profiler_disable);
ZEND_FUNCTION(profiler_output);
ZEND_FUNCTION(profiler_reset);
ZEND_FUNCTION(profiler_begin);
ZEND_FUNCTION(profiler_end);
ZEND_FUNCTION(profiler_route);
ZEND_FUNCTION(profiler_label);
ZEND_FUNCTION(profiler_id);


static const zend_function_entry ext_functions[] = {
	ZEND_FE(profiler_enable, arginfo_profiler_enable)
	ZEND_FE(profiler_disable, arginfo_profiler_disable)
	ZEND_FE(profiler_output, arginfo_profiler_output)
	ZEND_FE(profiler_reset, arginfo_profiler_reset)
	ZEND_FE(profiler_begin, arginfo_profiler_begin)
	ZEND_FE(profiler_end, arginfo_profiler_end)
	ZEND_FE(profiler_route, arginfo_profiler_route)
	ZEND_FE(profiler_label, arginfo_profiler_label)
	ZEND_FE(profiler_id, arginfo_profiler_id)
	ZEND_FE_END
};
