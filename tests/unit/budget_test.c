#include "server/analysis/budget/budget.h"
#include "tests/unit/sketch.h"

#define LONG_NAME "Symfony\\Component\\DependencyInjection\\ContainerBuilder::createService"

static struct fp_builder request(enum fp_kind kind, const char *route, int price_us, int queries)
{
	char lines[256];

	snprintf(lines, sizeof(lines), "boot 6000\n" LONG_NAME " 0 3\ncart;price %d 40 2048",
	         price_us);

	struct fp_builder builder = sketch(kind, route, lines);
	sketch_query(&builder, "cart;price", "SELECT 1", queries);
	return builder;
}

/* Finishes both files; the baseline may be empty. */
static cJSON *check(const char *text, struct fp_buffer source, struct fp_buffer baseline)
{
	struct fp_file budget_file = {.name = "b.ini", .bytes = TEXT_BYTES(text)};
	struct fp_file files[] = {file_of(&source), file_of(&baseline)};
	struct fp_budget_source sources[] = {{.profiles = fp_file_source(&files[0])},
	                                     {.profiles = fp_file_source(&files[1])}};
	struct fp_budget budget;
	struct fp_error error = {0};
	cJSON *answer = NULL;

	if (fp_budget_init(&budget, &budget_file, &error)) {
		answer = fp_budget_check(&budget, &sources[0],
		                         baseline.size > 0 ? &sources[1] : NULL, &error);
	}
	fp_budget_finish(&budget);
	fp_buffer_finish(&source);
	fp_buffer_finish(&baseline);
	return received(answer, &error);
}

/* Against 10 ms and 12 queries, after a baseline of 8 ms and 10. */
static const struct row {
	const char *name, *budget, *path, *expected;
} rows[] = {
	{"a limit that is met exactly", "[request]\nwall = 10ms\nqueries = 12", "verdict", "pass"},
	{"a limit that is broken", "[request]\nqueries = 11", "verdict", "broken"},
	{"a percentage", "[request]\nwall = +25%", "verdict", "pass"},
	{"a smaller percentage", "[request]\nwall = +24.9 %", "verdict", "broken"},
	{"an amount over the baseline", "[request]\nqueries = +2\nwall = +2ms", "verdict", "pass"},
	{"no growth", "[request]\nqueries = +0", "verdict", "broken"},
	{"the stack that adds most", "[request]\nwall = 1ms", "rules.0.stack.1", "boot"},
	{"the stack that grew most", "[request]\nwall = +1%", "rules.0.stack.2", "price"},
	{"a function", "[function price]\ncalls=40\nself=4ms\nmemory=2K", "verdict", "pass"},
	{"its callees count", "[function cart]\nself = 0\ntotal = 3ms", "rules.1.verdict",
         "broken"},
	{"its queries count", "[function cart]\nqueries = 11", "verdict", "broken"},
	{"others' queries don't", "[function boot]\nqueries = 0", "verdict", "pass"},
	{"a long name", "[function \\" LONG_NAME "]\ncalls = 2", "verdict", "broken"},
	{"a name with brackets", "[function {closure:[id].php:3}] ; [x]\ncalls = 1",
         "rules.0.function", "{closure:[id].php:3}"},
	{"a pattern", "[function Symfony\\*]\ncalls = 3", "verdict", "pass"},
	{"an unknown function", "[function prise]\ncalls = 99", "rules.0.reason", "no function"},
	{"what was not recorded", "[request]\nallocations = 9", "rules.0.reason", "allocations=1"},
	{"broken outweighs unjudged", "[request]\ncpu = 1s\nqueries = 1", "verdict", "broken"},
	{"as people save it",
         "\xef\xbb\xbf; top\r\n\r\n [ Request ] # all\r\n  wall=10 ms ; x\r\n\tQueries = \"11\"# "
         "y\r\n",
         "rules.1.verdict", "broken"},
	{"an empty file", "; nothing\n", "error", "b.ini sets no limits"},
	{"an empty section", "[function a]\n[request]\nwall = 1s", "error",
         "b.ini:1: this section has no"},
	{"an unknown section", "[requests]\nwall = 1s", "error", "b.ini:1: a section is [request]"},
	{"an unknown key", "\n[request]\nqueris = 1", "error",
         "b.ini:3: this section has no limit \"queris\""},
	{"no section", "wall = 1s", "error", "b.ini:1: a limit goes under"},
	{"no unit", "[request]\nwall = 5", "error", "b.ini:2: wall"},
	{"no value", "[request]\nqueries =", "error", "b.ini:2: queries"},
	{"no equals sign", "[request]\nqueries 5", "error", "b.ini:2: expected a limit"},
	{"a decimal comma", "[request]\nwall = 1,5ms", "error", "b.ini:2: wall"},
	{"a percentage with no plus", "[request]\nwall = 10%", "error", "with a plus: +10%"},
};

