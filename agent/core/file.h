/* Writing a whole file that other processes may be writing and reading at the same time. */
#ifndef FP_AGENT_CORE_FILE_H
#define FP_AGENT_CORE_FILE_H

#include "proto/bytes.h"

/*
 * Replaces the file in one step, so that it is always whole; a device or a pipe is written to.
 * With `is_shared`, the path is one that any user can guess: whatever is there is replaced, never
 * followed, and only the owner can read the result. On failure, errno says why.
 */
bool fp_file_replace(const char *path, struct fp_bytes bytes, bool is_shared);

#endif
