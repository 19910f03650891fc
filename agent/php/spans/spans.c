#include "agent/php/spans/spans.h"

#include <Zend/zend_extensions.h>
#include <dlfcn.h>

#include "agent/php/hooks/builtins.h"
#include "agent/php/hooks/hooks.h"
#include "agent/php/hooks/stack.h"
#include "agent/php/peek.h"
#include "agent/php/vocabulary.h"

/*
 * A wrapped function keeps its probe in this resource slot, and so does each copy that PHP makes of
 * it. Opcache shares a subclass's copies between pools, so they must mean the same in every one.
 */
static int probe_slot;

void fp_spans_register(void)
{
	/* Loaded by one pool, we would leave our addresses where pools without us call them. */
	probe_slot = php_during_module_startup() ? zend_get_resource_handle("profiler") : -1;
}

void fp_spans_install(void)
{
	fp_vocabulary_install();
	fp_spans_install_sql();
	fp_spans_install_http();
	fp_spans_install_streams();
	fp_spans_install_redis();
	fp_spans_install_connect();
	fp_spans_install_memcached();
	fp_spans_install_mongodb();
	fp_spans_install_amqp();
	fp_spans_install_sockets();
	fp_spans_install_system();
}

void *fp_spans_find_symbol(const char *extension, const char *name)
{
	const zend_module_entry *module =
		zend_hash_str_find_ptr(&module_registry, extension, strlen(extension));

	return module != NULL ? dlsym(module->handle != NULL ? module->handle : RTLD_DEFAULT, name)
	                      : NULL;
}

bool fp_spans_are_available(void)
{
	return probe_slot >= 0;
}

int fp_spans_slot(void)
{
	return probe_slot;
}

void fp_spans_activate(struct fp_worker *worker)
{
	struct fp_drivers *drivers = &worker->drivers;

	/* A statement that is prepared between two jobs may run in the next. */
	drivers->are_watched = *worker->settings.collector != '\0';
	drivers->prepared.count = 0;
	drivers->transfer_count = 0;
	drivers->call.frame = NULL;
	drivers->sources.has_begun = false;
}

void fp_spans_finish_worker(struct fp_worker *worker)
{
	fp_prepared_finish(&worker->drivers.prepared);
	fp_vocabulary_finish(&worker->drivers.sources.vocabulary);
	fp_array_finish(&worker->drivers.sources.preloaded);
	worker->drivers.sources.knows_preloaded = false;
}

static __attribute__((noinline)) void run_watched(zif_handler original, zend_execute_data *frame,
                                                  zval *result)
{
	struct fp_worker *worker = fp_worker();
	struct fp_probed_call call = {worker, frame->func->internal_function.reserved[probe_slot],
	                              frame, result, .is_starting = true};

	/* Once set, no prepare is missed, so no statement can take on an earlier one's text. */
	worker->drivers.are_watched |= worker->request.recorded;
	worker->drivers.call.frame = worker->drivers.call_sql = NULL;
	if (worker->running.is_watched && call.probe->sees_start) {
		call.probe->notice(&call);
		worker->listener->in_driver(worker);
	}
	call.is_starting = false;
	call.start = fp_clock_stamp();
	uint64_t entered = fp_ticker_enter_driver(&worker->ticker);
	original(frame, result);
	fp_ticker_leave_driver(&worker->ticker, (uintptr_t)frame->func->common.function_name,
	                       entered);
	call.end = fp_clock_stamp();
	if (worker->running.is_watched) {
		worker->listener->in_driver(worker);
	}
	if (EG(exception) == NULL || !instanceof_function(EG(exception)->ce, zend_ce_error)) {
		call.probe->notice(&call);
	}
	worker->drivers.call.frame = worker->drivers.call_sql = NULL;
}

static ZEND_NAMED_FUNCTION(run)
{
	zif_handler original = fp_hooks_original(EX(func));
	const struct fp_worker *worker = fp_worker();
	const struct fp_probe *probe = EX(func)->internal_function.reserved[probe_slot];
	const bool may_record = worker->drivers.are_watched || worker->request.recorded;

	/* Queries and HTTP calls are counted even while nothing is recorded. They have no filter.
	 */
	if (worker->settings.spans &&
	    (probe->applies == NULL || (may_record && probe->applies(execute_data)))) {
		run_watched(original, execute_data, return_value);
	} else {
		original(execute_data, return_value);
	}
}

static ZEND_NAMED_FUNCTION(wrapper)
{
	fp_builtins_run(execute_data, return_value, run);
}

