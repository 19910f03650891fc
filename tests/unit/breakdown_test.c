/* The limits of a breakdown, counts by cause, and what schema 1 wrote. */
#include <math.h>
#include <sqlite3.h>

#include "server/store/breakdown.h"
#include "tests/unit/store_rig.h"

/* Every combination of so many values of each label. */
static void add_grid(struct fp_breakdown *breakdown, int tenants, int plans)
{
	struct fp_buffer summary = {0};
	struct fp_sums one = fp_sums_of(&(struct fp_profile){.counters[FP_COUNTER_REQUESTS] = 1});

	fp_sums_encode(&one, &summary);
	for (int i = 0; i < tenants * plans; i++) {
		char tenant[16];
		char plan[16];
		(void)snprintf(tenant, sizeof(tenant), "%d", i / plans);
		(void)snprintf(plan, sizeof(plan), "%d", i % plans);
		fp_breakdown_add(breakdown, (struct fp_label[]){{"plan", plan}, {"tenant", tenant}},
		                 2, fp_buffer_bytes(&summary));
	}
	fp_buffer_finish(&summary);
}

static struct fp_buffer encode(struct fp_breakdown *breakdown, uint32_t max_rows)
{
	struct fp_index given_way = {0};
	struct fp_buffer encoded = {0};

	assert_int_equal(fp_breakdown_encode(breakdown, max_rows, &given_way, 0,
	                                     &(struct fp_sums){0}, &encoded),
	                 FP_OK);
	fp_index_finish(&given_way);
	fp_breakdown_finish(breakdown);
	return encoded;
}

/* `gave_way` is a key, or "". It frees `encoded`. */
static void assert_has(struct fp_buffer encoded, const char *gave_way, int rows, double requests)
{
	struct fp_breakdown_reader reader = {0};

	assert_int_equal(fp_breakdown_open(&reader, fp_buffer_bytes(&encoded)), FP_OK);
	for (uint32_t i = 0; i < reader.column_count; i++) {
		assert_int_equal(reader.columns[i].gave_way,
		                 strcmp(reader.columns[i].key, gave_way) == 0);
	}
	for (; fp_breakdown_next(&reader); rows--) {
		requests -= fp_summary_peek(reader.summary).requests;
	}
	assert_true(rows == 0 && requests == 0 && !reader.input.failed);
	fp_breakdown_reader_finish(&reader);
	fp_buffer_finish(&encoded);
}

static void the_label_with_the_most_values_gives_way(void **state)
{
	struct fp_breakdown breakdown = {0};
	(void)state;

	add_grid(&breakdown, 20, 5);
	assert_has(encode(&breakdown, 100), "", 100, 100);
	add_grid(&breakdown, 20, 5);
	assert_has(encode(&breakdown, 99), "tenant", 5, 100);
	add_grid(&breakdown, 5, 20);
	assert_has(encode(&breakdown, 99), "plan", 5, 100);
	add_grid(&breakdown, FP_MAX_LABEL_VALUES + 1, 2);
	assert_has(encode(&breakdown, FP_MAX_COMBINATIONS), "tenant", 2,
	           2 * (FP_MAX_LABEL_VALUES + 1));
}

static void what_gave_way_in_a_part_gives_way_in_the_whole(void **state)
{
	struct fp_breakdown breakdown = {0};
	(void)state;

	add_grid(&breakdown, 20, 5);
	struct fp_buffer part = encode(&breakdown, 99);
	add_grid(&breakdown, 2, 5);
	assert_true(fp_breakdown_merge(&breakdown, fp_buffer_bytes(&part)));
	assert_has(encode(&breakdown, 100), "tenant", 5, 110);
	fp_buffer_finish(&part);
}

