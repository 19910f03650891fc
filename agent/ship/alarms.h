/* The helper thread's side of the alarms that shipper.h offers. They all share one timer. */
#ifndef FP_AGENT_SHIP_ALARMS_H
#define FP_AGENT_SHIP_ALARMS_H

#include <stdbool.h>

/* Returns a descriptor that is readable when fp_alarms_fire() should be called, or -1. */
int fp_alarms_open(void);

/* Every alarm is then as if never added. */
void fp_alarms_close(void);

/* On the helper thread: fires those that are due. */
void fp_alarms_fire(void);

void fp_alarms_before_fork(void);
void fp_alarms_after_fork(bool in_child);

#endif
