#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "agent/core/random.h"
#include "agent/core/snapshot.h"
#include "agent/core/ticker.h"
#include "proto/record.h"

static struct fp_recorder recorder;
static size_t heap_bytes;

static void start(uint32_t path_limit)
{
	assert_true(fp_recorder_init(&recorder, path_limit));
	fp_recorder_start_trace(&recorder, &heap_bytes);
}

static int finish(void **state)
{
	(void)state;
	fp_recorder_finish(&recorder);
	return 0;
}

/* As the hooks do: trust the guess if its key is right. */
static void enter(uint64_t function)
{
	struct fp_node *node = fp_recorder_guess(&recorder);

	node = node->key == function ? node : fp_recorder_find(&recorder, function);
	if (node == NULL) {
		char text[24];
		int size = snprintf(text, sizeof(text), "f%d", (int)function);
		struct fp_frame_name name = {.parts = {{(uint8_t *)text, (size_t)size}},
		                             .part_count = 1,
		                             .file = {(const uint8_t *)"", 0}};
		node = fp_recorder_add(&recorder, function,
		                       fp_frames_name(&recorder.frames, function, &name));
	}
	fp_recorder_enter(&recorder, node, 8, fp_clock_counter());
}

static double sum(const struct fp_profile *profile, enum fp_metric metric)
{
	double total = 0;

	for (uint32_t node = 0; node < profile->node_count; node++) {
		total += profile->self[metric][node];
	}
	return total;
}

static void walk_at_random(uint64_t seed)
{
	char expected[24];
	uint64_t calls = 0;
	struct fp_profile profile = {0};

	for (uint64_t step = 0; step < 50000; step++) {
		uint64_t random = fp_random_mix(seed << 32 | step);
		const struct fp_call *caller = recorder.top;
		if (caller - recorder.root > (ptrdiff_t)(random % 12)) {
			fp_recorder_leave(&recorder);
			continue;
		}
		uint64_t function = 2 + (random >> 8) % (random >> 63 ? 3 : 20);
		enter(function);
		heap_bytes += 8;
		calls++;
		uint32_t node = fp_recorder_node(&recorder);
		const char *name = recorder.frames.all[recorder.tree.frame[node]].name;
		bool is_overflow = strcmp(name, FP_NAME_OVERFLOW) == 0;
		snprintf(expected, sizeof(expected), "f%d", (int)function);
		assert_true(is_overflow ? recorder.tree.count > recorder.tree.path_limit
		                        : strcmp(name, expected) == 0);
		assert_true(&recorder.tree.nodes[recorder.tree.parent[node]] == caller->node ||
		            (is_overflow && recorder.top->node == caller->node));
	}
	struct fp_index paths = {0};
	for (uint32_t node = 1; node < recorder.tree.count; node++) {
		uint64_t path =
			(uint64_t)recorder.tree.parent[node] << 32 | recorder.tree.frame[node];
		assert_int_equal(fp_index_add(&paths, path, node), node);
	}
	fp_index_finish(&paths);
	fp_recorder_charge(&recorder);
	fp_snapshot_take(&recorder, recorder.origin.monotonic_ns, &profile);
	assert_int_equal(sum(&profile, FP_METRIC_CALLS), calls);
	assert_int_equal(sum(&profile, FP_METRIC_RETURNS), calls - (recorder.top - recorder.root));
	assert_int_equal(sum(&profile, FP_METRIC_MEMORY_BYTES), 8 * calls);

	struct fp_buffer record = {0};
	struct fp_decoder decoder = {0};
	assert_int_equal(fp_record_encode(&profile, &record), FP_OK);
	assert_int_equal(fp_record_decode(&decoder, (struct fp_bytes){record.data, record.size}),
	                 FP_OK);
	fp_decoder_finish(&decoder);
	fp_buffer_finish(&record);
}

