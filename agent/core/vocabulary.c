#include "agent/core/vocabulary.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <wchar.h>
#include <xxhash.h>

#include "agent/core/random.h"
#include "proto/limits.h"
#include "proto/profile.h"

#define BUCKETS 2048
#define WITNESSES 4096
#define ANSWER_SETS 256
#define ANSWERS_IN_SET 8
#define FILTER_BITS (1U << 19)

_Static_assert(sizeof(wchar_t) == sizeof(uint32_t), "wmemchr() searches the words");

struct source {
	uint64_t key;
	uint64_t request; /* the last one that loaded it */
	const char *text; /* valid during that request */
	uint32_t stamp;   /* a hash of the file's size, times and inode; 0 if it was never read */
	uint32_t checked_period;
	uint32_t first_word, word_count;
	uint32_t chain; /* an index plus one, or 0 */
	uint8_t kind;
};

/* A source that the request has loaded. */
struct load {
	uint64_t key;
	const char *text;
	uint32_t kind;
	uint32_t source; /* its index, once it is resolved; or FP_NONE */
};

/* The source in which a search last ended. */
struct witness {
	uint32_t key;    /* a hash of the words that were sought */
	uint32_t source; /* an index plus one, or 0 */
};

struct fp_vocabulary_tables {
	/* Hashes of a question and an identity, the latest first, with the answer in the low bit.
	 */
	uint64_t answers[ANSWER_SETS][ANSWERS_IN_SET];
	uint32_t buckets[BUCKETS];
	struct witness witnesses[WITNESSES];
	uint8_t filter[FILTER_BITS / 8]; /* a Bloom filter of all the words */
	struct load loads[FP_MAX_SOURCE_FILES];
	struct source sources[FP_MAX_SOURCE_FILES];
	uint32_t words[FP_MAX_SOURCE_WORDS];
};

void fp_vocabulary_finish(struct fp_vocabulary *vocabulary)
{
	fp_region_finish(&vocabulary->region);
	*vocabulary = (struct fp_vocabulary){0};
}

static bool starts_with(const char *text, const char *start)
{
	return strncmp(text, start, strlen(start)) == 0;
}

/* The closing slash of the last folder in `path` where applications write files, or NULL. */
static const char *last_data_folder(const char *path)
{
	static const char *const folders[] = {"/cache/",   "/caches/",   "/tmp/",
	                                      "/temp/",    "/storage/",  "/uploads/",
	                                      "/session/", "/sessions/", "/templates_c/"};
	const char *last = NULL;

	for (; (path = strchr(path, '/')) != NULL; path++) {
		for (size_t i = 0; i < FP_COUNT_OF(folders); i++) {
			if (path[1] == folders[i][1] && starts_with(path, folders[i])) {
				last = path + strlen(folders[i]) - 1;
			}
		}
	}
	return last;
}

void fp_vocabulary_begin(struct fp_vocabulary *vocabulary, const char *script, uint32_t now_s)
{
	const char *base_end = last_data_folder(script);
	struct fp_region *region = &vocabulary->region;

	if (vocabulary->tables == NULL) {
		*region = (struct fp_region){0};
		fp_region_take(region, 1, sizeof(*vocabulary->tables));
		if (fp_region_map(region)) {
			vocabulary->tables = fp_region_take(region, 1, sizeof(*vocabulary->tables));
		}
	}
	/* Earlier releases' files pile up. Half of the room is always left for one request. */
	if (vocabulary->source_count > FP_MAX_SOURCE_FILES / 2 ||
	    vocabulary->word_count > FP_MAX_SOURCE_WORDS / 2) {
		fp_region_release(region);
		vocabulary->source_count = 0;
		vocabulary->word_count = 0;
	}
	vocabulary->request++;
	vocabulary->period = now_s / FP_VOCABULARY_RECHECK_S + 1;
	vocabulary->base = (struct fp_bytes){(const uint8_t *)script,
	                                     base_end != NULL ? (size_t)(base_end - script) : 0};
	vocabulary->base_hash = XXH3_64bits(script, vocabulary->base.size);
	vocabulary->identity = vocabulary->base_hash + vocabulary->period;
	vocabulary->load_count = vocabulary->resolved_count = 0;
}

static bool is_generated(const char *path)
{
	return last_data_folder(path) != NULL && strstr(path, "/vendor/") == NULL;
}

/* Frameworks also keep their configuration and routes in a cache folder, under these names. */
static bool is_configuration(const char *path)
{
	const char *name = strrchr(path, '/');

	return (name != NULL && (starts_with(name, "/config") || starts_with(name, "/routes"))) ||
	       (!is_generated(path) && (strstr(path, "/config/") || strstr(path, "/routes/")));
}

/* `/pages/about` for /srv/site/pages/about.php. */
static struct fp_bytes short_name(const char *path)
{
	const char *dot = strrchr(path, '.');
	const char *end = dot != NULL && strchr(dot, '/') == NULL ? dot : path + strlen(path);
	const char *start = end;

	for (int slashes = 0; slashes < 2 && start > path;) {
		slashes += *--start == '/';
	}
	return (struct fp_bytes){(const uint8_t *)start, (size_t)(end - start)};
}

