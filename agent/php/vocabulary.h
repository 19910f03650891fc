/* Tells the worker's vocabulary which files the running request has loaded. */
#ifndef FP_AGENT_PHP_VOCABULARY_H
#define FP_AGENT_PHP_VOCABULARY_H

#include "agent/php/worker.h"

/* At the first request, before any script can have changed the environment. */
void fp_vocabulary_install(void);

/* With the files that have been loaded by now. Use it before PHP code next runs. */
struct fp_vocabulary *fp_vocabulary_of(struct fp_worker *worker);

#endif
