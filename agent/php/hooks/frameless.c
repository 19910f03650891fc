#include "agent/php/hooks/frameless.h"

#include "agent/php/hooks/tracer.h"

#if PHP_VERSION_ID >= 80400

#define MOST_HANDLERS 256 /* PHP has about 30 */

static zend_frameless_function_3 originals[MOST_HANDLERS];
static size_t wrapped_count;

/* One serves for any number of arguments: those that were not passed are not read either. */
static void wrapper(zval *result, zval *first, zval *second, zval *third)
{
	struct fp_worker *worker = fp_worker();
	const uint64_t now = fp_clock_counter();
	const zend_execute_data *caller = EG(current_execute_data);
	const uint32_t index = caller->opline->extended_value;
	const zend_function *function = zend_flf_functions[index];

	worker->counts.running.of[FP_COUNTER_INTERNAL_CALLS] += worker->counting;
	if (!worker->tracing) {
		originals[index](result, first, second, third);
		return;
	}
	const uintptr_t mark = (uintptr_t)caller | FP_CALL_ENGINE;
	struct fp_node *node = fp_tracer_predict(worker, function, caller);
	if (FP_LIKELY(node != NULL)) {
		fp_recorder_enter_from(&worker->recorder, node, mark, now,
		                       fp_lines_of_hooked(caller));
	} else {
		fp_tracer_enter_frameless(worker, (uintptr_t)function, function, caller);
	}
	originals[index](result, first, second, third);
	if (FP_LIKELY(worker->recorder.top->mark == mark && EG(exception) == NULL)) {
		fp_recorder_leave(&worker->recorder);
	} else if (worker->tracing) {
		fp_tracer_leave_frameless(
			worker, caller, EG(exception) == NULL ? FP_RETURNED : fp_tracer_failure());
	}
}

void fp_frameless_watch(bool watch)
{
	for (; watch && wrapped_count < MOST_HANDLERS && zend_flf_handlers[wrapped_count] != NULL;
	     wrapped_count++) {
		originals[wrapped_count] =
			(zend_frameless_function_3)zend_flf_handlers[wrapped_count];
		zend_flf_handlers[wrapped_count] = (void *)wrapper;
	}
	while (!watch && wrapped_count > 0) {
		wrapped_count--;
		zend_flf_handlers[wrapped_count] = (void *)originals[wrapped_count];
	}
}

#else

void fp_frameless_watch(bool watch)
{
}

#endif
