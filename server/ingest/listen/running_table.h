/* What each agent of one listener last said was running. It belongs to one thread at a time. */
#ifndef FP_SERVER_INGEST_LISTEN_RUNNING_TABLE_H
#define FP_SERVER_INGEST_LISTEN_RUNNING_TABLE_H

#include "proto/array.h"
#include "proto/batch.h"
#include "proto/running.h"

/* A list that has not been repeated for this long is no longer shown. */
#define FP_RUNNING_STALE_NS (4 * FP_RUNNING_LISTED_NS)

struct fp_running_entry {
	uint64_t agent;
	uint64_t heard_ns;     /* uv_hrtime() */
	struct fp_buffer list; /* for fp_running_next(); never empty */
};

/* Zeroed, it is empty. */
struct fp_running_table {
	FP_ARRAY(struct fp_running_entry) entries;
	size_t bytes;
};

void fp_running_table_finish(struct fp_running_table *table);

/* Takes the list, if there is one, from an agent's latest batch. */
void fp_running_table_note(struct fp_running_table *table, const struct fp_sender *sender);

bool fp_running_table_has(const struct fp_running_table *table, uint64_t agent);

/* This may move the last entry to the place of the agent's. */
void fp_running_table_forget(struct fp_running_table *table, uint64_t agent);

/* Appends the requests that are not stale, at their present age. */
void fp_running_table_write(const struct fp_running_table *table, struct fp_buffer *list);

#endif
