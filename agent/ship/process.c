#include "agent/ship/process.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "proto/array.h"

/* Too small for a huge page, which would be most of a worker's memory budget. */
#define STACK_BYTES (1U << 20)
#define SHORTEST_SLICE_NS 100000

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static FP_ARRAY(int) owned;

int fp_descriptor_adopt(int fd)
{
	if (fd >= 0 && fd <= STDERR_FILENO) {
		int low = fd;
		fd = fcntl(low, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
		close(low);
	}
	if (fd < 0) {
		return -1;
	}
	pthread_mutex_lock(&lock);
	fp_array_add(&owned, fd);
	if (owned.failed) {
		owned.failed = false;
		close(fd);
		fd = -1;
	}
	pthread_mutex_unlock(&lock);
	return fd;
}

void fp_descriptor_close(int fd)
{
	pthread_mutex_lock(&lock);
	int *fds = owned.items;
	size_t count = owned.count;
	for (size_t i = 0; i < count; i++) {
		if (fds[i] == fd) {
			fds[i] = fds[count - 1];
			owned.count--;
			close(fd);
			break;
		}
	}
	if (owned.count == 0) {
		fp_array_finish(&owned);
	}
	pthread_mutex_unlock(&lock);
}

void fp_descriptors_before_fork(void)
{
	pthread_mutex_lock(&lock);
}

void fp_descriptors_after_fork(bool in_child)
{
	if (in_child) {
		for (size_t i = 0; i < owned.count; i++) {
			close(owned.items[i]);
		}
		owned.count = 0;
	}
	pthread_mutex_unlock(&lock);
}

bool fp_thread_start(pthread_t *thread, void *(*run)(void *), void *argument)
{
	pthread_attr_t attributes;
	sigset_t all;
	sigset_t before;

	if (pthread_attr_init(&attributes) != 0) {
		return false;
	}
	pthread_attr_setstacksize(&attributes, STACK_BYTES);
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	int status = pthread_create(thread, &attributes, run, argument);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	pthread_attr_destroy(&attributes);
	return status == 0;
}

void fp_thread_ask_for_short_slices(void)
{
	/* The kernel's struct sched_attr, which only recent C libraries declare. */
	struct {
		uint32_t size, policy;
		uint64_t flags;
		int32_t nice;
		uint32_t priority;
		uint64_t runtime_ns, deadline_ns, period_ns;
	} attributes = {0};

	/* A seccomp filter may answer these calls by killing the process. */
	if (prctl(PR_GET_SECCOMP) == 0 &&
	    syscall(SYS_sched_getattr, 0, &attributes, sizeof(attributes), 0) == 0 &&
	    attributes.policy == SCHED_OTHER) {
		attributes.runtime_ns = SHORTEST_SLICE_NS;
		syscall(SYS_sched_setattr, 0, &attributes, 0);
	}
}

uint64_t fp_monotonic_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000000000U + (uint64_t)now.tv_nsec;
}
