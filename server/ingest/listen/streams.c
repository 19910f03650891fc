#include "server/ingest/listen/streams.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "proto/fd_passing.h"
#include "server/base/log.h"
#include "server/ingest/listen/crash_recovery.h"

#define READ_BYTES (256U << 10)
#define STALL_SECONDS 30 /* in the middle of a batch */
#define SOURCE "the socket"

struct stream {
	uv_poll_t poll;
	struct fp_streams *streams;
	int fd;
	int outbox;               /* the worker's, or -1 */
	struct fp_buffer partial; /* the start of a batch */
	unsigned stalled_seconds;
	bool held; /* not read until the commit buffer has room */
	bool shut_by_us;
	struct fp_agent_stats *agent_stats;
	struct fp_dispatched dispatched;
	TAILQ_ENTRY(stream) all, queue;
};

struct fp_streams {
	uv_poll_t poll;
	int fd;
	const char *path;
	struct fp_commit_buffer *commit_buffer;
	struct fp_dispatch *dispatch;
	TAILQ_HEAD(, stream) all, held;
	size_t count, partial_bytes;
	uint8_t scratch[READ_BYTES];
};

static void free_owner(uv_handle_t *handle)
{
	free(handle->data);
}

static void leave_agent_stats(struct stream *stream)
{
	struct fp_agent_stats *agent_stats = stream->agent_stats;

	if (agent_stats != NULL) {
		fp_running_table_forget(&stream->streams->commit_buffer->running, agent_stats->id);
	}
	if (agent_stats != NULL && --agent_stats->streams == 0 &&
	    agent_stats->presence == FP_AGENT_CONNECTED) {
		agent_stats->presence = FP_AGENT_LOST;
		fp_commit_buffer_touch(stream->streams->commit_buffer);
	}
	stream->agent_stats = NULL;
}

static void keep_outbox(struct stream *stream, int outbox)
{
	if (stream->outbox >= 0) {
		close(stream->outbox);
	}
	stream->outbox = outbox;
}

static void hang_up(struct stream *stream)
{
	struct fp_streams *streams = stream->streams;

	leave_agent_stats(stream);
	fp_dispatch_forget(streams->dispatch, &stream->dispatched);
	streams->partial_bytes -= stream->partial.size;
	fp_buffer_finish(&stream->partial);
	if (stream->held) {
		TAILQ_REMOVE(&streams->held, stream, queue);
	}
	TAILQ_REMOVE(&streams->all, stream, all);
	streams->count--;
	uv_close((uv_handle_t *)&stream->poll, free_owner);
	close(stream->fd);
	keep_outbox(stream, -1);
}

static void refuse(struct stream *stream, enum fp_rejection cause)
{
	fp_commit_buffer_reject(stream->streams->commit_buffer, cause, SOURCE);
	hang_up(stream);
}

static bool take_batch(struct stream *stream, const struct fp_batch *batch)
{
	struct fp_streams *streams = stream->streams;
	struct fp_agent_stats *agent_stats = stream->agent_stats;

	if (batch->sender.id == 0) {
		fp_commit_buffer_add(streams->commit_buffer, NULL, batch);
		return true;
	}
	if (agent_stats == NULL || agent_stats->id != batch->sender.id) {
		leave_agent_stats(stream);
		agent_stats = stream->agent_stats =
			fp_commit_buffer_agent(streams->commit_buffer, &batch->sender);
		if (agent_stats == NULL) {
			return false;
		}
		agent_stats->streams++;
		if (agent_stats->sequence == 0) {
			agent_stats->discarding =
				fp_dispatch_is_paused(streams->dispatch, agent_stats);
		}
	}
	fp_commit_buffer_add(streams->commit_buffer, agent_stats, batch);
	fp_dispatch_tell(streams->dispatch, stream->fd, agent_stats, &stream->dispatched);
	return true;
}

/* False if the stream has been hung up. */
static bool take_bytes(struct stream *stream, struct fp_bytes input)
{
	struct fp_streams *streams = stream->streams;
	struct fp_buffer *partial = &stream->partial;
	struct fp_batch batch;
	enum fp_status status = FP_OK;

	if (partial->size > 0) {
		streams->partial_bytes -= partial->size;
		fp_write(partial, input.data, input.size);
		streams->partial_bytes += partial->size;
		input = (struct fp_bytes){partial->data, partial->size};
	}
	while (input.size > 0 && (status = fp_batch_next(&input, &batch)) == FP_OK) {
		if (!take_batch(stream, &batch)) {
			hang_up(stream);
			return false;
		}
	}
	if (status != FP_OK && status != FP_CUT_OFF) {
		refuse(stream, fp_rejection_of(status));
		return false;
	}
	if (input.data != partial->data && !partial->failed) {
		struct fp_buffer rest = {0};
		if (input.size > 0) {
			fp_write(&rest, input.data, input.size);
		}
		streams->partial_bytes += rest.size - partial->size;
		fp_buffer_finish(partial);
		*partial = rest;
	}
	if (partial->failed ||
	    (partial->size > 0 && streams->partial_bytes > FP_MAX_PARTIAL_BYTES)) {
		refuse(stream, FP_REJECTED_OVERLOAD); /* the agent will send it again */
		return false;
	}
	return true;
}

