#include "agent/php/hooks/engine.h"

#include "agent/core/random.h"
#include "agent/php/hooks/calls.h"
#include "agent/php/hooks/hooks.h"
#include "agent/php/hooks/jit.h"
#include "agent/php/hooks/parsing.h"
#include "agent/php/hooks/sampler.h"
#include "agent/php/hooks/stack.h"
#include "agent/php/hooks/tracer.h"

static zend_op_array *(*next_compile_file)(zend_file_handle *file, int type);
static zend_op_array *(*next_compile_string)(zend_string *source, const char *name,
                                             zend_compile_position position);
static zif_handler next_opcache_compile_file;
static int (*next_collect_cycles)(void);

static void enter(struct fp_worker *worker, uint64_t key, const zend_execute_data *caller)
{
	if (worker->tracing) {
		fp_tracer_enter_frameless(worker, key, NULL, caller);
	} else if (fp_ticker_is_due(&worker->ticker)) {
		fp_sampler_take(worker, caller, 0);
	}
}

static void leave(struct fp_worker *worker, uint64_t key, const zend_execute_data *caller)
{
	if (worker->tracing) {
		fp_tracer_leave_frameless(worker, caller, FP_RETURNED);
	} else if (fp_ticker_is_due(&worker->ticker)) {
		fp_sampler_take(worker, caller, key);
	}
}

/* The arguments and result of whichever compiler is run. */
struct compilation {
	zend_file_handle *file;
	int type;
	zend_string *source;
	const char *name;
	zend_compile_position position;
	zend_execute_data *call;
	zval *result;
	zend_op_array *code;
};

/* Under FastCGI, PHP loses the handle's own flag as it opens the file. */
static bool is_main_script(const zend_file_handle *file)
{
	const char *asked_for = SG(request_info).path_translated;

	return file->primary_script || (EG(current_execute_data) == NULL && asked_for != NULL &&
	                                strcmp(ZSTR_VAL(file->filename), asked_for) == 0);
}

static void compile(struct compilation *job)
{
	struct fp_worker *worker = fp_worker();
	const zend_execute_data *caller = EG(current_execute_data);
	const bool was_compiling = worker->compiling;
	const zend_execute_data *outer_caller = worker->compiling_call;
	volatile bool bailed_out = false;

	enter(worker, FP_KEY_COMPILE, caller);
	fp_jit_make_interruptible();
	worker->compiling = true;
	worker->compiling_call = caller;
	fp_calls_update(worker);
	zend_try
	{
		if (job->file != NULL) {
			fp_parsing_begin(&worker->parsing);
			job->code = next_compile_file(job->file, job->type);
		} else if (job->source != NULL) {
			job->code = next_compile_string(job->source, job->name, job->position);
		} else {
			fp_parsing_begin(&worker->parsing);
			next_opcache_compile_file(job->call, job->result);
		}
	}
	zend_catch
	{
		bailed_out = true;
	}
	zend_end_try();
	fp_parsing_end(worker, job->code);
	fp_jit_after_compiling();
	worker->compiling = was_compiling;
	worker->compiling_call = outer_caller;
	worker->compile_salt = fp_random_mix(worker->compile_salt);
	fp_calls_update(worker);
	if (bailed_out) {
		zend_bailout();
	}
	if (job->file != NULL && job->code != NULL) {
		if (is_main_script(job->file)) {
			snprintf(worker->script, sizeof(worker->script), "%s",
			         ZSTR_VAL(job->code->filename));
		}
		worker->listener->compiled(worker, job->code->filename);
	}
	leave(worker, FP_KEY_COMPILE, caller);
}

static zend_op_array *compile_file_hook(zend_file_handle *file, int type)
{
	struct compilation job = {.file = file, .type = type};

	compile(&job);
	return job.code;
}

static zend_op_array *compile_string_hook(zend_string *source, const char *name,
                                          zend_compile_position position)
{
	struct compilation job = {.source = source, .name = name, .position = position};

	compile(&job);
	return job.code;
}

/* It goes straight to opcache's compiler, past zend_compile_file. */
static ZEND_NAMED_FUNCTION(opcache_compile_file_hook)
{
	compile(&(struct compilation){.call = execute_data, .result = return_value});
}

static int collect_cycles_hook(void)
{
	struct fp_worker *worker = fp_worker();
	const zend_execute_data *caller = EG(current_execute_data);
	int64_t *gc_ns = &worker->counts.running.of[FP_COUNTER_GC_NS];

	enter(worker, FP_KEY_GC, caller);
	int64_t start_ns = (int64_t)fp_clock_ns(CLOCK_MONOTONIC) - *gc_ns;
	int count = next_collect_cycles();
	/* Set, not added to: a destructor may have come in here again. */
	*gc_ns = (int64_t)fp_clock_ns(CLOCK_MONOTONIC) - start_ns;
	leave(worker, FP_KEY_GC, caller);
	return count;
}

const zend_execute_data *fp_engine_switch_fiber(struct fp_worker *worker, zend_fiber_context *from,
                                                zend_fiber_context *to)
{
	const zend_execute_data *innermost = fp_calls_switch_fiber(worker, from, to);
	fp_stack_forget_sampled(worker);
	if (worker->tracing && to->status != ZEND_FIBER_STATUS_INIT) {
		fp_tracer_switch(worker, innermost);
	}
	return innermost;
}

static void notice_error(int type, zend_string *file, uint32_t line, zend_string *message)
{
	struct fp_worker *worker = fp_worker();

	/* No error handler can catch these. */
	if ((type & (E_ERROR | E_PARSE | E_CORE_ERROR | E_COMPILE_ERROR)) &&
	    fp_ticker_is_due(&worker->ticker)) {
		fp_sampler_take(worker, EG(current_execute_data), 0);
	}
}

void fp_engine_register(void)
{
	zend_observer_error_register(notice_error);
}

void fp_engine_install(void)
{
	next_compile_file = zend_compile_file;
	next_compile_string = zend_compile_string;
	next_collect_cycles = gc_collect_cycles;
	fp_parsing_install();
	zend_compile_file = compile_file_hook;
	zend_compile_string = compile_string_hook;
	gc_collect_cycles = collect_cycles_hook;
	fp_hooks_wrap("opcache_compile_file", opcache_compile_file_hook,
	              &next_opcache_compile_file);
}

void fp_engine_uninstall(void)
{
	if (zend_compile_file == compile_file_hook) {
		zend_compile_file = next_compile_file;
	}
	if (zend_compile_string == compile_string_hook) {
		zend_compile_string = next_compile_string;
	}
	fp_parsing_uninstall();
	if (gc_collect_cycles == collect_cycles_hook) {
		gc_collect_cycles = next_collect_cycles;
	}
}
