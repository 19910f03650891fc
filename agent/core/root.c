#include "agent/core/root.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

size_t fp_path_parent_size(const char *path, size_t size)
{
	const char *slash = memrchr(path, '/', size);

	return slash != NULL ? (size_t)(slash - path) : 0;
}

static bool holds(char *folder, size_t size, const char *name)
{
	size_t room = PATH_MAX - size;

	return (size_t)snprintf(folder + size, room, "/%s", name) < room &&
	       access(folder, F_OK) == 0;
}

/* Whether the folder is one that holds only an application's entry points. */
static bool is_entrance(const char *script, size_t size)
{
	static const char *const names[] = {"/public", "/web", "/bin"};
	size_t start = fp_path_parent_size(script, size);

	for (size_t i = 0; i < FP_COUNT_OF(names); i++) {
		if (size - start == strlen(names[i]) &&
		    memcmp(script + start, names[i], size - start) == 0) {
			return true;
		}
	}
	return false;
}

static size_t detect(char *folder, const char *script)
{
	/* A tool in vendor/bin belongs to the application, not to its own package. */
	const char *vendor = strstr(script, "/vendor/");
	size_t start = vendor != NULL ? (size_t)(vendor - script)
	                              : fp_path_parent_size(script, strlen(script));

	if (*script != '/' || start >= PATH_MAX - 1) {
		return 0;
	}
	snprintf(folder, PATH_MAX, "%s", script);
	for (size_t size = start; size > 0; size = fp_path_parent_size(script, size)) {
		if (holds(folder, size, "composer.json") || holds(folder, size, "wp-load.php")) {
			return size;
		}
	}
	snprintf(folder, PATH_MAX, "%s", script);
	return is_entrance(script, start) ? fp_path_parent_size(script, start) : start;
}

/* The size of the folder in `file` that is `target` or lies beside it; 0 if there is none. */
static size_t sibling_size(const char *target, size_t target_size, const char *file)
{
	const size_t start = fp_path_parent_size(target, target_size) + 1;
	const char *end = strncmp(file, target, start) == 0 ? strchr(file + start, '/') : NULL;

	return end != NULL ? (size_t)(end - file) : 0;
}

struct fp_followed_link fp_root_follow_link(const char *path, const char *file)
{
	char link[PATH_MAX];
	char target[PATH_MAX];
	struct stat status;

	snprintf(link, sizeof(link), "%s", path);
	for (size_t size = strlen(link); size > 0; size = fp_path_parent_size(link, size)) {
		link[size] = '\0';
		if (lstat(link, &status) != 0 || !S_ISLNK(status.st_mode) ||
		    realpath(link, target) == NULL) {
			continue;
		}
		const size_t found_size = sibling_size(target, strlen(target), file);
		/* Another release has the same file, which an unrelated neighbour has not. */
		if (found_size > 0 && holds(target, strlen(target), file + found_size + 1)) {
			return (struct fp_followed_link){size, found_size};
		}
	}
	return (struct fp_followed_link){0};
}

static void end_in_slash(struct fp_root *root)
{
	if (root->size > 0 && root->folder[root->size - 1] != '/') {
		root->folder[root->size++] = '/';
	}
}

static void resolve(struct fp_root *root, const char *setting, const char *script)
{
	char earlier[PATH_MAX];

	root->size = realpath(setting, root->folder) != NULL ? strlen(root->folder) : 0;
	root->is_linked = root->size > 0 && strncmp(setting, root->folder, root->size) != 0;
	end_in_slash(root);
	if (!root->is_linked || fp_root_holds(root, script)) {
		return;
	}
	/* The link may have moved on, while PHP still runs the code that it used to point to. */
	const struct fp_followed_link link = fp_root_follow_link(setting, script);
	int size = snprintf(earlier, sizeof(earlier), "%.*s%s", (int)link.target_size, script,
	                    setting + link.size);
	if (link.size > 0 && size < PATH_MAX - 1) {
		root->size = (size_t)size;
		memcpy(root->folder, earlier, root->size);
	}
}

void fp_root_find(struct fp_root *root, const char *setting, const char *script)
{
	/* A deploy that moves a link changes the script's real path, so the link is read again. */
	uint64_t inputs =
		XXH3_64bits_withSeed(script, strlen(script), XXH3_64bits(setting, strlen(setting)));
	if (inputs == root->found_for) {
		return;
	}
	root->found_for = inputs;
	if (*setting == '\0') {
		root->size = detect(root->folder, script);
		root->is_linked = false;
	} else {
		resolve(root, setting, script);
	}
	end_in_slash(root);
}

bool fp_root_holds(const struct fp_root *root, const char *file)
{
	return strncmp(file, root->folder, root->size) == 0;
}

bool fp_root_is_near(const struct fp_root *root, const char *file)
{
	return root->size > 0 && sibling_size(root->folder, root->size - 1, file) > 0;
}

struct fp_bytes fp_root_relative(const struct fp_root *root, const char *file, size_t size)
{
	size_t skip =
		size > root->size && memcmp(file, root->folder, root->size) == 0 ? root->size : 0;

	return (struct fp_bytes){(const uint8_t *)file + skip, size - skip};
}
