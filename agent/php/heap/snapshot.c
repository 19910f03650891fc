#include "agent/php/heap/snapshot.h"

#include "agent/core/clock.h"
#include "agent/core/snapshot.h"
#include "agent/php/counters/allocations.h"
#include "agent/php/heap/walk.h"

#define METRICS (FP_BIT(FP_METRIC_BYTES) | FP_BIT(FP_METRIC_OBJECTS) | FP_BIT(FP_METRIC_OWNERS))

static void walk_all(struct fp_heap_walk *walk, size_t heap_bytes)
{
	/* Made first, so that each has its node even if the tree fills up. */
	uint32_t unexplained = fp_heap_text_node(walk, 0, FP_NAME_UNEXPLAINED);

	fp_heap_text_node(walk, 0, FP_NAME_ENGINE);
	fp_heap_text_node(walk, 0, FP_NAME_OUTPUT);
	fp_heap_text_node(walk, 0, FP_NAME_EXTENSIONS);
	fp_heap_text_node(walk, 0, FP_NAME_CYCLES);

	fp_heap_walk_interned(walk);
	fp_heap_walk_roots(walk);
	fp_heap_walk_unreached(walk);
	fp_heap_walk_engine(walk);
	walk->holders.nodes.items[unexplained].bytes =
		heap_bytes - FP_MIN(walk->charged_bytes, heap_bytes);
}

bool fp_heap_snapshot(struct fp_worker *worker, struct fp_builder *builder)
{
	struct fp_heap_walk walk = {.deadline_ns = fp_clock_ns(CLOCK_MONOTONIC) +
	                                           FP_MAX_SNAPSHOT_MS * (FP_NS_PER_S / 1000)};
	struct fp_profile head = {.kind = FP_KIND_HEAP, .method = ""};
	size_t heap_bytes = zend_memory_usage(false);

	/* While our hooks are on the allocator, it does not tell the sizes of its blocks. */
	fp_allocations_pause(worker);
	bool ok = is_zend_mm() && fp_heap_map_init(&walk.map) && fp_holders_init(&walk.holders);
	if (ok) {
		walk_all(&walk, heap_bytes);
		head.flags = (walk.holders.is_full ? FP_FLAG_HEAP_CUT : 0) |
		             (walk.is_out_of_time ? FP_FLAG_HEAP_TIMED_OUT : 0);
		fp_snapshot_count(&head, FP_COUNTER_HEAP_BYTES, (double)heap_bytes);
		fp_builder_start(builder, &head, METRICS);
		fp_holders_write(&walk.holders, worker, builder);
		ok = builder->status == FP_OK && !walk.cursors.failed && !walk.queue.failed;
	}
	fp_allocations_resume(worker);
	fp_heap_map_finish(&walk.map);
	fp_holders_finish(&walk.holders);
	fp_array_finish(&walk.cursors);
	fp_array_finish(&walk.queue);
	fp_index_finish(&walk.known_handlers);
	return ok;
}
