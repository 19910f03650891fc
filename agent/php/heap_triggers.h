/* When heap snapshots are taken, and where they go. docs/memory.md has the rules. */
#ifndef FP_AGENT_PHP_HEAP_TRIGGERS_H
#define FP_AGENT_PHP_HEAP_TRIGGERS_H

#include "agent/php/worker.h"

/* As the module starts: a script that reaches memory_limit gets a snapshot. */
void fp_heap_register(void);

/*
 * From now on, takes a snapshot whenever the heap has grown by an eighth, and keeps the last. If a
 * `trace_request` asked for it, that lasts until the request ends, and otherwise until PHP's does.
 */
void fp_heap_watch_peak(struct fp_worker *worker, uint64_t trace_request);

/* At each interrupt. */
void fp_heap_serve(struct fp_worker *worker);

/* Once a request's own profile has been sent, and before its state is cleared. */
void fp_heap_end_request(struct fp_worker *worker);

/* In the child of a fork, and as the thread ends. */
void fp_heap_forget(struct fp_worker *worker);

/* For profiler_snapshot(). False if none was taken. */
bool fp_heap_take_now(struct fp_worker *worker, uint8_t id[FP_ID_BYTES]);

#endif
