/*
 * Keeps room for new clients. A connection is busy while it serves a request that has a token.
 * Past FP_MAX_HTTP_CONNECTIONS, each new one closes the one that has been idle for longest, so
 * clients that stall, or trickle their headers, can't lock the others out. Only when most are
 * busy does it close the one that has been so for longest.
 */
#ifndef FP_SERVER_HTTP_CONNECTIONS_H
#define FP_SERVER_HTTP_CONNECTIONS_H

#include <microhttpd.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/queue.h>

struct fp_connections {
	pthread_mutex_t lock;
	TAILQ_HEAD(, fp_connection) queues[2]; /* the idle and the busy, each oldest first */
	atomic_uint open, busy;
};

void fp_connections_init(struct fp_connections *connections);

/* For MHD_OPTION_NOTIFY_CONNECTION, whose argument is the struct fp_connections. */
void fp_connections_notify(void *context, struct MHD_Connection *handle, void **slot,
                           enum MHD_ConnectionNotificationCode code);

void fp_connections_set_busy(struct fp_connections *connections, struct MHD_Connection *handle,
                             bool busy);

#endif
