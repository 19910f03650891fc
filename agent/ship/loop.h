/*
 * A libuv loop whose descriptors don't survive a fork. A child can't close the loop itself, since
 * its epoll set is shared with the parent, and libuv has no call that only lets go of them.
 */
#ifndef FP_AGENT_SHIP_LOOP_H
#define FP_AGENT_SHIP_LOOP_H

#include <stdbool.h>
#include <uv.h>

#define FP_LOOP_DESCRIPTORS 8 /* at least as many as libuv opens for a process's first loop */

struct fp_loop {
	uv_loop_t uv;
	int fds[FP_LOOP_DESCRIPTORS];
	size_t fd_count;
};

bool fp_loop_open(struct fp_loop *loop);

/* When it has stopped. Closes its handles too. */
void fp_loop_close(struct fp_loop *loop);

#endif
