/*
 * The helper thread's work: it takes the outbox when that is due, makes a batch of it, and keeps
 * the link moving. There is one flusher in a process.
 */
#ifndef FP_AGENT_SHIP_FLUSHER_H
#define FP_AGENT_SHIP_FLUSHER_H

#include <uv.h>

#include "agent/ship/shipper.h"

/* Before the loop runs. Opens the outbox too. */
bool fp_flusher_open(uv_loop_t *loop, const struct fp_shipper_settings *settings);

/* Sends what is left and a goodbye, for a bounded time, and then stops the loop. */
void fp_flusher_leave(void);

/* After an open, even a failed one. Its timer is closed with the loop's other handles. */
void fp_flusher_close(void);

#endif
