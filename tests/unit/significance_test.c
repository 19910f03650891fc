/* What a diff leads with: each route's response time, its significance, and its causes. */
#include "server/analysis/diff/causes.h"
#include "server/analysis/diff/route_changes.h"
#include "tests/unit/sketch.h"

#define PERIOD_US 10000

static double uniform(uint64_t *seed)
{
	return ((double)random_below(seed, 1ULL << 40) + 0.5) / 0x1p40;
}

static double normal(uint64_t *seed)
{
	double radius = sqrt(-2 * log(uniform(seed)));

	return radius * cos(2 * M_PI * uniform(seed));
}

struct step {
	const char *stack;
	double us;
};

/* A request that takes these steps, as a sampler sees it. Its time is exact. */
static struct fp_builder sampled(uint64_t *seed, const char *route, const struct step *steps)
{
	struct fp_builder request = sketch(FP_KIND_SAMPLE, route, "");
	double tick_us = PERIOD_US * uniform(seed);
	double now_us = 0;

	for (const struct step *step = steps; step->stack != NULL; step++) {
		now_us += step->us;
		while (tick_us < now_us) {
			uint32_t node = sketch_node(&request, step->stack);

			request.profile.self[FP_METRIC_WALL_NS][node] += PERIOD_US * 1000;
			request.profile.self[FP_METRIC_SAMPLES][node]++;
			tick_us += PERIOD_US;
		}
	}
	request.profile.counters[FP_COUNTER_WALL_NS] = round(now_us * 1000);
	return request;
}

#define SAMPLED(seed, route, ...) sampled(seed, route, (const struct step[]){__VA_ARGS__, {0}})

static int shorter_first(const void *left, const void *right)
{
	return (*(const double *)left > *(const double *)right) -
	       (*(const double *)left < *(const double *)right);
}

static void a_slow_tail_hides_neither_the_sign_nor_the_median(void **state)
{
	struct fp_buffer files[2] = {0};
	double ledger[2][600];
	double sums[2] = {0};
	uint64_t seed = 1;

	(void)state;
	for (int side = 0; side < 2; side++) {
		for (int i = 0; i < 600; i++) {
			double us = side == 1 ? 34000 : i % 50 == 0 ? 785000 : 10000;

			sums[side] += ledger[side][i] = round(us + 300 * normal(&seed));
			sketch_save(&files[side], SAMPLED(&seed, "/", {"work", ledger[side][i]}));
		}
		qsort(ledger[side], 600, sizeof(double), shorter_first);
	}

	cJSON *answer = diff_of(files[0], files[1], "");
	assert_near(number_at(answer, "change"), (sums[1] - sums[0]) / 600);
	assert_in_range(number_at(answer, "change"), 8400, 8600);
	assert_json(answer, "significant", "false");
	assert_near(number_at(answer, "routes.0.p50.before_us"), ledger[0][299]);
	assert_near(number_at(answer, "routes.0.p95.after_us"), ledger[1][569]);
	assert_json(answer, "routes.0.p50.significant", "true");
	assert_json(answer, "routes.0.significant", "true");
	cJSON_Delete(answer);
}

