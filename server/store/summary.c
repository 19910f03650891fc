#include "server/store/summary.h"

#include <math.h>
#include <string.h>

#include "server/store/selection.h"

/* The bits of an encoded summary's second byte. docs/storage.md gives the layout. */
enum {
	ONE_PART = 1,
	UNSAMPLED = 2,
};

/* A number that is too large for a varint is this, and then a double. */
#define LARGE 1
#define SPREAD_SCALE 1e4

double fp_bucket_floor_ns(uint32_t bucket)
{
	return bucket == 0 ? 0 : 1000 * exp2((double)bucket / FP_BUCKETS_PER_DOUBLING);
}

static uint32_t bucket_of(double latency_ns)
{
	double bucket = log2(fmax(latency_ns / 1000, 1)) * FP_BUCKETS_PER_DOUBLING;
	return (uint32_t)fmin(bucket, FP_BUCKET_COUNT - 1);
}

static void complete_one(struct fp_sums *one)
{
	one->parts = 1;
	one->min_ns = one->max_ns = one->latency_ns / FP_MAX(one->requests, 1);
	one->latency_squares = one->latency_ns * one->min_ns;
	one->cpu_squares = one->cpu_ns * one->cpu_ns / FP_MAX(one->requests, 1);
	one->peak_squares = one->peak_bytes * one->peak_bytes / FP_MAX(one->requests, 1);
	one->last_unix_us = one->first_unix_us;
}

struct fp_sums fp_sums_of(const struct fp_profile *head)
{
	const double *counters = head->counters;
	double requests = FP_MIN(FP_MAX(counters[FP_COUNTER_REQUESTS], 0), 0x1p53);
	struct fp_sums one = {
		.requests = requests,
		.errors = counters[FP_COUNTER_ERRORS],
		.latency_ns = requests > 0 ? fp_latency_ns(head) : 0,
		.wall_ns = counters[FP_COUNTER_WALL_NS],
		.cpu_ns = counters[FP_COUNTER_CPU_NS],
		.peak_bytes = counters[FP_COUNTER_PEAK_BYTES],
		.retained_bytes = counters[FP_COUNTER_RETAINED_BYTES],
		.first_unix_us = head->start_unix_us,
		.unsampled = head->flags & FP_FLAG_UNSAMPLED,
	};
	complete_one(&one);
	return one;
}

void fp_sums_add(struct fp_sums *sums, const struct fp_sums *other, double weight)
{
	if (other->parts == 0) {
		return;
	}
	if (other->requests > 0) {
		sums->min_ns =
			sums->requests > 0 ? FP_MIN(sums->min_ns, other->min_ns) : other->min_ns;
		sums->max_ns = FP_MAX(sums->max_ns, other->max_ns);
	}
	if (sums->parts == 0 || other->first_unix_us < sums->first_unix_us) {
		sums->first_unix_us = other->first_unix_us;
	}
	sums->last_unix_us = FP_MAX(sums->last_unix_us, other->last_unix_us);
	sums->unsampled = other->unsampled && (sums->unsampled || sums->parts == 0);
	sums->parts += weight * other->parts;
	sums->requests += weight * other->requests;
	sums->errors += weight * other->errors;
	sums->latency_ns += weight * other->latency_ns;
	sums->latency_squares += weight * other->latency_squares;
	sums->wall_ns += weight * other->wall_ns;
	sums->cpu_ns += weight * other->cpu_ns;
	sums->peak_bytes += weight * other->peak_bytes;
	sums->cpu_squares += weight * other->cpu_squares;
	sums->peak_squares += weight * other->peak_squares;
	sums->retained_bytes += weight * other->retained_bytes;
}

void fp_summary_add(struct fp_summary *summary, const struct fp_sums *one)
{
	fp_sums_add(&summary->sums, one, 1);
	summary->buckets[bucket_of(one->min_ns)] += one->requests;
}

void fp_summary_merge(struct fp_summary *summary, const struct fp_summary *other)
{
	fp_sums_add(&summary->sums, &other->sums, 1);
	for (uint32_t i = 0; i < FP_BUCKET_COUNT; i++) {
		summary->buckets[i] += other->buckets[i];
	}
}

