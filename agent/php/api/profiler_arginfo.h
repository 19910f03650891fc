/* This is a generated file, edit the .stub.php file instead.
 * Stub hash: 7fec9610eb0fec4886febf5b6ba9b1c30ad7b0de */

ZEND_BEGIN_ARG_WITH_RETURN_TYPE_INFO_EX(arginfo_profiler_enable, 0, 0, IS_VOID, 0)
ZEND_END_ARG_INFO()

#define arginfo_profiler_disable arginfo_profiler_enable

ZEND_BEGIN_ARG_WITH_RETURN_TYPE_INFO_EX(arginfo_profiler_output, 0, 1, IS_VOID, 0)
	ZEND_ARG_TYPE_INFO(0, path, IS_STRING, 0)
ZEND_END_ARG_INFO()

#define arginfo_profiler_reset arginfo_profiler_enable

ZEND_BEGIN_ARG_WITH_RETURN_TYPE_INFO_EX(arginfo_profiler_begin, 0, 1, IS_VOID, 0)
	ZEND_ARG_TYPE_INFO(0, route, IS_STRING, 0)
	ZEND_ARG_TYPE_INFO_WITH_DEFAULT_VALUE(0, method, IS_STRING, 1, "null")
ZEND_END_ARG_INFO()

ZEND_BEGIN_ARG_WITH_RETURN_TYPE_INFO_EX(arginfo_profiler_end, 0, 0, IS_VOID, 0)
	ZEND_ARG_TYPE_INFO_WITH_DEFAULT_VALUE(0, status, IS_LONG, 1, "null")
ZEND_END_ARG_INFO()

ZEND_BEGIN_ARG_WITH_RETURN_TYPE_INFO_EX(arginfo_profiler_route, 0, 1, IS_VOID, 0)
	ZEND_ARG_TYPE_INFO(0, route, IS_STRING, 0)
ZEND_END_ARG_INFO()

ZEND_BEGIN_ARG_WITH_RETURN_TYPE_INFO_EX(arginfo_profiler_label, 0, 2, IS_VOID, 0)
	ZEND_ARG_TYPE_INFO(0, key, IS_STRING, 0)
	ZEND_ARG_TYPE_INFO(0, value, IS_STRING, 0)
ZEND_END_ARG_INFO()

ZEND_BEGIN_ARG_WITH_RETURN_TYPE_INFO_EX(arginfo_profiler_trace_id, 0, 1, _IS_BOOL, 0)
	ZEND_ARG_TYPE_INFO(0, id, IS_STRING, 0)
	ZEND_ARG_TYPE_INFO_WITH_DEFAULT_VALUE(0, sampled, _IS_BOOL, 0, "true")
ZEND_END_ARG_INFO()

ZEND_BEGIN_ARG_WITH_RETURN_TYPE_INFO_EX(arginfo_profiler_id, 0, 0, IS_STRING, 1)
ZEND_END_ARG_INFO()

#define arginfo_profiler_snapshot arginfo_profiler_id

ZEND_BEGIN_ARG_WITH_RETURN_TYPE_INFO_EX(arginfo_profiler_functions, 0, 0, IS_ARRAY, 0)
ZEND_END_ARG_INFO()

#define arginfo_profiler_stats arginfo_profiler_functions

ZEND_BEGIN_ARG_WITH_RETURN_TYPE_INFO_EX(arginfo_profiler_delta, 0, 1, IS_ARRAY, 0)
	ZEND_ARG_TYPE_INFO(0, block, IS_CALLABLE, 0)
ZEND_END_ARG_INFO()

ZEND_BEGIN_ARG_INFO_EX(arginfo_class_Profiler_Blocks___construct, 0, 0, 0)
	ZEND_ARG_TYPE_INFO_WITH_DEFAULT_VALUE(0, smoothing, IS_DOUBLE, 0, "0")
	ZEND_ARG_TYPE_INFO_WITH_DEFAULT_VALUE(0, output, IS_STRING, 1, "null")
	ZEND_ARG_TYPE_INFO_WITH_DEFAULT_VALUE(0, period, IS_LONG, 0, "1")
	ZEND_ARG_TYPE_INFO_WITH_DEFAULT_VALUE(0, unit, IS_STRING, 0, "\"ms\"")
ZEND_END_ARG_INFO()

ZEND_BEGIN_ARG_WITH_RETURN_TYPE_INFO_EX(arginfo_class_Profiler_Blocks_begin, 0, 1, IS_VOID, 0)
	ZEND_ARG_TYPE_INFO(0, name, IS_STRING, 0)
ZEND_END_ARG_INFO()

#define arginfo_class_Profiler_Blocks_end arginfo_class_Profiler_Blocks_begin

#define arginfo_class_Profiler_Blocks_endCycle arginfo_profiler_enable

ZEND_BEGIN_ARG_WITH_RETURN_TYPE_INFO_EX(arginfo_class_Profiler_Blocks_average, 0, 1, IS_DOUBLE, 0)
	ZEND_ARG_TYPE_INFO(0, name, IS_STRING, 0)
	ZEND_ARG_TYPE_INFO_WITH_DEFAULT_VALUE(0, unit, IS_STRING, 1, "null")