static void a_sleep_on_one_route_of_a_fleet_names_the_route_and_the_caller(void **state)
{
	static const char *const others[] = {"/", "/search", "/item"};
	struct fp_buffer files[2] = {0};
	uint64_t seed = 2;

	(void)state;
	for (int side = 0; side < 2; side++) {
		for (int i = 0; i < 400; i++) {
			sketch_save(&files[side],
			            SAMPLED(&seed, "/cart",
			                    {"cart;render", 10200 + 300 * normal(&seed)},
			                    {"cart;Tax::rate@Tax.php#7;php::usleep", side * 2100}));
		}
		for (int i = 0; i < 1500; i++) {
			sketch_save(&files[side], SAMPLED(&seed, others[i % 3],
			                                  {"page", 2e5 * exp(normal(&seed) / 2)}));
		}
	}

	cJSON *answer = diff_of(files[0], files[1], "");
	assert_json(answer, "significant", "false");
	assert_string_equal(text_at(answer, "routes.0.route"), "/cart");
	assert_in_range(number_at(answer, "routes.0.mean.change_us"), 2030, 2170);
	assert_json(answer, "routes.0.mean.significant", "true");
	assert_json(answer, "routes.0.p95.significant", "true");
	assert_string_equal(text_at(answer, "routes.0.causes.0.name"), "Tax::rate");
	assert_string_equal(text_at(answer, "routes.0.causes.0.through"), "usleep");
	assert_json(answer, "routes.0.causes.0.significant", "true");
	assert_null(at(answer, "routes.0.causes.1"));
	assert_json(answer, "routes.1.significant", "false");
	assert_json(answer, "routes.1.causes", "[]");
	cJSON_Delete(answer);
}

#define DRIVER "Repo::find@Repo.php;Conn::run@vendor/a/b/Conn.php;php::PDO::query"

static cJSON *diff_queries(double tax_us, double list_us)
{
	struct fp_buffer files[2] = {0};
	uint64_t seed = 3;

	for (int i = 0; i < 2000; i++) {
		struct fp_builder request =
			SAMPLED(&seed, "/", {"page;list;" DRIVER, i % 2 == 0 ? 8000 : list_us},
		                {"page;Tax::rate", 300},
		                {"page;Tax::rate;" DRIVER, i % 2 == 0 ? 1000 : tax_us});
		struct fp_span span = {.text = "SELECT rate",
		                       .node = sketch_node(&request, "page;Tax::rate;" DRIVER),
		                       .count = 1,
		                       .wall_ns = 1000 * (i % 2 == 0 ? 1000 : tax_us)};

		fp_builder_span(&request, &span);
		sketch_query(&request, "page;list;" DRIVER, "SELECT items", 1);
		sketch_save(&files[i % 2], request);
	}
	return diff_of(files[0], files[1], "");
}

static void a_query_added_through_a_helper_names_the_helpers_caller(void **state)
{
	cJSON *answer = diff_queries(5000, 8000);

	(void)state;
	assert_string_equal(text_at(answer, "causes.0.name"), "Tax::rate");
	assert_string_equal(text_at(answer, "functions.0.name"), "PDO::query");
	assert_string_equal(text_at(answer, "functions.0.caller"), "Tax::rate");
	assert_string_equal(text_at(answer, "functions.1.name"), "Tax::rate");
	assert_json(answer, "functions.1.is_cause", "true");
	assert_json(answer, "spans.0.significant", "true");
	assert_json(answer, "spans.1.significant", "false");
	cJSON_Delete(answer);
}

static void a_helper_that_slowed_for_all_its_callers_is_named_itself(void **state)
{
	cJSON *answer = diff_queries(1500, 12000);

	(void)state;
	assert_string_equal(text_at(answer, "causes.0.name"), "Repo::find");
	assert_string_equal(text_at(answer, "causes.0.through"), "PDO::query");
	cJSON_Delete(answer);
}

static void requests_with_no_sample_compare_by_their_times(void **state)
{
	struct fp_builder requests[] = {sketch(FP_KIND_SAMPLE, "/", ""),
	                                sketch(FP_KIND_SAMPLE, "/", "")};

	(void)state;
	requests[0].profile.counters[FP_COUNTER_WALL_NS] = 2.5e6;
	requests[1].profile.counters[FP_COUNTER_WALL_NS] = 4e6;

	cJSON *answer = diff_of(saved(requests[0]), saved(requests[1]), "");
	assert_json(answer, "before.mean", "2500");
	assert_json(answer, "change", "1500");
	assert_json(answer, "significant", "null");
	assert_contains(text_at(answer, "notes.0"), "Before: No sample was taken in 2.50 ms");
	cJSON_Delete(answer);
}

