#include "tests/unit/sketch.h"

static cJSON *diff_traces(const char *before, const char *after, const char *options)
{
	return diff_of(saved(sketch(FP_KIND_TRACE, "/", before)),
	               saved(sketch(FP_KIND_TRACE, "/", after)), options);
}

static int count_significant(const cJSON *answer)
{
	const cJSON *row = NULL;
	int count = 0;

	cJSON_ArrayForEach(row, at(answer, "functions"))
	{
		assert_true(cJSON_IsBool(at(row, "significant")));
		count += cJSON_IsTrue(at(row, "significant"));
	}
	return count;
}

/* A site's traffic, as a sampler with a period of 10 ms would see it. */
struct traffic {
	const char *route;
	int requests;
	int mean_us;
	int planted_us; /* spent in `planted`, on top of that */
};

static void serve(struct fp_buffer *file, uint64_t *seed, struct traffic traffic)
{
	struct fp_builder merged = {0};

	for (int i = 0; i < traffic.requests; i++) {
		/* Requests vary by half, and one in a hundred stalls. */
		uint64_t own_us = traffic.mean_us / 2 + random_below(seed, traffic.mean_us);
		uint64_t stall_us = random_below(seed, 100) == 0 ? 100000 : 0;
		struct fp_buffer lines = {0};

		for (uint64_t at_us = random_below(seed, 10000);
		     at_us < own_us + stall_us + traffic.planted_us; at_us += 10000) {
			if (at_us < own_us) {
				/* Low numbers are hot, and there is a long tail. */
				fp_write_format(
					&lines, "page;f%d 10000\n",
					(int)random_below(
						seed,
						1 + random_below(seed,
				                                 1 + random_below(seed, 500))));
			} else {
				fp_write_text(&lines, at_us < own_us + stall_us
				                              ? "page;stall 10000\n"
				                              : "page;planted 10000\n");
			}
		}

		struct fp_builder request =
			sketch(FP_KIND_SAMPLE, traffic.route, fp_buffer_string(&lines));
		fp_builder_merge(&merged, &request.profile);
		fp_builder_finish(&request);
		fp_buffer_finish(&lines);
	}
	sketch_save(file, merged);
}

static cJSON *diff_traffic(uint64_t seed, struct traffic before, struct traffic after,
                           const char *options)
{
	struct fp_buffer files[2] = {0};

	serve(&files[0], &seed, before);
	serve(&files[1], &seed, after);
	return diff_of(files[0], files[1], options);
}

static void names_the_function_that_changed_and_not_its_callers(void **state)
{
	cJSON *answer = diff_traces("a 10\na;b 10\na;b;c 10 2 64\ngone 1",
	                            "a 11\na;b 10\na;b;c 50 6 32\nnew 2", "");

	(void)state;
	assert_string_equal(text_at(answer, "functions.0.name"), "c");
	assert_json(answer, "functions.0.self_us_change", "40");
	assert_json(answer, "functions.0.calls_change", "4");
	assert_json(answer, "functions.0.self_bytes_change", "-32");
	assert_json(answer, "functions.0.self_cpu_us_change", "null");
	assert_json(answer, "functions.0.significant", "null");
	assert_json(answer, "functions.=a|total_us_change", "41");
	assert_string_equal(text_at(answer, "functions.=new|status"), "added");
	assert_string_equal(text_at(answer, "functions.=gone|status"), "removed");
	assert_json(answer, "tree.parent", "[-1,0,1,2,0,0]");
	assert_json(answer, "tree.before.total", "[31,30,20,10,0,1]");
	assert_json(answer, "tree.after.total", "[73,71,60,50,2,0]");
	cJSON_Delete(answer);
}

static void by_size_has_the_largest_changes_either_way(void **state)
{
	cJSON *answer = diff_traces("up 1\ndown 90\nsmall 1", "up 20\ndown 1\nsmall 2",
	                            "sort=size&limit=2");

	(void)state;
	assert_string_equal(text_at(answer, "functions.0.name"), "down");
	assert_string_equal(text_at(answer, "functions.1.name"), "up");
	assert_null(at(answer, "functions.2"));
	assert_json(answer, "significant_count", "null");
	cJSON_Delete(answer);
}

static void twice_as_slow_is_all_red(void **state)
{
	cJSON *answer = diff_traces(" 1\na 10\nb 20", " 2\na 20\nb 40", "");
	const cJSON *row = NULL;

	(void)state;
	cJSON_ArrayForEach(row, at(answer, "functions"))
	{
		assert_true(number_at(row, "self_us_change") > 0);
	}
	assert_json(answer, "function_count", "3");
	assert_json(answer, "change", "31");
	cJSON_Delete(answer);
}

