/*
 * What we take from the host process: our descriptors stay clear of 0 to 2 and don't survive a
 * fork, and our threads take none of its signals. Any thread may call these.
 */
#ifndef FP_AGENT_SHIP_PROCESS_H
#define FP_AGENT_SHIP_PROCESS_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

/* Takes over a new descriptor, or -1, and returns the one to use, or -1. */
int fp_descriptor_adopt(int fd);

/* It takes -1 too. */
void fp_descriptor_close(int fd);

void fp_descriptors_before_fork(void);
void fp_descriptors_after_fork(bool in_child);

bool fp_thread_start(pthread_t *thread, void *(*run)(void *), void *argument);

/* From Linux 6.12 the calling thread can then preempt others as it wakes, with the same share. */
void fp_thread_ask_for_short_slices(void);

uint64_t fp_monotonic_ns(void);

static inline uint64_t fp_monotonic_ms(void)
{
	return fp_monotonic_ns() / 1000000;
}

#endif
