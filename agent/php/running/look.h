/*
 * The helper thread's looks at a request that lasts. It asks the PHP thread for its stack. If no
 * answer comes, that thread is in one long call, so the helper reads the stack for it, and sends
 * the call's time as progress reports.
 */
#ifndef FP_AGENT_PHP_RUNNING_LOOK_H
#define FP_AGENT_PHP_RUNNING_LOOK_H

#include "agent/php/running/stack_reader.h"

/* A worker's fp_watch.look. */
uint64_t fp_look(struct fp_watch *watch, uint64_t serial, uint64_t now_ns);

/* The request then points into the reading. */
void fp_look_apply(const struct fp_stack_reading *reading, struct fp_running *request);

#endif
