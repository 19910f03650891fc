#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <string.h>

#include "agent/core/path.h"
#include "tests/unit/spelling.h"

static const char words[] =
	"cart checkout api v2 getUserProfile v1.10 oauth2 authorize wp-admin admin-ajax.php "
	".well-known security search a orders items users f commit reset u edit b t img 2fa i18n "
	"settings one three my first post 7 123456 deadbeefcafe aZkQpLxWmN B024BE7LD";

static const struct {
	const char *target;
	const char *template;
} cases[] = {
	{"/", "/"},
	{"/cart/checkout/", "/cart/checkout/"},
	{"/api/v2/getUserProfile", "/api/v2/getUserProfile"},
	{"/v1.10/oauth2/authorize", "/v1.10/oauth2/authorize"},
	{"/wp-admin/admin-ajax.php", "/wp-admin/admin-ajax.php"},
	{"/.well-known/security.txt", "/.well-known/security.txt"},
	{"/search?q=secret#part", "/search"},
	{"https://user:secret@example.com:8443/a?b", "/a"},
	{"/orders/7/items/123456", "/orders/{id}/items/{id}"},
	{"/users/u42/item-7", "/users/{id}/{id}"},
	{"/f/550e8400-e29b-41d4-a716-446655440000", "/f/{id}"},
	{"/commit/deadbeefcafe", "/commit/{id}"},
	{"/reset/aZkQpLxWmN", "/reset/{id}"},
	{"/reset/qzkxplwmnrtv", "/reset/{id}"},
	{"/reset/abcdefghijklmnopqrstuvwxyz", "/reset/{id}"},
	{"/u/ann@example.com/edit", "/u/{id}/edit"},
	{"/u/ann%40example.com", "/u/{id}"},
	{"/a;session=secret/b", "/{id}/b"},
	{"/t/eyJhbGciOiJub25lIn0.eyJzdWIiOiJhIn0.", "/t/{id}"},
	{"/img/20270102.png", "/img/{id}.png"},
	{"/2fa/i18n/settings", "/2fa/i18n/settings"},
	{"/users/maria/get-user-profile", "/users/{id}/get-user-profile"},
	{"/users/my-first-post", "/users/{id}"},
	{"/users/alice.roy", "/users/{id}"},
	{"/users/select", "/users/{id}"},
	{"/users.json/maria.json", "/users.json/{id}.json"},
	{"/api/B024BE7LD", "/api/{id}"},
	{"/caf\xc3\xa9/\n", "/{id}/{id}"},
};

static void keeps_only_the_applications_words(void **state)
{
	(void)state;
	for (size_t i = 0; i < FP_COUNT_OF(cases); i++) {
		char memory[256];
		struct fp_buffer out = fp_buffer_fixed(memory, sizeof(memory));
		fp_path_write_template(&out, fp_path_of(cases[i].target), spelling(words));
		assert_string_equal(fp_buffer_string(&out), cases[i].template);
	}
}

static void stops_at_a_whole_segment(void **state)
{
	char memory[12];
	struct fp_buffer out = fp_buffer_fixed(memory, sizeof(memory));

	(void)state;
	fp_path_write_template(&out, fp_path_of("/one/22/three"), spelling(words));
	assert_string_equal(fp_buffer_string(&out), "/one/{id}/");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(keeps_only_the_applications_words),
		cmocka_unit_test(stops_at_a_whole_segment),
	};
	return cmocka_run_group_tests_name("path", tests, NULL, NULL);
}
