/* The application's folder. File names are recorded relative to it, so that releases match. */
#ifndef FP_AGENT_CORE_ROOT_H
#define FP_AGENT_CORE_ROOT_H

#include <limits.h>

#include "proto/bytes.h"

/* Zeroed, it is ready. */
struct fp_root {
	char folder[PATH_MAX]; /* ends in a slash */
	size_t size;           /* 0 if there is none */
	bool is_linked;        /* the setting leads to it through a link */
	uint64_t found_for;    /* a hash of what it was worked out from */
};

/*
 * Uses `setting`, with its links followed; or if that is empty, looks for the folder above
 * `script`, a real path. Touches the file system only when either has changed.
 */
void fp_root_find(struct fp_root *root, const char *setting, const char *script);

bool fp_root_holds(const struct fp_root *root, const char *file);

/* Whether the file is in the root, or in a folder beside it. */
bool fp_root_is_near(const struct fp_root *root, const char *file);

/* Both are 0 if there is no such link. */
struct fp_followed_link {
	size_t size;        /* of the link, at the start of `path` */
	size_t target_size; /* of its folder, at the start of `file` */
};

/*
 * The last link in `path` that points to a folder with `file`, a real path, in it; or that did so
 * until a deploy moved it to a folder beside that.
 */
struct fp_followed_link fp_root_follow_link(const char *path, const char *file);

/* Where the last name in the first `size` bytes of `path` starts, less its slash. */
size_t fp_path_parent_size(const char *path, size_t size);

/* The file's name relative to the root, or as it is if it lies outside. */
struct fp_bytes fp_root_relative(const struct fp_root *root, const char *file, size_t size);

#endif
