/* What both back ends must do. tests/e2e/clickhouse.test.js runs it again on ClickHouse. */
#include <math.h>
#include <unistd.h>

#include "tests/unit/store_rig.h"

static const char *const routes[] = {"/", "/cart", "/it's \"odd\"\\"};
static const char *const hosts[] = {"a", "b"};
static const char *const releases[] = {"v1", "v2"};

static uint32_t roll(uint32_t sides)
{
	static uint64_t seed = 1;
	seed = seed * 6364136223846793005U + 1442695040888963407U;
	return (uint32_t)(seed >> 33) % sides;
}

/* Asks about a random range and filter, and compares with what was sent. */
static void check_a_selection(struct rig *rig, const struct request *sent, size_t count,
                              int64_t start)
{
	static const char *const filters[] = {"", "route=/cart", "host=a release=v2", "route!=/",
	                                      "route=*odd*"};
	uint32_t filter = roll(FP_COUNT_OF(filters));
	int64_t from =
		start + roll(2) * (int64_t)roll((uint32_t)((rig->now - start) / FP_MINUTE_US) + 1) *
				FP_MINUTE_US;
	int64_t to = from + (1 + roll(roll(2) ? 200 : 5000)) * FP_MINUTE_US;
	const struct fp_selection *selection =
		where(rig, "%s from=%" PRId64 " to=%" PRId64, filters[filter], from / FP_SECOND_US,
	              to / FP_SECOND_US);
	struct total expected = {0};
	struct fp_groups series;

	for (const struct request *request = sent; request < sent + count; request++) {
		const bool matches[] = {true, request->route == routes[1],
		                        request->host == hosts[0] &&
		                                request->release == releases[1],
		                        request->route != routes[0], request->route == routes[2]};
		if (matches[filter] && request->at >= from && request->at < to) {
			expected.requests++;
			expected.wall_ns += (uint64_t)(request->ms * 1e6);
		}
	}
	struct total total = merged(rig, selection, filter != 2 && roll(2));
	assert_int_equal(total.requests, expected.requests);
	assert_int_equal(total.wall_ns, expected.wall_ns);
	assert_int_equal(total.notes.empty, expected.requests == 0);
	assert_false(total.notes.from_kept);
	must(fp_query_series(rig->reader, selection, 1 + roll(100), &series, &error));
	assert_int_equal(sum_groups(&series), expected.requests);
}

static void counts_are_exact_at_every_step(void **state)
{
	static const int64_t leaps_s[] = {1, 10, 70, 700, 4000, 30000};
	struct rig *rig = *state;
	bool shared = rig->reader->shared;
	int64_t start = rig->now;
	struct request sent[1000];
	size_t count = 0;

	for (int step = 0; step < (shared ? 20 : 120); step++) {
		for (uint32_t i = roll(8); i > 0; i--) {
			bool late = roll(5) == 0;
			sent[count] = (struct request){
				.at = rig->now -
			              late *
			                      (int64_t)roll((uint32_t)((rig->now - start) /
			                                               FP_SECOND_US) +
			                                    1) *
			                      FP_SECOND_US,
				.route = routes[roll(3)],
				.host = hosts[roll(2)],
				.release = releases[roll(2)],
				.ms = 4 * (1 + roll(50)),
				.paths = 4,
				.first = roll(20),
			};
			add(rig, sent[count++]);
		}
		deliver(rig);
		check_a_selection(rig, sent, count, start);
		if (!shared && roll(6) == 0) {
			rig_close(rig);
			rig_open(rig);
		} else {
			pass(rig, leaps_s[roll(FP_COUNT_OF(leaps_s))] * FP_SECOND_US);
		}
		assert_int_equal(counted(rig, where(rig, "from=0")), count);
	}
	pass(rig, FP_DAY_US);
	pass(rig, FP_HOUR_US);
	struct fp_store_size size = size_of(rig);
	for (enum fp_tier tier = 0; tier < FP_TIER_COUNT; tier++) {
		assert_int_equal(size.tier_bytes[tier] > 0, tier != FP_TIER_FRESH);
	}
	for (int i = 0; i < 10; i++) {
		check_a_selection(rig, sent, count, start);
	}
}