/* Response times of five shapes, in nanoseconds. */
static double draw(uint64_t *seed, uint64_t shape)
{
	switch (shape % 5) {
	case 0:
		return 1e7 * (1 + normal(seed) / 5);
	case 1:
		return 1e7 * exp(normal(seed));
	case 2: /* a cache that misses, right at the 95th percentile */
		return (uniform(seed) < 0.05 ? 5e8 : 1e7) * (1 + uniform(seed) / 10);
	case 3: /* a tail with no variance */
		return 1e7 / pow(uniform(seed), 0.7);
	default: /* two values, and nothing between */
		return uniform(seed) < 0.5 ? 1e7 : 3e7;
	}
}

/* With a `weight` over 1, the requests are a sample in which each stands for that many. */
static void add_times(struct fp_timings *timings, uint64_t *seed, int route, uint64_t shape,
                      int requests, double weight, double factor)
{
	const char name[] = {(char)('a' + route), '\0'};
	struct fp_timing *timing = fp_timings_route(timings, name);

	for (int i = 0; i < requests; i++) {
		double ns = factor * draw(seed, shape);

		timing->sum_ns += weight * ns;
		timing->squares += weight * ns * ns;
		fp_array_add(&timing->bins, (struct fp_timing_bin){ns, weight});
	}
	timing->requests = weight * requests;
	timing->effective_requests = requests;
}

/* Whether anything is significant between two fleets. The later one is slower by `factor`. */
static bool raises_alarm(uint64_t seed, const int sizes[2], int routes, double weight,
                         double factor)
{
	struct fp_timings sides[2] = {0};
	struct fp_route_changes changes;
	uint64_t shape = random_below(&seed, 5);

	for (int side = 0; side < 2; side++) {
		for (int route = 0; route < routes; route++) {
			add_times(&sides[side], &seed, route, shape + route, sizes[side], weight,
			          side == 1 ? factor : 1);
		}
		fp_timings_rank(&sides[side]);
	}
	assert_true(fp_route_changes_init(&changes, &sides[0], &sides[1], &(struct fp_error){0}));

	bool raised = fp_route_change_proof(&changes.all) != NULL ||
	              fp_route_change_proof(&changes.routes.items[0]) != NULL;
	assert_int_not_equal(changes.all.mean.significance, FP_NOT_JUDGED);
	assert_int_equal(changes.all.is_estimate, weight > 1);
	fp_route_changes_finish(&changes);
	fp_timings_finish(&sides[0]);
	fp_timings_finish(&sides[1]);
	return raised;
}

static void unchanged_routes_raise_an_alarm_at_most_once_in_a_thousand(void **state)
{
	static const int sizes[][2] = {{5, 5}, {6, 200}, {300, 20}, {30, 30}, {120, 120}};
	int alarms = 0;

	(void)state;
	for (uint64_t trial = 0; trial < 10000; trial++) {
		alarms += raises_alarm(trial << 32, sizes[trial % 5], trial % 3 == 0 ? 4 : 1,
		                       trial % 2 == 0 ? 1 : 100, 1);
	}
	print_message("%d false alarms in 10,000\n", alarms);
	assert_in_range(alarms, 0, 10);
}

static void routes_that_are_a_fifth_slower_are_found(void **state)
{
	(void)state;
	for (uint64_t trial = 0; trial < 50; trial++) {
		assert_true(raises_alarm(trial << 32, (int[]){300, 300}, 5, 1, 1.2));
	}
}

struct traffic {
	uint64_t seed;
	int requests;
	double weight;
};

