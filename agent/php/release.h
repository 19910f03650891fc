/*
 * Labels requests with the release of the code that runs, unless profiler.release names it.
 *
 * That follows from the real path of the compiled script, and not from where a link points by now:
 * opcache and PHP's cache of paths go on running the old code for a while. A script that handles
 * many jobs keeps the release that it was started from.
 */
#ifndef FP_AGENT_PHP_RELEASE_H
#define FP_AGENT_PHP_RELEASE_H

#include "agent/php/worker.h"

/* As PHP's own request begins. */
void fp_release_activate(struct fp_worker *worker);

/* Sets the label as a request begins, if the release is known by then. */
void fp_release_label(struct fp_worker *worker);

/* After each file is compiled, or is taken from opcache. */
void fp_release_notice_file(struct fp_worker *worker, const zend_string *file);

#endif