static void a_repeated_delivery_counts_once(void **state)
{
	struct rig *rig = *state;
	struct fp_delivery delivery = {.origin = 9, .sequence = 5};

	add(rig, (struct request){.route = "/", .ms = 5});
	delivery.batches = wrap(rig, false);
	struct fp_delivery twin = delivery;
	must(fp_writer_commit(&rig->writer, (struct fp_delivery *[]){&delivery, &twin}, 2, rig->now,
	                      &error) == 2);
	assert_false(delivery.repeated);
	assert_true(twin.repeated);
	pass(rig, FP_HOUR_US);
	rig_close(rig);
	rig_open(rig);
	assert_true(commit(rig, &rig->writer, delivery).repeated);
	assert_int_equal(counted(rig, where(rig, "from=0")), 1);
	assert_int_equal(listed(rig, where(rig, "from=0")), 1);
}

static void imports_are_kept_and_count_once(void **state)
{
	struct rig *rig = *state;
	struct fp_buffer ids = {0};
	uint64_t live = add(rig, (struct request){.route = "/", .ms = 5});

	deliver(rig);
	for (uint64_t origin = 1; origin <= 3; origin++) {
		add(rig, (struct request){.route = "/", .ms = 5, .id = live});
		add(rig, (struct request){.route = "/", .ms = 7, .id = 100});
		add(rig, (struct request){.route = "/", .ms = 7, .id = 100});
		add(rig, (struct request){.route = "/", .ms = 900, .id = 101, .merged = 30});
		commit(rig, &rig->writer,
		       (struct fp_delivery){FP_MIN(origin, 2), 1, wrap(rig, true), .ids = &ids});
		assert_int_equal(counted(rig, where(rig, "from=0")), 2);
		assert_int_equal(merged(rig, where(rig, "from=0 min_ms=1"), false).requests, 2);
		pass(rig, FP_HOUR_US * (origin == 2));
	}
	assert_int_equal(ids.size, 12 * FP_ID_BYTES);
	assert_int_equal(merged(rig, by_id(rig, 101), false).requests, 30);
	assert_int_equal(listed(rig, where(rig, "from=0")), 3);
	fp_buffer_finish(&ids);
}

static void an_import_through_one_relay_twice_counts_once(void **state)
{
	struct rig *rig = *state;

	add(rig, (struct request){.route = "/", .ms = 5});
	struct fp_bytes file = wrap(rig, true);
	commit(rig, &rig->writer, (struct fp_delivery){9, 1, .batches = file});
	commit(rig, &rig->writer, (struct fp_delivery){9, 2, .batches = file});
	assert_int_equal(counted(rig, where(rig, "from=0")), 1);
}

static void a_bad_record_harms_no_other(void **state)
{
	struct rig *rig = *state;

	add(rig, (struct request){.ms = 1});
	size_t second = rig->records.size;
	add(rig, (struct request){.ms = 2});
	memset(rig->records.data + rig->records.size - 8, 0xff, 8);
	assert_true(rig->records.size > second + 8);
	add(rig, (struct request){.ms = 4});
	assert_int_equal(deliver(rig).rejected, 1);
	assert_int_equal(merged(rig, where(rig, "from=0"), false).wall_ns, 5000000);
	pass(rig, FP_HOUR_US);
	assert_int_equal(merged(rig, where(rig, "from=0"), false).wall_ns, 5000000);
}

static void traces_are_counted_but_distort_nothing(void **state)
{
	struct rig *rig = *state;
	struct fp_groups groups;

	for (int ms = 1; ms <= 1000; ms++) {
		add(rig, (struct request){.route = "/both", .ms = ms});
	}
	for (int i = 0; i < 100; i++) {
		add(rig, (struct request){.route = i > 0 ? "/both" : "/traced",
		                          .kind = FP_KIND_TRACE,
		                          .ms = 9000});
	}
	deliver(rig);
	pass(rig, 20 * FP_MINUTE_US);
	must(fp_query_groups(rig->reader, where(rig, "app=shop"), "route", &groups, &error));
	assert_int_equal(groups.count, 2);
	assert_int_equal(groups.groups[0].summary.sums.requests, 1099);
	assert_int_equal(groups.groups[0].traces, 99);
	for (int percent = 1; percent <= 100; percent++) {
		double ms =
			fp_summary_percentile_ns(&groups.groups[0].summary, percent / 100.0) / 1e6;
		assert_true(fabs(ms / (10 * percent) - 1) < 0.03);
	}
	assert_int_equal(fp_summary_percentile_ns(&groups.groups[1].summary, 0.5), 9000000000);
	fp_groups_finish(&groups);

	assert_int_equal(merged(rig, where(rig, "app=shop"), false).requests, 1000);
	assert_int_equal(merged(rig, where(rig, "kind=trace"), false).requests, 100);
	struct fp_notes notes = merged(rig, where(rig, "route=/traced"), false).notes;
	assert_true(notes.kind_chosen && notes.kind == FP_KIND_TRACE);
}

