#include "agent/core/sql_lexer.h"

#include <string.h>

#define LONGEST_DOLLAR_TAG 64

/* Not those of ctype.h, which follow the script's locale. */
static bool is_digit(uint8_t c)
{
	return c >= '0' && c <= '9';
}

static bool starts_word(uint8_t c)
{
	return ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || c == '_' || c >= 0x80;
}

static bool is_in_word(uint8_t c)
{
	return starts_word(c) || is_digit(c) || c == '$';
}

/* 0 past the end. */
static uint8_t peek(const struct fp_sql_lexer *lexer, size_t ahead)
{
	return ahead < (size_t)(lexer->end - lexer->at) ? lexer->at[ahead] : 0;
}

static bool may_be(const struct fp_sql_lexer *lexer, enum fp_sql_dialect dialect)
{
	return lexer->dialect == dialect || lexer->dialect == FP_SQL_UNKNOWN;
}

static void doubt_from(struct fp_sql_lexer *lexer, const uint8_t *start, bool is_unsound)
{
	lexer->is_unsound |= is_unsound;
	if (lexer->first_doubt == NULL) {
		lexer->first_doubt = start;
	}
}

static void skip_word(struct fp_sql_lexer *lexer)
{
	const uint8_t *at = lexer->at;

	while (at < lexer->end && is_in_word(*at)) {
		at++;
	}
	lexer->at = at;
}

static void skip_line(struct fp_sql_lexer *lexer)
{
	uint8_t other_end = lexer->dialect == FP_SQL_POSTGRESQL ? '\r' : '\n';

	while (lexer->at < lexer->end && *lexer->at != '\n' && *lexer->at != other_end) {
		lexer->at++;
	}
}

static void skip_comment(struct fp_sql_lexer *lexer)
{
	size_t depth = 0;

	do {
		bool opens = *lexer->at == '/' && peek(lexer, 1) == '*' &&
		             (depth == 0 || may_be(lexer, FP_SQL_POSTGRESQL));
		bool closes = *lexer->at == '*' && peek(lexer, 1) == '/';
		depth = depth + opens - closes;
		lexer->at += opens || closes ? 2 : 1;
	} while (depth > 0 && lexer->at < lexer->end);
}

static void skip_space(struct fp_sql_lexer *lexer)
{
	while (lexer->at < lexer->end) {
		uint8_t c = *lexer->at;
		if (c <= ' ' || c == 0x7f) {
			lexer->at++;
		} else if (c == '/' && peek(lexer, 1) == '*') {
			skip_comment(lexer);
		} else if (c == '-' && peek(lexer, 1) == '-') {
			/* With no space it is two minus signs to MySQL, whatever its author meant.
			 */
			if (peek(lexer, 2) > ' ' && may_be(lexer, FP_SQL_MYSQL)) {
				doubt_from(lexer, lexer->at, true);
			}
			skip_line(lexer);
		} else if (c == '#' && may_be(lexer, FP_SQL_MYSQL)) {
			skip_line(lexer);
		} else {
			return;
		}
	}
}

/* False if the quote is never closed, or a word follows at once, as in 'O'Brien'. */
static bool skip_quoted(struct fp_sql_lexer *lexer, bool backslash_escapes)
{
	const uint8_t *inside = lexer->at + 1;
	const uint8_t quote = *lexer->at;
	const uint8_t *found;

	while ((found = memchr(inside, quote, (size_t)(lexer->end - inside))) != NULL) {
		bool is_escaped = false;
		for (const uint8_t *at = found; backslash_escapes && at > inside && at[-1] == '\\';
		     at--) {
			is_escaped = !is_escaped;
		}
		lexer->at = found + 1;
		if (!is_escaped && peek(lexer, 0) != quote) {
			return !is_in_word(peek(lexer, 0));
		}
		inside = lexer->at + !is_escaped;
	}
	lexer->at = lexer->end;
	return false;
}

static enum fp_sql_token_kind read_string(struct fp_sql_lexer *lexer, const uint8_t *start,
                                          bool backslash_escapes)
{
	doubt_from(lexer, start, !skip_quoted(lexer, backslash_escapes));
	return FP_SQL_VALUE;
}

static enum fp_sql_token_kind read_double_quoted(struct fp_sql_lexer *lexer)
{
	const uint8_t *start = lexer->at;
	bool only_names = lexer->dialect == FP_SQL_POSTGRESQL;
	struct fp_sql_lexer word = *lexer;