ZEND_END_ARG_INFO()

#define arginfo_class_Profiler_Blocks_total arginfo_class_Profiler_Blocks_average

ZEND_BEGIN_ARG_WITH_RETURN_TYPE_INFO_EX(arginfo_class_Profiler_Blocks_elapsed, 0, 0, IS_DOUBLE, 0)
	ZEND_ARG_TYPE_INFO_WITH_DEFAULT_VALUE(0, unit, IS_STRING, 1, "null")
ZEND_END_ARG_INFO()

ZEND_BEGIN_ARG_WITH_RETURN_TYPE_INFO_EX(arginfo_class_Profiler_Blocks_summary, 0, 0, IS_STRING, 0)
	ZEND_ARG_TYPE_INFO_WITH_DEFAULT_VALUE(0, unit, IS_STRING, 1, "null")
ZEND_END_ARG_INFO()


ZEND_FUNCTION(profiler_enable);
ZEND_FUNCTION(profiler_disable);
ZEND_FUNCTION(profiler_output);
ZEND_FUNCTION(profiler_reset);
ZEND_FUNCTION(profiler_begin);
ZEND_FUNCTION(profiler_end);
ZEND_FUNCTION(profiler_route);
ZEND_FUNCTION(profiler_label);
ZEND_FUNCTION(profiler_trace_id);
ZEND_FUNCTION(profiler_id);
ZEND_FUNCTION(profiler_snapshot);
ZEND_FUNCTION(profiler_functions);
ZEND_FUNCTION(profiler_stats);
ZEND_FUNCTION(profiler_delta);
ZEND_METHOD(Profiler_Blocks, __construct);
ZEND_METHOD(Profiler_Blocks, begin);
ZEND_METHOD(Profiler_Blocks, end);
ZEND_METHOD(Profiler_Blocks, endCycle);
ZEND_METHOD(Profiler_Blocks, average);
ZEND_METHOD(Profiler_Blocks, total);
ZEND_METHOD(Profiler_Blocks, elapsed);
ZEND_METHOD(Profiler_Blocks, summary);


static const zend_function_entry ext_functions[] = {
	ZEND_FE(profiler_enable, arginfo_profiler_enable)
	ZEND_FE(profiler_disable, arginfo_profiler_disable)
	ZEND_FE(profiler_output, arginfo_profiler_output)
	ZEND_FE(profiler_reset, arginfo_profiler_reset)
	ZEND_FE(profiler_begin, arginfo_profiler_begin)
	ZEND_FE(profiler_end, arginfo_profiler_end)
	ZEND_FE(profiler_route, arginfo_profiler_route)
	ZEND_FE(profiler_label, arginfo_profiler_label)
	ZEND_FE(profiler_trace_id, arginfo_profiler_trace_id)
	ZEND_FE(profiler_id, arginfo_profiler_id)
	ZEND_FE(profiler_snapshot, arginfo_profiler_snapshot)
	ZEND_FE(profiler_functions, arginfo_profiler_functions)
	ZEND_FE(profiler_stats, arginfo_profiler_stats)
	ZEND_FE(profiler_delta, arginfo_profiler_delta)
	ZEND_FE_END
};


static const zend_function_entry class_Profiler_Blocks_methods[] = {
	ZEND_ME(Profiler_Blocks, __construct, arginfo_class_Profiler_Blocks___construct, ZEND_ACC_PUBLIC)
	ZEND_ME(Profiler_Blocks, begin, arginfo_class_Profiler_Blocks_begin, ZEND_ACC_PUBLIC)
	ZEND_ME(Profiler_Blocks, end, arginfo_class_Profiler_Blocks_end, ZEND_ACC_PUBLIC)
	ZEND_ME(Profiler_Blocks, endCycle, arginfo_class_Profiler_Blocks_endCycle, ZEND_ACC_PUBLIC)
	ZEND_ME(Profiler_Blocks, average, arginfo_class_Profiler_Blocks_average, ZEND_ACC_PUBLIC)
	ZEND_ME(Profiler_Blocks, total, arginfo_class_Profiler_Blocks_total, ZEND_ACC_PUBLIC)
	ZEND_ME(Profiler_Blocks, elapsed, arginfo_class_Profiler_Blocks_elapsed, ZEND_ACC_PUBLIC)
	ZEND_ME(Profiler_Blocks, summary, arginfo_class_Profiler_Blocks_summary, ZEND_ACC_PUBLIC)
	ZEND_FE_END
};

static zend_class_entry *register_class_Profiler_Blocks(void)
{
	zend_class_entry ce, *class_entry;

	INIT_NS_CLASS_ENTRY(ce, "Profiler", "Blocks", class_Profiler_Blocks_methods);
	class_entry = zend_register_internal_class_ex(&ce, NULL);
	class_entry->ce_flags |= ZEND_ACC_FINAL|ZEND_ACC_NO_DYNAMIC_PROPERTIES|ZEND_ACC_NOT_SERIALIZABLE;

	return class_entry;
}
