#include "agent/core/blade.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "agent/core/words.h"

#define OPENING "<?php /**PATH "
#define CLOSING " ENDPATH**/ ?>"

/* Replaces the path in `memory` with the end of its file. Returns how much that is, or 0. */
static size_t read_end(char memory[FP_BLADE_PATH_BYTES])
{
	const int script_errno = errno;
	const int file = open(memory, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	struct stat status;
	ssize_t size = 0;

	if (file >= 0) {
		if (fstat(file, &status) == 0 && S_ISREG(status.st_mode)) {
			size = pread(file, memory, FP_BLADE_PATH_BYTES,
			             FP_MAX(status.st_size - FP_BLADE_PATH_BYTES, 0));
		}
		close(file);
	}
	errno = script_errno;
	return (size_t)FP_MAX(size, 0);
}

/* Only the last comment is Blade's own: the template's text comes before it. */
static struct fp_bytes find_source(const char *text, size_t size)
{
	const char *end = text + size - FP_MIN(size, strlen(CLOSING));
	const char *start = end;

	if (size >= strlen(CLOSING) && memcmp(end, CLOSING, strlen(CLOSING)) == 0) {
		for (const char *at = text;
		     (at = memmem(at, (size_t)(end - at), OPENING, strlen(OPENING))) != NULL;) {
			start = at += strlen(OPENING);
		}
	}
	return fp_bytes_between(start, end);
}

struct fp_bytes fp_blade_source(struct fp_blade_cache *cache, struct fp_bytes compiled,
                                char memory[FP_BLADE_PATH_BYTES])
{
	const uint64_t key = XXH3_64bits(compiled.data, compiled.size);
	struct fp_blade_entry *entry =
		cache != NULL ? &cache->entries[key % FP_COUNT_OF(cache->entries)] : NULL;

	if (entry != NULL && entry->key == key) {
		return fp_bytes_of(entry->source);
	}
	if (compiled.size >= FP_BLADE_PATH_BYTES) {
		return fp_bytes_of("");
	}
	*(char *)mempcpy(memory, compiled.data, compiled.size) = '\0';
	const size_t size = read_end(memory);
	const struct fp_bytes source = find_source(memory, size);
	/* An empty file is one that another process is writing. */
	if (entry != NULL && size > 0 && source.size < sizeof(entry->source)) {
		entry->key = key;
		*(char *)mempcpy(entry->source, source.data, source.size) = '\0';
	}
	return source;
}
