/* Whole files, and the folders that hold them. */
#ifndef FP_SERVER_BASE_FILE_H
#define FP_SERVER_BASE_FILE_H

#include <sys/types.h>

#include "proto/bytes.h"
#include "server/base/error.h"

/* Appends the file, or standard input for "-". A missing file is FP_FAULT_NOT_FOUND. */
bool fp_file_read(const char *path, size_t max_bytes, struct fp_buffer *out,
                  struct fp_error *error);

/* Likewise from an open file, to its end. `name` is for messages. */
bool fp_file_read_descriptor(int file, const char *name, size_t max_bytes, struct fp_buffer *out,
                             struct fp_error *error);

/* As fp_file_replace() of proto/file.h. NULL or "-" is standard output. */
bool fp_file_write(const char *path, struct fp_bytes bytes, mode_t mode, struct fp_error *error);

/* The room left on the file system that holds `path`, or UINT64_MAX if that is not known. */
uint64_t fp_file_free_bytes(const char *path);

/* As `mkdir -p`. */
bool fp_file_make_folder(const char *path, mode_t mode, struct fp_error *error);

#endif
