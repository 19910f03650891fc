#include "agent/ship/shipper.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

#include "agent/ship/address.h"
#include "agent/ship/alarms.h"
#include "agent/ship/directives.h"
#include "agent/ship/flusher.h"
#include "agent/ship/outbox.h"
#include "agent/ship/process.h"
#include "proto/bytes.h"

#define LOOP_DESCRIPTORS 8
#define START_AGAIN_NS UINT64_C(5000000000)

/* Held while starting, stopping and forking. The helper thread never takes it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool running;
static bool watching_forks;
static uint64_t next_start_ns;

static struct helper {
	uv_loop_t loop;
	uv_async_t stop;
	pthread_t thread;
	pid_t pid;
	uint64_t collector_hash;
	bool has_flusher;
} helper;

const char *fp_shipper_check_address(const char *collector)
{
	struct fp_address address;

	return collector[0] == '\0' ? NULL : fp_address_init(&address, collector);
}

/*
 * A child can't close the loop, since its epoll set is shared with the parent, and libuv has no
 * call that just lets go of a loop's descriptors.
 */
static void track_loop_descriptors(bool tracking)
{
	const int fds[] = {
		uv_backend_fd(&helper.loop),
		helper.loop.async_io_watcher.fd,
		helper.loop.signal_pipefd[0],
		helper.loop.signal_pipefd[1],
	};

	for (size_t i = 0; i < FP_COUNT_OF(fds); i++) {
		if (tracking) {
			fp_descriptor_adopt(fds[i]);
		} else {
			fp_descriptor_forget(fds[i]);
		}
	}
}

static void before_fork(void)
{
	pthread_mutex_lock(&lock);
	fp_alarms_before_fork();
	fp_descriptors_before_fork();
}

static void after_fork_in_parent(void)
{
	fp_descriptors_after_fork(false);
	fp_alarms_after_fork(false);
	pthread_mutex_unlock(&lock);
}

/* The helper thread may have been in the middle of changing its heap memory, so that is left. */
static void after_fork_in_child(void)
{
	fp_descriptors_after_fork(true);
	fp_alarms_after_fork(true);
	fp_outbox_close_in_child();
	fp_directives_reset();
	running = false;
	pthread_mutex_unlock(&lock);
}

static void close_handle(uv_handle_t *handle, void *unused)
{
	(void)unused;
	if (!uv_is_closing(handle)) {
		uv_close(handle, NULL);
	}
}

static void close_loop(void)
{
	if (helper.has_flusher) {
		fp_flusher_close();
	}
	fp_alarms_close();
	uv_walk(&helper.loop, close_handle, NULL);
	uv_run(&helper.loop, UV_RUN_DEFAULT);
	track_loop_descriptors(false);
	uv_loop_close(&helper.loop);
}

static void *run(void *unused)
{
	pthread_setname_np(pthread_self(), "fleetprof");
	uv_run(&helper.loop, UV_RUN_DEFAULT);
	return unused;
}

static void on_stop(uv_async_t *stop)
{
	if (helper.has_flusher) {
		fp_flusher_leave();
	} else {
		uv_stop(stop->loop);
	}
}

/* libuv aborts if it runs out of descriptors while it makes its first loop. */
static bool has_spare_descriptors(void)
{
	int spares[LOOP_DESCRIPTORS];
	size_t count = 0;

	while (count < LOOP_DESCRIPTORS &&
	       (spares[count] = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)) >= 0) {
		count++;
	}
	for (size_t i = 0; i < count; i++) {
		close(spares[i]);
	}
	return count == LOOP_DESCRIPTORS;
}

static bool open_loop(void)
{
	unsigned plugs = fp_descriptors_plug();
	bool opened = has_spare_descriptors() && uv_loop_init(&helper.loop) == 0;

	fp_descriptors_unplug(plugs);
	return opened;
}

static uint64_t hash_of(const char *collector)
{
	return XXH3_64bits(collector, strlen(collector));
}

static bool start(const struct fp_shipper_settings *settings)
{
	helper = (struct helper){.pid = getpid(), .collector_hash = hash_of(settings->collector)};
	if (!open_loop()) {
		return false;
	}
	track_loop_descriptors(true);
	/* After libuv's own, so that ours runs last in the child. */
	watching_forks = watching_forks || pthread_atfork(before_fork, after_fork_in_parent,
	                                                  after_fork_in_child) == 0;
	bool ready = watching_forks && uv_async_init(&helper.loop, &helper.stop, on_stop) == 0 &&
	             fp_alarms_open(&helper.loop);
	if (ready && settings->collector[0] != '\0') {
		helper.has_flusher = true;
		ready = fp_flusher_open(&helper.loop, settings);
	}
	if (!ready || !fp_thread_start(&helper.thread, run, NULL)) {
		close_loop();
		return false;
	}
	return true;
}

bool fp_shipper_start(const struct fp_shipper_settings *settings)
{
	if (atomic_load_explicit(&running, memory_order_acquire)) {
		return true;
	}
	pthread_mutex_lock(&lock);
	if (!running && uv_hrtime() >= next_start_ns) {
		running = start(settings);
		next_start_ns = running ? 0 : uv_hrtime() + START_AGAIN_NS;
	}
	pthread_mutex_unlock(&lock);
	return running;
}

bool fp_shipper_sends_to(const char *collector)
{
	return helper.collector_hash == hash_of(collector);
}

void fp_shipper_stop(void)
{
	/* A fork by raw system call runs no handlers, and its child has no thread to wait for. */
	if (!running || helper.pid != getpid()) {
		return;
	}
	pthread_mutex_lock(&lock);
	if (running) {
		uv_async_send(&helper.stop);
		pthread_join(helper.thread, NULL);
		close_loop();
		fp_directives_reset();
		running = false;
	}
	pthread_mutex_unlock(&lock);
}

void fp_shipper_submit(const struct fp_profile *profile)
{
	if (fp_directives_confirm(profile)) {
		fp_outbox_put(profile);
		return;
	}
	struct fp_profile ordinary = *profile;
	ordinary.trace_request = 0;
	ordinary.flags &= ~(uint32_t)FP_FLAG_ASKED_FOR;
	fp_outbox_put(&ordinary);
}
