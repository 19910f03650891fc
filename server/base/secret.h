/* Secrets come from the environment or a file: a flag would show in the process list. */
#ifndef FP_SERVER_BASE_SECRET_H
#define FP_SERVER_BASE_SECRET_H

#include "proto/limits.h"
#include "server/base/error.h"

struct fp_secret {
	char text[FP_MAX_SECRET_BYTES + 1]; /* "" if there is none */
};

/* From the variable, or else from the file that VARIABLE_FILE names. Neither need be set. */
bool fp_secret_from_environment(const char *variable, struct fp_secret *secret,
                                struct fp_error *error);

/* A byte order mark, and white space around the secret, are not part of it. */
bool fp_secret_from_file(const char *path, struct fp_secret *secret, struct fp_error *error);

#endif
