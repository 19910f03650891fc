/*
 * Writing and reading bytes. Failure is sticky on both sides: do the work, then test `failed`
 * once. Fixed-width numbers are little-endian; varints are LEB128.
 */
#ifndef FP_PROTO_BYTES_H
#define FP_PROTO_BYTES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define FP_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define FP_MIN(a, b) ((a) < (b) ? (a) : (b))
#define FP_MAX(a, b) ((a) > (b) ? (a) : (b))
#define FP_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
#define FP_VARINT_BYTES 10

/* A borrowed run of bytes. */
struct fp_bytes {
	const uint8_t *data;
	size_t size;
};

/* Zeroed, it is empty and grows on the heap. */
struct fp_buffer {
	uint8_t *data;
	size_t size;
	size_t capacity;
	bool fixed;  /* `data` is borrowed, and nothing is ever allocated */
	bool failed; /* out of memory, or out of room if fixed */
};

struct fp_buffer fp_buffer_fixed(void *memory, size_t capacity);
void fp_buffer_finish(struct fp_buffer *buffer);

/* Empties it and forgets any failure, keeping its memory. */
void fp_buffer_clear(struct fp_buffer *buffer);

/* Room for `size` more bytes, or NULL. The caller adds what it wrote to `buffer->size`. */
void *fp_buffer_reserve(struct fp_buffer *buffer, size_t size);

/* Appends `size` zero bytes and returns them, or NULL. */
void *fp_buffer_extend(struct fp_buffer *buffer, size_t size);

/* The contents as a C string, whose NUL is not counted in `size`; NULL if the buffer failed. */
char *fp_buffer_string(struct fp_buffer *buffer);

void fp_write(struct fp_buffer *buffer, const void *bytes, size_t size);
void fp_write_u8(struct fp_buffer *buffer, uint8_t value);
void fp_write_u32(struct fp_buffer *buffer, uint32_t value);
void fp_write_u64(struct fp_buffer *buffer, uint64_t value);
void fp_write_f64(struct fp_buffer *buffer, double value);
void fp_write_varint(struct fp_buffer *buffer, uint64_t value);
void fp_write_string(struct fp_buffer *buffer, const char *text); /* with its NUL */

/* For text formats: none of these writes a NUL. */
void fp_write_text(struct fp_buffer *buffer, const char *text);
void fp_write_decimal(struct fp_buffer *buffer, int64_t value); /* several times printf's speed */
__attribute__((format(printf, 2, 3))) void fp_write_format(struct fp_buffer *buffer,
                                                           const char *format, ...);

/* After a failure every read gives zero, NULL or "". */
struct fp_reader {
	const uint8_t *at;
	size_t left;
	bool failed;
};

/* For a value that was read whole but makes no sense. */
void fp_read_fail(struct fp_reader *reader);

const uint8_t *fp_read(struct fp_reader *reader, size_t size);
uint8_t fp_read_u8(struct fp_reader *reader);
uint32_t fp_read_u32(struct fp_reader *reader);
uint64_t fp_read_u64(struct fp_reader *reader);
double fp_read_f64(struct fp_reader *reader);
uint64_t fp_read_long_varint(struct fp_reader *reader);

/* Quicker than reading them one by one, where each must wait for the size of the last. */
void fp_read_varints(struct fp_reader *reader, uint64_t *values, size_t count);

/* A NUL-terminated string, in place. Fails unless it is printable (text.h) and short enough. */
const char *fp_read_string(struct fp_reader *reader, size_t max_bytes);

static inline uint64_t fp_read_varint(struct fp_reader *reader)
{
	/* One byte or two, with no branch between them: in a column they come at random. */
	if (reader->left >= 2 && (reader->at[0] & reader->at[1]) < 0x80) {
		uint64_t more = reader->at[0] >> 7;
		uint64_t value = (reader->at[0] & 0x7f) | ((uint64_t)reader->at[1] << 7 & -more);
		reader->at += 1 + more;
		reader->left -= 1 + more;
		return value;
	}
	/* Through a copy, so that a caller's local reader can stay in registers. */
	struct fp_reader copy = *reader;
	uint64_t value = fp_read_long_varint(&copy);
	*reader = copy;
	return value;
}

/* Needs room for FP_VARINT_BYTES, and returns the end. */
static inline uint8_t *fp_put_varint(uint8_t *at, uint64_t value)
{
	for (; value >= 0x4000; value >>= 7) {
		*at++ = (uint8_t)(value | 0x80);
	}
	uint64_t more = value >= 0x80;
	at[0] = (uint8_t)(value | more << 7);
	at[1] = (uint8_t)(value >> 7);
	return at + 1 + more;
}

#endif
