/* The lines of a text file as people save it: any line ending, a BOM, stray spaces. */
#ifndef FP_SERVER_ANALYSIS_TEXT_LINES_H
#define FP_SERVER_ANALYSIS_TEXT_LINES_H

#include <string.h>

#include "proto/bytes.h"
#include "server/analysis/frames.h"

struct fp_lines {
	struct fp_slice rest;
	size_t number;     /* of the line last taken, from 1 */
	size_t to_newline; /* how far the next \n is known to be; saves searching a file with none
	                    */
};

/* False if `bytes` hold a NUL, and so are not text. */
bool fp_lines_init(struct fp_lines *lines, struct fp_bytes bytes);

/* Takes the next line, trimmed; false at the end. */
bool fp_lines_next(struct fp_lines *lines, struct fp_slice *line);

struct fp_slice fp_slice_trim(struct fp_slice slice);

/* Without the spaces and line ends at its start. */
struct fp_slice fp_slice_skip_space(struct fp_slice slice);

/* Whether it starts as a JSON object does, or an array of them. */
bool fp_slice_is_json(struct fp_slice slice);

static inline struct fp_slice fp_slice_of(const char *text)
{
	return (struct fp_slice){text, strlen(text)};
}

static inline struct fp_slice fp_slice_of_bytes(struct fp_bytes bytes)
{
	return (struct fp_slice){(const char *)bytes.data, bytes.size};
}

/* Takes `start` off the slice, if it starts with that. */
static inline bool fp_slice_take(struct fp_slice *slice, const char *start)
{
	const size_t size = strlen(start);

	if (slice->size < size || memcmp(slice->text, start, size) != 0) {
		return false;
	}
	*slice = (struct fp_slice){slice->text + size, slice->size - size};
	return true;
}

static inline bool fp_slice_equals(struct fp_slice slice, const char *text)
{
	return fp_slice_take(&slice, text) && slice.size == 0;
}

static inline bool fp_slice_contains(struct fp_slice slice, const char *text)
{
	return memmem(slice.text, slice.size, text, strlen(text)) != NULL;
}

#endif
