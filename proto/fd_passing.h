/* Bytes on a UNIX stream with a descriptor beside them. Neither call blocks or raises SIGPIPE. */
#ifndef FP_PROTO_FD_PASSING_H
#define FP_PROTO_FD_PASSING_H

#include <sys/types.h>

#include "proto/bytes.h"

/* As send(). `fd` is -1 for none. */
ssize_t fp_fd_passing_send(int stream, struct fp_bytes bytes, int fd);

/* As recv(). Sets `*fd` to a descriptor that the caller must close, or to -1. */
ssize_t fp_fd_passing_receive(int stream, void *bytes, size_t size, int *fd);

#endif
