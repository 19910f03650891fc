#include "agent/ship/loop.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/ship/process.h"

/* The numbers that the next descriptors will get. libuv aborts if it runs out in its first loop. */
static bool find_free_numbers(int numbers[FP_LOOP_DESCRIPTORS])
{
	size_t count = 0;

	while (count < FP_LOOP_DESCRIPTORS &&
	       (numbers[count] = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)) >= 0) {
		count++;
	}
	for (size_t i = 0; i < count; i++) {
		close(numbers[i]);
	}
	return count == FP_LOOP_DESCRIPTORS;
}

/*
 * From 1.45 libuv opens an io_uring straight after the epoll set, and does not tell its number.
 * Both live in the kernel's file system of anonymous inodes, where the pipes that follow don't.
 */
static int find_ring(const uv_loop_t *uv, const int numbers[FP_LOOP_DESCRIPTORS])
{
	struct stat epoll;
	struct stat next;

	for (size_t i = 0; i + 1 < FP_LOOP_DESCRIPTORS && uv_version() >= 0x012d00; i++) {
		if (numbers[i] == uv_backend_fd(uv) && fstat(numbers[i], &epoll) == 0 &&
		    fstat(numbers[i + 1], &next) == 0 && next.st_dev == epoll.st_dev &&
		    next.st_ino != epoll.st_ino) { /* an eventfd or a timer shares epoll's inode */
			return numbers[i + 1];
		}
	}
	return -1;
}

bool fp_loop_open(struct fp_loop *loop)
{
	int numbers[FP_LOOP_DESCRIPTORS];
	unsigned plugs = fp_descriptors_plug();
	bool opened = find_free_numbers(numbers) && uv_loop_init(&loop->uv) == 0;

	fp_descriptors_unplug(plugs);
	if (!opened) {
		return false;
	}
	const int fds[] = {
		uv_backend_fd(&loop->uv),     find_ring(&loop->uv, numbers),
		loop->uv.async_io_watcher.fd, loop->uv.signal_pipefd[0],
		loop->uv.signal_pipefd[1],
	};
	for (loop->fd_count = 0; loop->fd_count < sizeof(fds) / sizeof(*fds); loop->fd_count++) {
		loop->fds[loop->fd_count] = fp_descriptor_adopt(fds[loop->fd_count]);
	}
	return true;
}

static void close_handle(uv_handle_t *handle, void *unused)
{
	(void)unused;
	if (!uv_is_closing(handle)) {
		uv_close(handle, NULL);
	}
}

void fp_loop_close(struct fp_loop *loop)
{
	uv_walk(&loop->uv, close_handle, NULL);
	uv_run(&loop->uv, UV_RUN_DEFAULT);
	for (size_t i = 0; i < loop->fd_count; i++) {
		fp_descriptor_forget(loop->fds[i]);
	}
	uv_loop_close(&loop->uv);
}
