/* The application's folder. File names are recorded relative to it, so that releases match. */
#ifndef FP_AGENT_CORE_ROOT_H
#define FP_AGENT_CORE_ROOT_H

#include <limits.h>

#include "proto/bytes.h"

/* Zeroed, it is ready. */
struct fp_root {
	char folder[PATH_MAX]; /* ends in a slash */
	size_t size;           /* 0 if there is none */
	uint64_t found_for;    /* a hash of what it was worked out from */
};

/*
 * Uses `setting`, with its links followed; or if that is empty, looks for the folder above
 * `script`, a real path. Touches the file system only when either has changed.
 */
void fp_root_find(struct fp_root *root, const char *setting, const char *script);

/* The file's name relative to the root, or as it is if it lies outside. */
struct fp_bytes fp_root_relative(const struct fp_root *root, const char *file, size_t size);

#endif
