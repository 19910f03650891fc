#include "server/http/connections.h"

#include <stdlib.h>

#include "proto/limits.h"

enum state {
	IDLE,
	BUSY,
	GONE
};

struct fp_connection {
	TAILQ_ENTRY(fp_connection) link;
	enum state state;
	int socket;
};

void fp_connections_init(struct fp_connections *connections)
{
	pthread_mutex_init(&connections->lock, NULL);
	TAILQ_INIT(&connections->queues[IDLE]);
	TAILQ_INIT(&connections->queues[BUSY]);
}

/* The caller holds the lock. */
static void move(struct fp_connections *connections, struct fp_connection *connection,
                 enum state state)
{
	if (connection->state != GONE) {
		TAILQ_REMOVE(&connections->queues[connection->state], connection, link);
	}
	if (state != GONE) {
		TAILQ_INSERT_TAIL(&connections->queues[state], connection, link);
	}
	connections->open += (state != GONE) - (connection->state != GONE);
	connections->busy += (state == BUSY) - (connection->state == BUSY);
	connection->state = state;
}

static void welcome(struct fp_connections *connections, struct fp_connection *connection)
{
	move(connections, connection, IDLE);
	if (connections->open > FP_MAX_HTTP_CONNECTIONS) {
		const enum state crowd =
			connections->busy > FP_MAX_HTTP_CONNECTIONS / 4 * 3 ? BUSY : IDLE;
		struct fp_connection *oldest = TAILQ_FIRST(&connections->queues[crowd]);
		/* The library closes a socket only after telling us, so this one is still open. */
		shutdown(oldest->socket, SHUT_RDWR);
		move(connections, oldest, GONE);
	}
}

void fp_connections_notify(void *context, struct MHD_Connection *handle, void **slot,
                           enum MHD_ConnectionNotificationCode code)
{
	struct fp_connections *connections = context;
	const bool started = code == MHD_CONNECTION_NOTIFY_STARTED;
	struct fp_connection *connection = started ? malloc(sizeof(*connection)) : *slot;

	if (connection == NULL) {
		return;
	}
	pthread_mutex_lock(&connections->lock);
	if (started) {
		const int socket =
			MHD_get_connection_info(handle, MHD_CONNECTION_INFO_CONNECTION_FD)
				->connect_fd;
		*connection = (struct fp_connection){.state = GONE, .socket = socket};
		welcome(connections, connection);
	} else {
		move(connections, connection, GONE);
		free(connection);
	}
	*slot = started ? connection : NULL;
	pthread_mutex_unlock(&connections->lock);
}

void fp_connections_set_busy(struct fp_connections *connections, struct MHD_Connection *handle,
                             bool busy)
{
	struct fp_connection *connection =
		MHD_get_connection_info(handle, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;

	pthread_mutex_lock(&connections->lock);
	if (connection != NULL && connection->state != GONE) {
		move(connections, connection, busy ? BUSY : IDLE);
	}
	pthread_mutex_unlock(&connections->lock);
}
