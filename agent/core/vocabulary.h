/*
 * The words of the application: those that the source files of the running request spell. Text that
 * may be a visitor's leaves the process only if it is among them.
 *
 * Words come from the files on disk, and not from compiled code or PHP's interned strings, which
 * depend on opcache and on earlier requests. A file is read when a search first gets to it, and its
 * words are cached; they count only for requests that load it. One thread owns a vocabulary.
 */
#ifndef FP_AGENT_CORE_VOCABULARY_H
#define FP_AGENT_CORE_VOCABULARY_H

#include "agent/core/region.h"
#include "agent/core/words.h"

/* A file is checked for changes at most once in each such period. */
#define FP_VOCABULARY_RECHECK_S 10

enum fp_source_kind {
	FP_SOURCE_PHP,              /* the path of a PHP file */
	FP_SOURCE_ENVIRONMENT_FILE, /* the path of a .env file */
	FP_SOURCE_ENVIRONMENT,      /* the text of one */
	FP_SOURCE_WORDS,            /* a list of words */
	FP_SOURCE_KEYWORDS,         /* a list of words that count only as parts of names */
};

/* Zeroed, it is ready. It maps its memory at the first use. */
struct fp_vocabulary {
	uint64_t request;  /* counts requests */
	uint64_t identity; /* a hash of all that an answer depends on */
	uint32_t period;   /* of FP_VOCABULARY_RECHECK_S, counted from 1 */
	/* If the application is installed under a folder such as /tmp, that folder. */
	struct fp_bytes base;
	uint64_t base_hash;
	uint32_t source_count, load_count;
	uint32_t resolved_count; /* loads are matched to sources only when a search needs them */
	size_t word_count;
	struct fp_vocabulary_tables *tables;
	struct fp_region region;
};

void fp_vocabulary_finish(struct fp_vocabulary *vocabulary);

/* Starts a request, with no source loaded. `script` is its main script's path, and must last. */
void fp_vocabulary_begin(struct fp_vocabulary *vocabulary, const char *script, uint32_t now_s);

/* `key` is a hash of `text`, which must last for the request. */
void fp_vocabulary_load(struct fp_vocabulary *vocabulary, enum fp_source_kind kind, uint64_t key,
                        const char *text);

/* Whether a loaded source has any of the words, which are from fp_word_hash(). Keeps errno. */
bool fp_vocabulary_has_any(struct fp_vocabulary *vocabulary, const uint32_t *words, size_t count);

/*
 * A cache of answers, shared by requests that have loaded the same sources. `question` is a hash.
 * The first returns whether it has set `answer`.
 */
bool fp_vocabulary_recall(const struct fp_vocabulary *vocabulary, uint64_t question, bool *answer);
void fp_vocabulary_remember(struct fp_vocabulary *vocabulary, uint64_t question, bool answer);

static inline bool fp_vocabulary_has_whole(struct fp_vocabulary *vocabulary, struct fp_bytes word)
{
	return fp_vocabulary_has_any(vocabulary, &(uint32_t){fp_word_hash(FP_WORD_WHOLE, word)}, 1);
}

#endif
