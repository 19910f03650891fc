/* Takes in what a worker that died had finished and not yet sent: see proto/trays.h. */
#ifndef FP_SERVER_INGEST_SALVAGE_H
#define FP_SERVER_INGEST_SALVAGE_H

#include "server/ingest/ledger.h"

/* `outbox` is the descriptor that the worker passed, and is not trusted. Hold the ledger's lock. */
void fp_salvage(struct fp_ledger *ledger, struct fp_account *account, int outbox);

#endif
