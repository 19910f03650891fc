#include "agent/core/identifiers.h"

#include <string.h>
#include <xxhash.h>

#define ELLIPSIS "\xe2\x80\xa6"
#define LONGEST_COUNTER 2 /* digits, as in the aliases t0 and id_12 */
#define LONGEST_PART 64

const char fp_sql_keywords[] =
	"add all alter analyze and any array as asc avg begin between bigint binary boolean by "
	"call "
	"cascade case cast char character check coalesce collate column commit concat conflict "
	"constraint copy count create cross current database date deallocate default delete desc "
	"describe distinct do drop duplicate else end escape except exists explain extract false "
	"fetch first for foreign from full grant group having if ignore ilike in index inner "
	"insert "
	"int integer intersect interval into is isolation join key left level like limit lock "
	"locked lower max min names not nothing now null offset on only or order outer over "
	"partition pragma primary recursive references release replace returning revoke right "
	"rollback row rows savepoint select session set share show skip start sum table tables "
	"temporary text then time timestamp to transaction true truncate union unique unlock "
	"update upper use using value values varchar view when where with";

static bool is_known(struct fp_bytes part, struct fp_vocabulary *vocabulary)
{
	struct fp_bytes forms[4] = {part};
	size_t count = 1;
	struct fp_bytes stem = part;
	uint8_t singular[LONGEST_PART];

	while (stem.size > 0 && part.size - stem.size < LONGEST_COUNTER &&
	       fp_is_digit(stem.data[stem.size - 1])) {
		stem.size--;
	}
	if (stem.size == 0 || (stem.size == 1 && fp_is_letter(*stem.data))) {
		return true;
	}
	if (fp_is_digit(*part.data) || part.size > LONGEST_PART) {
		return false;
	}
	/* An ORM names a table by the plural of a class: posts, boxes, categories. */
	const uint8_t *end = stem.data + stem.size;
	if (stem.size < part.size) {
		forms[count++] = stem;
	} else if (stem.size > 3 && end[-1] == 's') {
		forms[count++] = (struct fp_bytes){stem.data, stem.size - 1};
		if (end[-2] == 'e' && end[-3] == 'i') {
			memcpy(singular, stem.data, stem.size);
			singular[stem.size - 3] = 'y';
			forms[count++] = (struct fp_bytes){singular, stem.size - 2};
		} else if (end[-2] == 'e' && strchr("hosxz", end[-3]) != NULL) {
			forms[count++] = (struct fp_bytes){stem.data, stem.size - 2};
		}
	}
	uint32_t words[2 * FP_COUNT_OF(forms)];
	for (size_t i = 0; i < count; i++) {
		words[2 * i] = fp_word_hash(FP_WORD_PART, forms[i]);
		words[2 * i + 1] = fp_word_hash(FP_WORD_WHOLE, forms[i]);
	}
	return fp_vocabulary_has_any(vocabulary, words, 2 * count);
}

static size_t mask(uint8_t *out, struct fp_bytes text, struct fp_vocabulary *vocabulary)
{
	const size_t cut_size = strlen(ELLIPSIS);
	const bool is_cut = text.size >= cut_size &&
	                    memcmp(text.data + text.size - cut_size, ELLIPSIS, cut_size) == 0;
	const uint8_t *end = text.data + text.size - (is_cut ? cut_size : 0);
	uint8_t *next = out;
	uint8_t *quote = NULL; /* the one that is open, in `out` */
	bool has_hidden = false;
	bool is_phrase = false;

	for (const uint8_t *at = text.data; at < end;) {
		struct fp_bytes part = {at, 0};
		for (; at < end && fp_is_alphanumeric(*at); at++) {
			part.size++;
		}
		if (part.size > 0 && is_known(part, vocabulary)) {
			next = mempcpy(next, part.data, part.size);
		} else if (part.size > 0) {
			*next++ = '?';
			has_hidden = true;
		} else if (quote != NULL && *at == *quote) {
			bool hides_all = has_hidden && is_phrase;
			next = hides_all ? quote : next;
			*next++ = hides_all ? '?' : *at;
			quote = NULL;
			at++;
		} else {
			is_phrase |= *at != '_';
			if (quote == NULL && (*at == '"' || *at == '`')) {
				quote = next;
				has_hidden = is_phrase = false;
			}
			*next++ = *at++;
		}
	}
	next = mempcpy(next, end, is_cut ? cut_size : 0);
	return (size_t)(next - out);
}

size_t fp_identifiers_mask(uint8_t *out, struct fp_bytes text, struct fp_vocabulary *vocabulary)
{
	const uint64_t question = XXH3_64bits_withSeed(text.data, text.size, 1);
	bool is_all_known = false;

	if (fp_vocabulary_recall(vocabulary, question, &is_all_known) && is_all_known) {
		memcpy(out, text.data, text.size);
		return text.size;
	}
	const size_t size = mask(out, text, vocabulary);
	if (size == text.size && memcmp(out, text.data, size) == 0) {
		fp_vocabulary_remember(vocabulary, question, true);
	}
	return size;
}
