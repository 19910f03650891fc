/*
 * The UNIX socket, and one stream for each worker. While the commit buffer is full nothing is read,
 * so an overload backs up into the workers' outboxes, where drops are counted.
 *
 * Hold the commit buffer's lock. All but the last two belong to the loop's thread.
 */
#ifndef FP_SERVER_INGEST_LISTEN_STREAMS_H
#define FP_SERVER_INGEST_LISTEN_STREAMS_H

#include "server/ingest/listen/commit_buffer.h"
#include "server/ingest/listen/dispatch.h"

struct fp_streams;

/* `path` is borrowed. */
struct fp_streams *fp_streams_open(uv_loop_t *loop, const char *path,
                                   struct fp_commit_buffer *commit_buffer,
                                   struct fp_dispatch *dispatch, struct fp_error *error);

/* Takes in all that workers have written. The loop must then run, to free it. */
void fp_streams_close(struct fp_streams *streams);

/* Call when the commit buffer has room again. */
void fp_streams_resume(struct fp_streams *streams);

/* Call about once a second. */
void fp_streams_maintain(struct fp_streams *streams);

/* Brings every agent up to date with the directives. */
void fp_streams_tell(struct fp_streams *streams);

/* Brings every agent's `workers` and `busy_workers` up to date. */
void fp_streams_count_workers(struct fp_streams *streams);

#endif
