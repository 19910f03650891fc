/* What a frame's name and file say about it. */
#ifndef FP_SERVER_ANALYSIS_FRAMES_H
#define FP_SERVER_ANALYSIS_FRAMES_H

#include "proto/profile.h"

#define FP_NAME_INTERNAL "{internal}"
#define FP_FRAME_ID_TEXT_BYTES 17

/* Part of a string, with no NUL of its own. */
struct fp_slice {
	const char *text;
	size_t size;
};

void fp_frame_id_format(uint64_t id, char text[FP_FRAME_ID_TEXT_BYTES]);

/* Whether `name` is the frame's id, or its name with or without a leading backslash. */
bool fp_frame_is_named(const struct fp_frame *frame, const char *name);

/* The same, or a pattern for its name or file, as docs/analysis.md describes. */
bool fp_frame_matches(const struct fp_frame *frame, const char *pattern);

/* Part of the frame's file, such as "twig/twig"; or "{internal}" or "{app}". */
struct fp_slice fp_frame_package(const struct fp_frame *frame);

/* Whether it is PHP code outside vendor/ that is neither generated nor named as a database layer.
 */
bool fp_frame_is_own_code(const struct fp_frame *frame);

#endif