static void a_busy_route_keeps_the_slowest_and_the_failed(void **state)
{
	struct rig *rig = *state;
	uint64_t ordinary = 0;

	for (int i = 0; i < 3000; i++) {
		ordinary = add(rig, (struct request){.route = "/", .ms = 10 + roll(10)});
	}
	add(rig, (struct request){.route = "/", .ms = 500, .tenant = "acme", .host = "b"});
	add(rig, (struct request){.route = "/", .ms = 1, .status = 503});
	add(rig,
	    (struct request){
		    .route = "/", .ms = 2, .kind = FP_KIND_TRACE, .trace_request = UINT64_MAX});
	deliver(rig);
	pass(rig, 20 * FP_MINUTE_US);
	assert_int_equal(counted(rig, where(rig, "route=/")), 3003);
	assert_in_range(listed(rig, where(rig, "route=/")), 10, 400);

	const char *const of_one[] = {"status=5xx",        "failed=1",  "min_ms=100",
	                              "tenant=acme",       "tenant=a*", "route=/ host=b",
	                              "host=b status=200", "max_ms=1"};
	for (size_t i = 0; i < FP_COUNT_OF(of_one); i++) {
		struct total total = merged(rig, where(rig, "%s", of_one[i]), false);
		assert_int_equal(total.requests, 1);
		assert_false(total.notes.estimated);
	}
	assert_int_equal(listed(rig, where(rig, "order=ffffffffffffffff")), 1);
	struct total none = {0};
	assert_false(fp_query_profiles(rig->reader, by_id(rig, ordinary), false, add_to_total,
	                               &none, &none.notes, &error));
	assert_int_equal(error.fault, FP_FAULT_NOT_FOUND);
}

static void lists_are_sorted_and_paged(void **state)
{
	struct rig *rig = *state;

	for (int i = 0; i < 600; i++) {
		add(rig, (struct request){.at = rig->now - i * FP_MINUTE_US,
		                          .route = "/",
		                          .ms = 1 + i * 7 % 600});
	}
	deliver(rig);
	for (int narrow = 0; narrow < 2; narrow++) {
		const struct fp_selection *all = where(rig, "from=0 %s", narrow ? "route=/" : "");
		struct list slowest =
			page_of(rig, all,
		                (struct fp_page){.sort = FP_SORT_WALL, .offset = 290, .limit = 20});
		struct list newest =
			page_of(rig, all, (struct fp_page){.offset = 590, .limit = 10});
		assert_true(slowest.count == 20 && slowest.more && newest.count == 10 &&
		            !newest.more);
		for (int i = 0; i < 10; i++) {
			assert_int_equal(slowest.ms[i], 310 - i);
			assert_int_equal(newest.ms[i], 1 + (590 + i) * 7 % 600);
		}
	}
}

static void a_long_script_adds_up(void **state)
{
	struct rig *rig = *state;
	int64_t start = rig->now;

	for (int part = 0; part < 3; part++) {
		rig->now += 40 * FP_MINUTE_US;
		add(rig, (struct request){.id = 7,
		                          .at = rig->now - 10 * FP_SECOND_US,
		                          .ms = 1e4,
		                          .flags = FP_FLAG_PROGRESS});
		deliver(rig);
	}
	assert_int_equal(counted(rig, where(rig, "from=0")), 0);
	assert_int_equal(merged(rig, by_id(rig, 7), false).wall_ns, 30000000000);
	add(rig, (struct request){.id = 7, .at = start, .ms = 1000, .total_ms = 7.2e6});
	deliver(rig);
	pass(rig, FP_MINUTE_US);
	assert_int_equal(counted(rig, where(rig, "from=-10m")), 1);
	assert_int_equal(listed(rig, where(rig, "from=0")), 1);
	assert_int_equal(merged(rig, by_id(rig, 7), false).wall_ns, 31000000000);
	assert_int_equal(merged(rig, where(rig, "from=0"), false).wall_ns, 31000000000);

	add(rig, (struct request){.id = 8, .ms = 1e4, .flags = FP_FLAG_PROGRESS});
	add(rig, (struct request){.id = 8, .ms = 5, .kind = FP_KIND_TRACE});
	deliver(rig);
	assert_int_equal(merged(rig, by_id(rig, 8), false).notes.kind, FP_KIND_TRACE);
}

