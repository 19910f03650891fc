#include "agent/php/servers/servers.h"

#include <Zend/zend_closures.h>
#include <Zend/zend_interfaces.h>

#include "agent/php/hooks/takeover.h"
#include "agent/php/servers/overlap.h"

ZEND_BEGIN_ARG_INFO_EX(any_arguments, 0, 0, 0)
ZEND_ARG_VARIADIC_INFO(0, arguments)
ZEND_END_ARG_INFO()

void fp_servers_install(void)
{
	fp_frankenphp_install();
	fp_roadrunner_install();
	fp_swoole_install();
}

bool fp_servers_are_wanted(const struct fp_worker *worker)
{
	return *worker->settings.collector != '\0' || worker->settings.enabled ||
	       worker->settings.trace_one_in > 0 || *worker->settings.secret != '\0';
}

bool fp_servers_activate(struct fp_worker *worker)
{
	fp_overlap_activate(worker);
	fp_swoole_activate(worker);
	return fp_frankenphp_is_worker() || fp_roadrunner_is_worker();
}

void fp_servers_begin(struct fp_worker *worker, const struct fp_web_head *head)
{
	fp_request_begin(worker, &(struct fp_opening){.type = FP_REQUEST_WEB,
	                                              .source = FP_BEGUN_BY_SERVER,
	                                              .caller = EG(current_execute_data),
	                                              .head = *head});
	fp_takeover_request(worker);
}

/* The original is the closure's $this, so PHP keeps it alive and the garbage collector sees it. */
bool fp_servers_wrap_handler(zval *argument, zif_handler wrapper)
{
	zend_function function;
	zval original;

	if (!zend_is_callable(argument, 0, NULL)) {
		return false;
	}
	ZVAL_UNDEF(&original);
	zend_call_method_with_1_params(NULL, zend_ce_closure, NULL, "fromcallable", &original,
	                               argument);
	if (Z_TYPE(original) != IS_OBJECT) {
		return false;
	}
	memset(&function, 0, sizeof(function));
	function.internal_function = (zend_internal_function){
		.type = ZEND_INTERNAL_FUNCTION,
		.fn_flags = ZEND_ACC_PUBLIC | ZEND_ACC_VARIADIC,
		.function_name = ZSTR_KNOWN(ZEND_STR_MAGIC_INVOKE),
		.scope = zend_ce_closure,
		.arg_info = (zend_internal_arg_info *)any_arguments + 1,
		.T = ZEND_OBSERVER_ENABLED,
		.handler = wrapper,
		.module = (zend_module_entry *)fp_module,
	};
	zval_ptr_dtor(argument);
	zend_create_closure(argument, &function, zend_ce_closure, zend_ce_closure, &original);
	zval_ptr_dtor(&original);
	return true;
}

void fp_servers_call_handler(zend_execute_data *call, zval *result)
{
	call_user_function(NULL, NULL, &call->This, result, ZEND_CALL_NUM_ARGS(call),
	                   ZEND_CALL_ARG(call, 1));
	if (Z_ISUNDEF_P(result)) {
		ZVAL_NULL(result);
	}
}
