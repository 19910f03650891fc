#include "agent/php/release.h"

#include <php_ini.h>

#include "agent/php/hooks/names.h"

void fp_release_activate(struct fp_worker *worker)
{
	struct fp_release_state *state = &worker->release;

	*state->name = '\0';
	state->is_known = false;
	state->is_final = *worker->settings.release != '\0' || *worker->settings.collector == '\0';
	state->parsed_files = worker->parsing.files;
}

void fp_release_label(struct fp_worker *worker)
{
	struct fp_release_state *state = &worker->release;
	const char *name = state->is_known ? state->name : worker->settings.release;

	state->is_final |= state->is_known;
	fp_labels_set(&worker->labels, "release", name, strlen(name));
}

/* For how long opcache may run a file's old code once the file has changed. */
static int64_t opcache_lag_s(void)
{
	const zend_ini_entry *validates = zend_hash_str_find_ptr(
		EG(ini_directives), ZEND_STRL("opcache.validate_timestamps"));

	if (validates == NULL || validates->value == NULL) {
		return 0;
	}
	return zend_ini_parse_bool(validates->value)
	               ? zend_ini_long(ZEND_STRL("opcache.revalidate_freq"), 0)
	               : INT64_MAX;
}

/* A main script outside profiler.root, which only includes the application, shows no release. */
static const char *code_in_root(struct fp_worker *worker, const char *file)
{
	const struct fp_root *root = fp_names_root(worker);

	if (!root->is_linked || fp_root_holds(root, worker->script)) {
		return worker->script;
	}
	if (fp_root_is_near(root, file)) {
		fp_root_find(&worker->root, worker->settings.root, file);
	}
	return fp_root_holds(root, file) ? file : NULL;
}

/* The command line has followed the links in `path_translated` already. */
static const char *script_as_given(void)
{
	return strcmp(sapi_module.name, "cli") == 0 && SG(request_info).argc > 0
	               ? SG(request_info).argv[0]
	               : SG(request_info).path_translated;
}

static __attribute__((noinline)) void find(struct fp_worker *worker, const char *file,
                                           bool is_new_code)
{
	struct fp_release_state *state = &worker->release;
	const char *asked_for =
		*worker->settings.root != '\0' ? worker->settings.root : script_as_given();
	const struct fp_release_query query = {
		.script = code_in_root(worker, file),
		.root = &worker->root,
		.asked_for = asked_for != NULL ? asked_for : "",
		.now_ns = worker->request.start_ns,
	};

	if (query.script == NULL || worker->root.size == 0) {
		return;
	}
	if (is_new_code || !fp_release_recall(&query, state->name)) {
		fp_release_read(&query, is_new_code ? 0 : opcache_lag_s(), state->name);
	}
	state->is_known = true;
	state->is_final = is_new_code || worker->request.type != FP_REQUEST_WEB;
	if (*state->name != '\0') {
		fp_labels_set(&worker->labels, "release", state->name, strlen(state->name));
		worker->listener->relabelled(worker);
	}
	if (worker->request.ships || worker->request.paused) {
		fp_shipper_set_release(state->name);
	}
}

void fp_release_notice_file(struct fp_worker *worker, const zend_string *file)
{
	const struct fp_release_state *state = &worker->release;
	/* A deploy in place shows itself when PHP compiles a file anew. */
	const bool is_new_code = worker->parsing.files != state->parsed_files;

	if (!state->is_final && (!state->is_known || is_new_code) && *worker->script != '\0' &&
	    !worker->preloading) {
		find(worker, ZSTR_VAL(file), is_new_code);
	}
}
