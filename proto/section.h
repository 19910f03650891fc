/*
 * Sections are how a layout grows without a new version. Each is a tag, a size and that many bytes.
 * A reader skips a section whose tag it does not know, and ignores what is left of one that it
 * does.
 */
#ifndef FP_PROTO_SECTION_H
#define FP_PROTO_SECTION_H

#include "proto/bytes.h"

/* Write the body after this, and then give fp_section_end() what it returned. They may nest. */
size_t fp_section_begin(struct fp_buffer *out, uint64_t tag);
void fp_section_end(struct fp_buffer *out, size_t body_start);

struct fp_section {
	uint64_t tag;
	struct fp_reader body;
};

/* False at the end of the bytes, or with `reader->failed` if the section is cut off. */
bool fp_section_next(struct fp_reader *reader, struct fp_section *section);

/* A size as a varint, then that many bytes. What is read points into the reader's bytes. */
void fp_write_sized(struct fp_buffer *out, struct fp_bytes bytes);
struct fp_bytes fp_read_sized(struct fp_reader *reader);

#endif
