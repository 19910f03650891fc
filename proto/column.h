/* One metric's values as bytes: a part of a record. */
#ifndef FP_PROTO_COLUMN_H
#define FP_PROTO_COLUMN_H

#include <math.h>

#include "proto/bytes.h"
#include "proto/profile.h"

bool fp_values_are_zeros(const double *values, uint32_t count);

/* Whether the column equals its base, or is all zeros if it has none. A record leaves it out. */
bool fp_column_is_default(const struct fp_profile *profile, enum fp_metric metric);

/* Fills `profile->self[metric]` with those values. Its base must have been filled. */
void fp_column_set_default(struct fp_profile *profile, enum fp_metric metric);

void fp_column_write(struct fp_buffer *out, const struct fp_profile *profile,
                     enum fp_metric metric);

/* Fills `profile->self[metric]`, which has room for each node. */
void fp_column_read(struct fp_reader *reader, struct fp_profile *profile, enum fp_metric metric);

/* The same two for any values. `base` may be NULL. */
void fp_values_write(struct fp_buffer *out, const double *values, const double *base,
                     uint32_t count);
void fp_values_read(struct fp_reader *reader, double *values, const double *base, uint32_t count,
                    bool is_signed);

#define FP_LARGEST_AMOUNT 1e60 /* so that sums stay finite */

/* Not a number is not plausible. */
static inline bool fp_is_plausible(double value)
{
	return value >= -FP_LARGEST_AMOUNT && value <= FP_LARGEST_AMOUNT;
}

/* A whole number. A sum of plausible ones may not be plausible, and must still read back. */
static inline void fp_write_amount(struct fp_buffer *out, double value)
{
	fp_write_f64(out, rint(FP_MAX(-FP_LARGEST_AMOUNT, FP_MIN(value, FP_LARGEST_AMOUNT))));
}

static inline double fp_read_amount(struct fp_reader *reader, bool is_signed)
{
	double value = fp_read_f64(reader);

	if (!fp_is_plausible(value) || (value < 0 && !is_signed)) {
		fp_read_fail(reader);
		return 0;
	}
	return value;
}

/* A varint, which must be below `limit`. */
static inline uint32_t fp_read_below(struct fp_reader *reader, uint64_t limit)
{
	uint64_t value = fp_read_varint(reader);

	if (value >= limit) {
		fp_read_fail(reader);
		return 0;
	}
	return (uint32_t)value;
}

static inline uint64_t fp_zigzag(int64_t value)
{
	return (uint64_t)value << 1 ^ (uint64_t)(value >> 63);
}

static inline int64_t fp_unzigzag(uint64_t code)
{
	return (int64_t)(code >> 1 ^ -(code & 1));
}

#endif
