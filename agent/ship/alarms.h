/* The helper thread's side of the alarms that shipper.h offers. They all share one timer. */
#ifndef FP_AGENT_SHIP_ALARMS_H
#define FP_AGENT_SHIP_ALARMS_H

#include <stdbool.h>
#include <uv.h>

/* Before the loop runs. */
bool fp_alarms_open(uv_loop_t *loop);

/* When the loop has stopped. Every alarm is then as if never added. */
void fp_alarms_close(void);

void fp_alarms_before_fork(void);
void fp_alarms_after_fork(bool in_child);

#endif
