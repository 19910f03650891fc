/* The size and peak of PHP's heap. */
#ifndef FP_AGENT_PHP_COUNTERS_HEAP_H
#define FP_AGENT_PHP_COUNTERS_HEAP_H

#include "agent/php/worker.h"

/* The start of PHP's private struct. Reading it saves a function call at each event. */
struct fp_heap {
	int is_custom;
	void *storage;
	size_t size;
	size_t peak;
};

/* NULL if PHP's allocator is not in use. */
struct fp_heap *fp_heap_find(void);

/* At the first request. */
void fp_heap_install(void);

/* Where memory_get_usage() reads from; NULL if PHP's allocator is not in use. */
const size_t *fp_heap_bytes(void);

/* Starts a peak of its own for a job. The script still sees the peak that it would without us. */
void fp_heap_start_peak(struct fp_worker *worker);

/* The peak since then, or since the PHP request began, even if the script has reset it. */
size_t fp_heap_peak_bytes(const struct fp_worker *worker);

/* Around a block: pop takes what push returned, and gives the peak in between. They nest. */
size_t fp_heap_push_peak(struct fp_worker *worker);
size_t fp_heap_pop_peak(const struct fp_worker *worker, size_t outer_peak);

#endif
