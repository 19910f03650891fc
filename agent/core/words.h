/*
 * Finds the words that a PHP source file spells, in its string literals and in the names that it
 * declares. A word is kept as a 32-bit hash, which ignores case, `-` and `_`.
 */
#ifndef FP_AGENT_CORE_WORDS_H
#define FP_AGENT_CORE_WORDS_H

#include <string.h>

#include "proto/bytes.h"

enum fp_word_kind {
	/* A whole name, or text with no space in it: `user-profile` in '/user-profile/edit'. */
	FP_WORD_WHOLE,
	/* A piece of one of those, or a word among others: `user` in 'SELECT user_id'. */
	FP_WORD_PART,
	/* A host or port in an environment variable. */
	FP_WORD_ADDRESS,
};

/* A fixed array to append to. Most repeats of a word are left out. */
struct fp_word_list {
	uint32_t *words;
	size_t count, capacity;
	uint32_t recent[2048];
};

static inline struct fp_bytes fp_bytes_of(const char *text)
{
	return (struct fp_bytes){(const uint8_t *)text, strlen(text)};
}

static inline struct fp_bytes fp_bytes_between(const void *start, const void *end)
{
	return (struct fp_bytes){start, (size_t)((const char *)end - (const char *)start)};
}

/* These three are not those of ctype.h, which follow the script's locale. */
static inline bool fp_is_digit(uint8_t c)
{
	return c >= '0' && c <= '9';
}

static inline bool fp_is_upper(uint8_t c)
{
	return c >= 'A' && c <= 'Z';
}

/* Any byte of a multi-byte character counts as a letter. */
static inline bool fp_is_letter(uint8_t c)
{
	return (uint8_t)((c | 0x20) - 'a') < 26 || c >= 0x80;
}

static inline bool fp_is_alphanumeric(uint8_t c)
{
	return fp_is_letter(c) || fp_is_digit(c);
}

/* `list` has a space on each side of each item. */
bool fp_word_is_listed(const char *list, struct fp_bytes word);

/* Never 0. */
uint32_t fp_word_hash(enum fp_word_kind kind, struct fp_bytes word);

/* Words with any separator between them. `kind` is FP_WORD_WHOLE or FP_WORD_PART. */
void fp_words_of_list(struct fp_word_list *list, struct fp_bytes text, enum fp_word_kind kind);

/*
 * Comments and text outside PHP's tags don't count. Unless `is_configuration`, nor does what looks
 * like saved data: the output of var_export(), and a file that only returns a value, for which this
 * returns false.
 */
bool fp_words_of_php(struct fp_word_list *list, struct fp_bytes source, bool is_configuration);

/* Of `NAME=value` lines, the values of those whose name is that of an address, such as API_URL. */
void fp_words_of_environment(struct fp_word_list *list, struct fp_bytes lines);

#endif
