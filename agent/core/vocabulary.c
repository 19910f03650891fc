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

#define BUCKETS 2048
#define ANSWERS 1024
#define FILTER_BITS (1U << 19)

_Static_assert(sizeof(wchar_t) == sizeof(uint32_t), "wmemchr() searches the words");

struct source {
	uint64_t key;
	uint64_t request; /* the last one that loaded it */
	const char *text; /* valid during that request */
	uint32_t stamp;   /* a hash of the file's size, times and inode; 0 if it was never read */
	uint32_t checked_s;
	uint32_t first_word, word_count;
	uint32_t chain; /* an index plus one, or 0 */
	uint8_t kind;
	bool is_current; /* its words need no check in this request */
};

/* The last result of a search. */
struct answer {
	uint32_t key;    /* a hash of the words that were sought */
	uint32_t source; /* the index plus one of a source that has one, or 0 */
	uint64_t epoch;  /* when that was so */
};

struct fp_vocabulary_tables {
	uint32_t buckets[BUCKETS];
	struct answer answers[ANSWERS];
	uint8_t filter[FILTER_BITS / 8]; /* a Bloom filter of all the words */
	uint32_t loaded[FP_MAX_SOURCE_FILES];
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
	vocabulary->epoch++;
	vocabulary->now_s = now_s;
	vocabulary->base = (struct fp_bytes){(const uint8_t *)script,
	                                     base_end != NULL ? (size_t)(base_end - script) : 0};
	vocabulary->base_hash = XXH3_64bits(script, vocabulary->base.size);
	vocabulary->loaded_count = 0;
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

static struct fp_bytes bytes_of(const char *text)
{
	return (struct fp_bytes){(const uint8_t *)text, strlen(text)};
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
		memset(tables->answers, 0, sizeof(tables->answers));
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

static void refresh(struct fp_vocabulary *vocabulary, struct source *source)
{
	const int script_errno = errno;

	read_file(vocabulary, source);
	source->is_current = true;
	source->checked_s = vocabulary->now_s;
	errno = script_errno;
}

bool fp_vocabulary_load(struct fp_vocabulary *vocabulary, enum fp_source_kind kind, uint64_t key,
                        const char *text)
{
	struct fp_vocabulary_tables *tables = vocabulary->tables;
	const bool is_file = kind == FP_SOURCE_PHP || kind == FP_SOURCE_ENVIRONMENT_FILE;

	if (tables == NULL) {
		return false;
	}
	key ^= vocabulary->base_hash;
	uint32_t *link = &tables->buckets[key % BUCKETS];
	while (*link != 0 && tables->sources[*link - 1].key != key) {
		link = &tables->sources[*link - 1].chain;
	}
	if (*link == 0) {
		if (vocabulary->source_count == FP_MAX_SOURCE_FILES) {
			return false;
		}
		*link = ++vocabulary->source_count;
	}
	struct source *source = &tables->sources[*link - 1];
	if (source->request == vocabulary->request) {
		return false;
	}
	source->text = text;
	if (source->request == 0) {
		source->key = key;
		source->kind = (uint8_t)kind;
		source->is_current = !is_file;
		if (!is_file) {
			set_words(vocabulary, source, bytes_of(text));
		}
	}
	source->is_current &=
		!is_file || vocabulary->now_s - source->checked_s < FP_VOCABULARY_RECHECK_S;
	source->request = vocabulary->request;
	tables->loaded[vocabulary->loaded_count++] = *link - 1;
	vocabulary->epoch++;
	return true;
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

	for (int reads = 0; reads <= 1; reads++) {
		for (uint32_t i = vocabulary->loaded_count; i-- > 0;) {
			struct source *source = &tables->sources[tables->loaded[i]];
			if (source->is_current == reads) {
				continue;
			}
			if (reads) {
				refresh(vocabulary, source);
			}
			if (source_has_any(tables, source, words, count)) {
				return tables->loaded[i] + 1;
			}
		}
	}
	return 0;
}

bool fp_vocabulary_has_any(struct fp_vocabulary *vocabulary, const uint32_t *words, size_t count)
{
	struct fp_vocabulary_tables *tables = vocabulary->tables;
	uint32_t key = 0;

	if (tables == NULL) {
		return false;
	}
	for (size_t i = 0; i < count; i++) {
		key = key * 31 + words[i];
	}
	struct answer *answer = &tables->answers[key % ANSWERS];
	if (answer->key == key && answer->epoch == vocabulary->epoch) {
		return answer->source != 0;
	}
	if (answer->key == key && answer->source != 0) {
		struct source *source = &tables->sources[answer->source - 1];
		if (source->request == vocabulary->request && !source->is_current) {
			refresh(vocabulary,
			        source); /* clears the answers if the file has changed */
		}
		if (source->request == vocabulary->request && answer->source != 0) {
			return true;
		}
	}
	uint32_t found = search(vocabulary, words, count);
	*answer = (struct answer){key, found, vocabulary->epoch};
	return found != 0;
}
