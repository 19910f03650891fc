/* The counts and the latency histogram of some requests: all of a rollup but its tree. */
#ifndef FP_SERVER_STORE_SUMMARY_H
#define FP_SERVER_STORE_SUMMARY_H

#include "proto/bytes.h"
#include "proto/profile.h"

/* Buckets are 4.4% wide, and run from 1 microsecond to 12 days. */
#define FP_BUCKETS_PER_DOUBLING 16
#define FP_BUCKET_COUNT (40 * FP_BUCKETS_PER_DOUBLING)

/* Counts are whole numbers, unless they were weighted for an estimate. */
struct fp_sums {
	double parts; /* requests and progress reports */
	double requests, errors;
	double latency_ns, latency_squares; /* the time to respond; the squares are in ns^2 */
	double wall_ns;                     /* with what ran after fastcgi_finish_request() */
	double cpu_ns, peak_bytes, retained_bytes;
	double cpu_squares, peak_squares; /* stored to four decimals of their relative variance */
	double min_ns, max_ns;            /* of latency */
	int64_t first_unix_us, last_unix_us;
	bool unsampled; /* all of them have FP_FLAG_UNSAMPLED */
};

/* Zeroed, it is empty. */
struct fp_summary {
	struct fp_sums sums;
	double buckets[FP_BUCKET_COUNT];
};

/* Of one request, or progress report, which counts at its `start_unix_us`. */
struct fp_sums fp_sums_of(const struct fp_profile *head);

/* As if each request of `other` had happened `weight` times. */
void fp_sums_add(struct fp_sums *sums, const struct fp_sums *other, double weight);

/* Writes what fp_sums_of() gave, as fp_summary_encode() would. */
void fp_sums_encode(const struct fp_sums *sums, struct fp_buffer *out);

/* Adds what fp_sums_of() gave. */
void fp_summary_add(struct fp_summary *summary, const struct fp_sums *one);
void fp_summary_merge(struct fp_summary *summary, const struct fp_summary *other);

/* Quicker than zeroing it. */
void fp_summary_clear(struct fp_summary *summary);

void fp_summary_encode(const struct fp_summary *summary, struct fp_buffer *out);

/* Adds what fp_summary_encode() wrote. Bytes may follow one of one part. False if it is corrupt. */
bool fp_summary_merge_encoded(struct fp_summary *summary, struct fp_bytes encoded, double weight);

/* The sums alone. Those that schema 1 wrote lack `latency_ns` and `latency_squares`. */
struct fp_sums fp_summary_peek(struct fp_bytes encoded);

/* The same, from a reader, which is then past the summary if that is of one part. */
struct fp_sums fp_sums_read(struct fp_reader *reader);

/* The latency that `share` (0 to 1) of the requests are within; 0 if there are none. */
double fp_summary_percentile_ns(const struct fp_summary *summary, double share);

/* The lower edge of a bucket, which is the upper edge of the one before. */
double fp_bucket_floor_ns(uint32_t bucket);

#endif
