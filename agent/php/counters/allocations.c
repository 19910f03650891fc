#include "agent/php/counters/allocations.h"

#include "agent/php/counters/heap.h"
#include "agent/php/hooks/hooks.h"

#if PHP_VERSION_ID >= 80400
#define PLACE ZEND_FILE_LINE_DC ZEND_FILE_LINE_ORIG_DC
#else
#define PLACE
#endif

static zif_handler next_gc_mem_caches, next_ffi_free;

void fp_allocations_pause(struct fp_worker *worker)
{
	if (worker->counts.heap != NULL) {
		worker->counts.heap->is_custom = ZEND_MM_CUSTOM_HEAP_NONE;
	}
}

void fp_allocations_resume(struct fp_worker *worker)
{
	if (worker->counts.heap != NULL) {
		worker->counts.heap->is_custom = ZEND_MM_CUSTOM_HEAP_STD;
	}
}

static void count(struct fp_worker *worker, enum fp_counter counter, size_t added_bytes)
{
	struct fp_recorder *recorder = &worker->recorder;

	worker->counts.running.of[counter]++;
	worker->counts.running.of[FP_COUNTER_ALLOCATED_BYTES] += (int64_t)added_bytes;
	if (!worker->tracing || !recorder->has_allocations) {
		return;
	}
	recorder->frees += counter == FP_COUNTER_FREES;
	recorder->reallocations += counter == FP_COUNTER_REALLOCATIONS;
	if (added_bytes > 0) {
		struct fp_node_detail *detail =
			fp_tree_detail(&recorder->tree, recorder->top->node);
		detail->allocations += counter == FP_COUNTER_ALLOCATIONS;
		detail->allocated_bytes += added_bytes;
	}
}

/* Moves a block from the live bytes of the call that made it to those of the running call. */
static void track(struct fp_worker *worker, const void *old, void *block)
{
	struct fp_recorder *recorder = &worker->recorder;
	struct fp_live_blocks *live = &worker->counts.live_blocks;

	if (!worker->tracing || !recorder->has_allocations) {
		return;
	}
	struct fp_live_block gone = fp_live_blocks_remove(live, (uintptr_t)old);
	if (gone.address != 0) {
		fp_tree_detail(&recorder->tree, &recorder->tree.nodes[gone.node])->live_bytes -=
			gone.words * sizeof(void *);
	}
	if (block != NULL) {
		/* From PHP 8.4, an allocator that has hooks tells no sizes. */
		fp_allocations_pause(worker);
		size_t words = zend_mm_block_size((zend_mm_heap *)worker->counts.heap, block) /
		               sizeof(void *);
		fp_allocations_resume(worker);
		struct fp_live_block made = {(uintptr_t)block, fp_recorder_node(recorder),
		                             (uint32_t)FP_MIN(words, UINT32_MAX)};

		fp_live_blocks_add(live, made);
		fp_tree_detail(&recorder->tree, recorder->top->node)->live_bytes +=
			made.words * sizeof(void *);
		recorder->lacks_live_bytes |= live->failed;
	}
}

/* The snapshot itself waits for PHP's next safe point. */
static void watch_peak(struct fp_worker *worker, size_t bytes)
{
	if (worker->heap.watches_peak && bytes >= worker->heap.next_bytes &&
	    !fp_php_breaks_on_interrupt()) {
		worker->heap.is_due = true;
		zend_atomic_bool_store_ex(&EG(vm_interrupt), true);
	}
}

/*
 * The hooks are hidden from the allocator while it works. If it saw them, it would not gather up
 * its free pages at memory_limit, and a script would run out sooner than it does without us.
 */
static void *reallocate_for(enum fp_counter counter, void *old, size_t size)
{
	struct fp_worker *worker = fp_worker();
	struct fp_heap *heap = worker->counts.heap;
	size_t size_before = heap->size;

	fp_allocations_pause(worker);
	void *memory = zend_mm_realloc((zend_mm_heap *)heap, old, size);
	fp_allocations_resume(worker);
	count(worker, counter, heap->size > size_before ? heap->size - size_before : 0);
	track(worker, old, memory);
	watch_peak(worker, heap->size);
	return memory;
}

static void *allocate(size_t size PLACE)
{
	return reallocate_for(FP_COUNTER_ALLOCATIONS, NULL, size);
}

static void *reallocate(void *old, size_t size PLACE)
{
	return reallocate_for(old != NULL ? FP_COUNTER_REALLOCATIONS : FP_COUNTER_ALLOCATIONS, old,
	                      size);
}

static void release(void *memory PLACE)
{
	struct fp_worker *worker = fp_worker();

	zend_mm_free((zend_mm_heap *)worker->counts.heap, memory);
	count(worker, FP_COUNTER_FREES, 0);
	track(worker, memory, NULL);
}

bool fp_allocations_can_count(const struct fp_worker *worker)
{
	return worker->counts.heap != NULL || (is_zend_mm() && fp_heap_find() != NULL);
}

void fp_allocations_update(struct fp_worker *worker)
{
	struct fp_counts *counts = &worker->counts;
	bool traces = worker->tracing && worker->recorder.has_allocations;
	bool wanted = counts->open_deltas > 0 || traces || worker->heap.watches_peak;

	if (!traces && counts->live_blocks.slots != NULL) {
		fp_live_blocks_finish(&counts->live_blocks);
	}
	if (wanted && counts->heap == NULL && fp_allocations_can_count(worker)) {
		counts->heap = fp_heap_find();
		zend_mm_set_custom_handlers(zend_mm_get_heap(), allocate, release, reallocate);
	} else if (!wanted && counts->heap != NULL) {
		zend_mm_set_custom_handlers((zend_mm_heap *)counts->heap, NULL, NULL, NULL);
		counts->heap = NULL;
	}
}

static void notice_error(int type, zend_string *file, uint32_t line, zend_string *message)
{
	if (type & E_ERROR) {
		fp_allocations_resume(fp_worker());
	}
}

/* Under hooks it would free nothing. */
static ZEND_NAMED_FUNCTION(gc_mem_caches_hook)
{
	fp_allocations_pause(fp_worker());
	next_gc_mem_caches(execute_data, return_value);
	fp_allocations_resume(fp_worker());
}

/* Under hooks it would take PHP's memory for the C library's, and crash. */
static ZEND_NAMED_FUNCTION(ffi_free_hook)
{
	fp_allocations_pause(fp_worker());
	next_ffi_free(execute_data, return_value);
	fp_allocations_resume(fp_worker());
}

void fp_allocations_register(void)
{
	zend_observer_error_register(notice_error);
}

void fp_allocations_install(void)
{
	const zend_class_entry *ffi = zend_hash_str_find_ptr(CG(class_table), ZEND_STRL("ffi"));
	zend_function *ffi_free =
		ffi != NULL ? zend_hash_str_find_ptr(&ffi->function_table, ZEND_STRL("free"))
			    : NULL;

	fp_hooks_wrap("gc_mem_caches", gc_mem_caches_hook, &next_gc_mem_caches);
	if (ffi_free != NULL && ffi_free->type == ZEND_INTERNAL_FUNCTION) {
		next_ffi_free = ffi_free->internal_function.handler;
		ffi_free->internal_function.handler = ffi_free_hook;
	}
}
