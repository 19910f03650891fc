/*
 * Token buckets. A bucket's whole state is one time: that at which it will be full again.
 */
#ifndef FP_AGENT_CORE_RATE_LIMIT_H
#define FP_AGENT_CORE_RATE_LIMIT_H

#include <stdbool.h>
#include <stdint.h>

struct fp_rate {
	uint32_t burst;
	uint64_t period_ns; /* in which one token comes back */
};

/* Takes a token if there is one. `*full_ns` starts at 0. */
bool fp_rate_take(const struct fp_rate *rate, uint64_t *full_ns, uint64_t now_ns);

/*
 * The same from a bucket that this user's processes share, in a file of /dev/shm that is named
 * after `key`. Where there can be no such file, there is no limit. It never waits.
 */
bool fp_rate_take_on_host(const struct fp_rate *rate, uint64_t key);

#endif
