#include "agent/core/root.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

/* Where the last name in the first `size` bytes of `path` starts, less its slash. */
static size_t parent_size(const char *path, size_t size)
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
	size_t start = parent_size(script, size);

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
	size_t start =
		vendor != NULL ? (size_t)(vendor - script) : parent_size(script, strlen(script));

	if (*script != '/' || start >= PATH_MAX - 1) {
		return 0;
	}
	snprintf(folder, PATH_MAX, "%s", script);
	for (size_t size = start; size > 0; size = parent_size(script, size)) {
		if (holds(folder, size, "composer.json") || holds(folder, size, "wp-load.php")) {
			return size;
		}
	}
	snprintf(folder, PATH_MAX, "%s", script);
	return is_entrance(script, start) ? parent_size(script, start) : start;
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
	} else {
		root->size = realpath(setting, root->folder) != NULL ? strlen(root->folder) : 0;
	}
	if (root->size > 0 && root->folder[root->size - 1] != '/') {
		root->folder[root->size++] = '/';
	}
}

struct fp_bytes fp_root_relative(const struct fp_root *root, const char *file, size_t size)
{
	size_t skip =
		size > root->size && memcmp(file, root->folder, root->size) == 0 ? root->size : 0;

	return (struct fp_bytes){(const uint8_t *)file + skip, size - skip};
}
