/*
 * The text of prepared statements, kept from their prepare to their executes in fixed memory.
 * When it is full, the one that was used longest ago is forgotten.
 */
#ifndef FP_AGENT_CORE_PREPARED_H
#define FP_AGENT_CORE_PREPARED_H

#include "agent/core/region.h"
#include "agent/core/sql.h"

/* Zeroed, it is ready. It maps its memory at the first use. Setting `count` to 0 empties it. */
struct fp_prepared {
	uint32_t count;
	uint64_t uses;
	struct fp_prepared_entry *entries;
	uint8_t *text;
	struct fp_region region;
};

void fp_prepared_finish(struct fp_prepared *prepared);

/* Its text is at most FP_MAX_SPAN_TEXT_BYTES. It replaces whatever `key` had. */
void fp_prepared_put(struct fp_prepared *prepared, uint64_t key, struct fp_sql_statement statement);

/* It lasts until the next put. Its text is NULL if the key is not known. */
struct fp_sql_statement fp_prepared_get(struct fp_prepared *prepared, uint64_t key);

#endif
