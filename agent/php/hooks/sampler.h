/*
 * Samples the stack. The helper thread only raises PHP's interrupt flag; the PHP thread then
 * walks its own stack, at a point where that is safe. No signal is sent.
 */
#ifndef FP_AGENT_PHP_HOOKS_SAMPLER_H
#define FP_AGENT_PHP_HOOKS_SAMPLER_H

#include "agent/php/worker.h"

/* Starts or resumes on a recorder that holds samples. The shipper must be running. */
void fp_sampler_start(struct fp_worker *worker, uint64_t now_ns);
void fp_sampler_stop(struct fp_worker *worker, uint64_t now_ns);

/* While it is stopped: the request has waited in `call` for that long, as others ran. */
void fp_sampler_add_wait(struct fp_worker *worker, const zend_execute_data *call, uint64_t from_ns,
                         uint64_t to_ns);

/* For a request that was never sampled: all its time is {missed}. */
void fp_sampler_add_missed(struct fp_worker *worker, uint64_t now_ns);

/* As the thread ends. */
void fp_sampler_finish(struct fp_worker *worker);

/* When the ticker is due: charges `call`, or the engine's work under it if `engine_key` is set. */
void fp_sampler_take(struct fp_worker *worker, const zend_execute_data *call, uint64_t engine_key);

/* The same, from PHP's interrupt. */
void fp_sampler_interrupt(struct fp_worker *worker, const zend_execute_data *call);

#endif
