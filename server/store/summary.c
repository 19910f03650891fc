#include "server/store/summary.h"

#include <math.h>

#include "server/store/selection.h"

double fp_bucket_floor_ns(uint32_t bucket)
{
	return bucket == 0 ? 0 : 1000 * exp2((double)bucket / FP_BUCKETS_PER_DOUBLING);
}

static uint32_t bucket_of(double latency_ns)
{
	double bucket = log2(FP_MAX(latency_ns / 1000, 1)) * FP_BUCKETS_PER_DOUBLING;
	return (uint32_t)FP_MIN(bucket, FP_BUCKET_COUNT - 1);
}

static void add_sums(struct fp_sums *sums, const struct fp_sums *other)
{
	if (other->requests > 0) {
		sums->min_ns =
			sums->requests > 0 ? FP_MIN(sums->min_ns, other->min_ns) : other->min_ns;
		sums->max_ns = FP_MAX(sums->max_ns, other->max_ns);
	}
	if (sums->first_unix_us == 0 ||
	    (other->first_unix_us != 0 && other->first_unix_us < sums->first_unix_us)) {
		sums->first_unix_us = other->first_unix_us;
	}
	sums->last_unix_us = FP_MAX(sums->last_unix_us, other->last_unix_us);
	sums->parts += other->parts;
	sums->requests += other->requests;
	sums->errors += other->errors;
	sums->wall_ns += other->wall_ns;
	sums->cpu_ns += other->cpu_ns;
	sums->peak_bytes += other->peak_bytes;
	sums->retained_bytes += other->retained_bytes;
}

void fp_summary_add(struct fp_summary *summary, const struct fp_profile *profile, int64_t unix_us)
{
	const double *counters = profile->counters;
	double requests = FP_MIN(FP_MAX(counters[FP_COUNTER_REQUESTS], 0), 0x1p53);
	double latency_ns = fp_latency_ns(profile) / FP_MAX(requests, 1);
	struct fp_sums one = {
		.parts = 1,
		.requests = requests,
		.errors = counters[FP_COUNTER_ERRORS],
		.wall_ns = counters[FP_COUNTER_WALL_NS],
		.cpu_ns = counters[FP_COUNTER_CPU_NS],
		.peak_bytes = counters[FP_COUNTER_PEAK_BYTES],
		.retained_bytes = counters[FP_COUNTER_RETAINED_BYTES],
		.min_ns = latency_ns,
		.max_ns = latency_ns,
		.first_unix_us = unix_us,
		.last_unix_us = unix_us,
	};
	add_sums(&summary->sums, &one);
	summary->buckets[bucket_of(latency_ns)] += (uint64_t)requests;
}

void fp_summary_merge(struct fp_summary *summary, const struct fp_summary *other)
{
	add_sums(&summary->sums, &other->sums);
	for (uint32_t i = 0; i < FP_BUCKET_COUNT; i++) {
		summary->buckets[i] += other->buckets[i];
	}
}

void fp_summary_encode(const struct fp_summary *summary, struct fp_buffer *out)
{
	const struct fp_sums *sums = &summary->sums;
	const double numbers[] = {sums->requests, sums->errors,     sums->wall_ns,
	                          sums->cpu_ns,   sums->peak_bytes, sums->retained_bytes,
	                          sums->min_ns,   sums->max_ns};

	fp_write_varint(out, sums->parts);
	fp_write_varint(out, (uint64_t)sums->first_unix_us);
	fp_write_varint(out, (uint64_t)(sums->last_unix_us - sums->first_unix_us));
	for (size_t i = 0; i < FP_COUNT_OF(numbers); i++) {
		fp_write_f64(out, numbers[i]);
	}
	for (uint32_t i = 0, previous = 0; i < FP_BUCKET_COUNT; i++) {
		if (summary->buckets[i] != 0) {
			fp_write_varint(out, i - previous);
			fp_write_varint(out, summary->buckets[i]);
			previous = i;
		}
	}
}

static struct fp_sums read_sums(struct fp_reader *reader)
{
	struct fp_sums sums = {0};
	double *numbers[] = {&sums.requests,   &sums.errors,         &sums.wall_ns, &sums.cpu_ns,
	                     &sums.peak_bytes, &sums.retained_bytes, &sums.min_ns,  &sums.max_ns};

	sums.parts = fp_read_varint(reader);
	uint64_t first = fp_read_varint(reader);
	sums.first_unix_us = (int64_t)first;
	sums.last_unix_us = (int64_t)(first + fp_read_varint(reader));
	for (size_t i = 0; i < FP_COUNT_OF(numbers); i++) {
		*numbers[i] = fp_read_f64(reader);
	}
	return sums;
}

struct fp_sums fp_summary_peek(struct fp_bytes encoded)
{
	return read_sums(&(struct fp_reader){.at = encoded.data, .left = encoded.size});
}

bool fp_summary_merge_encoded(struct fp_summary *summary, struct fp_bytes encoded)
{
	struct fp_reader reader = {.at = encoded.data, .left = encoded.size};
	struct fp_sums sums = read_sums(&reader);

	add_sums(&summary->sums, &sums);
	for (uint64_t bucket = 0; reader.left > 0 && !reader.failed;) {
		bucket += fp_read_varint(&reader);
		if (bucket >= FP_BUCKET_COUNT) {
			return false;
		}
		summary->buckets[bucket] += fp_read_varint(&reader);
	}
	return !reader.failed;
}

double fp_summary_percentile_ns(const struct fp_summary *summary, double share)
{
	double count = 0;
	for (uint32_t i = 0; i < FP_BUCKET_COUNT; i++) {
		count += (double)summary->buckets[i];
	}
	double rank = FP_MAX(1, ceil(share * count - 1e-9));
	if (rank >= count) {
		return summary->sums.max_ns;
	}
	uint32_t bucket = 0;
	for (; rank > (double)summary->buckets[bucket]; bucket++) {
		rank -= (double)summary->buckets[bucket];
	}
	double low = FP_MAX(fp_bucket_floor_ns(bucket), summary->sums.min_ns);
	double high = FP_MIN(fp_bucket_floor_ns(bucket + 1), summary->sums.max_ns);
	return low + (high - low) * (rank - 0.5) / (double)summary->buckets[bucket];
}
