/*
 * Clocks. A tick is the cheapest steady unit that this machine has: the processor's counter where
 * the kernel trusts it, or else a nanosecond. Its length is worked out from two stamps.
 */
#ifndef FP_AGENT_CORE_CLOCK_H
#define FP_AGENT_CORE_CLOCK_H

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#define FP_NS_PER_S 1000000000ULL

extern __attribute__((visibility("hidden"))) bool fp_clock_has_counter;

/* Chooses what a tick is. Call it once, before any thread reads ticks. */
void fp_clock_init(void);

/* No fewer than a few microseconds, and at most about fifteen. */
uint64_t fp_clock_short_ticks(void);

uint64_t fp_clock_ns(clockid_t clock);

/* It means something only if fp_clock_has_counter. */
static inline uint64_t fp_clock_counter(void)
{
	uint64_t ticks = 0;
#if defined(__x86_64__)
	ticks = __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
	__asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
#endif
	return ticks;
}

static inline uint64_t fp_clock_ticks(void)
{
	return __builtin_expect(fp_clock_has_counter, true) ? fp_clock_counter()
	                                                    : fp_clock_ns(CLOCK_MONOTONIC);
}

/* One moment on both clocks. */
struct fp_stamp {
	uint64_t ticks;
	uint64_t monotonic_ns;
};

struct fp_stamp fp_clock_stamp(void);

/* The length of a tick, judged by the time since `earlier`. */
double fp_clock_ns_per_tick(struct fp_stamp earlier);

#endif
