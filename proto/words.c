#include "proto/words.h"

#include <string.h>

const struct fp_word fp_words[] = {
	{"app", FP_WORD_LABEL, false},
	{"release", FP_WORD_LABEL, false},
	{"host", FP_WORD_LABEL, false},
	{"route", FP_WORD_LABEL, false},
	{"type", FP_WORD_LABEL, false},
	{"status", FP_WORD_FIELD, false},
	{"method", FP_WORD_FIELD, false},
	{"kind", FP_WORD_SETTING, false},
	{"id", FP_WORD_SETTING, false},
	{"from", FP_WORD_SETTING, false},
	{"to", FP_WORD_SETTING, false},
	{"min_ms", FP_WORD_SETTING, false},
	{"max_ms", FP_WORD_SETTING, false},
	{"pinned", FP_WORD_SETTING, false},
	{"order", FP_WORD_SETTING, false},
	{"failed", FP_WORD_SETTING, true},
	{"focus", FP_WORD_PARAMETER, false},
	{"hide", FP_WORD_PARAMETER, false},
	{"collapse", FP_WORD_PARAMETER, false},
	{"group", FP_WORD_PARAMETER, false},
	{"invert", FP_WORD_PARAMETER, false},
	{"resolve", FP_WORD_PARAMETER, false},
	{"metric", FP_WORD_PARAMETER, false},
	{"sort", FP_WORD_PARAMETER, false},
	{"limit", FP_WORD_PARAMETER, false},
	{"function", FP_WORD_PARAMETER, false},
	{"nodes", FP_WORD_PARAMETER, false},
	{"under", FP_WORD_PARAMETER, false},
	{"also", FP_WORD_PARAMETER, false},
	{"before", FP_WORD_PARAMETER, false},
	{"after", FP_WORD_PARAMETER, false},
	{"q", FP_WORD_PARAMETER, true},
	{"offset", FP_WORD_PARAMETER, true},
	{"steps", FP_WORD_PARAMETER, true},
	{"key", FP_WORD_PARAMETER, true},
	{"name", FP_WORD_PARAMETER, true},
	{"next", FP_WORD_PARAMETER, true},
	{"path", FP_WORD_PARAMETER, true},
	{"ttl", FP_WORD_PARAMETER, true},
	{"role", FP_WORD_PARAMETER, true},
	{"sample_ms", FP_WORD_PARAMETER, true},
	{"delivery", FP_WORD_PARAMETER, true},
	{"seconds", FP_WORD_PARAMETER, true},
	{"trace_id", FP_WORD_SETTING, true},
	/* Of a series. */
	{"span", FP_WORD_PARAMETER, true},
	{"caller", FP_WORD_PARAMETER, true},
	{"fit", FP_WORD_PARAMETER, true},
	{0},
};

const struct fp_word *fp_word_find(const char *key)
{
	for (const struct fp_word *row = fp_words; row->word != NULL; row++) {
		if (strcmp(key, row->word) == 0) {
			return row;
		}
	}
	return NULL;
}

bool fp_label_is_reserved(const char *key)
{
	const struct fp_word *word = fp_word_find(key);

	return word != NULL && !word->allows_label;
}
