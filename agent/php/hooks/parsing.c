#include "agent/php/hooks/parsing.h"

#include <php_ini.h>

/* We hear of a file only once it is parsed, so after one, the next are timed from their start. */
#define TIMED_AFTER_PARSING 1024

static zend_ast_process_t next_hook;

static void hook(zend_ast *ast)
{
	struct fp_parsing *parsing = &fp_worker()->parsing;

	if (parsing->is_in_file) {
		parsing->has_parsed = true;
		parsing->timed_left = TIMED_AFTER_PARSING;
		parsing->files++;
		if (parsing->start_ns == 0) {
			parsing->start_ns = fp_clock_ns(CLOCK_MONOTONIC);
		}
	}
	if (next_hook != NULL) {
		next_hook(ast);
	}
}

void fp_parsing_install(void)
{
	next_hook = zend_ast_process;
	zend_ast_process = hook;
}

void fp_parsing_uninstall(void)
{
	if (zend_ast_process == hook) {
		zend_ast_process = next_hook;
	}
}

static bool is_opcache_on(void)
{
	const zend_ini_entry *entry =
		zend_hash_str_find_ptr(EG(ini_directives), ZEND_STRL("opcache.enable"));

	return entry != NULL && entry->value != NULL && zend_ini_parse_bool(entry->value);
}

void fp_parsing_count(struct fp_worker *worker, const zend_op_array *code)
{
	struct fp_parsing *parsing = &worker->parsing;

	parsing->has_parsed = false;
	if (code == NULL || parsing->start_ns == 0) {
		return;
	}
	/* Code in opcache is never freed, so it has no count of references. */
	const bool is_kept = code->refcount == NULL;
	worker->counts.running.of[is_kept ? FP_COUNTER_CACHING_NS : FP_COUNTER_UNCACHED_NS] +=
		(int64_t)(fp_clock_ns(CLOCK_MONOTONIC) - parsing->start_ns);
	parsing->start_ns = 0;
	if (!is_kept && worker->request.type == FP_REQUEST_WEB && !is_opcache_on()) {
		worker->request.flags |= FP_FLAG_NO_OPCACHE;
	}
}
