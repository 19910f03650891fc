#include "agent/php/output.h"

#include "agent/php/settings.h"
#include "proto/batch.h"
#include "proto/callgrind.h"
#include "proto/file.h"

#define OWN_FORMAT_ENDING ".fprof"

bool fp_output_choose(struct fp_worker *worker, const char *path)
{
	char folder[PATH_MAX] = "";
	/* Some servers change folder before the request ends. */
	bool is_relative =
		*path != '\0' && *path != '/' && VCWD_GETCWD(folder, sizeof(folder)) != NULL;

	if (strlen(folder) + 1 + strlen(path) >= sizeof(worker->own_output)) {
		return false;
	}
	stpcpy(stpcpy(stpcpy(worker->own_output, folder), is_relative ? "/" : ""), path);
	worker->has_own_output = true;
	return true;
}

/* `%p` is the process id, and `%%` a percent sign. */
static void expand(struct fp_buffer *out, const char *pattern)
{
	for (const char *at = pattern; *at != '\0'; at++) {
		if (at[0] == '%' && at[1] == 'p') {
			fp_write_decimal(out, getpid());
			at++;
		} else {
			fp_write_u8(out, *at);
			at += at[0] == '%' && at[1] == '%';
		}
	}
}

/* NULL, or why it failed. */
static const char *write_file(const char *path, const struct fp_profile *profile)
{
	const char *ending = strrchr(path, '.');
	struct fp_buffer bytes = {0};
	enum fp_status status = ending != NULL && strcmp(ending, OWN_FORMAT_ENDING) == 0
	                                ? fp_batch_encode_profile(profile, &bytes)
	                                : fp_callgrind_write(profile, &bytes);
	const char *problem = status != FP_OK ? fp_status_text(status) : NULL;
	bool is_shared = strcmp(path, FP_DEFAULT_OUTPUT) == 0;

	if (problem == NULL &&
	    !fp_file_replace(path, (struct fp_bytes){bytes.data, bytes.size},
	                     (struct fp_file_options){.mode = is_shared ? 0600 : 0666,
	                                              .is_shared = is_shared})) {
		problem = strerror(errno);
	}
	fp_buffer_finish(&bytes);
	return problem;
}

void fp_output_write(struct fp_worker *worker, const struct fp_profile *profile)
{
	char text[PATH_MAX];
	struct fp_buffer expanded = fp_buffer_fixed(text, sizeof(text));

	if (worker->has_own_output) {
		fp_write_text(&expanded, worker->own_output);
	} else if (*worker->settings.collector == '\0' || fp_settings_chose_output()) {
		expand(&expanded, worker->settings.output);
	}
	const char *path = fp_buffer_string(&expanded);
	/* The check of open_basedir warns by itself. */
	if (path != NULL && (*path == '\0' || php_check_open_basedir(path) != 0)) {
		return;
	}
	const char *problem = path != NULL ? write_file(path, profile) : strerror(ENAMETOOLONG);
	if (problem != NULL) {
		zend_error(E_WARNING, "profiler: cannot write %s: %s",
		           path != NULL ? path : worker->settings.output, problem);
	} else if (profile->flags & FP_FLAG_OVERFLOW) {
		php_log_err(
			"profiler: some call paths did not fit and are shown as " FP_NAME_OVERFLOW
			"; raise profiler.max_frames");
	}
}
