/* The UDP listener. It belongs to the loop's thread; hold the commit buffer's lock. */
#ifndef FP_SERVER_INGEST_LISTEN_DATAGRAMS_H
#define FP_SERVER_INGEST_LISTEN_DATAGRAMS_H

#include "server/ingest/listen/commit_buffer.h"

struct fp_datagrams;

/* With a secret, only what is sealed with it is taken. Without, only loopback is allowed. */
struct fp_datagrams *fp_datagrams_open(uv_loop_t *loop, const char *address, const char *secret,
                                       struct fp_commit_buffer *commit_buffer,
                                       struct fp_error *error);

/* Takes in what has arrived. The loop must then run, to free it. */
void fp_datagrams_close(struct fp_datagrams *datagrams);

uint16_t fp_datagrams_port(const struct fp_datagrams *datagrams);

/* As fp_streams_resume() and fp_streams_maintain(). */
void fp_datagrams_resume(struct fp_datagrams *datagrams);
void fp_datagrams_maintain(struct fp_datagrams *datagrams);

#endif
