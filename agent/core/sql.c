#include "agent/core/sql.h"

#include <string.h>

#include "agent/core/sql_shape.h"
#include "proto/text.h"

#define ELLIPSIS "\xe2\x80\xa6"
#define LEAST_BATCH_ITEMS 50
#define LONGEST_OPERATOR 3 /* in tokens, as in `not in (` */

struct writer {
	struct fp_buffer *out;
	size_t start_size;
	bool is_full;
	struct fp_sql_lexer lexer;
	struct fp_sql_token last, before_last;
	struct fp_sql_shape shape;
	size_t depth;
	size_t row_depth;  /* inside the first row after VALUES; or 0 */
	bool in_columns;   /* of INSERT INTO table (...) */
	bool has_odd_from; /* one that no table follows, as in TRIM(x FROM y) */
	bool has_password; /* IDENTIFIED WITH plugin AS x */
	bool quotes_names; /* it has had a name in double quotes */
};

static int nesting(const struct fp_sql_token *token)
{
	uint8_t c = token->kind == FP_SQL_MARK ? *token->text.data : 0;

	return (c == '(' || c == '[') - (c == ')' || c == ']');
}

static struct fp_sql_token peek(struct fp_sql_lexer lexer)
{
	return fp_sql_next(&lexer);
}

static bool is_truth(const struct fp_sql_token *token)
{
	return fp_sql_is_word(token, "true") || fp_sql_is_word(token, "false");
}

static bool is_constant(const struct fp_sql_token *token)
{
	return token->kind == FP_SQL_VALUE || token->kind == FP_SQL_PARAMETER ||
	       token->kind == FP_SQL_NAME_OR_VALUE || fp_sql_is_mark(token, ",()[]+-") ||
	       is_truth(token) || fp_sql_is_word(token, "null");
}

/* Just after an opening bracket: moves to before the closing one, or if it can't, nowhere. */
static bool skip_inside(struct fp_sql_lexer *lexer, bool only_constants)
{
	struct fp_sql_lexer ahead = *lexer;

	for (ptrdiff_t depth = 1;;) {
		const uint8_t *before = ahead.at;
		struct fp_sql_token token = fp_sql_next(&ahead);
		depth += nesting(&token);
		if (depth == 0 || (token.kind == FP_SQL_END && !only_constants)) {
			*lexer = ahead;
			lexer->at = depth == 0 ? token.text.data : before;
			return true;
		}
		if (only_constants && !is_constant(&token)) {
			return false;
		}
	}
}

static void skip_more_rows(struct fp_sql_lexer *lexer)
{
	for (struct fp_sql_lexer ahead = *lexer;; *lexer = ahead) {
		struct fp_sql_token comma = fp_sql_next(&ahead);
		struct fp_sql_token opening = fp_sql_next(&ahead);
		if (!fp_sql_is_mark(&comma, ",") || !fp_sql_is_mark(&opening, "(")) {
			return;
		}
		skip_inside(&ahead, false);
		fp_sql_next(&ahead);
	}
}

static bool is_compared_with_parameter(struct fp_sql_lexer ahead)
{
	for (int count = 0; count <= LONGEST_OPERATOR; count++) {
		struct fp_sql_token token = fp_sql_next(&ahead);
		if (!fp_sql_is_mark(&token, "=<>!(") && !fp_sql_is_word(&token, "not") &&
		    !fp_sql_is_word(&token, "in") && !fp_sql_is_word(&token, "like")) {
			return count > 0 && token.kind == FP_SQL_PARAMETER;
		}
	}
	return false;
}

/* Whether a string would be a syntax error in place of the token that was just read. */
static bool must_be_name(const struct writer *writer)
{
	const struct fp_sql_token *last = &writer->last;
	struct fp_sql_token next = peek(writer->lexer);

	return writer->in_columns || fp_sql_is_mark(last, ".") || fp_sql_is_mark(&next, ".") ||
	       fp_sql_is_word(last, "join") || fp_sql_is_word(last, "into") ||
	       fp_sql_is_word(last, "update") || fp_sql_is_word(last, "table") ||
	       (fp_sql_is_word(last, "set") && fp_sql_is_mark(&next, "=")) ||
	       (fp_sql_is_word(last, "from") && !writer->has_odd_from &&
	        !fp_sql_is_word(&writer->before_last, "distinct"));
}