/* True if there may be more to read. */
static bool read_once(struct stream *stream)
{
	uint8_t *scratch = stream->streams->scratch;
	int outbox;
	ssize_t size = fp_fd_passing_receive(stream->fd, scratch, READ_BYTES, &outbox);

	if (outbox >= 0) {
		keep_outbox(stream, outbox);
	}
	if (size > 0) {
		stream->stalled_seconds = 0;
		return take_bytes(stream, (struct fp_bytes){scratch, (size_t)size});
	}
	if (size < 0 && (errno == EAGAIN || errno == EINTR)) {
		return false;
	}
	/* A worker closes its stream only by ending, unless it is we who have shut it down. */
	if (!stream->shut_by_us && stream->outbox >= 0 && stream->agent_stats != NULL &&
	    stream->agent_stats->presence != FP_AGENT_FINISHED) {
		fp_recover_outbox(stream->streams->commit_buffer, stream->agent_stats,
		                  stream->outbox);
	}
	if (stream->partial.size > 0) {
		refuse(stream, FP_REJECTED_CUT_OFF);
	} else {
		hang_up(stream);
	}
	return false;
}

static void on_readable(uv_poll_t *poll, int status, int events)
{
	struct stream *stream = poll->data;
	struct fp_streams *streams = stream->streams;

	(void)events;
	uv_mutex_lock(&streams->commit_buffer->lock);
	if (fp_commit_buffer_is_full(streams->commit_buffer)) {
		uv_poll_stop(poll);
		stream->held = true;
		TAILQ_INSERT_TAIL(&streams->held, stream, queue);
	} else if (read_once(stream) && status < 0) {
		/* libuv stops polling when a worker leaves with unread messages. Its batches
		 * remain. */
		uv_poll_start(poll, UV_READABLE, on_readable);
	}
	uv_mutex_unlock(&streams->commit_buffer->lock);
}

static void accept_all(struct fp_streams *streams)
{
	int fd;

	while ((fd = accept4(streams->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK)) >= 0) {
		struct stream *stream =
			streams->count < FP_MAX_AGENTS ? calloc(1, sizeof(*stream)) : NULL;
		if (stream == NULL || uv_poll_init(streams->poll.loop, &stream->poll, fd) != 0) {
			fp_commit_buffer_reject(streams->commit_buffer, FP_REJECTED_OVERLOAD,
			                        "one stream too many");
			free(stream);
			close(fd);
			continue;
		}
		stream->poll.data = stream;
		stream->streams = streams;
		stream->fd = fd;
		stream->outbox = -1;
		TAILQ_INSERT_TAIL(&streams->all, stream, all);
		streams->count++;
		uv_poll_start(&stream->poll, UV_READABLE, on_readable);
	}
	if (errno != EAGAIN && errno != EINTR && errno != ECONNABORTED) {
		fp_log(FP_LOG_ERROR, "cannot accept a worker on %s: %s", streams->path,
		       strerror(errno));
		uv_poll_stop(&streams->poll); /* until the next maintenance, or it would spin */
	}
}

static void on_connection(uv_poll_t *poll, int status, int events)
{
	struct fp_streams *streams = poll->data;

	(void)status;
	(void)events;
	uv_mutex_lock(&streams->commit_buffer->lock);
	accept_all(streams);
	uv_mutex_unlock(&streams->commit_buffer->lock);
}

/* Removes the socket of a collector that was killed, and nothing else. */
static bool clear_path(const struct sockaddr_un *address, struct fp_error *error)
{
	const char *path = address->sun_path;
	struct stat found;

	if (lstat(path, &found) != 0) {
		return true;
	}
	if (!S_ISSOCK(found.st_mode)) {
		return fp_fail_as(error, FP_FAULT_INPUT, "%s exists and is not a socket", path);
	}
	int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	bool stale = connect(probe, (const struct sockaddr *)address, sizeof(*address)) != 0 &&
	             errno == ECONNREFUSED;
	close(probe);
	if (!stale) {
		return fp_fail_as(error, FP_FAULT_INPUT, "another program is listening on %s",
		                  path);
	}
	return unlink(path) == 0 || fp_fail(error, "cannot replace %s: %s", path, strerror(errno));
}

