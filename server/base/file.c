#include "server/base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "proto/file.h"
#include "server/base/units.h"

#define READ_BYTES (256U << 10)

bool fp_file_read_descriptor(int file, const char *name, size_t max_bytes, struct fp_buffer *out,
                             struct fp_error *error)
{
	const size_t start = out->size;

	for (ssize_t got = 1; got != 0;) {
		void *room = fp_buffer_reserve(out, READ_BYTES);
		if (room == NULL) {
			return fp_check(error, FP_NO_MEMORY, name);
		}
		got = read(file, room, READ_BYTES);
		if (got < 0 && errno != EINTR) {
			return fp_fail_as(error, FP_FAULT_INPUT, "cannot read %s: %m", name);
		}
		out->size += (size_t)FP_MAX(got, 0);
		if (out->size - start > max_bytes) {
			return fp_fail_as(error, FP_FAULT_TOO_LARGE,
			                  "%s is larger than the limit of %s", name,
			                  fp_format_size((double)max_bytes).text);
		}
	}
	return true;
}

bool fp_file_read(const char *path, size_t max_bytes, struct fp_buffer *out, struct fp_error *error)
{
	if (strcmp(path, "-") == 0) {
		return fp_file_read_descriptor(STDIN_FILENO, "standard input", max_bytes, out,
		                               error);
	}
	const int file = open(path, O_RDONLY | O_CLOEXEC);
	if (file < 0) {
		return fp_fail_as(error, errno == ENOENT ? FP_FAULT_NOT_FOUND : FP_FAULT_INPUT,
		                  "cannot read %s: %m", path);
	}
	const bool ok = fp_file_read_descriptor(file, path, max_bytes, out, error);
	close(file);
	return ok;
}

bool fp_file_write(const char *path, struct fp_bytes bytes, mode_t mode, struct fp_error *error)
{
	const bool is_stdout = path == NULL || strcmp(path, "-") == 0;
	const struct fp_file_options options = {.mode = mode, .awaits_reader = true};

	/* What has been printed goes first, in case the path leads to the same stream. */
	return (fflush(stdout) == 0 &&
	        fp_file_replace(is_stdout ? "/dev/stdout" : path, bytes, options)) ||
	       fp_fail(error, "cannot write %s: %m", is_stdout ? "to standard output" : path);
}

uint64_t fp_file_free_bytes(const char *path)
{
	struct statvfs disk;

	return statvfs(path, &disk) == 0 && disk.f_blocks > 0 ? disk.f_bavail * disk.f_frsize
	                                                      : UINT64_MAX;
}

bool fp_file_make_folder(const char *path, mode_t mode, struct fp_error *error)
{
	char part[PATH_MAX];

	for (const char *end = path; *end != '\0';) {
		end = strchrnul(end + 1, '/');
		snprintf(part, sizeof(part), "%.*s", (int)(end - path), path);
		if (mkdir(part, mode) != 0 && errno != EEXIST) {
			return fp_fail(error, "cannot make the folder %s: %m", part);
		}
	}
	return true;
}
