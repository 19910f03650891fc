/* The books of every station, added up for people to read. It belongs to one thread. */
#ifndef FP_SERVER_INGEST_STATUS_H
#define FP_SERVER_INGEST_STATUS_H

#include <cJSON.h>

#include "server/ingest/books.h"
#include "server/ingest/rules.h"

/* Set the first three, and leave the rest zeroed. */
struct fp_survey {
	uint64_t own_station;
	size_t max_agents;
	const struct fp_agent_rule *rule; /* if not NULL, count the agents that it chooses */

	uint64_t reachable, unreachable;
	struct fp_books sum; /* with no accounts */
	uint64_t agents[FP_PRESENCE_COUNT], paused_agents;
	struct fp_buffer latest; /* of struct fp_account *, owned */
	cJSON *relays;
};

void fp_survey_finish(struct fp_survey *survey);

/* Adds one station's books, and finishes them. */
void fp_survey_add(struct fp_survey *survey, struct fp_books *books);

/* The answer of fp_ingest_status(). `fault` is "" if there is none. NULL if out of memory. */
cJSON *fp_survey_json(struct fp_survey *survey, const struct fp_buffer *rules, const char *fault);

/* An order's `id`, `path`, `selection`, `wanted`, `taken` and `expires`. */
cJSON *fp_order_json(const struct fp_agent_rule *order);

#endif