void fp_summary_clear(struct fp_summary *summary)
{
	uint32_t last = bucket_of(summary->sums.max_ns);

	for (uint32_t i = bucket_of(summary->sums.min_ns); i <= last; i++) {
		summary->buckets[i] = 0;
	}
	summary->sums = (struct fp_sums){0};
}

static void write_number(struct fp_buffer *out, double value)
{
	if (fabs(value) < 0x1p62) {
		fp_write_varint(out, (uint64_t)llrint(fabs(value)) << 1 | (value <= -1));
	} else {
		fp_write_varint(out, LARGE);
		fp_write_f64(out, value);
	}
}

static inline double read_number(struct fp_reader *reader)
{
	uint64_t code = fp_read_varint(reader);
	double size = (double)(int64_t)(code >> 1);

	return code == LARGE ? fp_read_f64(reader) : code & 1 ? -size : size;
}

/* Squares are stored as the variance over the squared mean, which takes a byte or two. */
static void write_spread(struct fp_buffer *out, double squares, double sum, double requests)
{
	double spread = squares * FP_MAX(requests, 1) / (sum * sum) - 1;

	fp_write_varint(out, spread > 0 ? (uint64_t)llrint(fmin(spread, 1e9) * SPREAD_SCALE) : 0);
}

static double read_squares(struct fp_reader *reader, double sum, double requests)
{
	return (1 + (double)fp_read_varint(reader) / SPREAD_SCALE) * sum * sum /
	       FP_MAX(requests, 1);
}

void fp_sums_encode(const struct fp_sums *sums, struct fp_buffer *out)
{
	const double numbers[] = {
		sums->requests,      sums->errors,
		sums->latency_ns,    sums->wall_ns - sums->latency_ns, /* usually 0 */
		sums->cpu_ns,        sums->peak_bytes,
		sums->retained_bytes};

	fp_write_u8(out, 0); /* where schema 1 has its parts, which are never 0 */
	fp_write_u8(out, (sums->parts == 1 ? ONE_PART : 0) | (sums->unsampled ? UNSAMPLED : 0));
	fp_write_varint(out, (uint64_t)sums->first_unix_us);
	for (size_t i = 0; i < FP_COUNT_OF(numbers); i++) {
		write_number(out, numbers[i]);
	}
}

void fp_summary_encode(const struct fp_summary *summary, struct fp_buffer *out)
{
	const struct fp_sums *sums = &summary->sums;

	fp_sums_encode(sums, out);
	if (sums->parts == 1) {
		return;
	}
	write_number(out, sums->parts);
	fp_write_varint(out, (uint64_t)(sums->last_unix_us - sums->first_unix_us));
	write_number(out, sums->min_ns);
	write_number(out, sums->max_ns);
	fp_write_f64(out, sums->latency_squares);
	write_spread(out, sums->cpu_squares, sums->cpu_ns, sums->requests);
	write_spread(out, sums->peak_squares, sums->peak_bytes, sums->requests);
	uint32_t last = bucket_of(sums->max_ns);
	for (uint32_t i = bucket_of(sums->min_ns), previous = 0; i <= last; i++) {
		if (summary->buckets[i] != 0) {
			fp_write_varint(out, i - previous);
			fp_write_varint(out, (uint64_t)summary->buckets[i]);
			previous = i;
		}
	}
}

static bool is_of_schema_1(const uint8_t *encoded, size_t size)
{
	return size > 0 && encoded[0] != 0;
}

static struct fp_sums read_schema_1(struct fp_reader *reader)
{
	struct fp_sums sums = {0};
	double *numbers[] = {&sums.requests,   &sums.errors,         &sums.wall_ns, &sums.cpu_ns,
	                     &sums.peak_bytes, &sums.retained_bytes, &sums.min_ns,  &sums.max_ns};

	sums.parts = (double)fp_read_varint(reader);
	uint64_t first = fp_read_varint(reader);
	sums.first_unix_us = (int64_t)first;
	sums.last_unix_us = (int64_t)(first + fp_read_varint(reader));
	for (size_t i = 0; i < FP_COUNT_OF(numbers); i++) {
		*numbers[i] = fp_read_f64(reader);
	}
	return sums;
}

struct fp_sums fp_sums_read(struct fp_reader *reader)
{
	if (is_of_schema_1(reader->at, reader->left)) {
		return read_schema_1(reader);
	}
	fp_read_u8(reader);
	uint8_t bits = fp_read_u8(reader);
	struct fp_sums sums = {.first_unix_us = (int64_t)fp_read_varint(reader),
	                       .unsampled = bits & UNSAMPLED};

