#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <string.h>

#include "proto/token.h"

static bool verify(const char *secret, const char *token, const char *path, int64_t now_unix_s)
{
	return fp_token_verify(secret, token, strlen(token), path, now_unix_s);
}

static void holds_until_it_expires(void **state)
{
	char token[FP_TOKEN_TEXT_BYTES];

	(void)state;
	assert_true(fp_token_sign("secret", 1000, "", token));
	assert_true(verify("secret", token, "/any", 999));
	assert_false(verify("secret", token, "/any", 1000));
	assert_false(verify("secreT", token, "/any", 999));
	assert_false(verify("", token, "/any", 999));
}

static void is_bound_to_its_pattern(void **state)
{
	char token[FP_TOKEN_TEXT_BYTES];

	(void)state;
	assert_true(fp_token_sign("secret", 1000, "/cart/*", token));
	assert_true(verify("secret", token, "/cart/7", 0));
	assert_false(verify("secret", token, "/admin/cart/7", 0));
}

static void any_change_spoils_it(void **state)
{
	char token[FP_TOKEN_TEXT_BYTES];

	(void)state;
	assert_true(fp_token_sign("secret", 1000, "/*", token));
	for (size_t i = 0; token[i] != '\0'; i++) {
		char kept = token[i];
		token[i] = kept == 'A' ? 'B' : 'A';
		assert_false(verify("secret", token, "/", 0));
		token[i] = kept;
		assert_false(fp_token_verify("secret", token, i, "/", 0));
	}
}

static void takes_patterns_up_to_the_limit(void **state)
{
	char pattern[FP_MAX_PATTERN_BYTES + 2] = {0};
	char token[FP_TOKEN_TEXT_BYTES];

	(void)state;
	memset(pattern, 'a', FP_MAX_PATTERN_BYTES);
	assert_true(fp_token_sign("secret", 1, pattern, token));
	assert_true(verify("secret", token, pattern, 0));
	pattern[FP_MAX_PATTERN_BYTES] = 'a';
	assert_false(fp_token_sign("secret", 1, pattern, token));
	assert_false(fp_token_sign("secret", 1, "/\n", token));
	assert_false(fp_token_sign("", 1, "/", token));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(holds_until_it_expires),
		cmocka_unit_test(is_bound_to_its_pattern),
		cmocka_unit_test(any_change_spoils_it),
		cmocka_unit_test(takes_patterns_up_to_the_limit),
	};

	return cmocka_run_group_tests_name("token", tests, NULL, NULL);
}
