#include "server/http/connections.h"

#include <stdlib.h>

#include "proto/limits.h"

enum state {
	GONE,
	IDLE,
	BUSY
};

struct fp_connection {
	TAILQ_ENTRY(fp_connection) link;
	enum state state;
	int socket;
};

void fp_connections_init(struct fp_connections *connections)
{
	pthread_mutex_init(&connections->lock, NULL);
	TAILQ_INIT(&connections->idle);
}

/* The caller holds the lock. */
static void move(struct fp_connections *connections, struct fp_connection *connection,
                 enum state state)
{
	if (connection->state == IDLE) {
		TAILQ_REMOVE(&connections->idle, connection, link);
	}
	if (state == IDLE) {
		TAILQ_INSERT_TAIL(&connections->idle, connection, link);
	}
	connections->open += (state != GONE) - (connection->state != GONE);
	connections->busy += (state == BUSY) - (connection->state == BUSY);
	connection->state = state;
}

void fp_connections_notify(void *context, struct MHD_Connection *handle, void **slot,
                           enum MHD_ConnectionNotificationCode code)
{
	struct fp_connections *connections = context;
	const bool started = code == MHD_CONNECTION_NOTIFY_STARTED;
	struct fp_connection *connection = started ? calloc(1, sizeof(*connection)) : *slot;

	if (connection == NULL) {
		return;
	}
	pthread_mutex_lock(&connections->lock);
	move(connections, connection, started ? IDLE : GONE);
	if (started) {
		connection->socket =
			MHD_get_connection_info(handle, MHD_CONNECTION_INFO_CONNECTION_FD)
				->connect_fd;
		*slot = connection;
		if (connections->open > FP_MAX_HTTP_CONNECTIONS) {
			/* The library closes a socket only after telling us, so this one is still
			 * open. */
			struct fp_connection *oldest = TAILQ_FIRST(&connections->idle);
			shutdown(oldest->socket, SHUT_RDWR);
			move(connections, oldest, GONE);
		}
	} else {
		free(connection);
		*slot = NULL;
	}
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
