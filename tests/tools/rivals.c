/* Collectors that overlap on one ClickHouse, which FP_TEST_CLICKHOUSE names. */
#include <unistd.h>

#include "server/store/clickhouse/clickhouse.h"
#include "tests/unit/store_rig.h"

static struct fp_clickhouse *inside(struct fp_store *store)
{
	must(store->shared);
	return (struct fp_clickhouse *)store;
}

static int64_t rows_in(struct rig *rig, const char *table)
{
	struct fp_clickhouse *store = inside(rig->reader);
	struct fp_answer answer = fp_clickhouse_ask(
		store, &error, "SELECT toInt64(count()) FROM %s%s", table, store->all);
	int64_t count = 0;

	fp_answer_numbers(&answer, &count, 1);
	must(fp_answer_finish(&answer));
	return count;
}

/* It believes that it still leads, and sees the store as it was, until it is thawed. */
static void freeze(struct fp_writer *writer, bool frozen)
{
	struct fp_store *handles[] = {writer->store, writer->reader};

	for (size_t i = 0; i < FP_COUNT_OF(handles); i++) {
		must(fp_clickhouse_look(inside(handles[i]), &error));
		inside(handles[i])->begun = frozen;
	}
}

static void two_leaders_count_the_same_entries_once(void **state)
{
	struct rig *rig = *state;
	struct fp_writer rival;
	struct fp_aggregator aggregator = {0};
	struct fp_unpacker unpacker = {0};
	struct fp_change change;
	bool busy = false;

	must(fp_writer_init(&rival, &rig->config, &error));
	pass(rig, FP_MINUTE_US);
	add(rig, (struct request){.route = "/", .ms = 1});
	assert_int_equal(fp_record_decode(&unpacker.decoder, fp_buffer_bytes(&rig->records)),
	                 FP_OK);
	must(fp_aggregator_add(&aggregator, &unpacker.decoder.profile, &error) &&
	     fp_aggregator_seal(&aggregator, rig->now, &error) &&
	     fp_pending_change_get(&aggregator.pending, &change, &error));

	/* A retry reaches the rival before either can see the other's copy. */
	struct fp_delivery delivery = deliver(rig);
	struct fp_journal_entry again = {delivery.origin, delivery.sequence, rig->now + 1,
	                                 rig->now,        rig->now,          delivery.batches};
	must(rival.store->ops->append(
		rival.store, &(struct fp_arrival){.entries = &again, .entry_count = 1}, &error));
	assert_int_equal(counted(rig, where(rig, "from=0")), 1);

	/* The rival takes over and aggregates it. The old leader then commits its own aggregate of
	 * it. */
	freeze(&rig->writer, true);
	inside(rival.store)->claimed = inside(rig->writer.store)->writer;
	must(fp_writer_maintain(&rival, rig->now, &busy, &error));
	int64_t commits = rows_in(rig, "commits");
	assert_false(rig->writer.store->ops->change(rig->writer.store, &change, &error));
	assert_int_equal(rows_in(rig, "commits"), commits + 1);
	assert_int_equal(rows_in(rig, "windows"), 2);
	assert_int_equal(counted(rig, where(rig, "from=0")), 1);

	/* Its rows still don't count once it leads again. */
	freeze(&rig->writer, false);
	inside(rig->writer.store)->claimed = inside(rival.store)->writer;
	pass(rig, FP_HOUR_US);
	assert_true(size_of(rig).tier_bytes[FP_TIER_HOUR] > 0);
	assert_int_equal(merged(rig, where(rig, "from=0"), false).requests, 1);
	fp_aggregator_finish(&aggregator);
	fp_unpacker_finish(&unpacker);
	fp_writer_finish(&rival);
}

static void sweeping_removes_only_what_is_dead(void **state)
{
	struct rig *rig = *state;
	struct fp_delivery delivery = {0};
	const int64_t live = FP_TIER_COUNT - 1; /* windows: one of each tier but the fresh */
	const int64_t rows_in_window =
		FP_SCOPE_FAIR_SAMPLE + 3; /* one of each scope, and 3 members */

	rig->now = fp_round_down(fp_now_unix_us(), FP_MINUTE_US);
	for (int i = 0; i < 3; i++) {
		add(rig, (struct request){.route = "/", .ms = 1});
		delivery = deliver(rig);
		pass(rig, 6 * FP_SECOND_US);
	}
	pass(rig, 2 * FP_DAY_US);
	for (int tries = 0; tries < 300 && (rows_in(rig, "windows") > live ||
	                                    rows_in(rig, "trees") > live * rows_in_window);
	     tries++) {
		pass(rig, FP_HOUR_US);
		assert_int_equal(merged(rig, where(rig, "from=0"), true).requests, 3);
		usleep(200000);
	}
	assert_int_equal(rows_in(rig, "windows"), live);
	assert_int_equal(rows_in(rig, "trees"), live * rows_in_window);
	assert_true(commit(rig, &rig->writer, delivery).repeated);
	assert_int_equal(counted(rig, where(rig, "from=0")), 3);
}

static void young_entries_wait_for_replicas(void **state)
{
	struct rig *rig = *state;

	rig->writer.reader->lag_us = 4 * FP_SECOND_US;
	add(rig, (struct request){.route = "/", .ms = 1});
	deliver(rig);
	pass(rig, 3 * FP_SECOND_US);
	assert_int_equal(size_of(rig).tier_bytes[FP_TIER_FRESH], 0);
	assert_int_equal(counted(rig, where(rig, "from=0")), 1);
	pass(rig, 5 * FP_SECOND_US);
	assert_true(size_of(rig).tier_bytes[FP_TIER_FRESH] > 0);
	assert_int_equal(counted(rig, where(rig, "from=0")), 1);
}

static void a_newer_schema_is_refused(void **state)
{
	struct rig *rig = *state;
	struct fp_clickhouse *store = inside(rig->reader);

	must(fp_clickhouse_run(store, &error, "INSERT INTO versions%s (version) VALUES (99)",
	                       store->all));
	assert_null(fp_store_create(&rig->config.store, FP_STORE_WRITE, &error));
	assert_non_null(strstr(error.message, "newer schema 99"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		rig_test(two_leaders_count_the_same_entries_once),
		rig_test(sweeping_removes_only_what_is_dead),
		rig_test(young_entries_wait_for_replicas),
		rig_test(a_newer_schema_is_refused),
	};
	return cmocka_run_group_tests_name("rivals", tests, NULL, NULL);
}
