#include "tests/unit/sketch.h"

#define CLEAN "{main};a 3\n{main};a;b c 4\n"

static const struct row {
	const char *name, *input, *expected;
} rows[] = {
	{"a clean file", "a 3\na;b c 4\n", CLEAN},
	{"our own export", CLEAN, CLEAN},
	{"phpspy's root", "<main>;a 3\n<main>;a;b c 4\n", CLEAN},
	{"a stack that comes twice", "a;b c 1\na 3\na;b c 3", CLEAN},
	{"CRLF and a BOM",
         "\xef\xbb\xbf"
         "a 3\r\na;b c 4\r\n",
         CLEAN},
	{"bare carriage returns", "a 3\ra;b c 4\r", CLEAN},
	{"blank lines, comments and stray spaces",
         "\n # note\n  a \t3 \n\n a ; b c  4\xc2\xa0\n \n", CLEAN},
	{"a name that starts like the one before", "ab;c 1\nabc 2\nab 3\nab;cd 4",
         "{main};ab 3\n{main};ab;c 1\n{main};ab;cd 4\n{main};abc 2\n"},
	{"bytes that are not printable", "caf\xe9\x1b[2J 1", "{main};caf\\xe9\\x1b[2J 1\n"},
	{"no count", "a 1\r\n\r\nb\r\n", "error: test:3: each line of folded stacks ends in"},
	{"a negative count", "a 1\nb -1", "error: test:2: "},
	{"fractions", "a 2.5\na 0.5\na;b c 4e0", CLEAN},
	{"two counts on every line", "a 30 3\na;b c 10 4\n", CLEAN},
	{"a name that ends in a number", "a;b 2 3\na 1", "{main};a 1\n{main};a;b 2 3\n"},
	{"counts that no number holds", "a 5000000000000000\nb 5000000000000001",
         "error: test: its values of samples add up to too much"},
	{"another format", "{\"nodes\": []}", "error: test is JSON of some other kind, not a"},
	{"nothing but blanks", " \n", "error: test is empty"},
};

static void reads(void **state)
{
	const struct row *row = *state;
	struct fp_buffer file = {0};

	fp_write_text(&file, row->input);

	char *folded = export_of(&file, "folded", "");
	if (strncmp(row->expected, "error", 5) == 0) {
		assert_contains(folded, row->expected);
	} else {
		assert_string_equal(folded, row->expected);
	}
	free(folded);
	fp_buffer_finish(&file);
}

static void an_import_has_an_id_that_follows_from_its_content(void **state)
{
	struct fp_file files[] = {
		{"in/a.folded", TEXT_BYTES("a 3"), .sample_ms = 10},
		{"a.folded", TEXT_BYTES("a 3\r\n"), .sample_ms = 10},
		{"a.folded", TEXT_BYTES("a 4"), .sample_ms = 10},
	};
	struct fp_buffer batches = {0};
	struct fp_buffer ids = {0};
	struct fp_error error;

	(void)state;
	for (size_t i = 0; i < FP_COUNT_OF(files); i++) {
		assert_true(fp_import(&files[i], 1000000 + (int64_t)i, &batches, &ids, &error));
	}
	assert_memory_equal(ids.data, ids.data + FP_ID_BYTES, FP_ID_BYTES);
	assert_memory_not_equal(ids.data, ids.data + ids.size - FP_ID_BYTES, FP_ID_BYTES);

	cJSON *answer = report_of(&batches, "functions", "");
	assert_json(answer, "labels", "{\"app\":\"imported\",\"route\":\"a.folded\"}");
	assert_json(answer, "functions.0.self_us", "100000");
	cJSON_Delete(answer);
	fp_buffer_finish(&batches);
	fp_buffer_finish(&ids);
}

int main(void)
{
	struct CMUnitTest tests[FP_COUNT_OF(rows) + 1] = {
		cmocka_unit_test(an_import_has_an_id_that_follows_from_its_content),
	};

	for (size_t i = 0; i < FP_COUNT_OF(rows); i++) {
		tests[i + 1] = (struct CMUnitTest){.name = rows[i].name,
		                                   .test_func = reads,
		                                   .initial_state = (void *)&rows[i]};
	}
	return cmocka_run_group_tests_name("folded", tests, NULL, NULL);
}
