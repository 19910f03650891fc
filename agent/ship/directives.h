/* What the collector has asked of this agent. PHP's threads read it through shipper.h. */
#ifndef FP_AGENT_SHIP_DIRECTIVES_H
#define FP_AGENT_SHIP_DIRECTIVES_H

#include <stdbool.h>

/* Obeys the messages that are waiting on the stream. False once the stream has ended. */
bool fp_directives_receive(int stream);

/* For when the collector is gone. A pause lasts until a collector lifts it. */
void fp_directives_cancel(void);

/* Forgets everything and closes nothing: for after a cancel, or in the child of a fork. */
void fp_directives_reset(void);

#endif
