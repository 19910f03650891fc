/*
 * Which request each fiber or coroutine belongs to. One that begins a request owns it, and those
 * that it starts inherit it. Any other runs as a part of the script's own request, if there is one.
 */
#ifndef FP_AGENT_PHP_SERVERS_OVERLAP_H
#define FP_AGENT_PHP_SERVERS_OVERLAP_H

#include "agent/php/parking.h"
#include "agent/php/request.h"

/* As the module starts, after spans have taken their resource slot. */
void fp_overlap_register(void);

/* As PHP's own request starts. */
void fp_overlap_activate(struct fp_worker *worker);

/* Whether requests can be told apart at all. */
bool fp_overlap_is_available(void);

bool fp_overlap_is_in_fiber(const struct fp_worker *worker);

/* The open request that the running fiber has begun, or NULL. */
struct fp_slot *fp_overlap_owned(const struct fp_worker *worker);

/* Begins one that the running fiber owns. NULL if there is no room: it is counted as dropped. */
struct fp_slot *fp_overlap_begin(struct fp_worker *worker, struct fp_opening opening);

/* The running fiber, which owns the current request, goes on without it. It stays open. */
void fp_overlap_detach(struct fp_worker *worker);

/* Ends any open request. No PHP code runs, so this is safe wherever a fiber can switch. */
void fp_overlap_end(struct fp_worker *worker, struct fp_slot *slot);

#endif
