/* Gzip, for HTTP answers and the formats that call for it. */
#ifndef FP_SERVER_BASE_GZIP_H
#define FP_SERVER_BASE_GZIP_H

#include "proto/bytes.h"

/* Appends `plain` at the fastest level. False, with `packed` failed, if it can't. */
bool fp_gzip(struct fp_bytes plain, struct fp_buffer *packed);

#endif