/* Two requests that responded in 10 and 20 ms. */
static double mean_latency_of_schema_1(double wall_ns)
{
	const double numbers[] = {2, 0, wall_ns, 0, 0, 0, 1e7, 2e7};
	const uint64_t buckets[] = {212, 1, FP_BUCKETS_PER_DOUBLING, 1};
	struct fp_buffer encoded = {0};
	struct fp_summary summary = {0};

	fp_write(&encoded, "\2\1\0", 3); /* its parts and times */
	for (size_t i = 0; i < FP_COUNT_OF(numbers); i++) {
		fp_write_f64(&encoded, numbers[i]);
	}
	for (size_t i = 0; i < FP_COUNT_OF(buckets); i++) {
		fp_write_varint(&encoded, buckets[i]);
	}
	assert_true(fp_summary_merge_encoded(&summary, fp_buffer_bytes(&encoded), 1));
	fp_buffer_finish(&encoded);
	return summary.sums.latency_ns / 2;
}

static void an_old_mean_is_the_wall_time_only_if_that_is_the_latency(void **state)
{
	(void)state;
	assert_true(mean_latency_of_schema_1(3e7) == 1.5e7);
	assert_true(fabs(mean_latency_of_schema_1(9e7) / 1.5e7 - 1) < 0.022);
}

static void a_window_with_old_requests_answers_no_new_filter(void **state)
{
	struct rig *rig = *state;
	int64_t start_s = rig->now / FP_SECOND_US;
	sqlite3 *db = NULL;

	for (int minute = 0; minute < 2; minute++) {
		for (int i = 0; i < 1000; i++) {
			add(rig,
			    (struct request){.route = "/", .tenant = i % 2 ? "a" : "b", .ms = 1});
		}
		deliver(rig);
		pass(rig, FP_MINUTE_US);
		if (minute == 0) {
			assert_int_equal(sqlite3_open(rig->path, &db), SQLITE_OK);
			assert_int_equal(sqlite3_exec(db, "DELETE FROM rollups WHERE scope > 2",
			                              NULL, NULL, NULL),
			                 SQLITE_OK);
			sqlite3_close(db);
		}
	}
	pass(rig, FP_HOUR_US);
	struct fp_notes notes = merged(rig, where(rig, "from=0 tenant=a"), false).notes;
	assert_int_equal(notes.unanswerable, FP_STORED_WITHOUT_DETAILS);
	assert_true(notes.answerable_unix_us >= (start_s + 60) * FP_SECOND_US);
	assert_int_equal(counted(rig, where(rig, "from=0 route=/")), 2000);
	assert_int_equal(counted(rig, where(rig, "from=%" PRId64 " tenant=a", start_s + 60)), 500);
}

static bool count_cause(void *errors, const struct fp_count *count)
{
	bool is_wanted = strcmp(count->values[0], "/") == 0 &&
	                 strcmp(count->values[1], "exception 2 Oops a.php") == 0;

	*(double *)errors += is_wanted ? fp_summary_peek(count->summary).errors : 0;
	return true;
}

static void failures_are_counted_by_route_and_cause(void **state)
{
	static const char *const keys[] = {"route", FP_KEY_CAUSE};
	struct rig *rig = *state;

	for (uint32_t i = 0; i < 600; i++) {
		struct fp_failure failure = {FP_FAILURE_EXCEPTION, 1 + i % 3, "Oops", "a.php",
		                             .count = 1};
		add(rig, (struct request){.route = "/",
		                          .tenant = i % 2 ? "a" : "b",
		                          .status = 500,
		                          .failure = &failure});
	}
	deliver(rig);
	for (int is_rolled_up = 0; is_rolled_up < 2; is_rolled_up++, pass(rig, FP_HOUR_US)) {
		struct fp_notes notes;
		double errors = 0;
		must(fp_query_counts(rig->reader, where(rig, "from=0 tenant=a"), keys, 2,
		                     FP_TIER_DAY,
		                     &(struct fp_count_visitor){count_cause, .context = &errors},
		                     &notes, &error));
		assert_true(errors == 100 && !notes.estimated);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_label_with_the_most_values_gives_way),
		cmocka_unit_test(what_gave_way_in_a_part_gives_way_in_the_whole),
		cmocka_unit_test(an_old_mean_is_the_wall_time_only_if_that_is_the_latency),
		rig_test(a_window_with_old_requests_answers_no_new_filter),
		rig_test(failures_are_counted_by_route_and_cause),
	};
	return cmocka_run_group_tests_name("breakdown", tests, NULL, NULL);
}
