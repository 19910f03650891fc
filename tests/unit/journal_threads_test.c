#include <stdatomic.h>

#include "tests/unit/store_rig.h"

#define SENDERS 4
#define DELIVERIES 25

struct sender {
	pthread_t thread;
	struct fp_journal *journal;
	struct fp_delivery delivery;
	bool failed;
};

static atomic_uint offered, acknowledged, finished;

/* Sends each delivery twice, as if its first receipt were lost. */
static void *send_all(void *context)
{
	struct sender *sender = context;
	struct fp_delivery *delivery = &sender->delivery;
	struct fp_error cause;

	for (delivery->sequence = 1; delivery->sequence <= DELIVERIES; delivery->sequence++) {
		offered++;
		sender->failed |=
			!fp_journal_append(sender->journal, delivery, &cause) || delivery->repeated;
		acknowledged++;
		sender->failed |= !fp_journal_append(sender->journal, delivery, &cause) ||
		                  !delivery->repeated;
	}
	finished++;
	return NULL;
}

static void what_is_acknowledged_is_counted_at_once(void **state)
{
	struct rig *rig = *state;
	struct sender senders[SENDERS];
	struct fp_journal_stats stats;

	uint64_t id = add(rig, (struct request){.route = "/", .ms = 1});
	struct fp_bytes batch = wrap(rig, false);
	fp_writer_finish(&rig->writer);
	rig->writer = (struct fp_writer){0};
	struct fp_journal *journal = fp_journal_create(&rig->config, &error);
	must(journal != NULL);
	for (uint64_t i = 0; i < SENDERS; i++) {
		senders[i] = (struct sender){.journal = journal,
		                             .delivery = {.origin = i, .batches = batch}};
		assert_int_equal(pthread_create(&senders[i].thread, NULL, send_all, &senders[i]),
		                 0);
	}
	while (finished < SENDERS) {
		uint64_t least = acknowledged;
		uint64_t count = counted(rig, where(rig, "from=0"));
		assert_in_range(count, least, offered);
	}
	for (size_t i = 0; i < SENDERS; i++) {
		pthread_join(senders[i].thread, NULL);
		assert_false(senders[i].failed);
	}
	must(fp_journal_pin(journal, by_id(rig, id)->id, true, &error));
	assert_false(fp_journal_pin(journal, by_id(rig, id + 1)->id, true, &error));
	fp_journal_stats(journal, &stats);
	fp_journal_destroy(journal);
	assert_int_equal(stats.stored, SENDERS * DELIVERIES);
	assert_string_equal(stats.problem, "");
	assert_int_equal(counted(rig, where(rig, "from=0")), SENDERS * DELIVERIES);
	assert_int_equal(listed(rig, where(rig, "pinned=1")), 1);
}

static void large_rollups_merge_on_several_cores(void **state)
{
	struct rig *rig = *state;

	for (uint32_t i = 0; i < 120; i++) {
		char route[16];
		(void)snprintf(route, sizeof(route), "/%" PRIu32, i % 40);
		add(rig, (struct request){.at = rig->now + i / 40 * FP_MINUTE_US,
		                          .route = route,
		                          .ms = 500,
		                          .paths = 500,
		                          .first = 100 * i});
	}
	deliver(rig);
	pass(rig, 5 * FP_MINUTE_US);
	for (int by_route = 0; by_route < 2; by_route++) {
		struct total total = merged(rig, where(rig, "route=/*"), by_route);
		assert_int_equal(total.visits, by_route ? 40 : 1);
		assert_int_equal(total.wall_ns, 120 * 500000000L);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		rig_test(what_is_acknowledged_is_counted_at_once),
		rig_test(large_rollups_merge_on_several_cores),
	};
	return cmocka_run_group_tests_name("journal", tests, NULL, NULL);
}
