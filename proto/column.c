#include "proto/column.h"

#include <math.h>
#include <string.h>

#define BLOCK 32
#define STEP_OF_FLOATS 0 /* for a column with a value too large to subtract exactly */
#define LARGEST_EXACT 0x1p52
#define ROUNDER 0x1.8p52
#define ROUNDER_BITS UINT64_C(0x4338000000000000)

static const double zeros[BLOCK];

static const double *base_of(const struct fp_profile *profile, enum fp_metric metric)
{
	return fp_metrics[metric].has_base ? profile->self[fp_metrics[metric].base] : NULL;
}

/* The first value is zero, and each of the others equals the one before it. */
bool fp_values_are_zeros(const double *values, uint32_t count)
{
	return count == 0 ||
	       (values[0] == 0 && memcmp(values, values + 1, (count - 1) * sizeof(*values)) == 0);
}

bool fp_column_is_default(const struct fp_profile *profile, enum fp_metric metric)
{
	const double *values = profile->self[metric];
	const double *base = base_of(profile, metric);
	const size_t size = profile->node_count * sizeof(*values);

	if (base != NULL) {
		return values == base || memcmp(values, base, size) == 0;
	}
	return fp_values_are_zeros(values, profile->node_count);
}

void fp_column_set_default(struct fp_profile *profile, enum fp_metric metric)
{
	const double *base = base_of(profile, metric);
	const size_t size = profile->node_count * sizeof(*base);

	if (base != NULL) {
		memcpy(profile->self[metric], base, size);
	} else {
		memset(profile->self[metric], 0, size);
	}
}

union double_bits {
	double value;
	uint64_t bits;
};

/*
 * Nearly every block holds small multiples of the step. This finds their codes with no branch,
 * several at a time, and returns false for any other block.
 */
static bool find_small_codes(uint32_t codes[BLOCK], const double *values, const double *base,
                             double step)
{
	const double inverse = 1.0 / step;
	uint64_t wrong = 0;

	for (uint32_t i = 0; i < BLOCK; i++) {
		double difference = values[i] - base[i];
		/* The sum is rounded to a whole number, which its lowest bits then hold. */
		union double_bits sum = {difference * inverse + ROUNDER};
		union double_bits rest = {(sum.value - ROUNDER) * step - difference};
		union double_bits size = {fabs(base[i]) + ROUNDER};
		uint64_t steps = sum.bits - ROUNDER_BITS;
		uint64_t code = steps << 1 ^ -(steps >> 63);
		wrong |= rest.bits << 1 | code >> 32 | (size.bits - ROUNDER_BITS) >> 50;
		codes[i] = (uint32_t)code;
	}
	return wrong == 0;
}

/* NULL if a difference is too large, or no multiple of `step`. */
static uint8_t *put_block(uint8_t *at, const double *values, const double *base, uint32_t count,
                          int64_t step)
{
	const double inverse = 1.0 / (double)step;
	uint32_t codes[BLOCK];

	if (values == base || memcmp(values, base, count * sizeof(*values)) == 0) {
		return (uint8_t *)memset(at, 0, count) + count;
	}
	if (count == BLOCK && find_small_codes(codes, values, base, (double)step)) {
		for (uint32_t i = 0; i < BLOCK; i++) {
			at = fp_put_varint(at, codes[i]);
		}
		return at;
	}
	for (uint32_t i = 0; i < count; i++) {
		double difference = values[i] - base[i];
		if (fabs(values[i]) + fabs(base[i]) >= LARGEST_EXACT) {
			return NULL;
		}
		int64_t steps = llrint(difference * inverse);
		if ((double)(steps * step) != difference) {
			if (step > 1) {
				return NULL;
			}
			steps = llrint(values[i]) - llrint(base[i]);
		}
		at = fp_put_varint(at, fp_zigzag(steps));
	}
	return at;
}

