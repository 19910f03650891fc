#include "proto/text.h"

#include <endian.h>
#include <string.h>

#define EACH_BYTE(byte) (0x0101010101010101ULL * (byte))

/* The size of the printable character at `at`, or 0 if there is none. */
static size_t character_size(const uint8_t *at, size_t left)
{
	/* The least of each size. Two-byte characters below U+00A0 are controls. */
	static const uint32_t least[] = {[2] = 0xa0, [3] = 0x800, [4] = 0x10000};

	if (*at < 0x80) {
		return *at >= 0x20 && *at != 0x7f;
	}
	size_t size = *at >= 0xf0 ? 4 : *at >= 0xe0 ? 3 : 2;
	if (*at < 0xc2 || *at > 0xf4 || size > left) {
		return 0;
	}
	uint32_t code = *at & (0x7fU >> size);
	for (size_t i = 1; i < size; i++) {
		if ((at[i] & 0xc0) != 0x80) {
			return 0;
		}
		code = code << 6 | (at[i] & 0x3f);
	}
	bool surrogate = code >= 0xd800 && code <= 0xdfff;
	bool banned_in_xml = code == 0xfffe || code == 0xffff;
	return code < least[size] || code > 0x10ffff || surrogate || banned_in_xml ? 0 : size;
}

size_t fp_text_printable_prefix(const char *text, size_t size)
{
	size_t at = 0;

	while (at < size) {
		/* Nearly all text is ASCII, which is checked eight bytes at a time. */
		if (size - at >= 8) {
			uint64_t word;
			memcpy(&word, text + at, 8);
			word = le64toh(word);
			uint64_t odd = ((word - EACH_BYTE(0x20)) | (word + EACH_BYTE(1)) | word) &
			               EACH_BYTE(0x80);
			if (odd == 0) {
				at += 8;
				continue;
			}
			at += (size_t)__builtin_ctzll(odd) / 8;
		}
		size_t step = character_size((const uint8_t *)text + at, size - at);
		if (step == 0) {
			break;
		}
		at += step;
	}
	return at;
}

bool fp_text_is_printable(const char *text, size_t size)
{
	return fp_text_printable_prefix(text, size) == size;
}

void fp_text_write_printable(struct fp_buffer *buffer, const char *bytes, size_t size,
                             size_t max_bytes)
{
	const size_t escape_size = sizeof("\\xNN") - 1;

	for (;;) {
		size_t run = fp_text_printable_prefix(bytes, FP_MIN(size, max_bytes));
		fp_write(buffer, bytes, run);
		max_bytes -= run;
		if (run == size || max_bytes < escape_size) {
			return;
		}
		fp_write_format(buffer, "\\x%02x", (uint8_t)bytes[run]);
		bytes += run + 1;
		size -= run + 1;
		max_bytes -= escape_size;
	}
}

/* Reads one character of a pattern. A backslash can't be the escape, as PHP's names have them. */
static char take_character(const char **pattern)
{
	if (**pattern == '[' && strncmp(*pattern, FP_PLAIN_STAR, strlen(FP_PLAIN_STAR)) == 0) {
		*pattern += strlen(FP_PLAIN_STAR);
		return '*';
	}
	return *(*pattern)++;
}

bool fp_text_matches(const char *pattern, const char *text)
{
	const char *after_star = NULL;
	const char *retry = NULL;

	while (*text != '\0') {
		if (*pattern == '*') {
			after_star = ++pattern;
			retry = text;
		} else if (take_character(&pattern) == *text) {
			text++;
		} else if (after_star != NULL) {
			pattern = after_star;
			text = ++retry;
		} else {
			return false;
		}
	}
	return pattern[strspn(pattern, "*")] == '\0';
}

bool fp_text_take_exact(char *pattern)
{
	for (const char *at = pattern; *at != '\0'; take_character(&at)) {
		if (*at == '*') {
			return false;
		}
	}
	char *end = pattern;
	for (const char *at = pattern; *at != '\0';) {
		*end++ = take_character(&at);
	}
	*end = '\0';
	return true;
}
