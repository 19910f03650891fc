#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "agent/core/generated.h"
#include "agent/core/words.h"

#define MD5 "0f3a9c1b7d2e4f6a8b0c1d2e3f4a5b6c"
#define SHA1 MD5 "01234567"

struct renaming {
	const char *text, *expected; /* NULL if it stays */
};

static void check(const struct renaming *row, bool is_generated, struct fp_buffer *written)
{
	assert_string_equal(fp_buffer_string(written), row->expected ? row->expected : row->text);
	assert_int_equal(is_generated, row->expected != NULL);
	fp_buffer_finish(written);
}

static void names_lose_their_hashes(void **state)
{
	static const struct renaming rows[] = {
		{"ComposerAutoloaderInit" MD5, "ComposerAutoloaderInit"},
		{"composerRequire" MD5, "composerRequire"},
		{"Proxies\\__PM__\\Shop\\Generated" MD5, "Proxies\\__PM__\\Shop\\Generated"},
		{"__string_template__" MD5 MD5, "__string_template_"},
		{"ContainerAb3xY9z\\getMailerService", "Container\\getMailerService"},
		{"ContainerAb3xY9z\\EntityManagerGhostEbeb667", "Container\\EntityManagerGhost"},
		{"ContainerAb3xY9z\\EntityManager_9a5be93", "Container\\EntityManager"},
		{"ContainerAb3xY9z\\get_ServiceLocator_Q1wE2rService",
	         "Container\\get_ServiceLocator_Service"},
		{"MockObject_Mailer_1a2b3c4d", "MockObject_Mailer"},
		{"ContainerBuilder\\Pass", NULL},
		{"App\\ContainerAb3xY9z\\Pass", NULL},
		{"Version20270101090000", NULL},
		{"Shop_deadbeef", NULL},
		{"get_ServiceLocator_", NULL},
		{"a", NULL},
	};
	const struct fp_bytes file = fp_bytes_of("/srv/src/Pass.php");

	(void)state;
	for (const struct renaming *row = rows; row < rows + FP_COUNT_OF(rows); row++) {
		struct fp_buffer out = {0};
		fp_generated_write_name(&out, fp_bytes_of(row->text), file);
		check(row, fp_generated_is_name(fp_bytes_of(row->text), file), &out);
	}
}

static void files_lose_their_hashes(void **state)
{
	static const struct renaming rows[] = {
		{"storage/views/" SHA1 ".php", "storage/views/{hash}.php"},
		{"storage/views/" MD5 ".blade.php", "storage/views/{hash}.blade.php"},
		{MD5 ".php", "{hash}.php"},
		{"cache/0f/" MD5 ".php", "cache/{hash}.php"},
		{"cache/facade-" SHA1 ".php", "cache/facade.php"},
		{"var/ContainerAb3xY9z/getMailerService.php", "var/Container/getMailerService.php"},
		{"var/cache/ContainerAbcdefg/Kernel.php", "var/cache/Container/Kernel.php"},
		{"src/ContainerBuilder/Pass.php", NULL},
		{"/srv/releases/" SHA1 "/index.php", NULL},
		{"/", NULL},
		{"Command line code", NULL},
	};

	(void)state;
	for (const struct renaming *row = rows; row < rows + FP_COUNT_OF(rows); row++) {
		struct fp_buffer out = {0};
		fp_generated_write_file(&out, fp_bytes_of(row->text));
		check(row, fp_generated_is_file(fp_bytes_of(row->text)), &out);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(names_lose_their_hashes),
		cmocka_unit_test(files_lose_their_hashes),
	};

	return cmocka_run_group_tests_name("generated", tests, NULL, NULL);
}
