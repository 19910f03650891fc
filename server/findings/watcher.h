/*
 * The collector's thread that runs the detectors and stores what they find. Of the collectors that
 * share a store, only the one that leads looks; another takes over from the stored findings.
 */
#ifndef FP_SERVER_FINDINGS_WATCHER_H
#define FP_SERVER_FINDINGS_WATCHER_H

#include "server/store/write/journal.h"

struct fp_watcher;

/* Borrows both until the stop. */
struct fp_watcher *fp_watcher_start(struct fp_journal *journal, const struct fp_store_config *store,
                                    struct fp_error *error);

/* Waits for the detector that is looking. Takes NULL. */
void fp_watcher_stop(struct fp_watcher *watcher);

#endif
