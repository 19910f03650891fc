/*
 * Printable text: valid UTF-8 with no control characters. Every string in a profile is
 * printable, so writers need only escape the punctuation of their own format.
 */
#ifndef FP_PROTO_TEXT_H
#define FP_PROTO_TEXT_H

#include "proto/bytes.h"

bool fp_text_is_printable(const char *text, size_t size);

/* How many of the first `size` bytes are printable. */
size_t fp_text_printable_prefix(const char *text, size_t size);

/*
 * Appends any bytes as printable text, with `\xNN` for each byte that is not. Stops at a whole
 * character before it has appended more than `max_bytes`. Writes no NUL.
 */
void fp_text_write_printable(struct fp_buffer *buffer, const char *bytes, size_t size,
                             size_t max_bytes);

#define FP_PLAIN_STAR "[*]"

/* Whether all of `text` matches `pattern`, in which `*` is any text and `[*]` is a star. */
bool fp_text_matches(const char *pattern, const char *text);

/* If `pattern` matches only one text, replaces it by that text and returns true. */
bool fp_text_take_exact(char *pattern);

#endif