static void judges(void **state)
{
	const struct row *row = *state;
	struct fp_buffer source = saved(request(FP_KIND_TRACE, "/", 3000, 10));

	sketch_save(&source, request(FP_KIND_TRACE, "/", 5000, 14));

	cJSON *answer = check(row->budget, source, saved(request(FP_KIND_TRACE, "/", 2000, 10)));
	assert_contains(text_at(answer, row->path), row->expected);
	cJSON_Delete(answer);
}

static void assert_unjudged(const char *budget, struct fp_builder builder, const char *reason)
{
	cJSON *answer = check(budget, saved(builder), (struct fp_buffer){0});

	assert_string_equal(text_at(answer, "verdict"), "unjudged");
	assert_contains(text_at(answer, "rules.0.reason"), reason);
	cJSON_Delete(answer);
}

static void missing_data_never_passes(void **state)
{
	struct fp_builder truncated = request(FP_KIND_TRACE, "/", 1, 1);
	struct fp_builder no_spans = request(FP_KIND_TRACE, "/", 1, 0);
	struct fp_builder failed = request(FP_KIND_TRACE, "/", 1, 1);

	(void)state;
	truncated.profile.flags |= FP_FLAG_OVERFLOW;
	no_spans.profile.flags = 0;
	failed.profile.counters[FP_COUNTER_ERRORS] = 1;
	assert_unjudged("[request]\nwall = 1s", truncated, "truncated");
	assert_unjudged("[request]\nqueries = 5", no_spans, "profiler.spans");
	assert_unjudged("[request]\nwall = 1s", failed, "failed");
	assert_unjudged("[function price]\ncalls = 99", request(FP_KIND_SAMPLE, "/", 1, 1),
	                "trace");
	assert_unjudged("[request]\nwall = +5%", request(FP_KIND_TRACE, "/", 1, 1), "--baseline");
}

static void a_shift_in_traffic_breaks_no_relative_limit(void **state)
{
	struct fp_buffer files[2] = {0};

	(void)state;
	for (int i = 0; i < 20; i++) {
		bool is_slow = i == 0 || i > 12;

		sketch_save(&files[i < 10], is_slow ? request(FP_KIND_TRACE, "/slow", 90000, 70)
		                                    : request(FP_KIND_TRACE, "/fast", 1000, 1));
	}

	cJSON *answer = check("[request]\nwall = +0%\nqueries = +0", files[0], files[1]);
	assert_string_equal(text_at(answer, "verdict"), "pass");
	cJSON_Delete(answer);
}

int main(void)
{
	struct CMUnitTest tests[FP_COUNT_OF(rows) + 2] = {
		cmocka_unit_test(missing_data_never_passes),
		cmocka_unit_test(a_shift_in_traffic_breaks_no_relative_limit),
	};

	for (size_t i = 0; i < FP_COUNT_OF(rows); i++) {
		tests[i + 2] = (struct CMUnitTest){.name = rows[i].name,
		                                   .test_func = judges,
		                                   .initial_state = (void *)&rows[i]};
	}
	return cmocka_run_group_tests_name("budget", tests, NULL, NULL);
}
