/*
 * The names of generated classes, functions and files. Their hashes change from one release or
 * cache folder to the next, so they are left out.
 */
#ifndef FP_AGENT_CORE_GENERATED_H
#define FP_AGENT_CORE_GENERATED_H

#include "proto/bytes.h"

/* Whether a function's or class's name has a hash. `file` is where it is declared. */
bool fp_generated_is_name(struct fp_bytes name, struct fp_bytes file);
void fp_generated_write_name(struct fp_buffer *out, struct fp_bytes name, struct fp_bytes file);

/* The same for a path. The hash of a release's own folder does not count. */
bool fp_generated_is_file(struct fp_bytes path);
void fp_generated_write_file(struct fp_buffer *out, struct fp_bytes path);

/* Whether the file has only a hash for a name, so that many such files are written alike. */
bool fp_generated_is_nameless(struct fp_bytes path);

#endif