static bool write_in_steps(struct fp_buffer *out, const double *values, const double *base,
                           uint32_t count, int64_t step)
{
	fp_write_varint(out, (uint64_t)step);
	for (uint32_t first = 0; first < count; first += BLOCK) {
		uint8_t *room = fp_buffer_reserve(out, (size_t)BLOCK * FP_VARINT_BYTES);
		if (room == NULL) {
			break;
		}
		uint8_t *end = put_block(room, values + first, base != NULL ? base + first : zeros,
		                         FP_MIN(BLOCK, count - first), step);
		if (end == NULL) {
			return false;
		}
		out->size += (size_t)(end - room);
	}
	return true;
}

void fp_values_write(struct fp_buffer *out, const double *values, const double *base,
                     uint32_t count)
{
	/* Rounded times, and sizes from PHP's allocator. A wrong step fails within a few values. */
	static const int64_t steps[] = {1000, 100, 10, 8, 1};
	size_t start = out->size;

	for (size_t i = 0; i < FP_COUNT_OF(steps); i++) {
		if (write_in_steps(out, values, base, count, steps[i])) {
			return;
		}
		out->size = start;
	}
	fp_write_varint(out, STEP_OF_FLOATS);
	for (uint32_t i = 0; i < count; i++) {
		fp_write_amount(out, values[i]);
	}
}

void fp_column_write(struct fp_buffer *out, const struct fp_profile *profile, enum fp_metric metric)
{
	const double *values = profile->self[metric];
	bool is_whole = true;

	/* Other profilers' counts may have fractions, which are kept. */
	for (uint32_t node = 0; (profile->flags & FP_FLAG_FOREIGN) && node < profile->node_count;
	     node++) {
		is_whole &= values[node] == rint(values[node]);
	}
	if (is_whole) {
		fp_values_write(out, values, base_of(profile, metric), profile->node_count);
		return;
	}
	fp_write_varint(out, STEP_OF_FLOATS);
	for (uint32_t node = 0; node < profile->node_count; node++) {
		fp_write_f64(out, values[node]);
	}
}

static bool read_floats(struct fp_reader *reader, double *values, uint32_t count, bool is_signed)
{
	bool valid = true;

	for (uint32_t i = 0; i < count; i++) {
		values[i] = fp_read_f64(reader);
		valid &= fp_is_plausible(values[i]) && (is_signed || values[i] >= 0);
	}
	return valid;
}

static bool read_block(struct fp_reader *reader, double *values, const double *base, uint32_t count,
                       double step, bool is_signed)
{
	uint64_t codes[BLOCK];
	bool negative = false;

	if (reader->left >= count && memcmp(reader->at, zeros, count) == 0) {
		memcpy(values, base, count * sizeof(*values));
		fp_read(reader, count);
		return true;
	}
	fp_read_varints(reader, codes, count);
	for (uint32_t i = 0; i < count; i++) {
		values[i] = (double)fp_unzigzag(codes[i]) * step + base[i];
		negative |= values[i] < 0;
	}
	return is_signed || !negative;
}

void fp_values_read(struct fp_reader *reader, double *values, const double *base, uint32_t count,
                    bool is_signed)
{
	const uint64_t step = fp_read_varint(reader);
	bool valid = step != STEP_OF_FLOATS || read_floats(reader, values, count, is_signed);

	for (uint32_t first = 0; step != STEP_OF_FLOATS && first < count; first += BLOCK) {
		valid &= read_block(reader, values + first, base != NULL ? base + first : zeros,
		                    FP_MIN(BLOCK, count - first), (double)step, is_signed);
	}
	if (!valid) {
		fp_read_fail(reader);
	}
}

void fp_column_read(struct fp_reader *reader, struct fp_profile *profile, enum fp_metric metric)
{
	fp_values_read(reader, profile->self[metric], base_of(profile, metric), profile->node_count,
	               fp_metrics[metric].is_signed);
}
