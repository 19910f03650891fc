/* Tells from a statement's tokens whether a loop of it could have been one statement. */
#ifndef FP_AGENT_CORE_SQL_SHAPE_H
#define FP_AGENT_CORE_SQL_SHAPE_H

#include "agent/core/sql_lexer.h"

/* Zeroed, it is ready. */
struct fp_sql_shape {
	struct fp_sql_token verb, last, before_last;
	struct fp_bytes name;      /* the last word or quoted name */
	struct fp_bytes bounded;   /* the last name before a `<` or `>` */
	struct fp_sql_token limit; /* the first value after LIMIT */
	bool in_order;             /* after ORDER BY, before its first key has ended */
	bool is_ordered_by_bound;
	bool has_offset;
	bool has_long_list; /* set by the caller, which skips lists */
};

void fp_sql_shape_add(struct fp_sql_shape *shape, const struct fp_sql_token *token);

/* False for control of a transaction or session, a page of a table, and a batch of many rows. */
bool fp_sql_shape_is_repeatable(const struct fp_sql_shape *shape);

#endif