static void routes_past_the_cap_become_other(void **state)
{
	struct rig *rig = *state;
	struct fp_groups groups;

	for (int minute = 0; minute < 2; minute++) {
		for (int i = 0; i < FP_MAX_ROUTES_IN_WINDOW + 100; i++) {
			char route[32];
			(void)snprintf(route, sizeof(route), "/%d/%d", minute, i);
			add(rig,
			    (struct request){.route = i % 100 == 0 ? "/busy" : route, .ms = 1});
		}
		deliver(rig);
		pass(rig, FP_MINUTE_US);
	}
	pass(rig, 20 * FP_MINUTE_US);
	must(fp_query_groups(rig->reader, where(rig, "app=shop"), "route", &groups, &error));
	assert_int_equal(groups.count, FP_MAX_ROUTES_IN_WINDOW + 1);
	assert_string_equal(groups.groups[0].name, FP_NAME_OTHER);
	assert_string_equal(groups.groups[1].name, "/busy");
	assert_true(groups.notes.has_other);
	assert_int_equal(sum_groups(&groups), 2 * (FP_MAX_ROUTES_IN_WINDOW + 100));
	assert_int_equal(merged(rig, where(rig, "app=shop"), true).visits,
	                 FP_MAX_ROUTES_IN_WINDOW + 1);
}

/* Among them are two real releases, with few requests. Returns how many requests there are. */
static uint64_t flood(struct rig *rig, bool of_apps)
{
	const int count = FP_MAX_RELEASES_IN_WINDOW + 100;

	for (int i = 0; i < count; i++) {
		char id[16];
		(void)snprintf(id, sizeof(id), "%d", i);
		add(rig, (struct request){.app = of_apps ? id : "mistaken",
		                          .release = of_apps ? "v0" : id,
		                          .route = "/",
		                          .ms = 1});
		if (i % FP_MAX_RELEASES_AT_ONCE == 0) {
			deliver(rig);
			pass(rig, 5 * FP_SECOND_US); /* a shared store aggregates no more often */
		}
	}
	for (int i = 0; i < 6; i++) {
		add(rig, (struct request){.release = i % 2 ? "v1" : "v2", .route = "/", .ms = 1});
	}
	add(rig, (struct request){.app = "rare", .release = "v1", .route = "/", .ms = 1});
	deliver(rig);
	pass(rig, 2 * FP_MINUTE_US);
	return count + 7;
}

static void releases_past_the_cap_become_other(void **state)
{
	struct rig *rig = *state;
	uint64_t requests = flood(rig, false);

	assert_int_equal(counted(rig, where(rig, "from=0")), requests);
	assert_int_equal(counted(rig, where(rig, "app=mistaken release={other} route=/")), 103);
	assert_true(merged(rig, where(rig, "app=mistaken release=7"), false).notes.has_other);
	struct total rare = merged(rig, where(rig, "app=rare release=v1"), false);
	assert_int_equal(rare.requests, 1);
	assert_false(rare.notes.has_other);
}

static void a_burst_of_releases_is_aggregated_as_it_comes(void **state)
{
	struct rig *rig = *state;

	for (int i = 0; i < FP_MAX_RELEASES_AT_ONCE + 10; i++) {
		char id[16];
		(void)snprintf(id, sizeof(id), "%d", i);
		add(rig, (struct request){.release = id, .route = "/", .ms = 1});
	}
	add(rig, (struct request){.app = "rare", .release = "v1", .route = "/", .ms = 1});
	deliver(rig);
	pass(rig, 5 * FP_SECOND_US);
	assert_int_equal(counted(rig, where(rig, "release={other}")), 10);
	assert_int_equal(counted(rig, where(rig, "release={other} route=/")), 10);
	assert_int_equal(counted(rig, where(rig, "release=v1")), 1);
}

