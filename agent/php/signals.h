/*
 * With profiler.finish_on_signal, which `fleetprof run` sets, a script that Ctrl-C or a kill would
 * end hands its profile on first. Otherwise we never touch a signal.
 */
#ifndef FP_AGENT_PHP_SIGNALS_H
#define FP_AGENT_PHP_SIGNALS_H

#include "agent/php/worker.h"

/* As each PHP request starts. */
void fp_signals_activate(const struct fp_worker *worker);

/* At a safe point. If a signal was caught, ends the request and lets the signal end the process. */
void fp_signals_serve(struct fp_worker *worker);

#endif