/* As MediaWiki's includes/cache/LinkCache.php does, and no page that was saved or compiled. */
static bool declares_own_class(const char *path, struct fp_bytes content)
{
	static const char *const keywords[] = {"class", "interface", "trait", "enum"};
	const char *name = strrchr(path, '/') + 1;
	char declaration[NAME_MAX + sizeof("interface ")];

	for (size_t i = 0; i < FP_COUNT_OF(keywords); i++) {
		snprintf(declaration, sizeof(declaration), "%s %.*s", keywords[i],
		         (int)strcspn(name, "."), name);
		if (memmem(content.data, content.size, declaration, strlen(declaration)) != NULL) {
			return true;
		}
	}
	return false;
}

static void find_words(const struct fp_vocabulary *vocabulary, const struct source *source,
                       struct fp_bytes content, struct fp_word_list *list)
{
	if (source->kind == FP_SOURCE_WORDS || source->kind == FP_SOURCE_KEYWORDS) {
		fp_words_of_list(list, content,
		                 source->kind == FP_SOURCE_WORDS ? FP_WORD_WHOLE : FP_WORD_PART);
		return;
	}
	if (source->kind != FP_SOURCE_PHP) {
		fp_words_of_environment(list, content);
		return;
	}
	const struct fp_bytes base = vocabulary->base;
	const char *path = source->text;
	path += strncmp(path, (const char *)base.data, base.size) == 0 ? base.size : 0;
	bool configures = is_configuration(path);
	bool is_code = configures || !is_generated(path) || declares_own_class(path, content);
	if (is_code && fp_words_of_php(list, content, configures)) {
		fp_words_of_list(list, short_name(path), FP_WORD_WHOLE);
	}
}

static uint32_t filter_bit(uint32_t word, int which)
{
	return (which == 0 ? word : word >> 13) % FILTER_BITS;
}

static void set_words(struct fp_vocabulary *vocabulary, struct source *source,
                      struct fp_bytes content)
{
	struct fp_vocabulary_tables *tables = vocabulary->tables;
	struct fp_word_list list = {.words = tables->words + vocabulary->word_count,
	                            .capacity = FP_MAX_SOURCE_WORDS - vocabulary->word_count};

	find_words(vocabulary, source, content, &list);
	for (size_t i = 0; i < 2 * list.count; i++) {
		uint32_t bit = filter_bit(list.words[i / 2], (int)(i % 2));
		tables->filter[bit / 8] |= 1U << bit % 8;
	}
	if (source->word_count > 0) {
		memset(tables->witnesses, 0, sizeof(tables->witnesses));
	}
	source->first_word = (uint32_t)vocabulary->word_count;
	source->word_count = (uint32_t)list.count;
	vocabulary->word_count += list.count;
}

