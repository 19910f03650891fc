/* The contents of a file, a piece at a time: inflated if it is gzipped, and in UTF-8 if it is text.
 */
#ifndef FP_SERVER_ANALYSIS_IMPORT_INPUT_H
#define FP_SERVER_ANALYSIS_IMPORT_INPUT_H

#define ZLIB_CONST
#include <zlib.h>

#include "server/analysis/import/file.h"
#include "server/base/error.h"

struct fp_input {
	/* What has been read and not yet used. A reader drops bytes by moving its start. */
	struct fp_bytes unread;
	bool ended;       /* nothing comes after `unread` */
	size_t max_bytes; /* of `unread` */

	const struct fp_file *file;
	size_t raw_bytes, plain_bytes; /* taken from the file; and the same once inflated */
	struct fp_buffer window, packed;
	bool is_gzip, between_members;
	z_stream gzip;
};

/* Reads the first piece. Borrows `file`. Finish the input even if this fails. */
bool fp_input_init(struct fp_input *input, const struct fp_file *file, struct fp_error *error);
void fp_input_finish(struct fp_input *input);

/* Each adds to `unread`, which may move: the next piece, or all the rest. */
bool fp_input_more(struct fp_input *input, struct fp_error *error);
bool fp_input_rest(struct fp_input *input, struct fp_error *error);

#endif
