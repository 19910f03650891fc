/* A vocabulary of given words, for the tests of what uses one. */
#ifndef FP_TESTS_UNIT_SPELLING_H
#define FP_TESTS_UNIT_SPELLING_H

#include <string.h>

#include "agent/core/identifiers.h"

/* Starts a request that spells `words`, a constant, and SQL's keywords. */
static inline struct fp_vocabulary *spelling(const char *words)
{
	static struct fp_vocabulary vocabulary;

	fp_vocabulary_begin(&vocabulary, "", 0);
	fp_vocabulary_load(&vocabulary, FP_SOURCE_KEYWORDS, 1, fp_sql_keywords);
	fp_vocabulary_load(&vocabulary, FP_SOURCE_WORDS, (uintptr_t)words, words);
	return &vocabulary;
}

#endif
