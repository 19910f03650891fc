#include "proto/section.h"

#include <string.h>

size_t fp_section_begin(struct fp_buffer *out, uint64_t tag)
{
	fp_write_varint(out, tag);
	fp_write_u8(out, 0); /* the first byte of the size */
	return out->size;
}

void fp_section_end(struct fp_buffer *out, size_t body_start)
{
	uint8_t varint[FP_VARINT_BYTES];
	size_t body_size = out->size - body_start;
	size_t more = (size_t)(fp_put_varint(varint, body_size) - varint) - 1;

	if (fp_buffer_reserve(out, more) != NULL) {
		uint8_t *body = out->data + body_start;
		memmove(body + more, body, body_size);
		memcpy(body - 1, varint, more + 1);
		out->size += more;
	}
}

bool fp_section_next(struct fp_reader *reader, struct fp_section *section)
{
	if (reader->left == 0) {
		return false;
	}
	section->tag = fp_read_varint(reader);
	struct fp_bytes body = fp_read_sized(reader);
	section->body = (struct fp_reader){.at = body.data, .left = body.size};
	return !reader->failed;
}

void fp_write_sized(struct fp_buffer *out, struct fp_bytes bytes)
{
	fp_write_varint(out, bytes.size);
	fp_write(out, bytes.data, bytes.size);
}

struct fp_bytes fp_read_sized(struct fp_reader *reader)
{
	uint64_t size = fp_read_varint(reader);
	const uint8_t *data = fp_read(reader, FP_MIN(size, SIZE_MAX));

	return (struct fp_bytes){data, data != NULL ? size : 0};
}
