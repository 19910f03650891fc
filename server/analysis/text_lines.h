/* The lines of a text file as people save it: any line ending, a BOM, stray spaces. */
#ifndef FP_SERVER_ANALYSIS_TEXT_LINES_H
#define FP_SERVER_ANALYSIS_TEXT_LINES_H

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

#endif
