/*
 * A collector's view of the fleet's rules. They live in the store, with each station's progress
 * on each order, so they outlast a restart and every collector of a shared store sees the same.
 * From those it works out how many traces each station may take. Any thread may call these.
 */
#ifndef FP_SERVER_INGEST_FLEET_H
#define FP_SERVER_INGEST_FLEET_H

#include "server/ingest/station.h"

struct fp_fleet;

/* Gives the station its rules at once, and then keeps them up to date. Borrows both. */
struct fp_fleet *fp_fleet_create(struct fp_journal *journal, struct fp_station *station,
                                 struct fp_error *error);
void fp_fleet_destroy(struct fp_fleet *fleet);

/* Stores a new rule, setting its `id` and `since_unix_us`, and passes it to the local agents. */
bool fp_fleet_add(struct fp_fleet *fleet, struct fp_agent_rule *rule, struct fp_error *error);

/* Notes a relay's progress, and appends its rules to `answer`. */
bool fp_fleet_exchange(struct fp_fleet *fleet, uint64_t station, struct fp_progress *progress,
                       size_t count, struct fp_buffer *answer, struct fp_error *error);

/* Appends a copy of each rule. An order's `taken` is the whole fleet's. */
void fp_fleet_list(struct fp_fleet *fleet, struct fp_buffer *rules);

#endif
