#include "server/ingest/station.h"

#include <sys/resource.h>

#define TIDY_MS 1000

void fp_station_init(struct fp_station *station)
{
	fp_ledger_init(&station->ledger);
}

static void on_room(uv_async_t *async)
{
	struct fp_station *station = async->loop->data;

	uv_mutex_lock(&station->ledger.lock);
	if (station->streams != NULL) {
		fp_streams_resume(station->streams);
	}
	if (station->datagrams != NULL) {
		fp_datagrams_resume(station->datagrams);
	}
	uv_mutex_unlock(&station->ledger.lock);
}

static void on_tidy(uv_timer_t *timer)
{
	struct fp_station *station = timer->loop->data;

	uv_mutex_lock(&station->ledger.lock);
	if (station->streams != NULL) {
		fp_streams_tidy(station->streams);
	}
	if (station->datagrams != NULL) {
		fp_datagrams_tidy(station->datagrams);
	}
	uv_mutex_unlock(&station->ledger.lock);
}

static void on_stop(uv_async_t *async)
{
	struct fp_station *station = async->loop->data;

	uv_mutex_lock(&station->ledger.lock);
	if (station->streams != NULL) {
		fp_streams_close(station->streams);
	}
	if (station->datagrams != NULL) {
		fp_datagrams_close(station->datagrams);
	}
	station->streams = NULL;
	station->datagrams = NULL;
	station->ledger.has_room = NULL;
	uv_mutex_unlock(&station->ledger.lock);
	uv_close((uv_handle_t *)&station->has_room, NULL);
	uv_close((uv_handle_t *)&station->tidy, NULL);
	uv_close((uv_handle_t *)&station->stop, NULL);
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

static bool open_listeners(struct fp_station *station, const struct fp_ingest_options *options,
                           struct fp_error *error)
{
	if (options->udp_address != NULL) {
		station->datagrams = fp_datagrams_open(&station->loop, options->udp_address,
		                                       options->secret, &station->ledger, error);
		if (station->datagrams == NULL) {
			return false;
		}
		station->udp_port = fp_datagrams_port(station->datagrams);
	}
	if (options->socket_path != NULL) {
		station->streams = fp_streams_open(&station->loop, options->socket_path,
		                                   &station->ledger, &station->dispatch, error);
		return station->streams != NULL;
	}
	return true;
}

bool fp_station_start(struct fp_station *station, const struct fp_ingest_options *options,
                      struct fp_error *error)
{
	allow_many_descriptors();
	int status = uv_loop_init(&station->loop);
	if (status != 0) {
		return fp_fail(error, "cannot listen for agents: %s", uv_strerror(status));
	}
	station->has_loop = true;
	station->loop.data = station;
	uv_async_init(&station->loop, &station->has_room, on_room);
	uv_async_init(&station->loop, &station->stop, on_stop);
	uv_timer_init(&station->loop, &station->tidy);
	uv_timer_start(&station->tidy, on_tidy, TIDY_MS, TIDY_MS);

	uv_mutex_lock(&station->ledger.lock);
	station->ledger.has_room = &station->has_room;
	bool started =
		open_listeners(station, options, error) && fp_ledger_start(&station->ledger, error);
	uv_mutex_unlock(&station->ledger.lock);
	if (!started) {
		return false;
	}
	status = uv_thread_create(&station->thread, run, &station->loop);
	station->has_thread = status == 0;
	return station->has_thread ||
	       fp_fail(error, "cannot start a thread: %s", uv_strerror(status));
}

void fp_station_stop(struct fp_station *station)
{
	if (!station->has_loop) {
		return;
	}
	uv_async_send(&station->stop);
	if (station->has_thread) {
		uv_thread_join(&station->thread);
	} else {
		run(&station->loop);
	}
	uv_loop_close(&station->loop);
	station->has_loop = false;
	fp_ledger_stop(&station->ledger);
}

void fp_station_finish(struct fp_station *station)
{
	fp_dispatch_finish(&station->dispatch);
	fp_ledger_finish(&station->ledger);
}

void fp_station_obey(struct fp_station *station, struct fp_buffer *rules)
{
	uv_mutex_lock(&station->ledger.lock);
	uint64_t generation = station->dispatch.generation;
	fp_dispatch_update(&station->dispatch, rules);
	if (station->streams != NULL && station->dispatch.generation != generation) {
		fp_streams_tell(station->streams);
	}
	uv_mutex_unlock(&station->ledger.lock);
}

size_t fp_station_progress(struct fp_station *station, struct fp_progress progress[FP_MAX_ORDERS])
{
	uv_mutex_lock(&station->ledger.lock);
	size_t count = fp_dispatch_progress(&station->dispatch, progress);
	for (size_t i = 0; i < count; i++) {
		progress[i].station = station->ledger.books.station;
	}
	uv_mutex_unlock(&station->ledger.lock);
	return count;
}