void fp_spans_wrap_function(zend_function *function, const struct fp_probe *probe)
{
	if (function == NULL || function->type != ZEND_INTERNAL_FUNCTION || probe_slot < 0 ||
	    function->internal_function.handler == NULL ||
	    function->internal_function.handler == wrapper) {
		return;
	}
	function->internal_function.reserved[probe_slot] = (void *)probe;
	fp_hooks_wrap_function(function, wrapper);
}

/* Subclasses such as Pdo\Mysql have made copies of the method already. */
static void wrap_method(const zend_class_entry *base, const char *name,
                        const struct fp_probe *probe)
{
	const zend_class_entry *class;

	ZEND_HASH_FOREACH_PTR(CG(class_table), class)
	{
		if (class->type == ZEND_INTERNAL_CLASS &&
		    (class == base || class->parent == base)) {
			fp_spans_wrap_function(
				zend_hash_str_find_ptr(&class->function_table, name, strlen(name)),
				probe);
		}
	}
	ZEND_HASH_FOREACH_END();
}

void fp_spans_wrap(const struct fp_probe *probes, size_t count)
{
	for (const struct fp_probe *probe = probes; probe < probes + count; probe++) {
		size_t size = strcspn(probe->name, ":");
		bool is_method = probe->name[size] != '\0';
		void *found = zend_hash_str_find_ptr(
			is_method ? CG(class_table) : CG(function_table), probe->name, size);
		if (!is_method) {
			fp_spans_wrap_function(found, probe);
		} else if (found != NULL) {
			wrap_method(found, probe->name + size + strlen("::"), probe);
		}
	}
}

struct fp_span_ref fp_spans_record(struct fp_worker *worker, const struct fp_span_run *run,
                                   uint64_t start_ticks, uint64_t end_ticks)
{
	struct fp_recorder *recorder = &worker->recorder;
	uint32_t span = fp_spans_add(&recorder->spans, run);

	fp_timeline_add(&recorder->timeline,
	                (struct fp_moment){start_ticks, end_ticks, run->node, span});
	return (struct fp_span_ref){recorder->origin.ticks, start_ticks, span};
}

struct fp_span_ref fp_spans_record_call(const struct fp_probed_call *call, struct fp_span_run run)
{
	struct fp_drivers *drivers = &call->worker->drivers;

	if (call->is_starting) {
		uint32_t size = (uint32_t)FP_MIN(run.text.size, sizeof(drivers->call_text));
		memcpy(drivers->call_text, run.text.data, size);
		drivers->call = (struct fp_driver_call){call->frame, run.kind, size};
		return (struct fp_span_ref){0};
	}
	uint8_t lines[FP_SPAN_LINES_BYTES];

	run.node = fp_stack_locate(call->worker, call->frame);
	run.lines = fp_lines_of_span(&call->worker->recorder, call->frame, lines, sizeof(lines));
	run.wall_ns = call->end.monotonic_ns - call->start.monotonic_ns;
	return fp_spans_record(call->worker, &run, call->start.ticks, call->end.ticks);
}

void fp_spans_extend(struct fp_worker *worker, const struct fp_span_ref *run, struct fp_stamp start,
                     struct fp_stamp end)
{
	struct fp_recorder *recorder = &worker->recorder;

	if (run->recording_ticks == recorder->origin.ticks) {
		struct fp_span *span = &recorder->spans.all[run->span];
		span->wall_ns += (double)(end.monotonic_ns - start.monotonic_ns);
		fp_timeline_extend(
			&recorder->timeline,
			(struct fp_moment){run->start_ticks, end.ticks, span->node, run->span});
	}
}

struct fp_bytes fp_spans_string(const struct fp_probed_call *call, uint32_t number)
{
	for (uint32_t i = 1; i <= ZEND_CALL_NUM_ARGS(call->frame); i++) {
		/* The driver has converted its arguments in place by now. */
		const zval *value = fp_peek_argument(call->frame, i);
		if (fp_peek_is(value, IS_STRING) && --number == 0) {
			return (struct fp_bytes){(const uint8_t *)Z_STRVAL_P(value),
			                         Z_STRLEN_P(value)};
		}
	}
	return (struct fp_bytes){NULL, 0};
}

zend_object *fp_spans_subject(const struct fp_probed_call *call)
{
	const zval *subject = Z_TYPE(call->frame->This) == IS_OBJECT
	                              ? &call->frame->This
	                              : fp_peek_argument(call->frame, 1);

	return fp_peek_is(subject, IS_OBJECT) ? Z_OBJ_P(subject) : NULL;
}