static void each_call_lands_under_its_caller_at_any_size(void **state)
{
	for (uint32_t path_limit = 1; path_limit < 200000; path_limit *= 7) {
		start(path_limit);
		walk_at_random(path_limit);
		assert_int_equal(recorder.tree.overflowed, recorder.tree.count > path_limit);
		finish(state);
	}
}

static void times_a_wait_on_either_clock(void **state)
{
	fp_clock_init();
	for (int round = 0; round < 2; round++, fp_clock_has_counter = false) {
		struct fp_profile profile = {0};
		start(16);
		uint64_t start_ns = fp_clock_ns(CLOCK_MONOTONIC);
		enter(2);
		usleep(50000);
		fp_recorder_leave(&recorder);
		uint64_t wall_ns = fp_clock_ns(CLOCK_MONOTONIC) - start_ns;
		fp_snapshot_take(&recorder, start_ns, &profile);
		assert_in_range(profile.self[FP_METRIC_WALL_NS][1], 49900000, wall_ns + 50000);
		assert_in_range(profile.self[FP_METRIC_CPU_NS][1], 0, 5000000);
		assert_int_equal(profile.event_count, 1);
		finish(state);
	}
}

static void the_timeline_keeps_the_longest(void **state)
{
	(void)state;
	start(16);
	uint64_t unit = recorder.timeline.least_ticks;
	for (uint64_t i = 0; i < 100000; i++) {
		uint64_t ticks = unit * (i % 1000 == 0 ? 1000 : 1 + i % 50);
		fp_timeline_add(&recorder.timeline,
		                (struct fp_moment){0, ticks, i % 1000 == 0, FP_NONE});
	}
	uint32_t longest = 0;
	for (uint32_t i = 0; i < recorder.timeline.count; i++) {
		longest += recorder.timeline.moments[i].node;
	}
	assert_int_equal(longest, 100);
}

static void the_timeline_loses_no_run_of_a_span(void **state)
{
	const struct fp_timeline *timeline = &recorder.timeline;
	uint64_t now = 1;
	uint64_t busy = 0;
	uint64_t runs = 0;

	(void)state;
	start(16);
	for (uint64_t i = 0; i < 100000; i++) {
		uint64_t ticks = fp_clock_short_ticks() / 8 * (i % 13);
		/* Every span that can be, and then a few of them again and again. */
		uint32_t span = i < FP_TIMELINE_SPANS ? (uint32_t)i : (uint32_t)(i * i % 7);

		fp_timeline_add(&recorder.timeline, (struct fp_moment){now, now + ticks, 0, span});
		fp_timeline_extend(&recorder.timeline,
		                   (struct fp_moment){now, now + 2 * ticks, 0, span});
		fp_timeline_add(&recorder.timeline,
		                (struct fp_moment){now, now + 2 * ticks, 0, FP_NONE});
		busy += 2 * ticks;
		now += 2 * ticks + 1 + i % 1000;
		assert_in_range(timeline->count, 0, FP_TIMELINE_EVENTS - 1);
	}
	for (uint32_t i = 0; i < timeline->count; i++) {
		if (timeline->moments[i].span != FP_NONE) {
			runs += timeline->runs[i].count;
			busy -= timeline->runs[i].busy_ticks;
		}
	}
	assert_int_equal(runs, 100000);
	assert_int_equal(busy, 0);
}

/* Requests of a tenth of the period that start exactly once a period: the worst rhythm. */
static void ticks_are_fair_to_short_requests(void **state)
{
	const uint64_t period_ns = 10000000;
	struct fp_ticker ticker;
	uint64_t ticks = 0;
	double cpu_share;

	(void)state;
	fp_ticker_init(&ticker, 1);
	for (uint64_t request = 1; request <= 100000; request++) {
		fp_ticker_start(&ticker, period_ns, request * period_ns);
		ticks += fp_ticker_take(&ticker, request * period_ns + period_ns / 10, 0,
		                        &cpu_share);
		fp_ticker_stop(&ticker);
	}
	assert_in_range(ticks, 9700, 10300);
}

#define LONG_PERIOD_NS 10000000

