#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "agent/core/path.h"
#include "tests/unit/spelling.h"

static struct url_case {
	const char *method;
	const char *url;
	const char *text;
} cases[] = {
	{"GET", "https://example.org", "GET example.org/"},
	{"GET", "example.org:8080/a/7?to=http://b/c", "GET example.org:8080/a/{id}"},
	{"PUT", "http://user:p@ss@example.org/a#b@c", "PUT example.org/a"},
	{"GET", "http://example.org?mail=a@b.org", "GET example.org/"},
	{"GET", "http://[::1]/", "GET [::1]/"},
	{"GET", "http://[::1]:80/", "GET [::1]:80/"},
	{"GET", "http://user:pass/word@example.org/", "GET {invalid}"},
	{"GET", "not a URL", "GET {invalid}"},
	{"GET /private", "http://example.org/", "OTHER example.org/"},
	{"MARIA", "http://example.org/", "OTHER example.org/"},
	{"GET", "http://maria.example.org:8080/a", "GET {host}.example.org:8080/a"},
	{"GET", "http://maria.org:8080/a", "GET {host}/a"},
	{"GET", "http://example.org:1234/", "GET example.org:{port}/"},
	{"GET", "http://192.0.0.7/", "GET {host}/"},
	{"GET", "http://[2001:db8::7]/", "GET {host}/"},
	{NULL, "", "/"},
};

static void describes_request(void **state)
{
	const struct url_case *row = *state;
	char memory[512];
	struct fp_buffer text = fp_buffer_fixed(memory, sizeof(memory));

	fp_path_write_request(&text, row->method, row->url,
	                      spelling("example.org 8080 80 a org 0.7"));
	assert_string_equal(fp_buffer_string(&text), row->text);
}

int main(void)
{
	struct CMUnitTest tests[FP_COUNT_OF(cases)];

	for (size_t i = 0; i < FP_COUNT_OF(cases); i++) {
		tests[i] = (struct CMUnitTest){.name = cases[i].url,
		                               .test_func = describes_request,
		                               .initial_state = &cases[i]};
	}
	return cmocka_run_group_tests_name("span_url", tests, NULL, NULL);
}
