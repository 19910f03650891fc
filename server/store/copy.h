/* Copies a SQLite store into ClickHouse. Run again after an interruption, it goes on. */
#ifndef FP_SERVER_STORE_COPY_H
#define FP_SERVER_STORE_COPY_H

#include "server/store/store.h"

typedef void fp_copied_fn(void *context, uint64_t done_bytes, uint64_t all_bytes);

/* Both are open for writing, so that no collector changes `from` meanwhile. */
bool fp_store_copy(struct fp_store *from, struct fp_store *to, fp_copied_fn *progress,
                   void *context, struct fp_error *error);

#endif