	sums.requests = read_number(reader);
	sums.errors = read_number(reader);
	sums.latency_ns = read_number(reader);
	sums.wall_ns = sums.latency_ns + read_number(reader);
	sums.cpu_ns = read_number(reader);
	sums.peak_bytes = read_number(reader);
	sums.retained_bytes = read_number(reader);
	if (bits & ONE_PART) {
		complete_one(&sums);
		return sums;
	}
	sums.parts = read_number(reader);
	sums.last_unix_us = (int64_t)((uint64_t)sums.first_unix_us + fp_read_varint(reader));
	sums.min_ns = read_number(reader);
	sums.max_ns = read_number(reader);
	sums.latency_squares = fp_read_f64(reader);
	sums.cpu_squares = read_squares(reader, sums.cpu_ns, sums.requests);
	sums.peak_squares = read_squares(reader, sums.peak_bytes, sums.requests);
	return sums;
}

struct fp_sums fp_summary_peek(struct fp_bytes encoded)
{
	return fp_sums_read(&(struct fp_reader){.at = encoded.data, .left = encoded.size});
}

/*
 * Schema 1 added up only the wall time. That is the latency too, if the histogram allows it.
 * Otherwise the histogram gives the latency, as closely as it gives the percentiles.
 */
static void infer_latency(struct fp_sums *sums, struct fp_reader buckets)
{
	double least_ns = 0;
	double most_ns = 0;

	for (uint32_t bucket = 0; buckets.left > 0 && !buckets.failed;) {
		bucket += (uint32_t)fp_read_varint(&buckets);
		double count = (double)fp_read_varint(&buckets);
		double low_ns = fmax(fp_bucket_floor_ns(bucket), sums->min_ns);
		double high_ns = fmin(fp_bucket_floor_ns(bucket + 1), sums->max_ns);
		least_ns += count * low_ns;
		most_ns += count * high_ns;
		sums->latency_squares += count * high_ns * high_ns;
	}
	bool is_wall = sums->wall_ns >= least_ns && sums->wall_ns <= most_ns;
	sums->latency_ns = is_wall ? sums->wall_ns : rint((least_ns + most_ns) / 2);
	/* The squares must go with that sum, or the variance would be far off. */
	sums->latency_squares *= most_ns > 0 ? pow(sums->latency_ns / most_ns, 2) : 0;
}

bool fp_summary_merge_encoded(struct fp_summary *summary, struct fp_bytes encoded, double weight)
{
	struct fp_reader reader = {.at = encoded.data, .left = encoded.size};
	struct fp_sums sums = fp_sums_read(&reader);

	if (is_of_schema_1(encoded.data, encoded.size)) {
		infer_latency(&sums, reader);
	} else if (sums.parts == 1) {
		summary->buckets[bucket_of(sums.min_ns)] += weight * sums.requests;
		reader.left = 0;
	}
	fp_sums_add(&summary->sums, &sums, weight);
	for (uint64_t bucket = 0; reader.left > 0 && !reader.failed;) {
		bucket += fp_read_varint(&reader);
		if (bucket >= FP_BUCKET_COUNT) {
			return false;
		}
		summary->buckets[bucket] += weight * (double)(int64_t)fp_read_varint(&reader);
	}
	return !reader.failed;
}

double fp_summary_percentile_ns(const struct fp_summary *summary, double share)
{
	double count = 0;
	for (uint32_t i = 0; i < FP_BUCKET_COUNT; i++) {
		count += summary->buckets[i];
	}
	double rank = FP_MAX(1, ceil(share * count - 1e-9));
	if (rank >= count) {
		return summary->sums.max_ns;
	}
	uint32_t bucket = 0;
	for (; bucket + 1 < FP_BUCKET_COUNT && rank > summary->buckets[bucket]; bucket++) {
		rank -= summary->buckets[bucket];
	}
	double low = FP_MAX(fp_bucket_floor_ns(bucket), summary->sums.min_ns);
	double high = FP_MIN(fp_bucket_floor_ns(bucket + 1), summary->sums.max_ns);
	return low + (high - low) * FP_MAX(rank - 0.5, 0) / FP_MAX(summary->buckets[bucket], 1);
}