static void inverting_turns_only_the_tree(void **state)
{
	cJSON *answer = diff_traces("a;c 1\nb;c 2", "a;c 1\nb;c 9", "invert=1");

	(void)state;
	assert_string_equal(text_at(answer, "functions.0.name"), "c");
	assert_string_equal(text_at(answer, "tree.frames.1.name"), "c");
	assert_json(answer, "tree.after.total", "[10,10,9,1]");
	assert_json(answer, "tree.after.calls", "[2,2,1,1]");
	cJSON_Delete(answer);
}

static void a_shift_in_traffic_is_no_change(void **state)
{
	struct fp_buffer before = {0};
	struct fp_buffer after = {0};

	(void)state;
	for (int i = 0; i < 100; i++) {
		sketch_save(&before, i < 90 ? sketch(FP_KIND_TRACE, "/fast", "boot 5\nlist 1")
		                            : sketch(FP_KIND_TRACE, "/slow", "boot 5\nreport 900"));
		sketch_save(&after, i < 20 ? sketch(FP_KIND_TRACE, "/fast", "boot 5\nlist 1")
		                           : sketch(FP_KIND_TRACE, "/slow", "boot 5\nreport 900"));
	}
	sketch_save(&after, sketch(FP_KIND_TRACE, "/new", "boot 5000"));

	cJSON *answer = diff_of(before, after, "");
	assert_near(number_at(answer, "change"), 0);
	assert_near(number_at(answer, "functions.0.self_us_change"), 0);
	assert_int_equal(count_significant(answer), 0);
	assert_json(answer, "after.requests", "100");
	assert_json(answer, "latency.mean.change_us", "0");
	assert_json(answer, "latency.significant", "false");
	assert_string_equal(text_at(answer, "routes.2.route"), "/new");
	assert_json(answer, "routes.2.before", "0");
	assert_json(answer, "routes.2.weight", "0");
	assert_contains(text_at(answer, "notes.0"), "only after are left out");
	cJSON_Delete(answer);
}

static void sides_that_share_no_route_are_taken_as_they_are(void **state)
{
	cJSON *answer = diff_of(saved(sketch(FP_KIND_TRACE, "/a", "f 1")),
	                        saved(sketch(FP_KIND_TRACE, "/b", "f 4")), "");

	(void)state;
	assert_json(answer, "change", "3");
	assert_contains(text_at(answer, "notes.0"), "share no route");
	cJSON_Delete(answer);
}

static void a_trace_is_not_compared_with_a_sample(void **state)
{
	cJSON *answer = diff_of(saved(sketch(FP_KIND_TRACE, "/", "f 1")),
	                        saved(sketch(FP_KIND_SAMPLE, "/", "f 1")), "");

	(void)state;
	assert_contains(text_at(answer, "error"), "cannot compare a trace with a sample: ");
	cJSON_Delete(answer);
}

#define CLOSURE(line) "{closure:a.php:" #line "}@a.php#" #line

static void a_closure_that_moved_is_the_same_function(void **state)
{
	/* The first moves onto the line that the second had. */
	cJSON *answer = diff_traces(
		"map;" CLOSURE(10) " 5\nmap;" CLOSURE(13) " 70\nsort;" CLOSURE(40) " 9",
		"map;" CLOSURE(13) " 6\nmap;" CLOSURE(16) " 70\neach;" CLOSURE(90) " 9", "");

	(void)state;
	assert_json(answer, "functions.={closure:a.php:13}|self_us_change", "1");
	assert_json(answer, "functions.={closure:a.php:16}|self_us_change", "0");
	assert_null(at(answer, "functions.={closure:a.php:10}"));
	assert_string_equal(text_at(answer, "functions.={closure:a.php:40}|status"), "removed");
	assert_string_equal(text_at(answer, "functions.={closure:a.php:90}|status"), "added");
	cJSON_Delete(answer);
}

static void a_closure_that_stayed_is_not_taken_for_its_neighbour(void **state)
{
	cJSON *answer = diff_traces(
		"map;" CLOSURE(1) " 1\nmap;" CLOSURE(5) " 50\nmap;" CLOSURE(9) " 500",
		"map;" CLOSURE(5) " 50\nmap;" CLOSURE(9) " 500\nmap;" CLOSURE(12) " 2", "");

	(void)state;
	assert_json(answer, "functions.={closure:a.php:5}|self_us_change", "0");
	assert_json(answer, "functions.={closure:a.php:9}|self_us_change", "0");
	cJSON_Delete(answer);
}

