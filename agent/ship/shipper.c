#include "agent/ship/shipper.h"

#include <poll.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>
#include <xxhash.h>

#include "agent/ship/address.h"
#include "agent/ship/alarms.h"
#include "agent/ship/directives.h"
#include "agent/ship/flusher.h"
#include "agent/ship/outbox.h"
#include "agent/ship/process.h"

#define BLIND_WAIT_US 10000
#define START_AGAIN_NS UINT64_C(5000000000)

/* Held while starting, stopping and forking. The helper thread never takes it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool running;
static bool watching_forks;
static uint64_t next_start_ns;
static struct stat first_root; /* its inode is 0 unless a chroot is expected */

static struct helper {
	int timer;
	struct fp_alarm stop;
	bool must_stop;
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
	fp_outbox_close_in_child();
	fp_directives_reset();
	running = false;
	pthread_mutex_unlock(&lock);
}

static void close_all(void)
{
	fp_alarms_close();
	if (helper.has_flusher) {
		fp_flusher_close();
	}
}

/*
 * The loop is one poll() on the timer and the socket. An event library would take seven more of
 * the host's descriptors, and some of those can't be closed in the child of a fork.
 */
static void *run(void *unused)
{
	short socket_events = 0;

	pthread_setname_np(pthread_self(), "fleetprof");
	fp_thread_ask_for_short_slices();
	while (helper.has_flusher ? fp_flusher_serve(socket_events, helper.must_stop)
	                          : !helper.must_stop) {
		struct pollfd watched[] = {{.fd = helper.timer, .events = POLLIN}, {.fd = -1}};
		if (helper.has_flusher) {
			watched[1] = fp_flusher_watched();
		}
		/* The script may lower its limit on descriptors so far that poll() is refused. */
		bool is_blind = poll(watched, 2, -1) < 0 || (watched[0].revents & POLLNVAL);
		if (is_blind) {
			usleep(BLIND_WAIT_US);
		}
		if (is_blind || watched[0].revents != 0) {
			fp_alarms_fire();
		}
		socket_events = watched[1].revents;
	}
	return unused;
}

static uint64_t on_stop(struct fp_alarm *alarm, uint64_t now_ns)
{
	(void)alarm;
	(void)now_ns;
	helper.must_stop = true;
	return 0;
}

static uint64_t hash_of(const char *collector)
{
	return XXH3_64bits(collector, strlen(collector));
}

static bool start(const struct fp_shipper_settings *settings)
{
	helper = (struct helper){
		.timer = fp_alarms_open(),
		.stop.fire = on_stop,
		.pid = getpid(),
		.collector_hash = hash_of(settings->collector),
	};
	watching_forks = watching_forks || pthread_atfork(before_fork, after_fork_in_parent,
	                                                  after_fork_in_child) == 0;
	bool ready = watching_forks && fp_alarm_add(&helper.stop);
	if (ready && settings->collector[0] != '\0') {
		helper.has_flusher = true;
		ready = fp_flusher_open(settings);
	}
	if (!ready || !fp_thread_start(&helper.thread, run, NULL)) {
		close_all();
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
	if (!running && fp_monotonic_ns() >= next_start_ns) {
		running = start(settings);
		next_start_ns = running ? 0 : fp_monotonic_ns() + START_AGAIN_NS;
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
		fp_alarm_set(&helper.stop, fp_monotonic_ns());
		pthread_join(helper.thread, NULL);
		close_all();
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