/* With a `weight` over 1, each route's tree is an estimate, as the store would make it. */
static bool feed(void *context, struct fp_merge_set *merge_set, struct fp_error *error)
{
	struct traffic *traffic = context;
	uint64_t *seed = &traffic->seed;
	struct fp_builder routes[2] = {0};

	for (int i = 0; i < traffic->requests; i++) {
		struct fp_builder request =
			SAMPLED(seed, i % 3 == 0 ? "/a" : "/b", {"a", draw(seed, 0) / 1000},
		                {"a;php::query", draw(seed, 2) / 1000}, {"b", 1000},
		                {"b;php::query", draw(seed, 1) / 1000}, {"c;php::sort", 200});

		fp_builder_merge_weighted(&routes[i % 3 == 0], &request.profile, traffic->weight);
		fp_builder_finish(&request);
	}
	for (struct fp_builder *route = routes; route < routes + 2; route++) {
		if (traffic->weight > 1) {
			route->profile.effective_requests =
				fp_profile_requests(&route->profile) / traffic->weight;
		}
		assert_true(fp_check(error, fp_merge_set_take(merge_set, route), "feed"));
		fp_builder_finish(route);
	}
	return true;
}

static void unchanged_functions_are_hardly_ever_significant(void **state)
{
	static const int sizes[][2] = {{6, 6}, {9, 90}, {60, 12}, {40, 40}};
	int alarms = 0;

	(void)state;
	for (uint64_t trial = 0; trial < 3000; trial++) {
		struct traffic sides[] = {
			{trial << 33, sizes[trial % 4][0], trial % 3 == 0 ? 1 : 200},
			{(2 * trial + 1) << 32, sizes[trial % 4][1], trial % 3 == 2 ? 50 : 1}};
		struct fp_error error = {0};
		cJSON *answer =
			received(fp_pipeline_diff(&(struct fp_pipeline){0},
		                                  &(struct fp_source){feed, &sides[0]},
		                                  &(struct fp_source){feed, &sides[1]}, &error),
		                 &error);

		assert_true(cJSON_IsNumber(at(answer, "significant_count")));
		alarms += number_at(answer, "significant_count") > 0 ||
		          cJSON_IsTrue(at(answer, "causes.0.significant"));
		cJSON_Delete(answer);
	}
	print_message("%d false alarms in 3,000\n", alarms);
	assert_in_range(alarms, 0, 3);
}

static void hosts_with_sampling_off_count_in_times_but_in_no_tree(void **state)
{
	struct fp_buffer files[2] = {0};

	(void)state;
	for (int i = 0; i < 40; i++) {
		bool is_off = i % 4 == 1;
		struct fp_builder request = sketch(FP_KIND_SAMPLE, "/", is_off ? "" : "work 20000");

		request.profile.flags |= is_off ? FP_FLAG_UNSAMPLED : 0;
		request.profile.counters[FP_COUNTER_WALL_NS] = is_off ? 3e7 : 2e7;
		sketch_save(&files[i % 2], request);
	}

	cJSON *answer = diff_of(files[0], files[1], "");
	assert_json(answer, "change", "5000");
	assert_json(answer, "functions.=work|self_after", "20000");
	assert_contains(text_at(answer, "notes.0"), "sampling off are left out: 10.");
	cJSON_Delete(answer);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_slow_tail_hides_neither_the_sign_nor_the_median),
		cmocka_unit_test(a_sleep_on_one_route_of_a_fleet_names_the_route_and_the_caller),
		cmocka_unit_test(a_query_added_through_a_helper_names_the_helpers_caller),
		cmocka_unit_test(a_helper_that_slowed_for_all_its_callers_is_named_itself),
		cmocka_unit_test(requests_with_no_sample_compare_by_their_times),
		cmocka_unit_test(unchanged_routes_raise_an_alarm_at_most_once_in_a_thousand),
		cmocka_unit_test(hosts_with_sampling_off_count_in_times_but_in_no_tree),
		cmocka_unit_test(routes_that_are_a_fifth_slower_are_found),
		cmocka_unit_test(unchanged_functions_are_hardly_ever_significant),
	};

	return cmocka_run_group_tests_name("significance", tests, NULL, NULL);
}
