#include "agent/ship/shipper.h"

#include <stdatomic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>
#include <xxhash.h>

#include "agent/ship/address.h"
#include "agent/ship/alarms.h"
#include "agent/ship/directives.h"
#include "agent/ship/flusher.h"
#include "agent/ship/loop.h"
#include "agent/ship/outbox.h"
#include "agent/ship/process.h"
#include "agent/ship/watches.h"

#define THREAD_EXIT_POLLS 10000
#define START_AGAIN_NS UINT64_C(5000000000)

/* Held while starting, stopping and forking. The helper thread never takes it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool running;
static bool watching_forks;
static uint64_t next_start_ns;
static struct stat first_root; /* its inode is 0 unless a chroot is expected */

static struct helper {
	struct fp_loop loop;
	uv_async_t stop, yield;
	pthread_t thread;
	bool has_thread;
	pid_t thread_id;
	pid_t pid;
	uint64_t collector_hash;
	bool has_flusher;
} helper;

const char *fp_shipper_check_address(const char *collector)
{
	struct fp_address address;

	return collector[0] == '\0' ? NULL : fp_address_init(&address, collector);
}

void fp_shipper_prepare_for_chroot(void)
{
	stat("/", &first_root);
	fp_outbox_check_overcommit();
}

bool fp_shipper_is_cut_off_by_chroot(const char *collector)
{
	struct fp_address address;
	struct stat root;

	return first_root.st_ino != 0 && stat("/", &root) == 0 &&
	       (root.st_ino != first_root.st_ino || root.st_dev != first_root.st_dev) &&
	       fp_address_init(&address, collector) == NULL && !address.udp &&
	       access(((const struct sockaddr_un *)&address.socket)->sun_path, F_OK) != 0;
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
	fp_watches_close_in_child();
	fp_outbox_close_in_child();
	fp_directives_reset();
	running = false;
	pthread_mutex_unlock(&lock);
}

static void close_loop(void)
{
	if (helper.has_flusher) {
		fp_flusher_close();
	}
	fp_alarms_close();
	fp_loop_close(&helper.loop);
}

static void *run(void *unused)
{
	helper.thread_id = gettid();
	pthread_setname_np(pthread_self(), "fleetprof");
	fp_thread_ask_for_short_slices();
	uv_run(&helper.loop.uv, UV_RUN_DEFAULT);
	return unused;
}

static void on_yield(uv_async_t *yield)
{
	uv_stop(yield->loop);
}

static void on_stop(uv_async_t *stop)
{
	if (helper.has_flusher) {
		fp_flusher_leave();
	} else {
		uv_stop(stop->loop);
	}
}

static uint64_t hash_of(const char *collector)
{
	return XXH3_64bits(collector, strlen(collector));
}

static bool start(const struct fp_shipper_settings *settings)
{
	helper = (struct helper){.pid = getpid(), .collector_hash = hash_of(settings->collector)};
	if (!fp_loop_open(&helper.loop)) {
		return false;
	}
	/* After libuv's own, so that ours runs last in the child. */
	watching_forks = watching_forks || pthread_atfork(before_fork, after_fork_in_parent,
	                                                  after_fork_in_child) == 0;
	bool ready = watching_forks && uv_async_init(&helper.loop.uv, &helper.stop, on_stop) == 0 &&
	             uv_async_init(&helper.loop.uv, &helper.yield, on_yield) == 0 &&
	             fp_alarms_open(&helper.loop.uv);
	if (ready && settings->collector[0] != '\0') {
		helper.has_flusher = true;
		ready = fp_flusher_open(&helper.loop.uv, settings);
	}
	helper.has_thread = ready && fp_thread_start(&helper.thread, run, NULL);
	if (!helper.has_thread) {
		close_loop();
	}
	return helper.has_thread;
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
		if (helper.has_thread) {
			pthread_join(helper.thread, NULL);
		} else {
			uv_run(&helper.loop.uv, UV_RUN_DEFAULT);
		}
		close_loop();
		fp_directives_reset();
		running = false;
	}
	pthread_mutex_unlock(&lock);
}

void fp_shipper_suspend_thread(void)
{
	pthread_mutex_lock(&lock);
	if (running && helper.has_thread) {
		uv_async_send(&helper.yield);
		pthread_join(helper.thread, NULL);
		helper.has_thread = false;
		/* A join returns a moment before the kernel has let go of the thread. */
		for (int i = 0; i < THREAD_EXIT_POLLS &&
		                syscall(SYS_tgkill, getpid(), helper.thread_id, 0) == 0;
		     i++) {
			usleep(100);
		}
	}
	pthread_mutex_unlock(&lock);
}

void fp_shipper_resume_thread(void)
{
	pthread_mutex_lock(&lock);
	if (running && !helper.has_thread) {
		helper.has_thread = fp_thread_start(&helper.thread, run, NULL);
	}
	pthread_mutex_unlock(&lock);
}

void fp_shipper_submit(const struct fp_profile *profile)
{
	if (fp_shipper_confirm(profile)) {
		fp_outbox_put(profile);
		return;
	}
	struct fp_profile ordinary = *profile;
	ordinary.trace_request = 0;
	ordinary.flags &= ~(uint32_t)FP_FLAG_ASKED_FOR;
	fp_outbox_put(&ordinary);
}

void fp_shipper_submit_progress(const struct fp_profile *profile)
{
	fp_outbox_put(profile);
}
