/* Deleting a profile that someone put into the store. */
#ifndef FP_SERVER_STORE_WRITE_REMOVAL_H
#define FP_SERVER_STORE_WRITE_REMOVAL_H

#include "server/store/write/writer.h"

/*
 * Deletes an import, or a trace that someone asked for, and returns once `reader` no longer finds
 * it. Any other request is refused, since estimates rest on the store's own choice of those.
 * `counted` tells whether it is also in the rollups, where it stays.
 */
bool fp_removal_run(struct fp_writer *writer, struct fp_store *reader,
                    const uint8_t id[FP_ID_BYTES], bool *counted, struct fp_error *error);

#endif
