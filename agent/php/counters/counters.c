#include "agent/php/counters/counters.h"

#include "agent/core/snapshot.h"
#include "agent/php/counters/allocations.h"
#include "agent/php/counters/heap.h"
#include "agent/php/counters/xdebug.h"
#include "agent/php/hooks/calls.h"
#include "agent/php/hooks/hooks.h"
#include "agent/php/hooks/tracer.h"

#define FREE_COUNTERS                                                                              \
	(FP_BIT(FP_COUNTER_EXCEPTIONS) | FP_BIT(FP_COUNTER_FILES) | FP_BIT(FP_COUNTER_GC_RUNS) |   \
	 FP_BIT(FP_COUNTER_GC_COLLECTED) | FP_BIT(FP_COUNTER_GC_NS) | FP_SETUP_COUNTERS)

/* PHP has no count of its objects. Going through this many handles takes about 20 microseconds. */
#define MOST_HANDLES_FOR_FREE 32768
#define HANDLES_FOR_ONE_STEP 32

static void (*next_throw_hook)(zend_object *exception);

static void throw_hook(zend_object *exception)
{
	fp_worker()->counts.running.of[FP_COUNTER_EXCEPTIONS] += exception != NULL;
	if (next_throw_hook != NULL) {
		next_throw_hook(exception);
	}
}

void fp_counters_install(void)
{
	next_throw_hook = zend_throw_exception_hook;
	zend_throw_exception_hook = throw_hook;
	fp_allocations_install();
}

void fp_counters_uninstall(void)
{
	if (zend_throw_exception_hook == throw_hook) {
		zend_throw_exception_hook = next_throw_hook;
	}
}

static int64_t live_objects(void)
{
	const zend_objects_store *store = &EG(objects_store);
	int64_t count = 0;
	uint32_t freed = 0;
	int next = store->free_list_head;

	/* While few handles are free, their list is quicker to follow than all are to look at. */
	for (; next >= 0 && freed < store->top / HANDLES_FOR_ONE_STEP; freed++) {
		next = (int)GET_OBJ_BUCKET_NUMBER(store->object_buckets[next]);
	}
	if (next < 0) {
		return store->top - 1 - freed;
	}
	for (uint32_t handle = 1; handle < store->top; handle++) {
		count += IS_OBJ_VALID(store->object_buckets[handle]);
	}
	return count;
}

/* The running totals, which mean something only as differences. */
static void read_totals(const struct fp_worker *worker, struct fp_reading *reading)
{
	zend_gc_status gc;

	zend_gc_get_status(&gc);
	*reading = worker->counts.running;
	reading->of[FP_COUNTER_FILES] = zend_hash_num_elements(&EG(included_files));
	reading->of[FP_COUNTER_XDEBUG_NS] = fp_xdebug_total_ns();
	reading->of[FP_COUNTER_GC_RUNS] = gc.runs;
	reading->of[FP_COUNTER_GC_COLLECTED] = gc.collected;
}

static void set_times(const struct fp_worker *worker, struct fp_reading *reading, uint64_t wall_ns,
                      uint64_t cpu_ns)
{
	reading->of[FP_COUNTER_WALL_NS] = (int64_t)(wall_ns - worker->counts.own_ns);
	reading->of[FP_COUNTER_CPU_NS] = (int64_t)(cpu_ns - worker->counts.own_cpu_ns);
}

void fp_counters_read(const struct fp_worker *worker, struct fp_reading *reading, uint64_t now_ns)
{
	read_totals(worker, reading);
	set_times(worker, reading, now_ns, worker->counts.entered_cpu_ns);
	reading->of[FP_COUNTER_RETAINED_BYTES] = (int64_t)zend_memory_usage(false);
	reading->of[FP_COUNTER_OBJECTS] = live_objects();
	reading->mask = ~(FP_CALL_COUNTERS | FP_ALLOCATION_COUNTERS);
}

static void take_away(struct fp_reading *reading, const struct fp_reading *earlier)
{
	for (int counter = 0; counter < FP_COUNTER_COUNT; counter++) {
		reading->of[counter] -= earlier->of[counter];
	}
	for (int kind = 0; kind < FP_SPAN_KIND_COUNT; kind++) {
		reading->spans[kind] -= earlier->spans[kind];
	}
}

