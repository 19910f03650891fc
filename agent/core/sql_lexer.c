#include "agent/core/sql_lexer.h"

#include <string.h>

#include "agent/core/words.h"

#define LONGEST_DOLLAR_TAG 64
#define LONGEST_NAME 64

static bool starts_word(uint8_t c)
{
	return fp_is_letter(c) || c == '_';
}

static bool is_in_word(uint8_t c)
{
	return starts_word(c) || fp_is_digit(c) || c == '$';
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
	const uint8_t *start = lexer->at;
	/* MySQL runs what is in these, so a quote there may open a string with the comment's end in
	 * it. */
	const bool is_code =
		may_be(lexer, FP_SQL_MYSQL) && (peek(lexer, 2) == '!' || peek(lexer, 2) == '+' ||
	                                        (peek(lexer, 2) == 'M' && peek(lexer, 3) == '!'));
	size_t depth = 0;

	do {
		if (is_code && (*lexer->at == '\'' || *lexer->at == '"' || *lexer->at == '`')) {
			doubt_from(lexer, start, true);
		}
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

/* How many words, joined by single spaces or hyphens, fill the quotes at `lexer`; or 0. */
static size_t count_quoted_words(struct fp_sql_lexer lexer, const uint8_t *closing)
{
	size_t count = 0;

	if (closing - lexer.at > LONGEST_NAME || !starts_word(peek(&lexer, 1))) {
		return 0;
	}
	do {
		lexer.at++;
		skip_word(&lexer);
		count++;
	} while ((peek(&lexer, 0) == ' ' || peek(&lexer, 0) == '-') && is_in_word(peek(&lexer, 1)));
	return lexer.at == closing ? count : 0;
}

static enum fp_sql_token_kind read_double_quoted(struct fp_sql_lexer *lexer)
{
	const struct fp_sql_lexer opening = *lexer;
	bool only_names = lexer->dialect == FP_SQL_POSTGRESQL;
	bool is_sound = skip_quoted(lexer, lexer->backslash_escapes && !only_names);
	size_t words = is_sound ? count_quoted_words(opening, lexer->at - 1) : 0;

	if (words > 0) {
		return only_names && words == 1 ? FP_SQL_NAME : FP_SQL_NAME_OR_VALUE;
	}
	doubt_from(lexer, opening.at, !is_sound);
	return FP_SQL_VALUE;
}

/* PostgreSQL's $tag$text$tag$. */
static bool skip_dollar_quoted(struct fp_sql_lexer *lexer)
{
	const uint8_t *start = lexer->at;
	size_t size = 1;

	while (starts_word(peek(lexer, size)) || (size > 1 && fp_is_digit(peek(lexer, size)))) {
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

/* Whether a string may follow the word with no space, as in DATE'2027-01-01'. */
static bool introduces_string(const uint8_t *word, size_t size)
{
	static const char *const keywords[] = {"and",    "as",   "between",  "binary",    "by",
	                                       "date",   "else", "escape",   "interval",  "like",
	                                       "regexp", "or",   "select",   "timestamp", "then",
	                                       "time",   "when", "separator"};

	for (size_t i = 0; i < FP_COUNT_OF(keywords); i++) {
		size_t same = 0;
		while (same < size && (word[same] | 0x20) == keywords[i][same]) {
			same++;
		}
		if (same == size && keywords[i][same] == '\0') {
			return true;
		}
	}
	return false;
}

/* An e-mail address with no quotes, or MySQL's user@host. */
static void skip_address(struct fp_sql_lexer *lexer)
{
	while (peek(lexer, 0) == '@' || peek(lexer, 0) == '.' ||
	       (peek(lexer, 0) == '-' && is_in_word(peek(lexer, 1)))) {
		lexer->at++;
		skip_word(lexer);
	}
}

/* A word, or the prefix of a string: x'', b'', N'', E'' or MySQL's _utf8''. */
static enum fp_sql_token_kind read_word(struct fp_sql_lexer *lexer)
{
	const uint8_t *start = lexer->at;

	skip_word(lexer);
	if (peek(lexer, 0) == '@' && is_in_word(peek(lexer, 1))) {
		skip_address(lexer);
		return FP_SQL_VALUE;
	}
	if (peek(lexer, 0) != '\'') {
		return FP_SQL_WORD;
	}
	uint8_t last = lexer->at[-1] | 0x20;
	/* Oracle's q'[text]' chooses its own quotes. */
	if (last == 'q' && lexer->dialect == FP_SQL_UNKNOWN) {
		doubt_from(lexer, start, true);
	}
	if (lexer->at - start > 1 && *start != '_') {
		/* Otherwise the quote is most likely an apostrophe in text that was not escaped. */
		if (!introduces_string(start, (size_t)(lexer->at - start))) {
			doubt_from(lexer, start, true);
		}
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
		                       fp_is_digit(peek(lexer, 1)));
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
	if (fp_is_digit(c) || (c == '.' && fp_is_digit(next))) {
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
	if ((has_name && is_in_word(next)) || (c == '?' && fp_is_digit(next))) {
		skip_word(lexer);
		return FP_SQL_PARAMETER;
	}
	lexer->comma_count += c == ',';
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