static void apps_past_the_cap_become_other(void **state)
{
	struct rig *rig = *state;
	uint64_t requests = flood(rig, true);

	assert_int_equal(counted(rig, where(rig, "from=0")), requests);
	assert_int_equal(counted(rig, where(rig, "app={other}")), 103);
	assert_int_equal(counted(rig, where(rig, "app=shop release=v2")), 3);
}

static void the_last_minutes_are_exact_to_the_second(void **state)
{
	struct rig *rig = *state;

	rig->now = fp_now_unix_us();
	for (int ago_s = 0; ago_s < 100; ago_s++) {
		add(rig, (struct request){.at = rig->now - ago_s * FP_SECOND_US,
		                          .route = "/",
		                          .host = "a",
		                          .ms = 1});
	}
	deliver(rig);
	pass(rig, 0);
	struct total total = merged(rig, where(rig, "from=-30s to=-10s route=/ host=a"), false);
	assert_int_equal(total.requests, 20);
	assert_false(total.notes.from_kept);
}

static void wrong_clocks_hide_nothing(void **state)
{
	struct rig *rig = *state;

	add(rig, (struct request){.at = rig->now + 400 * FP_DAY_US, .ms = 1});
	add(rig, (struct request){.at = 5, .ms = 1});
	deliver(rig);
	assert_int_equal(rig->writer.intake.wrong_clock, 2);
	pass(rig, FP_MINUTE_US);
	assert_int_equal(counted(rig, where(rig, "from=-10m to=-1s")), 2);
	assert_int_equal(listed(rig, where(rig, "from=-10m to=-1s")), 2);

	/* The collector's own clock is set back by a day, and then forward again. */
	pass(rig, -FP_DAY_US);
	add(rig, (struct request){.ms = 1});
	deliver(rig);
	pass(rig, FP_HOUR_US);
	assert_int_equal(size_of(rig).tier_bytes[FP_TIER_FRESH], 0);
	pass(rig, FP_DAY_US);
	assert_int_equal(counted(rig, where(rig, "from=0")), 3);
}

static void traces_share_their_shape(void **state)
{
	struct rig *rig = *state;
	uint64_t bytes[2];
	uint64_t last = 0;

	for (size_t round = 0; round < 2; round++) {
		for (size_t i = 0; i < 1 + 9 * round; i++) {
			last = add(rig, (struct request){
						.kind = FP_KIND_TRACE, .ms = 5000, .paths = 5000});
		}
		deliver(rig);
		rig_close(rig);
		rig_open(rig);
		bytes[round] = size_of(rig).usage.request_bytes;
	}
	assert_true(bytes[1] < 3 * bytes[0]);
	struct total total = merged(rig, by_id(rig, last), false);
	assert_true(total.nodes == 5001 && total.wall_ns == 5000000000);
}

static bool note_state(void *text, const struct fp_state *state)
{
	fp_write_format(text, "%s=%.*s ", state->key, (int)state->value.size, state->value.data);
	return true;
}

static void the_last_write_of_a_state_wins(void **state)
{
	struct rig *rig = *state;
	struct fp_buffer text = {0};
	const struct fp_bytes one = {(const uint8_t *)"1", 1};
	const struct fp_bytes two = {(const uint8_t *)"2", 1};
	const struct fp_state states[] = {
		{"a/x", one, 0}, {"a/y", one, 0}, {"a/é", one, INT32_MAX * 2L},
		{"a0", one, 0},  {"a/x", two, 0}, {"a/y", two, 1},
	};

	commit(rig, &rig->writer, (struct fp_delivery){.states = states, .state_count = 4});
	commit(rig, &rig->writer, (struct fp_delivery){.states = states + 4, .state_count = 2});
	must(fp_store_states(rig->reader, "a/", note_state, &text, &error));
	assert_string_equal(fp_buffer_string(&text), "a/x=2 a/é=1 ");
	fp_buffer_finish(&text);
}

