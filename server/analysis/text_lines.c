#include "server/analysis/text_lines.h"

#include <ctype.h>

bool fp_lines_init(struct fp_lines *lines, struct fp_bytes bytes)
{
	*lines = (struct fp_lines){.rest = {(const char *)bytes.data, bytes.size}};
	return bytes.size == 0 || memchr(bytes.data, '\0', bytes.size) == NULL;
}

static size_t distance_to(struct fp_slice slice, char byte)
{
	const char *found = memchr(slice.text, byte, slice.size);

	return found != NULL ? (size_t)(found - slice.text) : slice.size;
}

bool fp_lines_next(struct fp_lines *lines, struct fp_slice *line)
{
	struct fp_slice *rest = &lines->rest;

	if (rest->size == 0) {
		return false;
	}
	if (lines->to_newline == 0) {
		lines->to_newline = distance_to(*rest, '\n');
	}

	size_t size = distance_to((struct fp_slice){rest->text, lines->to_newline}, '\r');
	size_t taken = FP_MIN(rest->size, size + 1 + (size + 1 == lines->to_newline));

	*line = fp_slice_trim((struct fp_slice){rest->text, size});
	*rest = (struct fp_slice){rest->text + taken, rest->size - taken};
	lines->to_newline -= FP_MIN(lines->to_newline, taken);
	lines->number++;
	return true;
}

/* Pasting brings no-break spaces, and joining files leaves a BOM at the start of any line. */
static const struct fp_slice blanks[] = {
	{" ", 1},
	{"\t", 1},
	{"\xc2\xa0", 2},
	{"\xef\xbb\xbf", 3},
};

static size_t blank_size(struct fp_slice slice, bool at_end)
{
	for (size_t i = 0; i < FP_COUNT_OF(blanks); i++) {
		size_t size = blanks[i].size;

		if (size <= slice.size && memcmp(slice.text + (at_end ? slice.size - size : 0),
		                                 blanks[i].text, size) == 0) {
			return size;
		}
	}
	return 0;
}

struct fp_slice fp_slice_skip_space(struct fp_slice slice)
{
	while (slice.size > 0 && isspace((unsigned char)slice.text[0])) {
		slice = (struct fp_slice){slice.text + 1, slice.size - 1};
	}
	return slice;
}

bool fp_slice_is_json(struct fp_slice slice)
{
	slice = fp_slice_skip_space(slice);
	fp_slice_take(&slice, "[");
	slice = fp_slice_skip_space(slice);
	if (!fp_slice_take(&slice, "{")) {
		return false;
	}
	slice = fp_slice_skip_space(slice);
	return fp_slice_take(&slice, "\"");
}

/* No blank starts or ends with one of these. */
static bool is_visible_ascii(char byte)
{
	return (unsigned char)(byte - '!') <= '~' - '!';
}

struct fp_slice fp_slice_trim(struct fp_slice slice)
{
	if (slice.size == 0 ||
	    (is_visible_ascii(slice.text[0]) && is_visible_ascii(slice.text[slice.size - 1]))) {
		return slice;
	}
	for (size_t size = 0; (size = blank_size(slice, false)) > 0; slice.size -= size) {
		slice.text += size;
	}
	for (size_t size = 0; (size = blank_size(slice, true)) > 0;) {
		slice.size -= size;
	}
	return slice;
}
