/* A change to the rollups while it is being drawn up: finished windows, compressed, in memory. */
#ifndef FP_SERVER_STORE_WRITE_PENDING_CHANGE_H
#define FP_SERVER_STORE_WRITE_PENDING_CHANGE_H

#include "proto/batch.h"
#include "proto/builder.h"
#include "server/store/breakdown.h"
#include "server/store/rows.h"

/* Zeroed, it is empty. */
struct fp_pending_change {
	struct fp_windows added;
	struct fp_windows dropped;
	struct fp_watermarks aggregated;
	struct fp_rows rollups;
	struct fp_index given_way; /* the keys that the open window has no room for, by app */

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

/* Adds the breakdown of the rollup `like`. Those of FP_SCOPE_ALL must come first. */
bool fp_pending_change_add_breakdown(struct fp_pending_change *pending,
                                     const struct fp_rollup *like, struct fp_breakdown *breakdown,
                                     struct fp_error *error);

/* Adds a member of the fair sample, with a new weight. */
bool fp_pending_change_add_member(struct fp_pending_change *pending, const struct fp_rollup *member,
                                  struct fp_bytes batch, double weight, struct fp_error *error);

/* How many members the open window has room for, once all its other rollups have been added. */
size_t fp_pending_change_sample_size(const struct fp_pending_change *pending, double member_bytes);

/* It borrows from the pending change. */
bool fp_pending_change_get(const struct fp_pending_change *pending, struct fp_change *change,
                           struct fp_error *error);

/* The most routes or hosts that a window tells apart. */
extern const uint32_t fp_scope_caps[FP_SCOPE_HOST + 1];

/* The most members of a window's fair sample. */
extern const uint32_t fp_fair_sample_sizes[FP_TIER_COUNT];

#endif