static void closures_that_sampling_missed_move_no_other(void **state)
{
	cJSON *answer =
		diff_of(saved(sketch(FP_KIND_SAMPLE, "/",
	                             "map;" CLOSURE(1) " 10000\nmap;" CLOSURE(5) " 1000000")),
	                saved(sketch(FP_KIND_SAMPLE, "/",
	                             "map;" CLOSURE(5) " 3000000\nmap;" CLOSURE(9) " 10000")),
	                "");

	(void)state;
	assert_json(answer, "functions.={closure:a.php:5}|self_before", "1000000");
	assert_json(answer, "functions.={closure:a.php:9}|self_before", "0");
	cJSON_Delete(answer);

	answer = diff_of(saved(sketch(FP_KIND_SAMPLE, "/",
	                              "map;" CLOSURE(2) " 1000000\nmap;" CLOSURE(5) " 10000")),
	                 saved(sketch(FP_KIND_SAMPLE, "/", "map;" CLOSURE(5) " 3000000")), "");
	assert_json(answer, "functions.={closure:a.php:5}|self_before", "1000000");
	cJSON_Delete(answer);
}

static void an_anonymous_class_that_moved_is_the_same_class(void **state)
{
	cJSON *answer = diff_traces(
		"A@anonymous:a.php:3::up@a.php#4 5\nA@anonymous:a.php:3::old@a.php#6 9",
		"A@anonymous:a.php:5::up@a.php#6 7\nA@anonymous:a.php:5::new@a.php#8 9", "");

	(void)state;
	assert_json(answer, "functions.=A@anonymous:a.php:5::up|self_us_change", "2");
	assert_string_equal(text_at(answer, "functions.=A@anonymous:a.php:5::new|status"), "added");
	cJSON_Delete(answer);
}

static void long_jobs_that_arrive_in_stretches_still_have_noise(void **state)
{
	struct fp_buffer files[2] = {0};
	uint64_t seed = 1;

	(void)state;
	for (int job = 0; job < 40; job++) {
		uint64_t stretches = 1 + random_below(&seed, 9);

		for (uint64_t left = stretches; left > 0; left--) {
			struct fp_builder stretch = sketch(FP_KIND_SAMPLE, "Job", "work 10000000");

			stretch.profile.counters[FP_COUNTER_REQUESTS] = left == 1;
			stretch.profile.counter_mask |= FP_BIT(FP_COUNTER_RESPONSE_NS);
			stretch.profile.counters[FP_COUNTER_RESPONSE_NS] =
				left == 1 ? 1e10 * (double)stretches : 0;
			stretch.profile.flags |= left == 1 ? 0 : FP_FLAG_PROGRESS;
			sketch_save(&files[job % 2], stretch);
		}
	}

	cJSON *answer = diff_of(files[0], files[1], "");
	assert_true(fabs(number_at(answer, "change")) > 0.02 * number_at(answer, "after.mean"));
	assert_int_equal(count_significant(answer), 0);
	cJSON_Delete(answer);
}

static void statements_are_compared_per_request(void **state)
{
	struct fp_buffer files[2] = {0};

	(void)state;
	for (int i = 0; i < 6; i++) {
		struct fp_builder builder = sketch(FP_KIND_TRACE, "/", "a 1");

		sketch_query(&builder, "a", "SELECT 1", 2);
		sketch_query(&builder, "a", i < 2 ? "SELECT old" : "SELECT new", i < 2 ? 1 : 20);
		sketch_save(&files[i >= 2], builder);
	}

	cJSON *answer = diff_of(files[0], files[1], "");
	assert_string_equal(text_at(answer, "spans.0.status"), "added");
	assert_json(answer, "spans.0.count_change", "20");
	assert_json(answer, "spans.0.n_plus_one", "true");
	assert_json(answer, "spans.1.count_change", "0");
	assert_string_equal(text_at(answer, "spans.2.status"), "removed");
	cJSON_Delete(answer);
}

static void five_percent_in_2000_sampled_requests_is_found(void **state)
{
	(void)state;
	for (uint64_t seed = 1; seed <= 10; seed++) {
		cJSON *answer = diff_traffic(seed, (struct traffic){"/", 2000, 27000, 100},
		                             (struct traffic){"/", 2000, 27000, 1450},
		                             seed % 2 == 0 ? "" : "hide=f1*");

		assert_string_equal(text_at(answer, "functions.0.name"), "planted");
		assert_json(answer, "functions.0.significant", "true");
		assert_int_equal(count_significant(answer), 1);
		assert_in_range(number_at(answer, "after.samples"), 5000, 7000);
		cJSON_Delete(answer);
	}
}

