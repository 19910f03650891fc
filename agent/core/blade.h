/* Finds the template that Blade compiled a file from: it says so in a comment at the file's end. */
#ifndef FP_AGENT_CORE_BLADE_H
#define FP_AGENT_CORE_BLADE_H

#include "proto/bytes.h"

#define FP_BLADE_PATH_BYTES 1024

/* What one thread has read. A file's name is a hash of its template's, so no answer grows old. */
struct fp_blade_cache {
	struct fp_blade_entry {
		uint64_t key;
		char source[248];
	} entries[256];
};

/*
 * The template's path, in `memory` or in `cache`, which may be NULL. It is empty if the file is not
 * Blade's. Keeps errno.
 */
struct fp_bytes fp_blade_source(struct fp_blade_cache *cache, struct fp_bytes compiled,
                                char memory[FP_BLADE_PATH_BYTES]);

#endif
