#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include <cmocka.h>

#include "server/store/store.h"
#include "server/store/write/route_counters.h"

#define START_US (20000 * FP_DAY_US)

static struct fp_route_counters counters;

static int set_up(void **state)
{
	(void)state;
	counters = (struct fp_route_counters){.lock = PTHREAD_MUTEX_INITIALIZER};
	return 0;
}

static int tear_down(void **state)
{
	(void)state;
	fp_route_counters_finish(&counters);
	return 0;
}

static void add(const char *app, const char *route)
{
	struct fp_profile head = {.labels = {{"app", app}, {"route", route}}, .label_count = 2};

	head.counters[FP_COUNTER_REQUESTS] = 1;
	assert_true(fp_route_counters_add(&counters, &head));
}

static void flood(int apps, int routes)
{
	for (int i = 0; i < apps * routes; i++) {
		char app[16];
		char route[16];
		snprintf(app, sizeof(app), "app%d", i / routes);
		snprintf(route, sizeof(route), "/%d", i % routes);
		add(app, route);
	}
}

/* Of one app's route, or of all if `app` is NULL. */
static int requests_of(const char *app, const char *route)
{
	struct fp_route_counter_list list = {0};
	double requests = 0;

	fp_route_counters_read(&counters, &list);
	assert_true(list.count <= FP_MAX_COUNTED_ROUTES + FP_MAX_COUNTED_APPS + 1);
	for (size_t i = 0; i < list.count; i++) {
		const struct fp_route_counter *counter = &list.items[i];
		if (app == NULL ||
		    (strcmp(counter->app, app) == 0 && strcmp(counter->route, route) == 0)) {
			requests += counter->stored.requests;
		}
	}
	fp_array_finish(&list);
	return (int)requests;
}

static void only_what_was_stored_is_shown(void **state)
{
	(void)state;
	add("shop", "/cart");
	assert_int_equal(requests_of(NULL, NULL), 0);
	fp_route_counters_settle(&counters, false, START_US);
	add("shop", "/cart");
	fp_route_counters_settle(&counters, true, START_US);
	assert_int_equal(requests_of("shop", "/cart"), 1);
}

static void a_flood_is_counted_in_bounded_room(void **state)
{
	(void)state;
	flood(FP_MAX_COUNTED_APPS + 50, 40);
	fp_route_counters_settle(&counters, true, START_US);
	assert_int_equal(requests_of(NULL, NULL), (FP_MAX_COUNTED_APPS + 50) * 40);
	assert_int_equal(requests_of("app99", FP_NAME_OTHER), 40);
	assert_int_equal(requests_of(FP_NAME_OTHER, FP_NAME_OTHER), 50 * 40);
}

static void idle_routes_give_way_only_to_others(void **state)
{
	(void)state;
	flood(1, FP_MAX_COUNTED_ROUTES_OF_APP);
	fp_route_counters_settle(&counters, true, START_US);
	add("app0", "/7");
	fp_route_counters_settle(&counters, true, START_US + FP_DAY_US);
	assert_int_equal(requests_of("app0", "/1"), 1);

	for (int i = 0; i < 2; i++) {
		add("app0", "/new");
		add("app0", "/7");
		fp_route_counters_settle(&counters, true, START_US + FP_DAY_US);
	}
	assert_int_equal(requests_of("app0", "/1"), 0);
	assert_int_equal(requests_of("app0", "/7"), 4);
	assert_int_equal(requests_of("app0", FP_NAME_OTHER), 1);
	assert_int_equal(requests_of("app0", "/new"), 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(only_what_was_stored_is_shown, set_up, tear_down),
		cmocka_unit_test_setup_teardown(a_flood_is_counted_in_bounded_room, set_up,
	                                        tear_down),
		cmocka_unit_test_setup_teardown(idle_routes_give_way_only_to_others, set_up,
	                                        tear_down),
	};
	return cmocka_run_group_tests_name("route counters", tests, NULL, NULL);
}
