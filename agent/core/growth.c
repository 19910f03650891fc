#include "agent/core/growth.h"

#include "proto/bytes.h"

#define WINDOW_JOBS 8
#define RISES 3
#define LEAST_BYTES (1U << 20)

bool fp_growth_add(struct fp_growth *growth, size_t bytes)
{
	growth->low_bytes = growth->jobs == 0 ? bytes : FP_MIN(growth->low_bytes, bytes);
	if (++growth->jobs < WINDOW_JOBS) {
		return false;
	}
	size_t low_bytes = growth->low_bytes;

	/* A level that is back at the base was garbage, or a cache that was emptied. */
	if (growth->base_bytes == 0 || low_bytes <= growth->base_bytes) {
		growth->base_bytes = low_bytes;
		growth->rises = 0;
	} else if (low_bytes != growth->last_low_bytes) {
		growth->rises = low_bytes > growth->last_low_bytes ? growth->rises + 1 : 0;
	}
	growth->last_low_bytes = low_bytes;
	growth->jobs = 0;
	return growth->rises >= RISES &&
	       low_bytes - growth->base_bytes >= FP_MAX(LEAST_BYTES, growth->base_bytes / 4);
}

void fp_growth_restart(struct fp_growth *growth)
{
	growth->base_bytes = growth->last_low_bytes;
	growth->rises = 0;
}
