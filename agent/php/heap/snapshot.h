/* A heap snapshot: who holds each byte of PHP's heap, as a profile. docs/memory.md explains it. */
#ifndef FP_AGENT_PHP_HEAP_SNAPSHOT_H
#define FP_AGENT_PHP_HEAP_SNAPSHOT_H

#include "agent/php/worker.h"
#include "proto/builder.h"

/*
 * Fills an empty builder with the tree, whose bytes add up to memory_get_usage(). It allocates
 * nothing in PHP's heap. False if PHP's allocator is not in use, or the system is out of memory.
 */
bool fp_heap_snapshot(struct fp_worker *worker, struct fp_builder *builder);

#endif
