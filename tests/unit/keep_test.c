/* Which requests of a busy route are kept. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "server/store/store.h"
#include "server/store/write/keep.h"

#define NOW_US (20000 * FP_DAY_US)

static struct fp_profile request(const char *route, double latency_ms)
{
	return (struct fp_profile){
		.start_unix_us = NOW_US,
		.labels = {{"route", route}},
		.label_count = 1,
		.counters = {[FP_COUNTER_REQUESTS] = 1,
	                     [FP_COUNTER_WALL_NS] = latency_ms * 1e6,
	                     [FP_COUNTER_RESPONSE_NS] = latency_ms * 1e6},
	};
}

static int count_kept(struct fp_keeper *keeper, struct fp_profile profile, int count)
{
	int kept = 0;

	for (int i = 0; i < count; i++) {
		kept += fp_keeper_wants(keeper, &profile, NOW_US);
	}
	return kept;
}

static int make_busy_keeper(void **state)
{
	static struct fp_keeper keeper;

	*state = &keeper;
	return count_kept(&keeper, request("/a", 0.25), 5000) == 300 ? 0 : -1;
}

static int finish_keeper(void **state)
{
	fp_keeper_finish(*state);
	return 0;
}

static void keeps_outliers_after_a_slower_one(void **state)
{
	assert_int_equal(count_kept(*state, request("/a", 400), 1), 1);
	assert_int_equal(count_kept(*state, request("/a", 3), 100), 20);
	assert_int_equal(count_kept(*state, request("/a", 250), 10), 10);
	assert_int_equal(count_kept(*state, request("/a", 250), 100), 10);
	assert_int_equal(count_kept(*state, request("/a", 0.25), 100), 0);
}

static void judges_each_route_by_its_own_latencies(void **state)
{
	count_kept(*state, request("/slow", 250), 1000);
	assert_int_equal(count_kept(*state, request("/slow", 250), 10), 0);
	assert_int_equal(count_kept(*state, request("/a", 250), 10), 10);
}

static void keeps_some_of_each_cause(void **state)
{
	struct fp_failure cause = {.class_name = "Refused", .file = "a.php", .count = 1};
	struct fp_profile failed = request("/a", 0.25);
	int kept = 0;

	failed.counters[FP_COUNTER_ERRORS] = 1;
	failed.failures = &cause;
	failed.failure_count = 1;
	assert_int_equal(count_kept(*state, failed, 100), 10);
	for (cause.line = 1; cause.line < 1000; cause.line++) {
		kept += count_kept(*state, failed, 5);
	}
	assert_int_equal(kept, 19 * 3);
}

static void sampled_traces_push_out_nothing(void **state)
{
	struct fp_profile traced = request("/a", 0.25);

	traced.trace = (struct fp_trace_context){.id = {1}};
	assert_int_equal(count_kept(*state, traced, 100), 0);
	traced.trace.is_sampled = true;
	assert_int_equal(count_kept(*state, traced, 5000), 300);
	assert_int_equal(count_kept(*state, request("/a", 250), 10), 10);
	assert_int_equal(count_kept(*state, request("/quiet", 1), 200), 200);
}

/* Its response was sent early, so its times don't show that there were other parts. */
static void keeps_the_end_of_what_sent_progress(void **state)
{
	struct fp_profile last = request("/a", 0.25);

	last.flags = FP_FLAG_SENT_PROGRESS;
	assert_int_equal(count_kept(*state, last, 5), 5);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, make_busy_keeper, finish_keeper)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(keeps_outliers_after_a_slower_one),
		TEST(judges_each_route_by_its_own_latencies),
		TEST(keeps_some_of_each_cause),
		TEST(sampled_traces_push_out_nothing),
		TEST(keeps_the_end_of_what_sent_progress),
	};
	return cmocka_run_group_tests_name("keep", tests, NULL, NULL);
}
