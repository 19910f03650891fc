#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <string.h>

#include "agent/core/path.h"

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
	{"/caf\xc3\xa9/\n", "/{id}/{id}"},
};

static void keeps_only_plain_words(void **state)
{
	(void)state;
	for (size_t i = 0; i < FP_COUNT_OF(cases); i++) {
		struct fp_buffer out = {0};
		fp_path_write_template(&out, fp_path_of(cases[i].target), 256);
		assert_string_equal(fp_buffer_string(&out), cases[i].template);
		fp_buffer_finish(&out);
	}
}

static void stops_at_a_whole_segment(void **state)
{
	struct fp_buffer out = {0};

	(void)state;
	fp_path_write_template(&out, fp_path_of("/one/22/three"), 12);
	assert_string_equal(fp_buffer_string(&out), "/one/{id}/");
	fp_buffer_finish(&out);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(keeps_only_plain_words),
		cmocka_unit_test(stops_at_a_whole_segment),
	};
	return cmocka_run_group_tests_name("path", tests, NULL, NULL);
}
