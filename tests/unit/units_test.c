#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#include "proto/bytes.h"
#include "server/base/address.h"
#include "server/base/units.h"

#define REFUSED (-1)

struct row {
	const char *text;
	int64_t value;
};

static void check_rows(bool (*parse)(const char *, const char *, int64_t *, struct fp_error *),
                       const struct row *rows, size_t count)
{
	for (const struct row *row = rows; row < rows + count; row++) {
		struct fp_error error = {0};
		int64_t value = REFUSED;
		const bool ok = parse("--flag", row->text, &value, &error);
		if (value != row->value || ok != (value != REFUSED)) {
			fail_msg("\"%s\" gave %lld", row->text, (long long)value);
		}
		assert_true(ok ||
		            (error.fault == FP_FAULT_INPUT && strstr(error.message, "--flag")));
	}
}

static void parses_sizes(void **state)
{
	static const struct row rows[] = {
		{"0", 0},           {"512", 512},          {"64M", 64 << 20},
		{" 1.5 kb ", 1536}, {"10GiB", 10LL << 30}, {"", REFUSED},
		{"G", REFUSED},     {"-1", REFUSED},       {"1,5G", REFUSED},
		{"0x10", REFUSED},  {"1e3", REFUSED},      {"1.2.3", REFUSED},
		{"1G1M", REFUSED},  {"9999999T", REFUSED},
	};

	(void)state;
	check_rows(fp_parse_size, rows, FP_COUNT_OF(rows));
}

static void parses_durations(void **state)
{
	static const struct row rows[] = {
		{"0", 0},
		{"250µs", 250000},
		{"0.5ms", 500000},
		{"10 min", 600 * FP_SECOND_NS},
		{"1h30m", 5400 * FP_SECOND_NS},
		{"30D", 2592000 * FP_SECOND_NS},
		{"30", REFUSED},
		{"", REFUSED},
		{"-1h", REFUSED},
		{"1h30", REFUSED},
		{"inf", REFUSED},
		{"1000y", REFUSED},
		/* Read as minutes, "--retain 6M" would delete six months of data. */
		{"6M", REFUSED},
	};

	(void)state;
	check_rows(fp_parse_duration, rows, FP_COUNT_OF(rows));
}

static void formats_for_people(void **state)
{
	(void)state;
	assert_string_equal(fp_format_size(0).text, "0 B");
	assert_string_equal(fp_format_size(-1536).text, "-1.50 KB");
	assert_string_equal(fp_format_size(128 << 20).text, "128 MB");
	assert_string_equal(fp_format_duration(27.34e6).text, "27.3 ms");
	assert_string_equal(fp_format_duration(9e10).text, "1.50 min");
	assert_string_equal(fp_format_time(1798884000123456).text, "2027-01-02T10:00:00.123Z");
	assert_string_equal(fp_format_time(-1000).text, "1969-12-31T23:59:59.999Z");
}

static void knows_loopback(void **state)
{
	(void)state;
	assert_true(fp_address_is_loopback("127.8.0.1") && fp_address_is_loopback("[::1]"));
	assert_false(fp_address_is_loopback("127.0.0.1.example.com"));
	assert_false(fp_address_is_loopback("0.0.0.0"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(parses_sizes),
		cmocka_unit_test(parses_durations),
		cmocka_unit_test(formats_for_people),
		cmocka_unit_test(knows_loopback),
	};

	return cmocka_run_group_tests_name("units", tests, NULL, NULL);
}
