#include "proto/file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define MAX_LINKS 40

static bool write_all(int fd, struct fp_bytes bytes)
{
	for (size_t done = 0; done < bytes.size;) {
		ssize_t size = write(fd, bytes.data + done, bytes.size - done);
		if (size < 0 && errno != EINTR) {
			return false;
		}
		done += size > 0 ? (size_t)size : 0;
	}
	return true;
}

static bool close_after(int fd, bool ok)
{
	int cause = errno;
	bool closed = close(fd) == 0;

	errno = ok ? errno : cause;
	return ok && closed;
}

static bool write_in_place(const char *path, struct fp_bytes bytes, bool is_regular,
                           bool awaits_reader)
{
	int fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY | (awaits_reader ? 0 : O_NONBLOCK));
	if (fd < 0) {
		return false;
	}
	bool ready = is_regular ? flock(fd, LOCK_EX) == 0 && ftruncate(fd, 0) == 0
	                        : fcntl(fd, F_SETFL, 0) == 0;
	return close_after(fd, ready && write_all(fd, bytes));
}

/* With its last slash; 0 if the path has none. */
static int folder_length(const char *path)
{
	const char *slash = strrchr(path, '/');
	return slash != NULL ? (int)(slash + 1 - path) : 0;
}

/* `old` is the file that is there now, if its permissions are to be kept. */
static bool write_and_rename(const char *path, struct fp_bytes bytes, mode_t mode,
                             const struct stat *old)
{
	char temporary[PATH_MAX + 64];
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	snprintf(temporary, sizeof(temporary), "%.*s.profiler-%x-%lx-%lx", folder_length(path),
	         path, (unsigned)getpid(), (long)now.tv_sec, now.tv_nsec);
	int fd = open(temporary, O_WRONLY | O_CLOEXEC | O_CREAT | O_EXCL, mode);
	if (fd < 0) {
		return false;
	}
	bool ok = (old == NULL || fchmod(fd, old->st_mode & 0777) == 0) && write_all(fd, bytes);
	if (close_after(fd, ok) && rename(temporary, path) == 0) {
		return true;
	}
	int cause = errno;
	unlink(temporary);
	errno = cause;
	return false;
}

/* Writing past the process's limit would end it with SIGXFSZ. */
static bool is_within_limit(size_t size)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && size > limit.rlim_cur) {
		errno = EFBIG;
		return false;
	}
	return true;
}

/* The open descriptor that a path names, or -1. */
static int descriptor_of(const char *path)
{
	static const char *const folders[] = {"/dev/fd/", "/proc/self/fd/"};

	for (size_t i = 0; i < FP_COUNT_OF(folders); i++) {
		if (strncmp(path, folders[i], strlen(folders[i])) == 0) {
			const char *number = path + strlen(folders[i]);
			char *end;
			long fd = strtol(number, &end, 10);
			return end > number && *end == '\0' && fd <= INT32_MAX ? (int)fd : -1;
		}
	}
	return strcmp(path, "/dev/stdout") == 0   ? STDOUT_FILENO
	       : strcmp(path, "/dev/stderr") == 0 ? STDERR_FILENO
	                                          : -1;
}

/* Unlike realpath(), it stops at a descriptor, and takes a link to a file that is not there yet. */
static bool follow_links(const char *path, char target[PATH_MAX])
{
	char link[PATH_MAX];
	int folder = 0;

	for (int links = 0; links <= MAX_LINKS; links++, path = link) {
		if (snprintf(target + folder, (size_t)(PATH_MAX - folder), "%s", path) >=
		    PATH_MAX - folder) {
			errno = ENAMETOOLONG;
			return false;
		}
		ssize_t size =
			descriptor_of(target) < 0 ? readlink(target, link, sizeof(link) - 1) : -1;
		if (size < 0) {
			return true;
		}
		link[size] = '\0';
		folder = link[0] == '/' ? 0 : folder_length(target);
	}
	errno = ELOOP;
	return false;
}

bool fp_file_replace(const char *path, struct fp_bytes bytes, struct fp_file_options options)
{
	char target[PATH_MAX];
	struct stat old;

	if (options.is_shared) {
		return is_within_limit(bytes.size) &&
		       write_and_rename(path, bytes, options.mode, NULL);
	}
	/* A descriptor is named before anything is looked up, since a chroot may have no /dev. */
	if (descriptor_of(path) >= 0) {
		return write_all(descriptor_of(path), bytes);
	}
	/* The kernel decides whether these links may be followed: see fs.protected_symlinks. */
	bool exists = stat(path, &old) == 0;
	if ((!exists && errno != ENOENT) || !follow_links(path, target)) {
		return false;
	}
	/* Opened by name, it would overwrite a file that the stream was redirected to. */
	if (descriptor_of(target) >= 0) {
		return write_all(descriptor_of(target), bytes);
	}
	if (!exists) {
		return is_within_limit(bytes.size) &&
		       write_and_rename(target, bytes, options.mode, NULL);
	}
	if (!S_ISREG(old.st_mode)) {
		return write_in_place(path, bytes, false, options.awaits_reader);
	}
	/* A file may be ours to write in a folder that is not, or be a mount point. */
	return is_within_limit(bytes.size) && access(path, W_OK) == 0 &&
	       (write_and_rename(target, bytes, 0600, &old) ||
	        ((errno == EACCES || errno == EPERM || errno == EBUSY || errno == EROFS) &&
	         write_in_place(target, bytes, true, true)));
}
