#include "server/ingest/listen/listener.h"

#include <sys/resource.h>

#define MAINTENANCE_MS 1000

void fp_listener_init(struct fp_listener *listener)
{
	fp_commit_buffer_init(&listener->commit_buffer);
}

static void on_room(uv_async_t *async)
{
	struct fp_listener *listener = async->loop->data;

	uv_mutex_lock(&listener->commit_buffer.lock);
	if (listener->streams != NULL) {
		fp_streams_resume(listener->streams);
	}
	if (listener->datagrams != NULL) {
		fp_datagrams_resume(listener->datagrams);
	}
	uv_mutex_unlock(&listener->commit_buffer.lock);
}

static void on_maintenance(uv_timer_t *timer)
{
	struct fp_listener *listener = timer->loop->data;

	uv_mutex_lock(&listener->commit_buffer.lock);
	if (listener->streams != NULL) {
		fp_streams_maintain(listener->streams);
	}
	if (listener->datagrams != NULL) {
		fp_datagrams_maintain(listener->datagrams);
	}
	uv_mutex_unlock(&listener->commit_buffer.lock);
}

static void on_stop(uv_async_t *async)
{
	struct fp_listener *listener = async->loop->data;

	uv_mutex_lock(&listener->commit_buffer.lock);
	if (listener->streams != NULL) {
		fp_streams_close(listener->streams);
	}
	if (listener->datagrams != NULL) {
		fp_datagrams_close(listener->datagrams);
	}
	listener->streams = NULL;
	listener->datagrams = NULL;
	listener->commit_buffer.has_room = NULL;
	uv_mutex_unlock(&listener->commit_buffer.lock);
	uv_close((uv_handle_t *)&listener->has_room, NULL);
	uv_close((uv_handle_t *)&listener->maintain, NULL);
	uv_close((uv_handle_t *)&listener->stop, NULL);
}

static void run(void *argument)
{
	uv_run(argument, UV_RUN_DEFAULT);
}

/* Each worker takes two descriptors, and the usual soft limit is 1,024. */
static void allow_many_descriptors(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
		limit.rlim_cur =
			FP_MAX(limit.rlim_cur, FP_MIN(limit.rlim_max, 4 * (rlim_t)FP_MAX_AGENTS));
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

static bool open_listeners(struct fp_listener *listener, const struct fp_ingest_options *options,
                           struct fp_error *error)
{
	if (options->udp_address != NULL) {
		listener->datagrams =
			fp_datagrams_open(&listener->loop, options->udp_address, options->secret,
		                          &listener->commit_buffer, error);
		if (listener->datagrams == NULL) {
			return false;
		}
		listener->udp_port = fp_datagrams_port(listener->datagrams);
	}
	if (options->socket_path != NULL) {
		listener->streams =
			fp_streams_open(&listener->loop, options->socket_path,
		                        &listener->commit_buffer, &listener->dispatch, error);
		return listener->streams != NULL;
	}
	return true;
}

bool fp_listener_start(struct fp_listener *listener, const struct fp_ingest_options *options,
                       struct fp_error *error)
{
	allow_many_descriptors();
	int status = uv_loop_init(&listener->loop);
	if (status != 0) {
		return fp_fail(error, "cannot listen for agents: %s", uv_strerror(status));
	}
	listener->has_loop = true;
	listener->loop.data = listener;
	uv_async_init(&listener->loop, &listener->has_room, on_room);
	uv_async_init(&listener->loop, &listener->stop, on_stop);
	uv_timer_init(&listener->loop, &listener->maintain);
	uv_timer_start(&listener->maintain, on_maintenance, MAINTENANCE_MS, MAINTENANCE_MS);

	uv_mutex_lock(&listener->commit_buffer.lock);
	listener->commit_buffer.has_room = &listener->has_room;
	bool started = open_listeners(listener, options, error) &&
	               fp_commit_buffer_start(&listener->commit_buffer, error);
	uv_mutex_unlock(&listener->commit_buffer.lock);
	if (!started) {
		return false;
	}
	status = uv_thread_create(&listener->thread, run, &listener->loop);
	listener->has_thread = status == 0;
	return listener->has_thread ||
	       fp_fail(error, "cannot start a thread: %s", uv_strerror(status));
}

void fp_listener_stop(struct fp_listener *listener)
{
	if (!listener->has_loop) {
		return;
	}
	uv_async_send(&listener->stop);
	if (listener->has_thread) {
		uv_thread_join(&listener->thread);
	} else {
		run(&listener->loop);
	}
	uv_loop_close(&listener->loop);
	listener->has_loop = false;
	fp_commit_buffer_stop(&listener->commit_buffer);
}

void fp_listener_finish(struct fp_listener *listener)
{
	fp_dispatch_finish(&listener->dispatch);
	fp_commit_buffer_finish(&listener->commit_buffer);
}

void fp_listener_apply(struct fp_listener *listener, struct fp_directives *directives)
{
	uv_mutex_lock(&listener->commit_buffer.lock);
	uint64_t generation = listener->dispatch.generation;
	fp_dispatch_update(&listener->dispatch, directives);
	if (listener->streams != NULL && listener->dispatch.generation != generation) {
		fp_streams_tell(listener->streams);
	}
	uv_mutex_unlock(&listener->commit_buffer.lock);
}

size_t fp_listener_progress(struct fp_listener *listener,
                            struct fp_progress progress[FP_MAX_TRACE_REQUESTS])
{
	uv_mutex_lock(&listener->commit_buffer.lock);
	size_t count = fp_dispatch_progress(&listener->dispatch, progress);
	for (size_t i = 0; i < count; i++) {
		progress[i].listener = listener->commit_buffer.stats.listener;
	}
	uv_mutex_unlock(&listener->commit_buffer.lock);
	return count;
}
