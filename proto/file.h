/* Writing a whole file that other processes may be writing and reading at the same time. */
#ifndef FP_PROTO_FILE_H
#define FP_PROTO_FILE_H

#include <sys/types.h>

#include "proto/bytes.h"

struct fp_file_options {
	mode_t mode;    /* of a new file, before the umask */
	bool is_shared; /* any user can guess the path, so what is there is replaced, never followed
	                 */
	bool awaits_reader; /* of a named pipe; otherwise a pipe that nobody reads is a failure */
};

/*
 * Replaces the file in one step, so that it is always whole, or in place if its folder forbids
 * that. Links are followed. A device, a pipe, or an open descriptor such as /dev/stdout is written
 * to. On failure, errno says why.
 */
bool fp_file_replace(const char *path, struct fp_bytes bytes, struct fp_file_options options);

#endif
