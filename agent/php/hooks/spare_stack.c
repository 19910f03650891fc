#include "agent/php/hooks/spare_stack.h"

#define STACK_BYTES (8 << 20)

struct spare_stack {
	zend_fiber_context context;
	void (*run)(zend_execute_data *call);
	zend_execute_data *call;
	bool bailed_out;
	/* PHP would put these back as they were. */
	zend_execute_data *innermost;
	int error_reporting;
};

static char kind;

bool fp_spare_stack_is(const zend_fiber_context *context)
{
	return context->kind == &kind;
}

bool fp_spare_stack_is_switching(const zend_fiber_context *from, const zend_fiber_context *to)
{
	return (fp_spare_stack_is(to) && to->status == ZEND_FIBER_STATUS_INIT) ||
	       (fp_spare_stack_is(from) && from->status == ZEND_FIBER_STATUS_DEAD);
}

static ZEND_STACK_ALIGNED void start(zend_fiber_transfer *transfer)
{
	struct spare_stack *spare = (struct spare_stack *)EG(current_fiber_context);

	fp_worker()->stack = fp_php_fiber_stack(&spare->context);
	fp_php_use_fiber_stack(&spare->context);
	zend_try
	{
		spare->run(spare->call);
	}
	zend_catch
	{
		spare->bailed_out = true;
	}
	zend_end_try();
	spare->innermost = EG(current_execute_data);
	spare->error_reporting = EG(error_reporting);
}

void fp_spare_stack_run(struct fp_worker *worker, void (*run)(zend_execute_data *call),
                        zend_execute_data *call)
{
	const struct fp_c_stack outer = worker->stack;
	struct spare_stack spare = {.run = run, .call = call};
	zend_fiber_transfer transfer = {.context = &spare.context};

	(void)zend_fiber_init_context(&spare.context, &kind, start, STACK_BYTES);
	if (spare.context.stack == NULL) {
		zend_error_noreturn(E_ERROR, "profiler: out of memory for a deeper call stack");
	}
	ZVAL_NULL(&transfer.value);
	zend_fiber_switch_context(&transfer);
	worker->stack = outer;
	EG(current_execute_data) = spare.innermost;
	EG(error_reporting) = spare.error_reporting;
	if (spare.bailed_out) {
		zend_bailout();
	}
}