static uint64_t fire_until_asleep(struct fp_ticker *ticker, uint64_t fire_ns)
{
	uint64_t last_ns = fire_ns;

	for (int firings = 0; firings < 10 && fire_ns != 0; firings++) {
		last_ns = fire_ns;
		fire_ns = fp_ticker_fire(ticker, fire_ns, fire_ns);
	}
	assert_int_equal(fire_ns, 0);
	return last_ns;
}

static void an_idle_ticker_sleeps_until_it_is_started(void **state)
{
	struct fp_ticker ticker;

	(void)state;
	fp_ticker_init(&ticker, 1);
	fp_ticker_start(&ticker, LONG_PERIOD_NS, 1000);
	uint64_t fire_ns = fp_ticker_wake(&ticker, 1000);
	assert_true(fire_ns > 1000);
	assert_int_equal(fp_ticker_wake(&ticker, 1000), 0);
	fp_ticker_stop(&ticker);
	uint64_t now_ns = fire_until_asleep(&ticker, fire_ns);
	assert_false(fp_ticker_is_due(&ticker));

	fp_ticker_start(&ticker, LONG_PERIOD_NS, now_ns);
	assert_true(fp_ticker_wake(&ticker, now_ns) > now_ns);
}

/* Returns how many of the requests had to wake the helper. */
static int serve(struct fp_ticker *ticker, uint64_t *now_ns, int requests, uint64_t gap_ns)
{
	int wakes = 0;

	for (int i = 0; i < requests; i++) {
		*now_ns += gap_ns;
		fp_ticker_start(ticker, LONG_PERIOD_NS, *now_ns);
		wakes += fp_ticker_wake(ticker, *now_ns) > 0;
		*now_ns += LONG_PERIOD_NS / 10;
		fp_ticker_stop(ticker);
		fp_ticker_put_to_sleep(ticker, *now_ns);
	}
	return wakes;
}

static void a_ticker_keeps_firing_only_between_close_requests(void **state)
{
	struct fp_ticker ticker;
	uint64_t now_ns = 0;

	(void)state;
	fp_ticker_init(&ticker, 1);
	assert_int_equal(serve(&ticker, &now_ns, 100, 2ULL * LONG_PERIOD_NS), 100);
	assert_in_range(serve(&ticker, &now_ns, 100, LONG_PERIOD_NS / 2), 1, 3);
	assert_in_range(serve(&ticker, &now_ns, 100, 2ULL * LONG_PERIOD_NS), 97, 100);
}

static void a_long_wait_takes_few_firings_and_loses_no_ticks(void **state)
{
	const uint64_t end_ns = 1000ULL * LONG_PERIOD_NS;
	struct fp_ticker ticker;
	double cpu_share;

	(void)state;
	fp_ticker_init(&ticker, 1);
	fp_ticker_start(&ticker, LONG_PERIOD_NS, 0);
	fire_until_asleep(&ticker, fp_ticker_wake(&ticker, 0));
	assert_true(fp_ticker_is_due(&ticker));
	assert_int_equal(fp_ticker_take(&ticker, end_ns, 0, &cpu_share), 1000);
	assert_in_range(fp_ticker_wake(&ticker, end_ns), end_ns, end_ns + LONG_PERIOD_NS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_call_lands_under_its_caller_at_any_size),
		cmocka_unit_test(times_a_wait_on_either_clock),
		cmocka_unit_test_teardown(the_timeline_keeps_the_longest, finish),
		cmocka_unit_test_teardown(the_timeline_loses_no_run_of_a_span, finish),
		cmocka_unit_test(ticks_are_fair_to_short_requests),
		cmocka_unit_test(an_idle_ticker_sleeps_until_it_is_started),
		cmocka_unit_test(a_ticker_keeps_firing_only_between_close_requests),
		cmocka_unit_test(a_long_wait_takes_few_firings_and_loses_no_ticks),
	};
	fp_clock_init();
	return cmocka_run_group_tests_name("recorder", tests, NULL, NULL);
}
