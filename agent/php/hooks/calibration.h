/* Measures what tracing adds to a call, by running calls through PHP with and without the hooks. */
#ifndef FP_AGENT_PHP_HOOKS_CALIBRATION_H
#define FP_AGENT_PHP_HOOKS_CALIBRATION_H

#include "agent/php/worker.h"

/* Before a trace: sets the recorder's costs if they are stale, and leaves it in no useful state. */
void fp_calibrate(struct fp_worker *worker, uint64_t now_ns);

#endif
