/*
 * A relay's forwarding thread. About once a second it sends the spool to the collector, reports
 * the listener's delivery stats, and brings back its directives. A load keeps its name until it is
 * acknowledged, so the collector can tell a retry.
 */
#ifndef FP_SERVER_INGEST_RELAY_RELAY_H
#define FP_SERVER_INGEST_RELAY_RELAY_H

#include "server/ingest/listen/listener.h"
#include "server/ingest/relay/spool.h"

struct fp_relay;

/* Borrows the spool and the listener. */
struct fp_relay *fp_relay_create(const struct fp_ingest_options *options, struct fp_spool *spool,
                                 struct fp_listener *listener, struct fp_error *error);

/* First forwards what it can, for a bounded time. Stop the listener before. Takes NULL. */
void fp_relay_destroy(struct fp_relay *relay);

/* True, with the reason, if forwarding fails at present. Any thread may call it. */
bool fp_relay_fault(struct fp_relay *relay, struct fp_error *fault);

#endif