static int listen_on(const char *path, struct fp_error *error)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};

	if (strlen(path) >= sizeof(address.sun_path)) {
		fp_fail_as(error, FP_FAULT_INPUT, "a socket's path can have at most %zu bytes: %s",
		           sizeof(address.sun_path) - 1, path);
		return -1;
	}
	memcpy(address.sun_path, path, strlen(path));
	if (!clear_path(&address, error)) {
		return -1;
	}
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address)) != 0 ||
	    chmod(path, 0666) != 0 || listen(fd, FP_MAX_AGENTS) != 0) {
		fp_fail(error, "cannot listen on %s: %s", path, strerror(errno));
		close(fd);
		return -1;
	}
	return fd;
}

struct fp_streams *fp_streams_open(uv_loop_t *loop, const char *path,
                                   struct fp_commit_buffer *commit_buffer,
                                   struct fp_dispatch *dispatch, struct fp_error *error)
{
	int fd = listen_on(path, error);

	if (fd < 0) {
		return NULL;
	}
	struct fp_streams *streams = calloc(1, sizeof(*streams));
	if (streams == NULL || uv_poll_init(loop, &streams->poll, fd) != 0) {
		fp_fail(error, "cannot listen on %s: out of memory", path);
		free(streams);
		close(fd);
		return NULL;
	}
	streams->poll.data = streams;
	streams->fd = fd;
	streams->path = path;
	streams->commit_buffer = commit_buffer;
	streams->dispatch = dispatch;
	TAILQ_INIT(&streams->all);
	TAILQ_INIT(&streams->held);
	uv_poll_start(&streams->poll, UV_READABLE, on_connection);
	return streams;
}

/* Once reading is shut down a write fails, so a batch is either taken or still its worker's. */
void fp_streams_close(struct fp_streams *streams)
{
	unlink(streams->path);
	shutdown(streams->fd, SHUT_RD);
	accept_all(streams);
	while (!TAILQ_EMPTY(&streams->all)) {
		struct stream *stream = TAILQ_FIRST(&streams->all);
		struct pollfd peer = {.fd = stream->fd};
		stream->shut_by_us = poll(&peer, 1, 0) == 0; /* or else the worker has gone first */
		shutdown(stream->fd, SHUT_RD);
		while (read_once(stream)) {
		}
		if (stream == TAILQ_FIRST(&streams->all)) {
			hang_up(stream);
		}
	}
	int fd = streams->fd;
	uv_close((uv_handle_t *)&streams->poll, free_owner);
	close(fd);
}

/* Those that have waited longest are read first. */
void fp_streams_resume(struct fp_streams *streams)
{
	while (!TAILQ_EMPTY(&streams->held) && !fp_commit_buffer_is_full(streams->commit_buffer)) {
		struct stream *stream = TAILQ_FIRST(&streams->held);
		TAILQ_REMOVE(&streams->held, stream, queue);
		stream->held = false;
		uv_poll_start(&stream->poll, UV_READABLE, on_readable);
		read_once(stream);
	}
}

void fp_streams_maintain(struct fp_streams *streams)
{
	struct stream *next;

	if (!uv_is_active((uv_handle_t *)&streams->poll)) {
		uv_poll_start(&streams->poll, UV_READABLE, on_connection);
	}
	for (struct stream *stream = TAILQ_FIRST(&streams->all); stream != NULL; stream = next) {
		next = TAILQ_NEXT(stream, all);
		if (stream->partial.size > 0 && !stream->held &&
		    ++stream->stalled_seconds > STALL_SECONDS) {
			refuse(stream, FP_REJECTED_CUT_OFF);
		}
	}
	fp_streams_tell(streams);
}

void fp_streams_tell(struct fp_streams *streams)
{
	for (struct stream *stream = TAILQ_FIRST(&streams->all); stream != NULL;
	     stream = TAILQ_NEXT(stream, all)) {
		struct fp_agent_stats *agent_stats = stream->agent_stats;
		if (agent_stats == NULL) {
			continue;
		}
		bool was_paused = agent_stats->paused;
		fp_dispatch_tell(streams->dispatch, stream->fd, agent_stats, &stream->dispatched);
		if (agent_stats->paused != was_paused) {
			fp_commit_buffer_touch(streams->commit_buffer);
		}
	}
}

void fp_streams_count_workers(struct fp_streams *streams)
{
	const struct fp_running_table *running = &streams->commit_buffer->running;

	for (struct stream *stream = TAILQ_FIRST(&streams->all); stream != NULL;
	     stream = TAILQ_NEXT(stream, all)) {
		struct fp_agent_stats *agent_stats = stream->agent_stats;
		if (agent_stats != NULL && stream->outbox >= 0) {
			fp_count_workers(agent_stats, stream->outbox);
		} else if (agent_stats != NULL) {
			agent_stats->busy_workers = fp_running_table_has(running, agent_stats->id);
		}
	}
}
