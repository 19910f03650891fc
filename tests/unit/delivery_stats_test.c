#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <stdlib.h>

#include "server/ingest/control/quota.h"
#include "server/ingest/stats/delivery_stats.h"

#define NOW_US (1800000000 * FP_SECOND_US)

static const struct fp_bytes no_labels = {(const uint8_t *)"", 1};

/* Ten requests in each batch, and one more dropped before it. */
static bool enter(struct fp_agent_stats *agent_stats, uint64_t sequence)
{
	struct fp_sender sender = {
		.sequence = sequence,
		.requests = 10,
		.finished = 11 * sequence,
		.dropped = {[FP_DROP_OUTBOX_FULL] = sequence},
	};

	return fp_agent_stats_add(agent_stats, &sender, NOW_US);
}

static void balance_under_loss_repeats_and_reordering(void **state)
{
	struct fp_delivery_stats stats = {0};
	struct fp_agent_stats *agent_stats = fp_delivery_stats_open(&stats, 1, no_labels);
	bool arrived[1100] = {0};
	uint64_t count = 0;
	unsigned seed = 1;

	(void)state;
	for (uint64_t i = 1; i <= 1000; i++) {
		uint64_t sequence = i + (uint64_t)rand_r(&seed) % 20;
		assert_int_equal(enter(agent_stats, sequence), !arrived[sequence]);
		count += !arrived[sequence];
		arrived[sequence] = true;
		assert_int_equal(agent_stats->counts.received, 10 * count);
		assert_int_equal(agent_stats->counts.lost[FP_DROP_OUTBOX_FULL],
		                 agent_stats->sequence);
		assert_int_equal(agent_stats->counts.lost[FP_LOSS_IN_TRANSIT],
		                 10 * (agent_stats->sequence - count));
	}
	assert_false(enter(agent_stats, 500));
	fp_delivery_stats_finish(&stats);
}

static void know_a_repeat_after_a_restart(void **state)
{
	struct fp_delivery_stats stats = {.listener = 7, .host = "web-1"};
	struct fp_delivery_stats again = {0};
	struct fp_codec codec = {0};
	struct fp_buffer out = {0};

	(void)state;
	enter(fp_delivery_stats_open(&stats, 1, no_labels), 3);
	assert_int_equal(fp_delivery_stats_encode(&stats, &codec, &out), FP_OK);
	assert_int_equal(fp_delivery_stats_decode(&again, (struct fp_bytes){out.data, out.size}),
	                 FP_OK);
	struct fp_agent_stats *agent_stats = fp_delivery_stats_find(&again, 1);
	assert_string_equal(again.host, "web-1");
	assert_int_equal(agent_stats->counts.lost[FP_LOSS_IN_TRANSIT], 20);
	assert_false(enter(agent_stats, 3));
	assert_true(enter(agent_stats, 2));
	assert_int_equal(agent_stats->counts.lost[FP_LOSS_IN_TRANSIT], 10);
	fp_delivery_stats_finish(&stats);
	fp_delivery_stats_finish(&again);
	fp_codec_finish(&codec);
	fp_buffer_finish(&out);
}

static void stay_bounded_and_keep_their_totals(void **state)
{
	struct fp_delivery_stats stats = {0};
	const uint64_t agents = 3 * FP_MAX_AGENTS;
	int64_t now_us = NOW_US;

	(void)state;
	for (uint64_t id = 1; id <= agents; id++) {
		struct fp_agent_stats *agent_stats = fp_delivery_stats_open(&stats, id, no_labels);
		assert_non_null(agent_stats);
		agent_stats->udp = true;
		agent_stats->stamp_unix_s = NOW_US / FP_SECOND_US;
		enter(agent_stats, 1);
		if (id % 2048 == 0) {
			now_us += 60 * FP_SECOND_US;
			assert_true(fp_delivery_stats_sweep(&stats, now_us));
		}
	}
	struct fp_agent_stats **agent_list = stats.agent_list.items;
	size_t count = stats.agent_list.count;
	for (size_t i = 0; i < count; i++) {
		assert_int_equal(agent_list[i]->presence, FP_AGENT_LOST);
		assert_ptr_equal(fp_delivery_stats_find(&stats, agent_list[i]->id), agent_list[i]);
	}
	assert_int_equal(stats.settled.received + 10 * count, 10 * agents);
	assert_int_equal(stats.settled_lost_agents + count, agents);
	assert_int_equal(stats.replay_floor_unix_s, NOW_US / FP_SECOND_US);
	fp_delivery_stats_finish(&stats);
}

static void a_clock_that_is_set_back_locks_no_agent_out(void **state)
{
	struct fp_delivery_stats stats = {.replay_floor_unix_s = NOW_US / FP_SECOND_US + 86400};

	(void)state;
	fp_delivery_stats_sweep(&stats, NOW_US);
	assert_int_equal(stats.replay_floor_unix_s, NOW_US / FP_SECOND_US);
}

/* Each second every listener learns its share, and the busy ones use it up. */
static uint32_t traces_from(size_t listeners, size_t busy, uint32_t wanted)
{
	static struct fp_progress progress[1000];
	static struct fp_progress reported[1000];
	static struct fp_directive trace_request;
	struct fp_fleet_progress fleet = {.progress = reported, .listeners = listeners};

	trace_request = (struct fp_directive){.id = 42, .wanted = wanted, .lifetime_s = 600};
	for (size_t i = 0; i < listeners; i++) {
		progress[i] = (struct fp_progress){
			.trace_request = trace_request.id, .listener = i, .agents = 1};
	}
	for (int second = 0; second < 120; second++, fleet.now_unix_us += FP_SECOND_US) {
		for (size_t i = 0; i < busy; i++) {
			if (fp_quota_allot(&fleet, i, &trace_request)) {
				progress[i].taken = trace_request.allowed;
			}
		}
		for (size_t i = 0; i < listeners; i++) {
			reported[i] = progress[i];
			reported[i].seen_unix_us = fleet.now_unix_us;
		}
		fleet.progress_count = listeners;
	}
	return fp_quota_taken(&fleet, &trace_request);
}

static void a_fleet_gives_about_as_many_traces_as_ordered(void **state)
{
	(void)state;
	assert_int_equal(traces_from(1, 1, 5), 5);
	assert_int_equal(traces_from(200, 1, 5), 5);
	assert_in_range(traces_from(3, 3, 10), 10, 12);
	assert_in_range(traces_from(1000, 1000, 10), 10, 20);
	assert_in_range(traces_from(200, 20, 50), 50, 70);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(balance_under_loss_repeats_and_reordering),
		cmocka_unit_test(know_a_repeat_after_a_restart),
		cmocka_unit_test(stay_bounded_and_keep_their_totals),
		cmocka_unit_test(a_clock_that_is_set_back_locks_no_agent_out),
		cmocka_unit_test(a_fleet_gives_about_as_many_traces_as_ordered),
	};

	return cmocka_run_group_tests_name("delivery stats", tests, NULL, NULL);
}
