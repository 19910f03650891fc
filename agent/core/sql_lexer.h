/* Cuts SQL into tokens for sql.c, and notices quotes that make no sense. */
#ifndef FP_AGENT_CORE_SQL_LEXER_H
#define FP_AGENT_CORE_SQL_LEXER_H

#include <string.h>

#include "agent/core/sql.h"

enum fp_sql_token_kind {
	FP_SQL_END,
	FP_SQL_WORD,
	FP_SQL_NAME,          /* in quotes that only a name can have */
	FP_SQL_NAME_OR_VALUE, /* words in double quotes, which may also be a string */
	FP_SQL_VALUE,
	FP_SQL_PARAMETER,
	FP_SQL_MARK, /* one byte of punctuation, or "::" */
};

struct fp_sql_token {
	enum fp_sql_token_kind kind;
	bool is_spaced; /* space or a comment came before it */
	struct fp_bytes text;
};

/* Copy it to look ahead. */
struct fp_sql_lexer {
	const uint8_t *at, *end;
	enum fp_sql_dialect dialect;
	bool backslash_escapes;
	size_t comma_count;
	bool is_unsound;            /* what it took for SQL may be the inside of a string */
	const uint8_t *first_doubt; /* up to here the text is SQL in any case; NULL if all is */
};

struct fp_sql_token fp_sql_next(struct fp_sql_lexer *lexer);

/* `word` is in lower case. */
static inline bool fp_sql_is_word(const struct fp_sql_token *token, const char *word)
{
	bool same = token->kind == FP_SQL_WORD && token->text.size == strlen(word);

	for (size_t i = 0; same && i < token->text.size; i++) {
		same = (token->text.data[i] | 0x20) == word[i];
	}
	return same;
}

static inline bool fp_sql_is_mark(const struct fp_sql_token *token, const char *marks)
{
	bool found = false;

	for (; token->kind == FP_SQL_MARK && *marks != '\0'; marks++) {
		found |= *token->text.data == (uint8_t)*marks;
	}
	return found;
}

#endif
