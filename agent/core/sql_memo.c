#include "agent/core/sql_memo.h"

#include <string.h>
#include <xxhash.h>

#include "agent/core/identifiers.h"
#include "agent/core/random.h"

struct fp_sql_statement fp_sql_memo_normalise(struct fp_sql_memo *memo, const char *prefix,
                                              struct fp_bytes sql, enum fp_sql_dialect dialect,
                                              struct fp_vocabulary *vocabulary)
{
	uint64_t setting = fp_random_mix((uintptr_t)prefix * FP_SQL_DIALECT_COUNT + dialect);
	uint64_t key = XXH3_64bits(sql.data, sql.size) ^ setting;
	struct fp_sql_memo_slot *slot = &memo->slots[key % FP_SQL_MEMO_SLOTS];

	if (slot->key != key) {
		if (memo->used_bytes + FP_MAX_SPAN_TEXT_BYTES > sizeof(memo->text)) {
			memset(memo->slots, 0, sizeof(memo->slots));
			memo->used_bytes = 0;
		}
		struct fp_buffer text =
			fp_buffer_fixed(memo->text + memo->used_bytes, FP_MAX_SPAN_TEXT_BYTES);
		fp_write_text(&text, prefix);
		bool is_repeatable = sql.size > 0 && fp_sql_normalise(&text, sql, dialect);
		*slot = (struct fp_sql_memo_slot){key, memo->used_bytes, (uint16_t)text.size,
		                                  is_repeatable};
		memo->used_bytes += slot->size;
	}
	const struct fp_bytes text = {memo->text + slot->start, slot->size};
	const size_t size = fp_identifiers_mask(memo->masked, text, vocabulary);
	return (struct fp_sql_statement){{memo->masked, size}, slot->is_repeatable};
}