	word.at++;
	bool is_word = starts_word(peek(&word, 0));
	skip_word(&word);
	bool is_sound = skip_quoted(lexer, lexer->backslash_escapes && !only_names);
	if (is_sound && is_word && word.at + 1 == lexer->at) {
		return only_names ? FP_SQL_NAME : FP_SQL_NAME_OR_VALUE;
	}
	doubt_from(lexer, start, !is_sound);
	return FP_SQL_VALUE;
}

/* PostgreSQL's $tag$text$tag$. */
static bool skip_dollar_quoted(struct fp_sql_lexer *lexer)
{
	const uint8_t *start = lexer->at;
	size_t size = 1;

	while (starts_word(peek(lexer, size)) || (size > 1 && is_digit(peek(lexer, size)))) {
		size++;
	}
	if (peek(lexer, size++) != '$') {
		return false;
	}
	const uint8_t *closing =
		size <= LONGEST_DOLLAR_TAG
			? memmem(start + size, (size_t)(lexer->end - start) - size, start, size)
			: NULL;
	doubt_from(lexer, start, closing == NULL);
	lexer->at = closing != NULL ? closing + size : lexer->end;
	return true;
}

/* A word, or the prefix of a string: x'', b'', N'', E'' or MySQL's _utf8''. */
static enum fp_sql_token_kind read_word(struct fp_sql_lexer *lexer)
{
	const uint8_t *start = lexer->at;

	skip_word(lexer);
	if (peek(lexer, 0) != '\'') {
		return FP_SQL_WORD;
	}
	uint8_t last = lexer->at[-1] | 0x20;
	/* Oracle's q'[text]' chooses its own quotes. */
	if (last == 'q' && lexer->dialect == FP_SQL_UNKNOWN) {
		doubt_from(lexer, start, true);
	}
	if (lexer->at - start > 1 && *start != '_') {
		return FP_SQL_WORD;
	}
	return read_string(lexer, start,
	                   lexer->backslash_escapes ||
	                           (last == 'e' && lexer->dialect == FP_SQL_POSTGRESQL));
}

static void skip_number(struct fp_sql_lexer *lexer)
{
	bool goes_on = true;

	while (goes_on) {
		lexer->at++;
		skip_word(lexer);
		uint8_t c = peek(lexer, 0);
		goes_on = c == '.' || ((c == '-' || c == '+') && (lexer->at[-1] | 0x20) == 'e' &&
		                       is_digit(peek(lexer, 1)));
	}
}

static enum fp_sql_token_kind read_token(struct fp_sql_lexer *lexer)
{
	const uint8_t *start = lexer->at;
	const uint8_t c = *start;
	const uint8_t next = peek(lexer, 1);

	if (starts_word(c)) {
		return read_word(lexer);
	}
	if (is_digit(c) || (c == '.' && is_digit(next))) {
		skip_number(lexer);
		return FP_SQL_VALUE;
	}
	if (c == '\'') {
		return read_string(lexer, start, lexer->backslash_escapes);
	}
	if (c == '"') {
		return read_double_quoted(lexer);
	}
	if (c == '`') {
		if (!skip_quoted(lexer, false) || lexer->dialect == FP_SQL_POSTGRESQL) {
			doubt_from(lexer, start, true);
		}
		return FP_SQL_NAME;
	}
	if (c == '$' && may_be(lexer, FP_SQL_POSTGRESQL) && skip_dollar_quoted(lexer)) {
		return FP_SQL_VALUE;
	}
	if (c == '\\') {
		doubt_from(lexer, start, true); /* it has no place outside quotes */
	}
	bool has_name = c == ':' || c == '$' || (c == '@' && lexer->dialect == FP_SQL_SQLITE);
	lexer->at += c == ':' && next == ':' ? 2 : 1;
	if ((has_name && is_in_word(next)) || (c == '?' && is_digit(next))) {
		skip_word(lexer);
		return FP_SQL_PARAMETER;
	}
	return c == '?' ? FP_SQL_PARAMETER : FP_SQL_MARK;
}

struct fp_sql_token fp_sql_next(struct fp_sql_lexer *lexer)
{
	const uint8_t *before = lexer->at;

	skip_space(lexer);
	const uint8_t *start = lexer->at;
	enum fp_sql_token_kind kind = start < lexer->end ? read_token(lexer) : FP_SQL_END;
	return (struct fp_sql_token){kind, start > before, {start, (size_t)(lexer->at - start)}};
}