void fp_counters_subtract(struct fp_reading *reading, const struct fp_reading *earlier)
{
	int64_t *of = reading->of;

	take_away(reading, earlier);
	/* The two clocks are not read at quite one moment. */
	of[FP_COUNTER_CPU_NS] = FP_MAX(FP_MIN(of[FP_COUNTER_CPU_NS], of[FP_COUNTER_WALL_NS]), 0);
}

void fp_counters_begin(struct fp_worker *worker)
{
	struct fp_reading *reading = &worker->counts.at_begin;

	read_totals(worker, reading);
	set_times(worker, reading, worker->request.start_ns, worker->request.stretch_cpu_ns);
}

/* Sets `to` to the running totals less `from`. Done twice, it takes out what passed in between. */
static void rebase(const struct fp_worker *worker, struct fp_reading *to,
                   const struct fp_reading *from)
{
	read_totals(worker, to);
	take_away(to, from);
}

void fp_counters_park(const struct fp_worker *worker, struct fp_reading *counted)
{
	rebase(worker, counted, &worker->counts.at_begin);
}

void fp_counters_unpark(struct fp_worker *worker, const struct fp_reading *counted,
                        uint64_t others_cpu_ns)
{
	rebase(worker, &worker->counts.at_begin, counted);
	worker->counts.at_begin.of[FP_COUNTER_CPU_NS] += (int64_t)others_cpu_ns;
}

void fp_counters_report(const struct fp_worker *worker, struct fp_profile *profile)
{
	bool is_whole = !(profile->flags & FP_FLAG_PROGRESS);
	struct fp_reading reading;

	read_totals(worker, &reading);
	fp_counters_subtract(&reading, &worker->counts.at_begin);
	for (int counter = 0; counter < FP_COUNTER_COUNT; counter++) {
		if (FREE_COUNTERS & FP_BIT(counter)) {
			fp_snapshot_count(profile, counter,
			                  is_whole ? (double)reading.of[counter] : 0);
		}
	}
	if (!is_whole || EG(objects_store).top <= MOST_HANDLES_FOR_FREE) {
		fp_snapshot_count(profile, FP_COUNTER_OBJECTS,
		                  is_whole ? (double)live_objects() : 0);
	} else {
		profile->counter_mask &= ~FP_BIT(FP_COUNTER_OBJECTS);
	}
}

uint64_t fp_counters_enter_own(struct fp_worker *worker)
{
	uint64_t now_ns = fp_clock_ns(CLOCK_MONOTONIC);

	worker->counts.entered_cpu_ns = fp_clock_ns(CLOCK_THREAD_CPUTIME_ID);
	if (worker->tracing) {
		fp_stack_locate(worker, EG(current_execute_data));
		fp_recorder_charge(&worker->recorder);
	}
	fp_allocations_pause(worker);
	return now_ns;
}

void fp_counters_leave_own(struct fp_worker *worker, uint64_t entered_ns)
{
	struct fp_recorder *recorder = &worker->recorder;

	fp_allocations_resume(worker);
	if (worker->tracing) {
		/* What we return is the caller's memory, since it will be the caller's to free. */
		size_t bytes = recorder->last_bytes;
		uint64_t ticks = recorder->last_ticks;
		fp_recorder_skip(recorder);
		recorder->skipped_ticks += recorder->last_ticks - ticks;
		recorder->last_bytes = bytes;
	}
	worker->counts.own_cpu_ns +=
		fp_clock_ns(CLOCK_THREAD_CPUTIME_ID) - worker->counts.entered_cpu_ns;
	worker->counts.own_ns += fp_clock_ns(CLOCK_MONOTONIC) - entered_ns;
}

void fp_counters_set_open_deltas(struct fp_worker *worker, uint32_t count)
{
	worker->counts.open_deltas = count;
	worker->counting = count > 0 && fp_hooks.can_trace && !worker->preloading;
	fp_calls_update(worker);
	fp_allocations_update(worker);
}

void fp_counters_deactivate(struct fp_worker *worker)
{
	/* After a fatal error, a suspended fiber never leaves its block. */
	if (worker->counts.open_deltas > 0) {
		fp_counters_set_open_deltas(worker, 0);
	}
}