static void read_file(struct fp_vocabulary *vocabulary, struct source *source)
{
	struct stat status;

	if (*source->text != '/' || stat(source->text, &status) != 0 || !S_ISREG(status.st_mode) ||
	    status.st_size > FP_MAX_SOURCE_BYTES) {
		return;
	}
	uint64_t changed_ns =
		(uint64_t)status.st_ctim.tv_sec * 1000000000 + (uint64_t)status.st_ctim.tv_nsec;
	uint64_t identity = fp_random_mix(status.st_ino) + (uint64_t)status.st_size;
	uint32_t stamp = (uint32_t)fp_random_mix(changed_ns ^ identity) | 1;
	if (stamp == source->stamp) {
		return;
	}
	/* Not mapped: a file that is cut short meanwhile would raise SIGBUS. */
	uint8_t *content = malloc((size_t)status.st_size + 1);
	int file = open(source->text, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	if (content != NULL && file >= 0 &&
	    read(file, content, (size_t)status.st_size) == status.st_size) {
		set_words(vocabulary, source, (struct fp_bytes){content, (size_t)status.st_size});
		source->stamp = stamp;
	}
	if (file >= 0) {
		close(file);
	}
	free(content);
}

static bool is_current(const struct fp_vocabulary *vocabulary, const struct source *source)
{
	return source->checked_period == vocabulary->period;
}

static void refresh(struct fp_vocabulary *vocabulary, struct source *source)
{
	const int script_errno = errno;

	if (source->kind == FP_SOURCE_PHP || source->kind == FP_SOURCE_ENVIRONMENT_FILE) {
		read_file(vocabulary, source);
	} else if (source->checked_period == 0) {
		set_words(vocabulary, source, fp_bytes_of(source->text));
	}
	source->checked_period = vocabulary->period;
	errno = script_errno;
}

void fp_vocabulary_load(struct fp_vocabulary *vocabulary, enum fp_source_kind kind, uint64_t key,
                        const char *text)
{
	if (vocabulary->tables != NULL && vocabulary->load_count < FP_MAX_SOURCE_FILES) {
		vocabulary->tables->loads[vocabulary->load_count++] =
			(struct load){key ^ vocabulary->base_hash, text, kind, FP_NONE};
		vocabulary->identity += fp_random_mix(key);
	}
}

static void resolve(struct fp_vocabulary *vocabulary, struct load *load)
{
	struct fp_vocabulary_tables *tables = vocabulary->tables;
	uint32_t *link = &tables->buckets[load->key % BUCKETS];

	while (*link != 0 && tables->sources[*link - 1].key != load->key) {
		link = &tables->sources[*link - 1].chain;
	}
	if (*link == 0 && vocabulary->source_count < FP_MAX_SOURCE_FILES) {
		tables->sources[vocabulary->source_count] =
			(struct source){.key = load->key, .kind = (uint8_t)load->kind};
		*link = ++vocabulary->source_count;
	}
	if (*link != 0) {
		load->source = *link - 1;
		tables->sources[load->source].request = vocabulary->request;
		tables->sources[load->source].text = load->text;
	}
}

static bool may_have(const struct fp_vocabulary_tables *tables, uint32_t word)
{
	uint32_t first = filter_bit(word, 0);
	uint32_t second = filter_bit(word, 1);

	return (tables->filter[first / 8] >> first % 8 & tables->filter[second / 8] >> second % 8 &
	        1) != 0;
}

static bool source_has_any(const struct fp_vocabulary_tables *tables, const struct source *source,
                           const uint32_t *words, size_t count)
{
	const wchar_t *own = (const wchar_t *)tables->words + source->first_word;

	for (size_t i = 0; i < count; i++) {
		if (may_have(tables, words[i]) &&
		    wmemchr(own, (wchar_t)words[i], source->word_count) != NULL) {
			return true;
		}
	}
	return false;
}

/* The index plus one of a source that has a word, or 0. Files are read last, the latest first. */
static uint32_t search(struct fp_vocabulary *vocabulary, const uint32_t *words, size_t count)
{
	struct fp_vocabulary_tables *tables = vocabulary->tables;
	bool is_in_filter = false;

	for (size_t i = 0; i < count; i++) {
		is_in_filter |= may_have(tables, words[i]);
	}
	for (int reads = !is_in_filter; reads <= 1; reads++) {
		for (uint32_t i = vocabulary->load_count; i-- > 0;) {
			const uint32_t index = tables->loads[i].source;
			if (index == FP_NONE ||
			    is_current(vocabulary, &tables->sources[index]) == reads) {
				continue;
			}
			if (reads) {
				refresh(vocabulary, &tables->sources[index]);
			}
			if (source_has_any(tables, &tables->sources[index], words, count)) {
				return index + 1;
			}
		}
	}
	return 0;
}

static bool find(struct fp_vocabulary *vocabulary, uint32_t key, const uint32_t *words,
                 size_t count)
{
	struct fp_vocabulary_tables *tables = vocabulary->tables;
	struct witness *witness = &tables->witnesses[key % WITNESSES];

	while (vocabulary->resolved_count < vocabulary->load_count) {
		resolve(vocabulary, &tables->loads[vocabulary->resolved_count++]);
	}
	if (witness->key == key && witness->source != 0 &&
	    tables->sources[witness->source - 1].request == vocabulary->request) {
		struct source *source = &tables->sources[witness->source - 1];
		if (!is_current(vocabulary, source)) {
			refresh(vocabulary,
			        source); /* clears the witnesses if the file has changed */
		}
		if (witness->source != 0) {
			return true;
		}
	}
	const uint32_t found = search(vocabulary, words, count);
	if (found != 0) {
		*witness = (struct witness){key, found};
	}
	return found != 0;
}

static uint64_t answer_key(const struct fp_vocabulary *vocabulary, uint64_t question)
{
	return fp_random_mix(question ^ vocabulary->identity) & ~(uint64_t)1;
}

bool fp_vocabulary_recall(const struct fp_vocabulary *vocabulary, uint64_t question, bool *answer)
{
	const uint64_t key = answer_key(vocabulary, question);

	for (size_t i = 0; vocabulary->tables != NULL && i < ANSWERS_IN_SET; i++) {
		const uint64_t kept = vocabulary->tables->answers[key / 2 % ANSWER_SETS][i];
		if ((kept ^ key) <= 1) {
			*answer = kept & 1;
			return true;
		}
	}
	return false;
}

void fp_vocabulary_remember(struct fp_vocabulary *vocabulary, uint64_t question, bool answer)
{
	const uint64_t key = answer_key(vocabulary, question);

	if (vocabulary->tables != NULL) {
		uint64_t *set = vocabulary->tables->answers[key / 2 % ANSWER_SETS];
		memmove(set + 1, set, (ANSWERS_IN_SET - 1) * sizeof(*set));
		*set = key | answer;
	}
}

bool fp_vocabulary_has_any(struct fp_vocabulary *vocabulary, const uint32_t *words, size_t count)
{
	const uint64_t question = XXH3_64bits(words, count * sizeof(*words));
	bool answer = false;

	if (vocabulary->tables != NULL && !fp_vocabulary_recall(vocabulary, question, &answer)) {
		answer = find(vocabulary, (uint32_t)question, words, count);
		fp_vocabulary_remember(vocabulary, question, answer);
	}
	return answer;
}
