#include "agent/core/rate_limit.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/core/clock.h"
#include "proto/bytes.h"

bool fp_rate_take(const struct fp_rate *rate, uint64_t *full_ns, uint64_t now_ns)
{
	uint64_t later_ns = FP_MAX(*full_ns, now_ns) + rate->period_ns;

	if (later_ns - now_ns > rate->burst * rate->period_ns) {
		return false;
	}
	*full_ns = later_ns;
	return true;
}

/* The time is the file's own, so nothing is written, and a limit on file sizes can't matter. */
static bool take_from_file(const struct fp_rate *rate, int fd, const struct stat *status)
{
	uint64_t now_ns = fp_clock_ns(CLOCK_REALTIME);
	uint64_t full_ns =
		(uint64_t)status->st_mtim.tv_sec * FP_NS_PER_S + (uint64_t)status->st_mtim.tv_nsec;

	/* Further ahead than an empty bucket's, it shows that the clock was put back. */
	if (full_ns > now_ns + rate->burst * rate->period_ns) {
		full_ns = now_ns;
	}
	if (!fp_rate_take(rate, &full_ns, now_ns)) {
		return false;
	}
	const struct timespec time = {(time_t)(full_ns / FP_NS_PER_S),
	                              (long)(full_ns % FP_NS_PER_S)};
	futimens(fd, (struct timespec[]){time, time});
	return true;
}

bool fp_rate_take_on_host(const struct fp_rate *rate, uint64_t key)
{
	char path[64];
	struct stat status;

	snprintf(path, sizeof(path), "/dev/shm/fleetprof-%u-%016" PRIx64, geteuid(), key);
	int fd = open(path, O_RDONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
	if (fd < 0) {
		return true;
	}
	/* Without the lock, two processes may share one token, which is better than waiting. */
	flock(fd, LOCK_EX | LOCK_NB);
	bool taken = fstat(fd, &status) != 0 || status.st_uid != geteuid() ||
	             take_from_file(rate, fd, &status);

	close(fd);
	return taken;
}