static void the_same_code_is_never_significant(void **state)
{
	static const int sizes[][2] = {{5, 5}, {100, 10000}, {3000, 30}, {2000, 2000}};
	static const char *const options[] = {"", "hide=f*", "focus=f3"};

	(void)state;
	for (uint64_t seed = 0; seed < 36; seed++) {
		const int *size = sizes[seed % FP_COUNT_OF(sizes)];
		cJSON *answer = diff_traffic(seed * 1000, (struct traffic){"/", size[0], 27000, 0},
		                             (struct traffic){"/", size[1], 27000, 0},
		                             options[seed % FP_COUNT_OF(options)]);

		assert_int_equal(count_significant(answer), 0);
		cJSON_Delete(answer);
	}
}

static void a_hundred_requests_against_ten_thousand_are_no_change(void **state)
{
	struct fp_buffer files[2] = {0};
	struct fp_builder request = sketch(FP_KIND_TRACE, "/", "a 10\na;b 30 4");
	const cJSON *row = NULL;

	(void)state;
	for (int side = 0; side < 2; side++) {
		struct fp_builder merged = {0};

		fp_builder_merge_weighted(&merged, &request.profile, side == 0 ? 100 : 10000);
		sketch_save(&files[side], merged);
	}

	cJSON *answer = diff_of(files[0], files[1], "");
	assert_json(answer, "after.requests", "10000");
	assert_json(answer, "change", "0");
	assert_json(answer, "function_count", "3");
	cJSON_ArrayForEach(row, at(answer, "functions"))
	{
		assert_json(row, "total_us_change", "0");
		assert_json(row, "calls_change", "0");
	}
	cJSON_Delete(answer);
	fp_builder_finish(&request);
}

static void a_sure_but_tiny_change_is_not_significant(void **state)
{
	struct fp_buffer before = {0};
	struct fp_buffer after = {0};

	(void)state;
	for (int i = 0; i < 20; i++) {
		sketch_save(&before, sketch(FP_KIND_TRACE, "/", "big 10000\ntiny 1\nreal 100"));
		sketch_save(&after, sketch(FP_KIND_TRACE, "/", "big 10100\ntiny 5\nreal 200"));
	}

	cJSON *answer = diff_of(before, after, "");
	assert_json(answer, "functions.=real|significant", "true");
	assert_json(answer, "significant_count", "1");
	assert_int_equal(count_significant(answer), 1);
	cJSON_Delete(answer);
}

static void a_sure_regression_goes_before_a_larger_one_that_is_noise(void **state)
{
	struct fp_buffer before = {0};
	struct fp_buffer after = {0};

	(void)state;
	for (int i = 0; i < 20; i++) {
		sketch_save(&before, sketch(FP_KIND_TRACE, "/", "query 100\nreal 100"));
		sketch_save(&after,
		            sketch(FP_KIND_TRACE, "/",
		                   i == 0 ? "query 90000\nreal 200" : "query 100\nreal 200"));
	}

	cJSON *answer = diff_of(before, after, "");
	assert_string_equal(text_at(answer, "functions.0.name"), "real");
	assert_json(answer, "functions.1.self_us_change", "4495");
	assert_json(answer, "functions.1.significant", "false");
	cJSON_Delete(answer);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(names_the_function_that_changed_and_not_its_callers),
		cmocka_unit_test(by_size_has_the_largest_changes_either_way),
		cmocka_unit_test(twice_as_slow_is_all_red),
		cmocka_unit_test(inverting_turns_only_the_tree),
		cmocka_unit_test(a_shift_in_traffic_is_no_change),
		cmocka_unit_test(sides_that_share_no_route_are_taken_as_they_are),
		cmocka_unit_test(a_trace_is_not_compared_with_a_sample),
		cmocka_unit_test(a_closure_that_moved_is_the_same_function),
		cmocka_unit_test(a_closure_that_stayed_is_not_taken_for_its_neighbour),
		cmocka_unit_test(closures_that_sampling_missed_move_no_other),
		cmocka_unit_test(an_anonymous_class_that_moved_is_the_same_class),
		cmocka_unit_test(long_jobs_that_arrive_in_stretches_still_have_noise),
		cmocka_unit_test(a_sure_regression_goes_before_a_larger_one_that_is_noise),
		cmocka_unit_test(statements_are_compared_per_request),
		cmocka_unit_test(five_percent_in_2000_sampled_requests_is_found),
		cmocka_unit_test(the_same_code_is_never_significant),
		cmocka_unit_test(a_hundred_requests_against_ten_thousand_are_no_change),
		cmocka_unit_test(a_sure_but_tiny_change_is_not_significant),
	};

	return cmocka_run_group_tests_name("diff", tests, NULL, NULL);
}
