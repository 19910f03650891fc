#include "agent/core/clock.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#if defined(__x86_64__)
#define COUNTER_NAME "tsc "
#elif defined(__aarch64__)
#define COUNTER_NAME "arch_sys_counter "
#endif

bool fp_clock_has_counter;

void fp_clock_init(void)
{
#ifdef COUNTER_NAME
	/* The kernel takes a counter off this list when it drifts or differs between cores. */
	char names[256] = "";
	int fd = open("/sys/devices/system/clocksource/clocksource0/available_clocksource",
	              O_RDONLY | O_CLOEXEC);
	if (fd >= 0) {
		fp_clock_has_counter = read(fd, names, sizeof(names) - 1) > 0 &&
		                       strstr(names, COUNTER_NAME) != NULL;
		close(fd);
	}
#endif
}

uint64_t fp_clock_short_ticks(void)
{
	uint64_t per_second = FP_NS_PER_S;

	if (fp_clock_has_counter) {
#if defined(__aarch64__)
		__asm__("mrs %0, cntfrq_el0" : "=r"(per_second));
#else
		per_second *= 3; /* near enough for any x86 */
#endif
	}
	return per_second / 100000;
}

uint64_t fp_clock_ns(clockid_t clock)
{
	struct timespec time = {0};

	clock_gettime(clock, &time);
	return (uint64_t)time.tv_sec * FP_NS_PER_S + (uint64_t)time.tv_nsec;
}

struct fp_stamp fp_clock_stamp(void)
{
	struct fp_stamp stamp;

	/* A thread that is preempted between the two readings takes them again. */
	for (int tries = 0; tries < 4; tries++) {
		uint64_t before = fp_clock_ticks();
		stamp.monotonic_ns = fp_clock_ns(CLOCK_MONOTONIC);
		stamp.ticks = fp_clock_ticks();
		if (stamp.ticks - before <= fp_clock_short_ticks() / 16) {
			break;
		}
	}
	return stamp;
}

double fp_clock_ns_per_tick(struct fp_stamp earlier)
{
	struct fp_stamp now = fp_clock_stamp();

	if (!fp_clock_has_counter || now.ticks <= earlier.ticks) {
		return 1;
	}
	return (double)(now.monotonic_ns - earlier.monotonic_ns) /
	       (double)(now.ticks - earlier.ticks);
}
