/*
 * Statements that were normalised lately, since an application sends the same ones again and
 * again. It keeps a hash of each and its normal form, and so no literal. When full it starts again.
 */
#ifndef FP_AGENT_CORE_SQL_MEMO_H
#define FP_AGENT_CORE_SQL_MEMO_H

#include "agent/core/sql.h"
#include "agent/core/vocabulary.h"
#include "proto/limits.h"

#define FP_SQL_MEMO_SLOTS 1024

/* Zeroed, it is ready. */
struct fp_sql_memo {
	uint32_t used_bytes;
	struct fp_sql_memo_slot {
		uint64_t key;
		uint32_t start;
		uint16_t size;
		bool is_repeatable;
	} slots[FP_SQL_MEMO_SLOTS];
	uint8_t masked[FP_MAX_SPAN_TEXT_BYTES];
	uint8_t text[64 << 10];
};

/*
 * `prefix`, a constant, and then the normal form of `sql` with its names masked. It lasts until the
 * next call.
 */
struct fp_sql_statement fp_sql_memo_normalise(struct fp_sql_memo *memo, const char *prefix,
                                              struct fp_bytes sql, enum fp_sql_dialect dialect,
                                              struct fp_vocabulary *vocabulary);

#endif
