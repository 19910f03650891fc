/* A profile as a callgrind file, in the dialect that PHP's viewers expect. */
#ifndef FP_PROTO_CALLGRIND_H
#define FP_PROTO_CALLGRIND_H

#include "proto/bytes.h"
#include "proto/profile.h"
#include "proto/status.h"

/* The format has no negative costs, so memory is netted (netting.h). */
enum fp_status fp_callgrind_write(const struct fp_profile *profile, struct fp_buffer *out);

#endif
