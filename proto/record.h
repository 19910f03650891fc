/*
 * A record is one profile as bytes: self-contained, not compressed, and starting with its own
 * size, so records can simply be laid end to end. docs/formats.md gives the layout.
 */
#ifndef FP_PROTO_RECORD_H
#define FP_PROTO_RECORD_H

#include "proto/bytes.h"
#include "proto/profile.h"
#include "proto/status.h"

/* Of batches and of records. It need not rise again: see docs/formats.md. */
#define FP_FORMAT_VERSION 2

/*
 * Appends a record, rounding values to whole numbers, or nothing on failure. Allocates only by
 * growing `out`; if that is fixed and too small, the status is FP_TOO_LARGE.
 */
enum fp_status fp_record_encode(const struct fp_profile *profile, struct fp_buffer *out);

/* Takes the next record off the front of `records`, which must not be empty. */
enum fp_status fp_record_next(struct fp_bytes *records, struct fp_bytes *record);

/* The sections of a record. To add one, see record_layout.h. */
enum fp_section_tag {
	FP_SECTION_TREE,
	FP_SECTION_COLUMN,
	FP_SECTION_SPANS,
	FP_SECTION_EVENTS,
	FP_SECTION_FAILURES,
	FP_SECTION_CALL_LINES,
	FP_SECTION_LINES,
	FP_SECTION_SCRIPT,
	FP_SECTION_LINE_TIMES,
	FP_SECTION_TRACE,
	FP_SECTION_TAG_COUNT,
};

/* Zeroed, it is ready. It keeps its memory from one record to the next. */
struct fp_decoder {
	struct fp_profile profile; /* until the next decode; its strings point into the record */
	struct fp_buffer sections[FP_SECTION_TAG_COUNT]; /* the memory of its arrays */
	bool skips_lines; /* which is quicker to read and to merge; spans keep theirs */
};

void fp_decoder_finish(struct fp_decoder *decoder);

/*
 * Reads a record of any version, and checks everything that profile.h promises. It skips the
 * metrics, counters, spans and sections that it does not know. With FP_UNKNOWN_KIND, only the head
 * has been read.
 */
enum fp_status fp_record_decode(struct fp_decoder *decoder, struct fp_bytes record);

/* Only what comes before the frames: enough to list and filter requests, and much quicker. */
enum fp_status fp_record_decode_head(struct fp_profile *profile, struct fp_bytes record);

/*
 * Cuts a record into three consecutive runs. The middle one (frames, tree, counts and memory) is
 * often the same from one trace of a page to the next, so a store can keep it once.
 */
enum fp_status fp_record_split(struct fp_bytes record, struct fp_bytes parts[3]);

#endif
