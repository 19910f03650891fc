/* The helper thread's side of the watches that watch.h offers. */
#ifndef FP_AGENT_SHIP_WATCHES_H
#define FP_AGENT_SHIP_WATCHES_H

#include <uv.h>

#include "agent/ship/shipper.h"

/* Before the loop runs, with the outbox open. `report_due` is set when the list has changed. */
void fp_watches_open(uv_loop_t *loop, struct fp_alarm *report_due);

/* Before the outbox is closed. Every watch is then as if never attached. */
void fp_watches_close(void);
void fp_watches_close_in_child(void);

/*
 * Appends a batch's section with the listed requests, if they have changed or if `anyway`.
 * Returns whether they had.
 */
bool fp_watches_report(struct fp_buffer *sections, bool anyway);

#endif