/* ClickHouse deletes in the background. */
static void wait_for_list(struct rig *rig, size_t count)
{
	for (int tries = 0; tries < 600 && listed(rig, where(rig, "from=0")) != count; tries++) {
		usleep(100000);
	}
	assert_int_equal(listed(rig, where(rig, "from=0")), count);
}

static void retain_spares_pins_and_asked_for_traces(void **state)
{
	struct rig *rig = *state;

	rig->now = fp_now_unix_us();
	rig->writer.retention.retain_us = FP_DAY_US;
	add(rig, (struct request){.ms = 1, .kind = FP_KIND_TRACE, .paths = 2000});
	add(rig, (struct request){.ms = 1, .kind = FP_KIND_TRACE, .flags = FP_FLAG_ASKED_FOR});
	uint64_t pinned =
		add(rig, (struct request){.ms = 2000, .kind = FP_KIND_TRACE, .paths = 2000});
	deliver(rig);
	set_pin(rig, pinned, true);
	/* This is never listed. Replicas of ClickHouse 18 don't delete from their newest insert. */
	add(rig, (struct request){.ms = 1, .flags = FP_FLAG_PROGRESS});
	deliver(rig);
	pass(rig, 12 * FP_HOUR_US);
	pass(rig, FP_HOUR_US);
	assert_int_equal(counted(rig, where(rig, "from=0")), 3);
	assert_int_equal(page_of(rig, where(rig, "pinned=1"), (struct fp_page){.limit = 9}).pinned,
	                 1);
	pass(rig, FP_DAY_US);
	assert_int_equal(counted(rig, where(rig, "from=0")), 0);
	wait_for_list(rig, 2);
	pass(rig, 7 * FP_DAY_US);
	wait_for_list(rig, 1);
	assert_int_equal(merged(rig, by_id(rig, pinned), false).nodes, 2001);
	set_pin(rig, pinned, false);
	pass(rig, FP_HOUR_US);
	wait_for_list(rig, 0);
}

static void an_empty_selection_says_what_is_near(void **state)
{
	static const char *const cases[][2] = {
		{"route=/cart from=-1m", "These filters have data from"},
		{"route=/cort", "There is data for route=/cart."},
		{"kind=trace", "There is data for kind=sample."},
		{"route=/cort app=blog", "With no filters, there is data from"},
	};
	struct rig *rig = *state;
	struct fp_buffer text = {0};

	add(rig, (struct request){.route = "/cart", .ms = 1});
	deliver(rig);
	pass(rig, 20 * FP_MINUTE_US);
	for (size_t i = 0; i < FP_COUNT_OF(cases); i++) {
		fp_buffer_clear(&text);
		must(fp_query_nearby(rig->reader, where(rig, "%s", cases[i][0]), &text, &error));
		text.size = FP_MIN(text.size, strlen(cases[i][1]));
		assert_string_equal(fp_buffer_string(&text), cases[i][1]);
	}
	fp_buffer_finish(&text);
}

/* An argument is a pattern for the names of the tests to run. */
int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		rig_test(counts_are_exact_at_every_step),
		rig_test(a_repeated_delivery_counts_once),
		rig_test(imports_are_kept_and_count_once),
		rig_test(an_import_through_one_relay_twice_counts_once),
		rig_test(a_bad_record_harms_no_other),
		rig_test(traces_are_counted_but_distort_nothing),
		rig_test(a_busy_route_keeps_the_slowest_and_the_failed),
		rig_test(lists_are_sorted_and_paged),
		rig_test(a_long_script_adds_up),
		rig_test(routes_past_the_cap_become_other),
		rig_test(releases_past_the_cap_become_other),
		rig_test(a_burst_of_releases_is_aggregated_as_it_comes),
		rig_test(apps_past_the_cap_become_other),
		rig_test(the_last_minutes_are_exact_to_the_second),
		rig_test(wrong_clocks_hide_nothing),
		rig_test(traces_share_their_shape),
		rig_test(the_last_write_of_a_state_wins),
		rig_test(retain_spares_pins_and_asked_for_traces),
		rig_test(an_empty_selection_says_what_is_near),
	};
	cmocka_set_test_filter(argc > 1 ? argv[1] : "*");
	return cmocka_run_group_tests_name("store", tests, NULL, NULL);
}
