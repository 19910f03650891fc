/*
 * The helper thread's work: it takes the outbox when that is due, makes a batch of it, and keeps
 * the link moving. There is one courier in a process.
 */
#ifndef FP_AGENT_SHIP_COURIER_H
#define FP_AGENT_SHIP_COURIER_H

#include <uv.h>

#include "agent/ship/shipper.h"

/* Before the loop runs. Opens the outbox too. */
bool fp_courier_open(uv_loop_t *loop, const struct fp_shipper_settings *settings);

/* Sends what is left and a goodbye, for a bounded time, and then stops the loop. */
void fp_courier_leave(void);

/* After an open, even a failed one. Its timer is closed with the loop's other handles. */
void fp_courier_close(void);

#endif
