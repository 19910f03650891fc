/*
 * The reserved words: keys that a query does not read as a custom label. `label:KEY` selects the
 * label whatever KEY is, so reserving a new word never makes a stored label unreachable.
 */
#ifndef FP_PROTO_WORDS_H
#define FP_PROTO_WORDS_H

#include <stdbool.h>

#define FP_LABEL_PREFIX "label:"

enum fp_word_role {
	FP_WORD_LABEL,     /* a label that the agent sets */
	FP_WORD_FIELD,     /* a field of a request, which is filtered as a label is */
	FP_WORD_SETTING,   /* any other part of a selection */
	FP_WORD_PARAMETER, /* a transform, an option of a report, or a parameter of a route */
};

struct fp_word {
	const char *word;
	enum fp_word_role role;

	/* Scripts may set a label of this name. True of every new word, so that they keep working.
	 */
	bool allows_label;
};

/* It ends with a row that has no word. */
extern const struct fp_word fp_words[];

/* NULL if `key` is not reserved. */
const struct fp_word *fp_word_find(const char *key);

/* Whether a custom label can't have this key. */
bool fp_label_is_reserved(const char *key);

#endif
