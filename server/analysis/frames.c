#include "server/analysis/frames.h"

#include <string.h>

#include "proto/text.h"

void fp_frame_id_format(uint64_t id, char text[FP_FRAME_ID_TEXT_BYTES])
{
	for (int i = FP_FRAME_ID_TEXT_BYTES - 2; i >= 0; i--, id >>= 4) {
		text[i] = "0123456789abcdef"[id & 15];
	}
	text[FP_FRAME_ID_TEXT_BYTES - 1] = '\0';
}

/* What follows the last `folder` in `file`, or NULL. `folder` ends in a slash. */
static const char *inside(const char *file, const char *folder)
{
	const char *rest = NULL;

	for (const char *at = strstr(file, folder); at != NULL; at = strstr(at + 1, folder)) {
		if (at == file || at[-1] == '/' || folder[0] == '/') {
			rest = at + strlen(folder);
		}
	}
	return rest;
}

bool fp_frame_is_named(const struct fp_frame *frame, const char *name)
{
	char id[FP_FRAME_ID_TEXT_BYTES];

	fp_frame_id_format(frame->id, id);
	return strcmp(frame->name, name) == 0 || strcmp(id, name) == 0 ||
	       (name[0] == '\\' && strcmp(frame->name, name + 1) == 0);
}

bool fp_frame_matches(const struct fp_frame *frame, const char *pattern)
{
	size_t size = strlen(pattern);

	if (fp_frame_is_named(frame, pattern) ||
	    fp_text_matches(pattern + (pattern[0] == '\\'), frame->name)) {
		return true;
	}
	if (frame->kind == FP_FRAME_INTERNAL) {
		return strcmp(pattern, FP_NAME_INTERNAL) == 0;
	}
	if (frame->kind == FP_FRAME_ENGINE || frame->file[0] == '\0') {
		return false;
	}
	if (size > 0 && pattern[size - 1] == '/') {
		return inside(frame->file, pattern) != NULL;
	}
	return fp_text_matches(pattern, frame->file);
}

/* The first two folders of `path`, or its first if there is no other; empty if there is none. */
static struct fp_slice two_folders(const char *path)
{
	const char *first = strchr(path, '/');
	const char *second = first != NULL ? strchr(first + 1, '/') : NULL;
	const char *end = second != NULL ? second : first;

	return (struct fp_slice){path, end != NULL ? (size_t)(end - path) : 0};
}

struct fp_slice fp_frame_package(const struct fp_frame *frame)
{
	static const char *const homes[] = {"vendor/", "wp-content/"};

	if (frame->kind == FP_FRAME_INTERNAL || frame->kind == FP_FRAME_ENGINE) {
		return (struct fp_slice){FP_NAME_INTERNAL, strlen(FP_NAME_INTERNAL)};
	}
	for (size_t i = 0; i < FP_COUNT_OF(homes); i++) {
		const char *path = inside(frame->file, homes[i]);

		if (path != NULL && two_folders(path).size > 0) {
			return two_folders(path);
		}
	}
	return (struct fp_slice){"{app}", strlen("{app}")};
}

/* Proxies and compiled containers. A compiled template is the application's own code. */
static bool is_generated(const struct fp_frame *frame)
{
	return strstr(frame->name, "\\__CG__\\") != NULL ||
	       strncmp(frame->name, "DoctrineProxies\\", strlen("DoctrineProxies\\")) == 0 ||
	       (inside(frame->file, "var/cache/") != NULL &&
	        inside(frame->file, "twig/") == NULL) ||
	       inside(frame->file, "bootstrap/cache/") != NULL ||
	       inside(frame->file, "generated/code/") != NULL;
}

/* Such as wpdb::query, App\Database::fetchAll or db_query. */
static bool is_named_as_database_layer(const struct fp_frame *frame)
{
	static const char *const layers[] = {"wpdb::", "db::", "database::", "connection::", "db_"};
	const char *slash = strrchr(frame->name, '\\');
	const char *name = slash != NULL ? slash + 1 : frame->name;

	for (size_t i = 0; frame->kind == FP_FRAME_USER && i < FP_COUNT_OF(layers); i++) {
		if (strncasecmp(name, layers[i], strlen(layers[i])) == 0) {
			return true;
		}
	}
	return false;
}

bool fp_frame_is_own_code(const struct fp_frame *frame)
{
	return (frame->kind == FP_FRAME_USER || frame->kind == FP_FRAME_FILE) &&
	       inside(frame->file, "vendor/") == NULL && !is_generated(frame) &&
	       !is_named_as_database_layer(frame);
}
