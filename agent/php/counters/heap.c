#include "agent/php/counters/heap.h"

#include "agent/php/hooks/hooks.h"

static zif_handler next_get_peak, next_reset_peak;

struct fp_heap *fp_heap_find(void)
{
	struct fp_heap *heap = (struct fp_heap *)zend_mm_get_heap();
	bool as_expected = heap->size > 0 && heap->size == zend_memory_usage(false) &&
	                   heap->peak == zend_memory_peak_usage(false);

	return as_expected ? heap : NULL;
}

const size_t *fp_heap_bytes(void)
{
	const struct fp_heap *heap = fp_heap_find();

	return heap != NULL ? &heap->size : NULL;
}

void fp_heap_start_peak(struct fp_worker *worker)
{
	struct fp_heap *heap = fp_heap_find();

	if (heap != NULL) {
		worker->hidden_peak_bytes = FP_MAX(worker->hidden_peak_bytes, heap->peak);
		heap->peak = heap->size;
	}
	worker->reset_peak_bytes = 0;
}

size_t fp_heap_peak_bytes(const struct fp_worker *worker)
{
	return FP_MAX(worker->reset_peak_bytes, zend_memory_peak_usage(false));
}

size_t fp_heap_push_peak(struct fp_worker *worker)
{
	size_t request_peak = fp_heap_peak_bytes(worker);
	size_t outer_peak = zend_memory_peak_usage(false);

	fp_heap_start_peak(worker);
	worker->reset_peak_bytes = request_peak;
	return outer_peak;
}

size_t fp_heap_pop_peak(const struct fp_worker *worker, size_t outer_peak)
{
	struct fp_heap *heap = fp_heap_find();
	size_t peak = zend_memory_peak_usage(false);

	/* With no hidden peak, the script has reset its own in between. */
	if (heap != NULL && worker->hidden_peak_bytes != 0) {
		heap->peak = FP_MAX(peak, outer_peak);
	}
	return peak;
}

static ZEND_NAMED_FUNCTION(get_peak)
{
	next_get_peak(execute_data, return_value);
	/* The peak of real usage is never below this one, so both answers are right. */
	if (Z_TYPE_P(return_value) == IS_LONG) {
		Z_LVAL_P(return_value) =
			FP_MAX(Z_LVAL_P(return_value), (zend_long)fp_worker()->hidden_peak_bytes);
	}
}

static ZEND_NAMED_FUNCTION(reset_peak)
{
	struct fp_worker *worker = fp_worker();

	worker->reset_peak_bytes = fp_heap_peak_bytes(worker);
	worker->hidden_peak_bytes = 0;
	next_reset_peak(execute_data, return_value);
}

void fp_heap_install(void)
{
	fp_hooks_wrap("memory_get_peak_usage", get_peak, &next_get_peak);
	fp_hooks_wrap("memory_reset_peak_usage", reset_peak, &next_reset_peak);
}
