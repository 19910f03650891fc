/* SQL without its values, and the same for every run of one statement. identifiers.h does the
 * names. */
#ifndef FP_AGENT_CORE_SQL_H
#define FP_AGENT_CORE_SQL_H

#include "proto/bytes.h"

enum fp_sql_dialect {
	FP_SQL_UNKNOWN, /* whatever is a literal or a comment in any of the others is one here */
	FP_SQL_MYSQL,
	FP_SQL_POSTGRESQL,
	FP_SQL_SQLITE,
	FP_SQL_DIALECT_COUNT,
};

struct fp_sql_statement {
	struct fp_bytes text;
	bool is_repeatable;
};

/*
 * Appends any bytes as printable text: `?` for each literal and parameter, no comments, single
 * spaces, and one item for a list after IN, ARRAY or VALUES. It ends in "…" where `out`, which
 * must be fixed, is full, or where it is in doubt which text is quoted. Takes linear time.
 * Returns whether a loop of this statement could have been one statement.
 */
bool fp_sql_normalise(struct fp_buffer *out, struct fp_bytes sql, enum fp_sql_dialect dialect);

#endif
