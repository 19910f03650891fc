/* Tells whether a latency is unusual for a route, from a histogram of its recent ones. */
#ifndef FP_SERVER_STORE_WRITE_OUTLIERS_H
#define FP_SERVER_STORE_WRITE_OUTLIERS_H

#include <stdint.h>

#define FP_STEPS_IN_DOUBLING 4
#define FP_LATENCY_STEPS 128 /* from a microsecond to over an hour */

/* Zeroed, it is empty. */
struct fp_recent_latencies {
	uint16_t counts[FP_LATENCY_STEPS];
	uint16_t total;
	uint8_t median_step, p99_step;
};

enum fp_outlier {
	FP_USUAL,
	FP_NEAR_OUTLIER, /* over the 99th percentile, or about three times the median */
	FP_FAR_OUTLIER,  /* about eight times the median, or more */
};

uint32_t fp_latency_step(double latency_ns);

/* Judges a latency by those before it, and then adds it to them. */
enum fp_outlier fp_outliers_add(struct fp_recent_latencies *recent, uint32_t step);

#endif
