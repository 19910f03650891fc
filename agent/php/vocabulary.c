#include "agent/php/vocabulary.h"

#include <xxhash.h>

#include "agent/core/identifiers.h"
#include "agent/php/hooks/names.h"

/* The keys of the two sources that never change. */
enum {
	KEYWORDS_KEY = 1,
	ENVIRONMENT_KEY
};

static char *environment; /* as lines, from before the first script ran */

void fp_vocabulary_install(void)
{
	struct fp_buffer lines = {0};

	/* Under CGI, and in a command that a request runs, the environment is the request's. */
	if (environ != NULL && getenv("REQUEST_METHOD") == NULL) {
		for (char **line = environ; *line != NULL; line++) {
			fp_write_text(&lines, *line);
			fp_write_u8(&lines, '\n');
		}
	}
	fp_write_u8(&lines, '\0');
	free(environment);
	environment = lines.failed ? NULL : strdup((const char *)lines.data);
	fp_buffer_finish(&lines);
}

static void note_preloaded(struct fp_sources *sources, const zend_string *path)
{
	const struct fp_preloaded_file file = {ZSTR_H(path), ZSTR_VAL(path)};
	const size_t count = sources->preloaded.count;

	if (count == 0 || sources->preloaded.items[count - 1].key != file.key) {
		fp_array_add(&sources->preloaded, file);
	}
}

/* Preloaded files are not among a request's included files. Their names are never freed. */
static void find_preloaded(struct fp_sources *sources)
{
	const zend_class_entry *class;
	const zend_function *function;

	ZEND_HASH_FOREACH_PTR(EG(class_table), class)
	{
		if (class->type == ZEND_USER_CLASS && (class->ce_flags & ZEND_ACC_PRELOADED)) {
			note_preloaded(sources, class->info.user.filename);
		}
	}
	ZEND_HASH_FOREACH_END();
	ZEND_HASH_FOREACH_PTR(EG(function_table), function)
	{
		if (function->type == ZEND_USER_FUNCTION &&
		    (function->common.fn_flags & ZEND_ACC_PRELOADED)) {
			note_preloaded(sources, function->op_array.filename);
		}
	}
	ZEND_HASH_FOREACH_END();
}

static void load_preloaded(struct fp_sources *sources)
{
	if (!sources->knows_preloaded && !php_during_module_startup()) {
		const char *preload = INI_STR("opcache.preload");
		if (preload != NULL && *preload != '\0') {
			find_preloaded(sources);
		}
		sources->knows_preloaded = true;
	}
	for (size_t i = 0; i < sources->preloaded.count; i++) {
		const struct fp_preloaded_file *file = &sources->preloaded.items[i];
		fp_vocabulary_load(&sources->vocabulary, FP_SOURCE_PHP, file->key, file->path);
	}
}

static void load_hashed(struct fp_vocabulary *vocabulary, enum fp_source_kind kind,
                        const char *text)
{
	fp_vocabulary_load(vocabulary, kind, XXH3_64bits(text, strlen(text)), text);
}

static void load_environment(struct fp_worker *worker)
{
	static const char *const names[] = {".env", ".env.local"};
	struct fp_sources *sources = &worker->drivers.sources;

	if (environment != NULL) {
		fp_vocabulary_load(&sources->vocabulary, FP_SOURCE_ENVIRONMENT, ENVIRONMENT_KEY,
		                   environment);
	}
	fp_names_file(worker, "", 0); /* finds the root */
	for (size_t i = 0; i < FP_COUNT_OF(names) && worker->root.size > 0; i++) {
		char *path = sources->environment_files[i];
		if (snprintf(path, sizeof(sources->environment_files[i]), "%.*s%s",
		             (int)worker->root.size, worker->root.folder,
		             names[i]) < (int)sizeof(sources->environment_files[i])) {
			load_hashed(&sources->vocabulary, FP_SOURCE_ENVIRONMENT_FILE, path);
		}
	}
}

static void begin(struct fp_worker *worker)
{
	struct fp_sources *sources = &worker->drivers.sources;
	/* A prepended file runs before the main script's real path is known. */
	const char *script =
		*worker->script != '\0' ? worker->script : SG(request_info).path_translated;

	fp_vocabulary_begin(&sources->vocabulary, script != NULL ? script : "",
	                    (uint32_t)(worker->request.start_ns / FP_NS_PER_S));
	load_environment(worker);
	load_preloaded(sources);
	load_hashed(&sources->vocabulary, FP_SOURCE_WORDS, INI_STR("profiler.words"));
	fp_vocabulary_load(&sources->vocabulary, FP_SOURCE_KEYWORDS, KEYWORDS_KEY, fp_sql_keywords);
	sources->included_count = 0;
	sources->has_begun = true;
}

struct fp_vocabulary *fp_vocabulary_of(struct fp_worker *worker)
{
	struct fp_sources *sources = &worker->drivers.sources;
	const HashTable *files = &EG(included_files);

	if (!sources->has_begun) {
		begin(worker);
	}
	/* The table only grows during a request, and keeps its order. */
	for (; sources->included_count < files->nNumUsed; sources->included_count++) {
		const Bucket *file = &files->arData[sources->included_count];
		if (Z_TYPE(file->val) != IS_UNDEF) {
			fp_vocabulary_load(&sources->vocabulary, FP_SOURCE_PHP, file->h,
			                   ZSTR_VAL(file->key));
		}
	}
	return &sources->vocabulary;
}
