/* Writes a profile to the file of profiler.output or profiler_output(). */
#ifndef FP_AGENT_PHP_OUTPUT_H
#define FP_AGENT_PHP_OUTPUT_H

#include "agent/php/worker.h"

/* For this PHP request. A relative path is taken from the current folder. False if too long. */
bool fp_output_choose(struct fp_worker *worker, const char *path);

/* Does nothing if no file is wanted, and raises a PHP warning if it can't be written. */
void fp_output_write(struct fp_worker *worker, const struct fp_profile *profile);

#endif
