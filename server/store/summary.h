/* The counts and the latency histogram of some requests: all of a rollup but its tree. */
#ifndef FP_SERVER_STORE_SUMMARY_H
#define FP_SERVER_STORE_SUMMARY_H

#include "proto/bytes.h"
#include "proto/profile.h"

/* Buckets are 4.4% wide, and run from 1 microsecond to 12 days. */
#define FP_BUCKETS_PER_DOUBLING 16
#define FP_BUCKET_COUNT (40 * FP_BUCKETS_PER_DOUBLING)

struct fp_sums {
	uint64_t parts; /* requests and progress reports */
	double requests, errors;
	double wall_ns, cpu_ns, peak_bytes, retained_bytes;
	double min_ns, max_ns; /* of latency */
	int64_t first_unix_us, last_unix_us;
};

/* Zeroed, it is empty. */
struct fp_summary {
	struct fp_sums sums;
	uint64_t buckets[FP_BUCKET_COUNT];
};

/* Adds a request, or a progress report, that counts at the given time. */
void fp_summary_add(struct fp_summary *summary, const struct fp_profile *profile, int64_t unix_us);
void fp_summary_merge(struct fp_summary *summary, const struct fp_summary *other);

void fp_summary_encode(const struct fp_summary *summary, struct fp_buffer *out);

/* Adds what fp_summary_encode() wrote. False if it is corrupt. */
bool fp_summary_merge_encoded(struct fp_summary *summary, struct fp_bytes encoded);

struct fp_sums fp_summary_peek(struct fp_bytes encoded);

/* The latency that `share` (0 to 1) of the requests are within; 0 if there are none. */
double fp_summary_percentile_ns(const struct fp_summary *summary, double share);

/* The lower edge of a bucket, which is the upper edge of the one before. */
double fp_bucket_floor_ns(uint32_t bucket);

#endif
