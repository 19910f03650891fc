/*
 * What we take from the host process: our descriptors stay clear of 0 to 2 and don't survive a
 * fork, and our threads take none of its signals. Any thread may call these.
 */
#ifndef FP_AGENT_SHIP_PROCESS_H
#define FP_AGENT_SHIP_PROCESS_H

#include <pthread.h>
#include <stdbool.h>
#include <sys/types.h>

/* Takes over a new descriptor, or -1, and returns the one to use, or -1. */
int fp_descriptor_adopt(int fd);

/* Both take -1. Forgetting leaves it open, for libuv to close. */
void fp_descriptor_close(int fd);
void fp_descriptor_forget(int fd);

/*
 * Fills any of 0 to 2 that the host has closed, around a call in which libuv opens descriptors:
 * it aborts on closing one so low. Give the result to fp_descriptors_unplug().
 */
unsigned fp_descriptors_plug(void);
void fp_descriptors_unplug(unsigned plugs);

void fp_descriptors_before_fork(void);
void fp_descriptors_after_fork(bool in_child);

bool fp_thread_start(pthread_t *thread, void *(*run)(void *), void *argument);

/* From Linux 6.12 the calling thread can then preempt others as it wakes, with the same share. */
void fp_thread_ask_for_short_slices(void);

/*
 * 'R' if the thread is on a core or waiting for one; 0 if there is no /proc. Opening its file is
 * most of the cost, so one descriptor can be kept for the next reading. Hold the alarms' lock.
 */
char fp_thread_read_state(pid_t thread, bool keeps_open);
void fp_thread_close_state(void);

#endif
