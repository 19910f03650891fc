#include "agent/ship/process.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "proto/array.h"

/* Too small for a huge page, which would be most of a worker's memory budget. */
#define STACK_BYTES (1U << 20)
#define SHORTEST_SLICE_NS 100000

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static FP_ARRAY(int) owned;
static unsigned fork_plugs;
static int state_fd = -1;
static pid_t state_thread; /* whose file that is */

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

static void disown(int fd, bool closing)
{
	pthread_mutex_lock(&lock);
	int *fds = owned.items;
	size_t count = owned.count;
	for (size_t i = 0; i < count; i++) {
		if (fds[i] == fd) {
			fds[i] = fds[count - 1];
			owned.count--;
			if (closing) {
				close(fd);
			}
			break;
		}
	}
	if (owned.count == 0) {
		fp_array_finish(&owned);
	}
	pthread_mutex_unlock(&lock);
}

void fp_descriptor_close(int fd)
{
	disown(fd, true);
}

void fp_descriptor_forget(int fd)
{
	disown(fd, false);
}

unsigned fp_descriptors_plug(void)
{
	unsigned plugs = 0;
	int fd;

	while ((fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) >= 0) {
		if (fd > STDERR_FILENO) {
			close(fd);
			break;
		}
		plugs |= 1U << fd;
	}
	return plugs;
}

void fp_descriptors_unplug(unsigned plugs)
{
	for (int fd = 0; fd <= STDERR_FILENO; fd++) {
		if (plugs & (1U << fd)) {
			close(fd);
		}
	}
}

/* libuv's own fork handler opens a pipe in the child, before ours runs. */
void fp_descriptors_before_fork(void)
{
	pthread_mutex_lock(&lock);
	fork_plugs = fp_descriptors_plug();
}

void fp_descriptors_after_fork(bool in_child)
{
	if (in_child) {
		for (size_t i = 0; i < owned.count; i++) {
			close(owned.items[i]);
		}
		owned.count = 0;
		state_fd = -1;
	}
	fp_descriptors_unplug(fork_plugs);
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

void fp_thread_close_state(void)
{
	fp_descriptor_close(state_fd);
	state_fd = -1;
}

char fp_thread_read_state(pid_t thread, bool keeps_open)
{
	char text[64];

	if (state_fd < 0 || state_thread != thread) {
		fp_thread_close_state();
		snprintf(text, sizeof(text), "/proc/self/task/%d/stat", (int)thread);
		state_fd = fp_descriptor_adopt(open(text, O_RDONLY | O_CLOEXEC));
		state_thread = thread;
	}
	ssize_t size = state_fd >= 0 ? pread(state_fd, text, sizeof(text), 0) : 0;
	if (!keeps_open || size <= 0) {
		fp_thread_close_state();
	}
	/* It reads "id (name) state", and only numbers follow. */
	const char *name_end = size > 2 ? memrchr(text, ')', (size_t)size - 2) : NULL;
	return name_end != NULL ? name_end[2] : (char)0;
}
