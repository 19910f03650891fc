#include "agent/php/hooks/observer.h"

#include "agent/php/counters/counters.h"
#include "agent/php/frameworks/jobs.h"
#include "agent/php/hooks/tracer.h"

static __attribute__((noinline)) void begin_counted(struct fp_worker *worker,
                                                    const zend_execute_data *call)
{
	fp_counters_add_call(worker, call);
	if (worker->tracing) {
		fp_tracer_enter(worker, call, fp_clock_counter());
	}
}

static void begin(zend_execute_data *call)
{
	struct fp_worker *worker = fp_worker();

	if (!worker->tracing && !worker->counting) {
		return;
	}
	if (FP_UNLIKELY(worker->counting)) {
		begin_counted(worker, call);
		return;
	}
	uint64_t now = fp_clock_counter();
	if (!fp_tracer_enter_as_predicted(worker, call, now)) {
		fp_tracer_enter(worker, call, now);
	}
}

static void end_slowly(struct fp_worker *worker, zend_execute_data *call, const zval *value)
{
	const struct fp_call *top = worker->recorder.top;

	if (fp_call_origin(top) == FP_CALL_CUT && fp_call_address(top) != (uintptr_t)call) {
		return;
	}
	bool yielded = (ZEND_CALL_INFO(call) & ZEND_CALL_GENERATOR) &&
	               value == &((zend_generator *)call->return_value)->value;
	fp_tracer_leave(worker, call,
	                value == NULL ? fp_tracer_failure()
	                : yielded     ? FP_UNFINISHED
	                              : FP_RETURNED);
}

static void end(zend_execute_data *call, zval *value)
{
	struct fp_worker *worker = fp_worker();

	if (!worker->tracing) {
		return;
	}
	if (FP_LIKELY(value != NULL && worker->recorder.top->mark == (uintptr_t)call)) {
		fp_recorder_leave(&worker->recorder);
	} else {
		end_slowly(worker, call, value);
	}
}

static void end_generator(zend_execute_data *call, zval *value)
{
	if (fp_worker()->tracing) {
		end_slowly(fp_worker(), call, value);
	}
}

static void begin_job(zend_execute_data *call)
{
	fp_jobs_begin(fp_worker(), call);
	begin(call);
}

static void end_job(zend_execute_data *call, zval *value)
{
	end(call, value);
	fp_jobs_end(fp_worker(), call, value == NULL && fp_tracer_failure() == FP_THREW);
}

/* PHP keeps the answer for the whole request, so it can't depend on whether we trace now. */
static zend_observer_fcall_handlers choose_handlers(zend_execute_data *call)
{
	if (call->func->common.fn_flags & ZEND_ACC_GENERATOR) {
		return (zend_observer_fcall_handlers){begin, end_generator};
	}
	if (!fp_names_is_shown(call)) {
		return (zend_observer_fcall_handlers){NULL, NULL};
	}
	if (fp_jobs_may_delimit(fp_worker(), call->func)) {
		return (zend_observer_fcall_handlers){begin_job, end_job};
	}
	return (zend_observer_fcall_handlers){begin, end};
}

void fp_observer_register(void)
{
	zend_observer_fcall_register(choose_handlers);
}
