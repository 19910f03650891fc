/* The delivery stats of every listener, added up for people to read. It belongs to one thread. */
#ifndef FP_SERVER_INGEST_STATUS_H
#define FP_SERVER_INGEST_STATUS_H

#include <cJSON.h>

#include "proto/array.h"
#include "server/ingest/directives.h"
#include "server/ingest/stats/delivery_stats.h"

/* Set the first four, and leave the rest zeroed. */
struct fp_fleet_totals {
	uint64_t own_listener;
	size_t max_agents;
	const char *
		only_app; /* if not NULL, leave out all but the agents and directives of this app */
	const struct fp_directive *directive; /* if not NULL, count the agents that it chooses */

	uint64_t reachable, unreachable;
	struct fp_delivery_stats sum; /* with no agents listed */
	uint64_t agents[FP_PRESENCE_COUNT], paused_agents;
	FP_ARRAY(struct fp_agent_stats *) latest; /* owned */
	uint64_t left_out;                        /* of those, for want of room */
	cJSON *relays;
};

void fp_fleet_totals_finish(struct fp_fleet_totals *totals);

/* Adds one listener's delivery stats, and finishes them. */
void fp_fleet_totals_add(struct fp_fleet_totals *totals, struct fp_delivery_stats *stats);

/* The answer of fp_ingest_status(). `fault` is "" if there is none. NULL if out of memory. */
cJSON *fp_fleet_totals_json(struct fp_fleet_totals *totals, const struct fp_directives *directives,
                            const char *fault);

/* A trace request's `id`, `path`, `selection`, `wanted`, `taken` and `expires`. */
cJSON *fp_trace_request_json(const struct fp_directive *trace_request);

#endif
