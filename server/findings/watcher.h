/*
 * The collector's thread that runs the detectors and stores what they find. Of the collectors that
 * share a store, only the one that leads looks; another takes over from the stored findings.
 */
#ifndef FP_SERVER_FINDINGS_WATCHER_H
#define FP_SERVER_FINDINGS_WATCHER_H

#include "server/store/write/journal.h"

struct fp_watcher;

/* Borrows both until it is destroyed. */
struct fp_watcher *fp_watcher_create(struct fp_journal *journal,
                                     const struct fp_store_config *store, struct fp_error *error);

/* Waits for the look that is under way. Takes NULL. */
void fp_watcher_destroy(struct fp_watcher *watcher);

/* Starts its thread. */
bool fp_watcher_start(struct fp_watcher *watcher, struct fp_error *error);

/* What that thread does, for a caller with a clock of its own: runs each detector that is due. */
bool fp_watcher_look(struct fp_watcher *watcher, int64_t now_unix_us, struct fp_error *error);

#endif
