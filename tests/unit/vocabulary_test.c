#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include <cmocka.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/unit/spelling.h"

/* Each source spells `own` as a whole word, and none spells `maria` so. */
static struct source_case {
	const char *source;
} cases[] = {
	{"<?php get('/a/own/{id}'); // 'maria'"},
	{"<?php get('GET /own', 'said maria');"},
	{"<?php /* 'maria' */ /**/ # it's 'maria'\n #[Route('own')]"},
	{"<p>'maria'</p><?php // it's ?>'maria'<?= 'own' ?> 'maria'"},
	{"<?php f('it\\'s', \"\\\\\", \"/$maria/\\nown\");"},
	{"<?php f(<<<'TEXT'\n it's maria's\n TEXTS /own\n TEXT); $maria = 1;"},
	{"<?php class OwnController { function f($maria) { maria(); $a->maria(); } }"},
	{"<?php class A { private ?int $own = maria; }"},
	{"<?php f(A::class, maria); $user->own = 1;"},
	{"<?php $users = array (\n  'a;' => 'maria',\n); f('own');"},
};

static bool spells(const char *source, bool is_configuration, const char *word)
{
	uint32_t words[64];
	struct fp_word_list list = {.words = words, .capacity = FP_COUNT_OF(words)};
	bool found = false;

	fp_words_of_php(&list, fp_bytes_of(source), is_configuration);
	for (size_t i = 0; i < list.count; i++) {
		found |= words[i] == fp_word_hash(FP_WORD_WHOLE, fp_bytes_of(word));
	}
	return found;
}

static void reads_literals_and_declarations(void **state)
{
	const struct source_case *row = *state;

	assert_true(spells(row->source, false, "own"));
	assert_false(spells(row->source, false, "maria"));
}

static void a_returned_value_counts_only_as_configuration(void **state)
{
	(void)state;
	assert_false(spells("<?php /* saved */ return ['maria'];", false, "maria"));
	assert_true(spells("<?php return array (\n'own');", true, "own"));
}

static void write_source(const char *path, const char *source)
{
	FILE *file = fopen(path, "w");

	assert_non_null(file);
	assert_true(fputs(source, file) >= 0);
	assert_int_equal(fclose(file), 0);
}

/* One request, at `now_s`, that loads `path` unless it is NULL. */
static bool request_has(struct fp_vocabulary *vocabulary, uint32_t now_s, const char *path,
                        const char *word)
{
	fp_vocabulary_begin(vocabulary, "/tmp/index.php", now_s);
	if (path != NULL) {
		fp_vocabulary_load(vocabulary, FP_SOURCE_PHP, 7, path);
	}
	return fp_vocabulary_has_whole(vocabulary, fp_bytes_of(word));
}

static void follows_what_is_loaded_and_what_changes(void **state)
{
	struct fp_vocabulary vocabulary = {0};
	char path[] = "/tmp/fp-vocabulary-XXXXXX";

	(void)state;
	close(mkstemp(path));
	write_source(path, "<?php f('old');");
	assert_true(request_has(&vocabulary, 0, path, "old"));
	assert_false(request_has(&vocabulary, 0, NULL, "old"));
	assert_false(request_has(&vocabulary, 0, path, "newer"));
	assert_true(request_has(&vocabulary, 0, path, "old"));

	write_source(path, "<?php f('newer');");
	assert_false(request_has(&vocabulary, FP_VOCABULARY_RECHECK_S, path, "old"));
	assert_true(request_has(&vocabulary, FP_VOCABULARY_RECHECK_S, path, "newer"));
	unlink(path);
	fp_vocabulary_finish(&vocabulary);
}

static void starts_again_when_it_fills(void **state)
{
	struct fp_vocabulary vocabulary = {0};

	(void)state;
	for (uint64_t key = 0; key < 100000; key++) {
		fp_vocabulary_begin(&vocabulary, "", 0);
		fp_vocabulary_load(&vocabulary, FP_SOURCE_WORDS, key, key % 3 ? "one" : "two");
		assert_int_equal(fp_vocabulary_has_whole(&vocabulary, fp_bytes_of("one")),
		                 key % 3 != 0);
	}
	fp_vocabulary_finish(&vocabulary);
}

int main(void)
{
	struct CMUnitTest tests[FP_COUNT_OF(cases) + 3] = {
		cmocka_unit_test(a_returned_value_counts_only_as_configuration),
		cmocka_unit_test(follows_what_is_loaded_and_what_changes),
		cmocka_unit_test(starts_again_when_it_fills),
	};

	for (size_t i = 0; i < FP_COUNT_OF(cases); i++) {
		tests[i + 3] = (struct CMUnitTest){.name = cases[i].source,
		                                   .test_func = reads_literals_and_declarations,
		                                   .initial_state = &cases[i]};
	}
	return cmocka_run_group_tests_name("vocabulary", tests, NULL, NULL);
}