/* Whether a string would be allowed there but useless: an alias, or in a statement that quotes its
 * names. */
static bool is_likely_name(const struct writer *writer)
{
	const struct fp_sql_token *before = &writer->before_last;
	bool is_sort_key = fp_sql_is_word(&writer->last, "by") &&
	                   (fp_sql_is_word(before, "order") || fp_sql_is_word(before, "group"));

	if (fp_sql_is_word(&writer->last, "as")) {
		return !writer->has_password;
	}
	return (writer->quotes_names || writer->lexer.dialect == FP_SQL_POSTGRESQL) &&
	       (is_sort_key || is_compared_with_parameter(writer->lexer));
}

static bool takes_odd_from(const struct fp_sql_token *token)
{
	return fp_sql_is_word(token, "trim") || fp_sql_is_word(token, "extract") ||
	       fp_sql_is_word(token, "substring") || fp_sql_is_word(token, "substr") ||
	       fp_sql_is_word(token, "mid") || fp_sql_is_word(token, "overlay") ||
	       fp_sql_is_word(token, "revoke");
}

static bool is_hidden(const struct writer *writer, const struct fp_sql_token *token)
{
	switch (token->kind) {
	case FP_SQL_VALUE:
	case FP_SQL_PARAMETER:
		return true;
	case FP_SQL_NAME_OR_VALUE:
		return !must_be_name(writer) && !is_likely_name(writer);
	default:
		return is_truth(token) && !fp_sql_is_word(&writer->last, "is") &&
		       !fp_sql_is_word(&writer->last, "not");
	}
}

static void write_text(struct writer *writer, bool is_spaced, const void *text, size_t size)
{
	struct fp_buffer *out = writer->out;
	bool needs_space = is_spaced && out->size > writer->start_size;

	writer->is_full |= out->capacity - out->size < needs_space + size + strlen(ELLIPSIS);
	if (writer->is_full) {
		return;
	}
	out->data[out->size] = ' ';
	out->size += needs_space;
	memcpy(out->data + out->size, text, size);
	out->size += size;
}

static void write_token(struct writer *writer, const struct fp_sql_token *token)
{
	const char *text = (const char *)token->text.data;

	/* Binary data where a name should be is best taken for a value. */
	if (is_hidden(writer, token) ||
	    (token->kind != FP_SQL_MARK && !fp_text_is_printable(text, token->text.size))) {
		write_text(writer, token->is_spaced, "?", 1);
	} else {
		write_text(writer, token->is_spaced, text, token->text.size);
	}
}

static void follow_brackets(struct writer *writer, const struct fp_sql_token *token)
{
	const struct fp_sql_token *last = &writer->last;

	if (nesting(token) > 0) {
		writer->depth++;
		writer->in_columns = fp_sql_is_word(&writer->before_last, "into");
		if (fp_sql_is_word(last, "values") || fp_sql_is_word(last, "value")) {
			writer->row_depth =
				writer->row_depth > 0 ? writer->row_depth : writer->depth;
			writer->in_columns = false;
		} else if ((fp_sql_is_word(last, "in") || fp_sql_is_word(last, "array")) &&
		           skip_inside(&writer->lexer, true)) {
			write_text(writer, false, "?", 1);
		}
	} else if (nesting(token) < 0 && writer->depth > 0) {
		writer->in_columns = false;
		if (writer->depth-- == writer->row_depth) {
			writer->row_depth = 0;
			skip_more_rows(&writer->lexer);
		}
	}
}

