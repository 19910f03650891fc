/*
 * The helper thread's work: it takes the outbox when that is due, makes a batch of it, and keeps
 * the link moving. There is one flusher in a process.
 */
#ifndef FP_AGENT_SHIP_FLUSHER_H
#define FP_AGENT_SHIP_FLUSHER_H

#include <poll.h>

#include "agent/ship/shipper.h"

/* Before the thread starts, with the alarms open. Opens the outbox too. */
bool fp_flusher_open(const struct fp_shipper_settings *settings);

/* After an open, even a failed one. */
void fp_flusher_close(void);

/* What the thread must poll for, besides the alarms. */
struct pollfd fp_flusher_watched(void);

/*
 * After each poll: does whatever is due. Once it `must_leave` it sends what is left and a goodbye,
 * for a bounded time, and then returns false.
 */
bool fp_flusher_serve(short socket_events, bool must_leave);

#endif
