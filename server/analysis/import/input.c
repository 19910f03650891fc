#include "server/analysis/import/input.h"

#include <iconv.h>
#include <string.h>
#include <unistd.h>

#include "proto/limits.h"
#include "server/base/units.h"

#define PIECE_BYTES (256U << 10)
#define GZIP_WRAPPER 16

/* Fills `room` with up to PIECE_BYTES of the file as it is, and returns how many; or -1. */
static ssize_t read_raw(struct fp_input *input, uint8_t *room, struct fp_error *error)
{
	const struct fp_file *file = input->file;
	ssize_t got = 0;

	if (file->stream != NULL) {
		got = pread(fileno(file->stream), room, PIECE_BYTES, (off_t)input->raw_bytes);
	} else if (input->raw_bytes < file->bytes.size) {
		got = (ssize_t)FP_MIN(file->bytes.size - input->raw_bytes, PIECE_BYTES);
		memcpy(room, file->bytes.data + input->raw_bytes, (size_t)got);
	}
	if (got < 0) {
		fp_fail_as(error, FP_FAULT_INPUT, "cannot read %s: %m", file->name);
	}
	input->raw_bytes += (size_t)FP_MAX(got, 0);
	return got;
}

/* The same, inflated. Files that were joined with `cat` have one member after another. */
static ssize_t read_gzip(struct fp_input *input, uint8_t *room, struct fp_error *error)
{
	z_stream *gzip = &input->gzip;

	gzip->next_out = room;
	gzip->avail_out = PIECE_BYTES;
	while (gzip->avail_out > 0) {
		if (gzip->avail_in == 0) {
			ssize_t got = read_raw(input, input->packed.data, error);
			if (got < 0) {
				return -1;
			}
			gzip->next_in = input->packed.data;
			gzip->avail_in = (uInt)got;
		}
		if (gzip->avail_in == 0 && input->between_members) {
			break;
		}

		int result = inflate(gzip, Z_NO_FLUSH);
		input->between_members = result == Z_STREAM_END;
		if ((input->between_members ? inflateReset(gzip) : result) != Z_OK) {
			fp_fail_as(error, FP_FAULT_INPUT, "%s is gzipped, and %s",
			           input->file->name,
			           result == Z_BUF_ERROR ? "cut short" : "damaged");
			return -1;
		}
	}
	return PIECE_BYTES - gzip->avail_out;
}

static bool check_size(const struct fp_input *input, size_t size, size_t limit,
                       struct fp_error *error)
{
	return size <= limit ||
	       fp_fail_as(error, FP_FAULT_TOO_LARGE, "%s is larger than the limit of %s%s",
	                  input->file->name, fp_format_size((double)limit).text,
	                  input->is_gzip ? " once it is inflated" : "");
}

bool fp_input_more(struct fp_input *input, struct fp_error *error)
{
	struct fp_buffer *window = &input->window;

	if (input->unread.size > 0 && input->unread.data != window->data) {
		memmove(window->data, input->unread.data, input->unread.size);
	}
	window->size = input->unread.size;

	uint8_t *room = fp_buffer_reserve(window, PIECE_BYTES);
	if (room == NULL) {
		return fp_check(error, FP_NO_MEMORY, input->file->name);
	}
	ssize_t got = input->is_gzip ? read_gzip(input, room, error) : read_raw(input, room, error);
	if (got < 0) {
		return false;
	}
	window->size += (size_t)got;
	input->plain_bytes += (size_t)got;
	input->unread = (struct fp_bytes){window->data, window->size};
	input->ended = got == 0;
	return check_size(input, window->size, input->max_bytes, error) &&
	       check_size(input, input->plain_bytes, FP_MAX_STREAMED_BYTES, error);
}

bool fp_input_rest(struct fp_input *input, struct fp_error *error)
{
	while (!input->ended) {
		if (!fp_input_more(input, error)) {
			return false;
		}
	}
	return true;
}

static bool starts_with(struct fp_bytes bytes, const char *mark)
{
	return bytes.size >= strlen(mark) && memcmp(bytes.data, mark, strlen(mark)) == 0;
}

/* PowerShell and Notepad save text this way. */
static bool convert_utf16(struct fp_input *input, struct fp_error *error)
{
	struct fp_buffer utf8 = {0};
	char *from = (char *)input->unread.data;
	size_t from_left = input->unread.size;
	size_t room = from_left / 2 * 3;
	size_t to_left = room;
	char *to = fp_buffer_reserve(&utf8, room);
	iconv_t converter = iconv_open("UTF-8", "UTF-16");
	bool is_open = (intptr_t)converter != -1;
	bool ok = is_open && to != NULL && iconv(converter, &from, &from_left, &to, &to_left) == 0;

	if (!ok) {
		fp_fail_as(error, FP_FAULT_INPUT, "cannot read %s as UTF-16: %m",
		           input->file->name);
	}
	if (is_open) {
		iconv_close(converter);
	}
	utf8.size = room - to_left;
	fp_buffer_finish(&input->window);
	input->window = utf8;
	input->unread = (struct fp_bytes){utf8.data, utf8.size};
	return ok;
}

bool fp_input_init(struct fp_input *input, const struct fp_file *file, struct fp_error *error)
{
	*input = (struct fp_input){
		.file = file,
		.max_bytes = file->is_upload ? FP_MAX_UPLOAD_BYTES : FP_MAX_FILE_BYTES,
		.unread = file->bytes,
		.ended = file->stream == NULL,
	};
	if (!input->ended && !fp_input_more(input, error)) {
		return false;
	}
	if (starts_with(input->unread, "\x1f\x8b")) {
		input->unread.size = input->raw_bytes = input->plain_bytes = 0;
		input->is_gzip = fp_buffer_reserve(&input->packed, PIECE_BYTES) != NULL &&
		                 inflateInit2(&input->gzip, MAX_WBITS + GZIP_WRAPPER) == Z_OK;
		if (!fp_check(error, input->is_gzip ? FP_OK : FP_NO_MEMORY, file->name) ||
		    !fp_input_more(input, error)) {
			return false;
		}
	}
	if (starts_with(input->unread, "\xff\xfe") || starts_with(input->unread, "\xfe\xff")) {
		return fp_input_rest(input, error) && convert_utf16(input, error);
	}
	if (starts_with(input->unread, "\xef\xbb\xbf")) {
		input->unread = (struct fp_bytes){input->unread.data + 3, input->unread.size - 3};
	}
	return true;
}

void fp_input_finish(struct fp_input *input)
{
	if (input->is_gzip) {
		inflateEnd(&input->gzip);
	}
	fp_buffer_finish(&input->window);
	fp_buffer_finish(&input->packed);
}