/* The sign of a number goes with it, and so does a semicolon at the very end. */
static bool is_dropped(const struct writer *writer, const struct fp_sql_token *token)
{
	if (!fp_sql_is_mark(token, "-+;")) {
		return false;
	}
	enum fp_sql_token_kind next = peek(writer->lexer).kind;
	return *token->text.data == ';'
	               ? next == FP_SQL_END
	               : next == FP_SQL_VALUE && fp_sql_is_mark(&writer->last, "=<>(,[");
}

/* Reads to the end even if the buffer fills, to learn whether the quotes are sound. */
static void write_all(struct writer *writer)
{
	struct fp_sql_token token;

	while ((token = fp_sql_next(&writer->lexer)).kind != FP_SQL_END) {
		fp_sql_shape_add(&writer->shape, &token);
		if (writer->is_full) {
			continue;
		}
		if (is_dropped(writer, &token)) {
			bool is_spaced = token.is_spaced;
			token = fp_sql_next(&writer->lexer);
			token.is_spaced = is_spaced;
		}
		if (token.kind == FP_SQL_END) {
			return;
		}
		writer->in_columns &= token.kind != FP_SQL_WORD;
		writer->has_odd_from |= takes_odd_from(&token);
		writer->has_password |= fp_sql_is_word(&token, "identified");
		write_token(writer, &token);
		writer->quotes_names |= token.kind == FP_SQL_NAME_OR_VALUE && must_be_name(writer);
		const size_t commas = writer->lexer.comma_count;
		follow_brackets(writer, &token);
		writer->shape.has_long_list |=
			writer->lexer.comma_count - commas + 1 >= LEAST_BATCH_ITEMS;
		writer->before_last = writer->last;
		writer->last = token;
	}
}

static bool is_sound(struct fp_sql_lexer lexer, bool backslash_escapes)
{
	lexer.backslash_escapes = backslash_escapes;
	while (!lexer.is_unsound && fp_sql_next(&lexer).kind != FP_SQL_END) {
	}
	return !lexer.is_unsound;
}

/* Where the two ways of reading a backslash first give different tokens, or the end. */
static const uint8_t *first_difference(struct fp_sql_lexer plain)
{
	struct fp_sql_lexer escaping = plain;
	struct fp_sql_token token;

	escaping.backslash_escapes = true;
	do {
		token = fp_sql_next(&plain);
		fp_sql_next(&escaping);
	} while (token.kind != FP_SQL_END && plain.at == escaping.at);
	return token.text.data;
}

/*
 * Whether a backslash escapes a quote is a setting of the server, which we can't see. Nearly always
 * only one way makes sense of a statement. If both do, it ends where they part.
 */
static void settle_backslashes(struct fp_sql_lexer *lexer)
{
	bool escaping_is_sound = is_sound(*lexer, true);

	if (escaping_is_sound != is_sound(*lexer, false)) {
		lexer->backslash_escapes = escaping_is_sound;
	} else if (escaping_is_sound) {
		lexer->end = first_difference(*lexer);
	}
}

bool fp_sql_normalise(struct fp_buffer *out, struct fp_bytes sql, enum fp_sql_dialect dialect)
{
	struct writer fresh = {
		.out = out,
		.start_size = out->size,
		.lexer = {.at = sql.data, .end = sql.data + sql.size, .dialect = dialect},
	};

	if (memchr(sql.data, '\\', sql.size) != NULL) {
		settle_backslashes(&fresh.lexer);
	}
	struct writer writer = fresh;
	write_all(&writer);
	if (writer.lexer.is_unsound) {
		out->size = fresh.start_size;
		fresh.lexer.end = writer.lexer.first_doubt;
		writer = fresh;
		write_all(&writer);
	}
	if (fresh.lexer.end < sql.data + sql.size) {
		write_text(&writer, fresh.lexer.end > sql.data && fresh.lexer.end[-1] <= ' ', "?",
		           1);
		writer.is_full = true;
	}
	if (writer.is_full) {
		fp_write_text(out, ELLIPSIS);
	}
	return fp_sql_shape_is_repeatable(&writer.shape);
}
