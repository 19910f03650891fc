#include "agent/core/sql_shape.h"

#include <string.h>

static bool is_number(const struct fp_sql_token *token, uint8_t digit)
{
	return token->text.size == 1 && *token->text.data == digit;
}

static bool is_same(struct fp_bytes a, struct fp_bytes b)
{
	return a.size > 0 && a.size == b.size && memcmp(a.data, b.data, a.size) == 0;
}

static void add_value(struct fp_sql_shape *shape, const struct fp_sql_token *token)
{
	if (fp_sql_is_word(&shape->last, "limit")) {
		shape->limit = *token;
	} else if (fp_sql_is_word(&shape->last, "offset")) {
		shape->has_offset |= !is_number(token, '0');
	} else if (fp_sql_is_mark(&shape->last, ",") && shape->limit.kind != FP_SQL_END &&
	           shape->before_last.text.data == shape->limit.text.data) {
		/* LIMIT offset, count */
		shape->has_offset |= !is_number(&shape->limit, '0');
		shape->limit = *token;
	}
}

void fp_sql_shape_add(struct fp_sql_shape *shape, const struct fp_sql_token *token)
{
	if (token->kind == FP_SQL_VALUE || token->kind == FP_SQL_PARAMETER) {
		add_value(shape, token);
	} else if (token->kind == FP_SQL_MARK) {
		shape->bounded = fp_sql_is_mark(token, "<>") ? shape->name : shape->bounded;
		shape->in_order &= fp_sql_is_mark(token, ".");
	} else {
		shape->verb = shape->verb.kind == FP_SQL_END ? *token : shape->verb;
		shape->name = token->text;
		shape->is_ordered_by_bound |=
			shape->in_order && is_same(shape->name, shape->bounded);
		shape->in_order |=
			fp_sql_is_word(token, "by") && fp_sql_is_word(&shape->last, "order");
	}
	shape->before_last = shape->last;
	shape->last = *token;
}

bool fp_sql_shape_is_repeatable(const struct fp_sql_shape *shape)
{
	static const char *const controls[] = {
		"begin", "start",  "commit", "end",   "rollback", "savepoint",  "release", "set",
		"lock",  "unlock", "use",    "fetch", "xa",       "deallocate", "pragma"};
	const bool takes_many = shape->limit.kind != FP_SQL_END && !is_number(&shape->limit, '1');
	const bool changes_rows =
		fp_sql_is_word(&shape->verb, "delete") || fp_sql_is_word(&shape->verb, "update");

	for (size_t i = 0; i < FP_COUNT_OF(controls); i++) {
		if (fp_sql_is_word(&shape->verb, controls[i])) {
			return false;
		}
	}
	return !shape->has_offset && !shape->has_long_list &&
	       !(takes_many && (shape->is_ordered_by_bound || changes_rows));
}
