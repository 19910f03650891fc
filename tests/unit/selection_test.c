#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <string.h>

#include "server/store/selection.h"

#define NOW_S 1800000000

/* `meaning` is the selection as it is written back, or a part of the message that refuses it. */
static struct row {
	const char *text, *meaning;
	bool matches, refused;
} rows[] = {
	{"", "", .matches = true},
	{" app=shop\troute=/c*t\r\n", "app=shop route=/c*t", .matches = true},
	{"app=blog app=shop", "app=blog app=shop", .matches = true},
	{"app=shop app!=s*", "app=shop app!=s*", .matches = false},
	{"release=", "release=\"\"", .matches = true},
	{"release!=", "release!=\"\"", .matches = false},
	{"team=\"a \\\"b\\\"\"", "team=\"a \\\"b\\\"\"", .matches = true},
	{"route=App\\Job", "route=App\\Job", .matches = false},
	{"status=5xx failed=true", "status=5* failed=1", .matches = true},
	{"app=s[*]", "app=s[*]", .matches = false},
	{"app!=*[*]", "app!=*[*]", .matches = true},
	{"status>=500", "only = and != compare", .refused = true},
	{"status!=503", "status!=503", .matches = false},
	{"kind!=sample", "kind!=sample", .matches = false},
	{"kind=trace kind=sample", "kind!=heap", .matches = true},
	{"kind=trace kind=sample kind=trace", "kind!=heap", .matches = true},
	{"trace_id=4BF92F3577B34DA6A3CE929D0E0E4736", "trace_id=4bf92f3577b34da6a3ce929d0e0e4736",
         .matches = false},
	{"min_ms=20 max_ms=20.5", "min_ms=20.000000 max_ms=20.500000", .matches = true},
	{"min_ms=20.1", "min_ms=20.100000", .matches = false},
	{"order=AB", "order=00000000000000ab", .matches = false},
	{"from=-1h to=now", "from=1799996400.000000", .matches = true},
	{"from=now-90s to=1800000000.25", "from=1799999910.000000 to=1800000000.250000",
         .matches = true},
	{"from=2027-01-15T09:00:00.5+01:00", "from=1800000000.500000", .matches = true},
	{"to=\"2027-01-15 09:00:00 01:00\"", "to=1800000000.000000", .matches = true},
	{"from=1799971200250", "from=1799971200.250000", .matches = true},
	{"from=2027-01-15", "from=1799971200.000000", .matches = true},
	{"from=2027-02-30", "is not a time", .refused = true},
	{"from=1800000000000000", "is not a time", .refused = true},
	{"from=-1h to=-2h", "ends before it starts", .refused = true},
	{"from!=-1h", "can't be used with !=", .refused = true},
	{"route=GET /cart", "double quotes", .refused = true},
	{"route=\"GET /cart", "don't match", .refused = true},
	{"=shop", "needs a key", .refused = true},
	{"app=\xff", "UTF-8", .refused = true},
	{"kind=both", "use sample or trace", .refused = true},
	{"status=bad", "is not a status", .refused = true},
	{"id=12", "32 hex digits", .refused = true},
};

static void parses(void **state)
{
	static const struct fp_profile profile = {
		.http_status = 503,
		.labels = {{"app", "shop"}, {"route", "/cart"}, {"team", "a \"b\""}},
		.label_count = 3,
		.counters = {[FP_COUNTER_ERRORS] = 1,
	                     [FP_COUNTER_WALL_NS] = 9e7,
	                     [FP_COUNTER_RESPONSE_NS] = 2e7},
	};
	const struct row *row = *state;
	struct fp_selection selection;
	struct fp_buffer text = {0};
	struct fp_error error;

	fp_selection_init(&selection, NOW_S * FP_SECOND_US);
	assert_int_equal(fp_selection_parse(&selection, row->text, &error), !row->refused);
	if (row->refused) {
		assert_int_equal(error.fault, FP_FAULT_INPUT);
		assert_non_null(strstr(error.message, row->meaning));
		return;
	}
	fp_selection_write(&selection, &text);
	assert_string_equal(fp_buffer_string(&text), row->meaning);
	assert_int_equal(fp_selection_matches(&selection, &profile), row->matches);
	fp_buffer_finish(&text);
}

static void has_default_ranges(void **state)
{
	static const struct {
		const char *text;
		int64_t from_s;
	} cases[] = {{"app=a", NOW_S - 3600},
	             {"to=-1h", NOW_S - 7200},
	             {"release!=a", NOW_S - 3600},
	             {"release=a", 0},
	             {"pinned=1", 0}};
	(void)state;

	for (size_t i = 0; i < FP_COUNT_OF(cases); i++) {
		struct fp_selection selection;
		struct fp_error error;
		int64_t from = 0;
		int64_t to = 0;
		fp_selection_init(&selection, NOW_S * FP_SECOND_US);
		assert_true(fp_selection_parse(&selection, cases[i].text, &error));
		fp_selection_range(&selection, &from, &to);
		assert_int_equal(from, cases[i].from_s * FP_SECOND_US);
	}
}

int main(void)
{
	struct CMUnitTest tests[FP_COUNT_OF(rows) + 1] = {cmocka_unit_test(has_default_ranges)};

	for (size_t i = 0; i < FP_COUNT_OF(rows); i++) {
		const char *name = rows[i].meaning[0] != '\0' ? rows[i].meaning : "everything";
		tests[i + 1] = (struct CMUnitTest){
			.name = name, .test_func = parses, .initial_state = &rows[i]};
	}
	return cmocka_run_group_tests_name("selection", tests, NULL, NULL);
}
