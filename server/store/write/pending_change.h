/* A change to the rollups while it is being drawn up: finished windows, compressed, in memory. */
#ifndef FP_SERVER_STORE_WRITE_PENDING_CHANGE_H
#define FP_SERVER_STORE_WRITE_PENDING_CHANGE_H

#include "proto/batch.h"
#include "proto/builder.h"
#include "server/store/rows.h"
#include "server/store/summary.h"

/* Zeroed, it is empty. */
struct fp_pending_change {
	struct fp_windows added;
	struct fp_windows dropped;
	struct fp_watermarks aggregated;
	struct fp_rows rollups;

	struct fp_codec codec;
	struct fp_buffer record, tree, summary;
};

void fp_pending_change_finish(struct fp_pending_change *pending);

/* Starts a window, with the tier and times of `like`. The rollups that follow belong to it. */
void fp_pending_change_open(struct fp_pending_change *pending, struct fp_window like);

/*
 * Adds a rollup with the labels of `like` and `tree`, pruned. `window_wall_ns` is the time of all
 * the window's requests of this kind: a rollup's share of that is its share of the window's nodes.
 */
bool fp_pending_change_add(struct fp_pending_change *pending, const struct fp_rollup *like,
                           const struct fp_profile *tree, const struct fp_summary *summary,
                           double window_wall_ns, struct fp_error *error);

/* It borrows from the pending change. */
bool fp_pending_change_get(const struct fp_pending_change *pending, struct fp_change *change,
                           struct fp_error *error);

/* Tells apart the rollups of one window. */
uint64_t fp_rollup_key(const struct fp_rollup *rollup);

/* The most routes or hosts that a window tells apart. */
extern const uint32_t fp_scope_caps[FP_SCOPE_COUNT];

#endif
