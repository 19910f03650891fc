/* profiler_stats() and profiler_delta(). */
#include "agent/php/counters/allocations.h"
#include "agent/php/counters/counters.h"
#include "agent/php/counters/heap.h"
#include "agent/php/report.h"
#include "agent/php/spans/spans.h"

static const struct {
	const char *name;
	enum fp_counter counter;
} keys[] = {
	{"time_ns", FP_COUNTER_WALL_NS},
	{"cpu_ns", FP_COUNTER_CPU_NS},
	{"user_calls", FP_COUNTER_USER_CALLS},
	{"internal_calls", FP_COUNTER_INTERNAL_CALLS},
	{"allocations", FP_COUNTER_ALLOCATIONS},
	{"frees", FP_COUNTER_FREES},
	{"reallocations", FP_COUNTER_REALLOCATIONS},
	{"allocated_bytes", FP_COUNTER_ALLOCATED_BYTES},
	{"memory_bytes", FP_COUNTER_RETAINED_BYTES},
	{"peak_bytes", FP_COUNTER_PEAK_BYTES},
	{"objects", FP_COUNTER_OBJECTS},
	{"exceptions", FP_COUNTER_EXCEPTIONS},
	{"files", FP_COUNTER_FILES},
	{"gc_runs", FP_COUNTER_GC_RUNS},
	{"gc_collected", FP_COUNTER_GC_COLLECTED},
	{"gc_ns", FP_COUNTER_GC_NS},
};

/* The kinds whose probes call fp_spans_count(). */
static const enum fp_span_kind counted_spans[] = {FP_SPAN_SQL, FP_SPAN_HTTP};

static void write_array(const struct fp_worker *worker, const struct fp_reading *reading,
                        zval *array)
{
	array_init_size(array, FP_COUNT_OF(keys) + FP_COUNT_OF(counted_spans));
	for (size_t i = 0; i < FP_COUNT_OF(keys); i++) {
		if (reading->mask & FP_BIT(keys[i].counter)) {
			add_assoc_long(array, keys[i].name, reading->of[keys[i].counter]);
		} else {
			add_assoc_null(array, keys[i].name);
		}
	}
	for (size_t i = 0; i < FP_COUNT_OF(counted_spans); i++) {
		const enum fp_span_kind kind = counted_spans[i];
		const char *key = fp_span_kinds[kind].count_budget_key;
		if (worker->settings.spans && fp_spans_are_available()) {
			add_assoc_long(array, key, reading->spans[kind]);
		} else {
			add_assoc_null(array, key);
		}
	}
}

static void read_trace(struct fp_worker *worker, struct fp_reading *reading)
{
	struct fp_profile profile = {0};

	fp_report_tree(worker, &profile);
	uint32_t counted = profile.counter_mask & (FP_CALL_COUNTERS | FP_ALLOCATION_COUNTERS);
	for (int counter = 0; counter < FP_COUNTER_COUNT; counter++) {
		if (counted & FP_BIT(counter)) {
			reading->of[counter] = (int64_t)profile.counters[counter];
		}
	}
	reading->mask |= counted;
}

ZEND_FUNCTION(profiler_stats)
{
	struct fp_worker *worker = fp_worker();
	struct fp_reading reading;

	ZEND_PARSE_PARAMETERS_NONE();
	uint64_t now_ns = fp_counters_enter_own(worker);
	fp_counters_read(worker, &reading, now_ns);
	fp_counters_subtract(&reading, &worker->counts.at_begin);
	reading.of[FP_COUNTER_PEAK_BYTES] = (int64_t)fp_heap_peak_bytes(worker);
	if (worker->tracing) {
		read_trace(worker, &reading);
	}
	write_array(worker, &reading, return_value);
	fp_counters_leave_own(worker, now_ns);
}

struct delta {
	struct fp_reading start;
	uint64_t missed_calls;
	bool counts_calls;
	size_t outer_peak_bytes;
	const zend_execute_data *outer_owned_call;
};

static void open_delta(struct fp_worker *worker, struct delta *delta, zend_function *block)
{
	uint64_t now_ns = fp_counters_enter_own(worker);

	/* PHP allocates this at a function's first call. */
	if (block != NULL && block->type == ZEND_USER_FUNCTION &&
	    !(block->common.fn_flags & ZEND_ACC_CALL_VIA_TRAMPOLINE)) {
		zend_init_func_run_time_cache(&block->op_array);
	}
	/* The block is called from C, so our caller need not be taken over. */
	delta->outer_owned_call = worker->owned_call;
	worker->owned_call = EG(current_execute_data);
	fp_counters_set_open_deltas(worker, worker->counts.open_deltas + 1);
	delta->counts_calls = worker->counting && !worker->too_deep;
	delta->missed_calls = worker->counts.missed_calls;
	delta->outer_peak_bytes = fp_heap_push_peak(worker);
	fp_counters_read(worker, &delta->start, now_ns);
	fp_counters_leave_own(worker, now_ns);
}

/* `array` is NULL if the block did not return. */
static void close_delta(struct fp_worker *worker, const struct delta *delta, zval *array)
{
	uint64_t now_ns = fp_counters_enter_own(worker);
	struct fp_counts *counts = &worker->counts;
	struct fp_reading reading;

	fp_counters_read(worker, &reading, now_ns);
	fp_counters_subtract(&reading, &delta->start);
	int64_t peak_bytes = (int64_t)fp_heap_pop_peak(worker, delta->outer_peak_bytes);
	reading.of[FP_COUNTER_PEAK_BYTES] =
		FP_MAX(peak_bytes - delta->start.of[FP_COUNTER_RETAINED_BYTES], 0);
	reading.mask |= counts->heap != NULL ? FP_ALLOCATION_COUNTERS : 0;
	reading.mask |= delta->counts_calls && delta->missed_calls == counts->missed_calls
	                        ? FP_CALL_COUNTERS
	                        : 0;
	worker->owned_call = delta->outer_owned_call;
	fp_counters_set_open_deltas(worker, counts->open_deltas - (counts->open_deltas > 0));
	if (array != NULL) {
		write_array(worker, &reading, array);
	}
	fp_counters_leave_own(worker, now_ns);
}

ZEND_FUNCTION(profiler_delta)
{
	zend_fcall_info block;
	zend_fcall_info_cache cache;
	struct delta delta;
	zval result;

	if (zend_parse_parameters(ZEND_NUM_ARGS(), "f", &block, &cache) == FAILURE) {
		RETURN_THROWS();
	}
	block.retval = &result;
	open_delta(fp_worker(), &delta, cache.function_handler);
	zend_try
	{
		zend_call_function(&block, &cache);
	}
	zend_catch
	{
		close_delta(fp_worker(), &delta, NULL);
		zend_bailout();
	}
	zend_end_try();
	close_delta(fp_worker(), &delta, EG(exception) == NULL ? return_value : NULL);
	zval_ptr_dtor(&result);
}
