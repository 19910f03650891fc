#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <string.h>

#include "proto/text.h"

static void escapes_what_is_not_printable(void **state)
{
	static const struct {
		const char *bytes;
		size_t max_bytes;
		const char *text;
	} cases[] = {
		{"plain text, longer than a word", 99, "plain text, longer than a word"},
		{"na\xc3\xafve \xe2\x82\xac \xf0\x9f\x90\x98", 99,
	         "na\xc3\xafve \xe2\x82\xac \xf0\x9f\x90\x98"},
		{"a long line\nand\x7f", 99, "a long line\\x0aand\\x7f"},
		{"caf\xe9", 99, "caf\\xe9"},
		{"\xc0\xaf", 99, "\\xc0\\xaf"},
		{"\xc2\x9b", 99, "\\xc2\\x9b"},
		{"\xed\xa0\x80", 99, "\\xed\\xa0\\x80"},
		{"\xf4\x90\x80\x80", 99, "\\xf4\\x90\\x80\\x80"},
		{"abc\xf0\x9f\x90\x98", 6, "abc"},
		{"abcdef", 4, "abcd"},
	};

	(void)state;
	for (size_t i = 0; i < FP_COUNT_OF(cases); i++) {
		struct fp_buffer out = {0};
		fp_text_write_printable(&out, cases[i].bytes, strlen(cases[i].bytes),
		                        cases[i].max_bytes);
		assert_string_equal(fp_buffer_string(&out), cases[i].text);
		assert_true(fp_text_is_printable(cases[i].text, strlen(cases[i].text)));
		fp_buffer_finish(&out);
	}
}

static void judges_each_byte_in_each_place(void **state)
{
	(void)state;
	for (int byte = 0; byte < 256; byte++) {
		for (size_t place = 0; place < 20; place++) {
			char text[] = "~ ~ ~ ~ ~ ~ ~ ~ ~ ~ ";
			text[place] = (char)byte;
			assert_int_equal(fp_text_printable_prefix(text, 20),
			                 byte >= ' ' && byte <= '~' ? 20 : place);
		}
	}
}

static void matches_stars(void **state)
{
	(void)state;
	assert_true(fp_text_matches("*", ""));
	assert_true(fp_text_matches("/a/*/c*", "/a/b/b/c"));
	assert_true(fp_text_matches("*ab", "aaab"));
	assert_false(fp_text_matches("/a", "/ab"));
	assert_false(fp_text_matches("?[a]", "aa"));
	assert_true(fp_text_matches("*/[*]", "/files/*"));
	assert_false(fp_text_matches("*/[*]", "/files/a"));
	assert_true(fp_text_matches("a[[*]]", "a[*]"));
	assert_false(fp_text_matches("a", "ab"));

	char exact[] = "a[*]b[";
	char wild[] = "a[*]*";
	assert_true(fp_text_take_exact(exact));
	assert_string_equal(exact, "a*b[");
	assert_false(fp_text_take_exact(wild));
	assert_string_equal(wild, "a[*]*");
}

static void reads_varints_within_bounds(void **state)
{
	const uint8_t largest[] = "\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01";
	const uint8_t too_large[] = "\xff\xff\xff\xff\xff\xff\xff\xff\xff\x02";
	struct fp_reader readers[] = {{.at = largest, .left = 10},
	                              {.at = largest, .left = 9},
	                              {.at = too_large, .left = 10}};

	(void)state;
	for (size_t i = 0; i < FP_COUNT_OF(readers); i++) {
		assert_int_equal(fp_read_varint(&readers[i]), i == 0 ? UINT64_MAX : 0);
		assert_int_equal(readers[i].failed, i > 0);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(escapes_what_is_not_printable),
		cmocka_unit_test(judges_each_byte_in_each_place),
		cmocka_unit_test(matches_stars),
		cmocka_unit_test(reads_varints_within_bounds),
	};
	return cmocka_run_group_tests_name("text", tests, NULL, NULL);
}
