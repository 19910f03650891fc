/* Fails each of our allocations in turn, and some of SQLite's. */
#include <sqlite3.h>

#include "server/ingest/stats/delivery_stats.h"
#include "tests/unit/starve.h"
#include "tests/unit/store_rig.h"

static sqlite3_mem_methods sqlite_usual;

/* It allocates so often that trying each would take a minute. */
static bool sqlite_runs_out(void)
{
	static unsigned calls;
	return ++calls % 17 == 0 && runs_out();
}

static void *sqlite_malloc(int size)
{
	return sqlite_runs_out() ? NULL : sqlite_usual.xMalloc(size);
}

static void *sqlite_realloc(void *memory, int size)
{
	return sqlite_runs_out() ? NULL : sqlite_usual.xRealloc(memory, size);
}

static uint64_t sent;
static struct fp_delivery delivery;

/* Tries `step` with its first allocation failing, then its second, until none is reached. */
static void starve(struct rig *rig, bool (*step)(struct rig *))
{
	for (long nth = 1, left = 0; left == 0; nth++) {
		countdown = nth;
		bool ok = step(rig);
		left = countdown;
		countdown = 0;
		must(ok || (left == 0 && strstr(error.message, "memory") != NULL));
	}
}

static bool store(struct rig *rig)
{
	return fp_writer_commit(&rig->writer, (struct fp_delivery *[]){&delivery}, 1, rig->now,
	                        &error);
}

static bool flush(struct rig *rig)
{
	return fp_writer_flush(&rig->writer, rig->now, &error);
}

static bool maintain(struct rig *rig)
{
	bool busy = false;
	return fp_writer_maintain(&rig->writer, rig->now, &busy, &error);
}

/* An answer is right, or it is an error. */
static bool ask(struct rig *rig)
{
	struct fp_page page = {.limit = 3};
	struct fp_groups groups;
	struct list list = {0};
	struct fp_selection all = *where(rig, " ");

	all.has_from = true;

	for (int way = 0; way < 4; way++) {
		struct fp_selection selection = all;
		selection.kinds = FP_BIT(way % 2);
		selection.min_ns = way == 2;
		struct total total = {0};
		if (!fp_query_profiles(rig->reader, &selection, way == 0, add_to_total, &total,
		                       &total.notes, &error)) {
			return false;
		}
		assert_int_equal(total.wall_ns, sent / 2 * 2000000);
	}
	for (int series = 0; series < 2; series++) {
		bool ok = series ? fp_query_series(rig->reader, &all, 10, &groups, &error)
		                 : fp_query_groups(rig->reader, &all, "route", &groups, &error);
		assert_int_equal(sum_groups(&groups), ok ? sent : 0);
		if (!ok) {
			return false;
		}
	}
	return fp_query_requests(rig->reader, &all, &page, add_to_list, &list, &error);
}

static void a_failed_allocation_is_an_error_and_no_more(void **state)
{
	struct rig *rig = *state;

	for (int round = 0; round < 2; round++) {
		for (enum fp_kind kind = 0; kind <= FP_KIND_TRACE; kind++, sent++) {
			add(rig,
			    (struct request){.route = "/", .kind = kind, .ms = 2, .paths = 20});
		}
		delivery = (struct fp_delivery){
			.origin = 1, .sequence = 1 + round, .batches = wrap(rig, round == 1)};
		starve(rig, store);
		starve(rig, ask);
		starve(rig, flush);
		rig->now += 11 * FP_MINUTE_US;
		starve(rig, maintain);
		starve(rig, maintain);
		starve(rig, ask);
	}
	assert_true(size_of(rig).tier_bytes[FP_TIER_TEN_MINUTES] > 0);
}

/* Delivery stats that seemed corrupt would be left out of the totals. */
static bool read_and_sweep_stats(struct rig *rig)
{
	struct fp_delivery_stats stats = {0};
	enum fp_status status = fp_delivery_stats_decode(&stats, fp_buffer_bytes(&rig->batches));

	fp_delivery_stats_sweep(&stats, rig->now);
	assert_true(status != FP_OK || fp_delivery_stats_find(&stats, 7) != NULL);
	fp_delivery_stats_finish(&stats);
	return fp_check(&error, status, "cannot read the delivery stats");
}

static void a_failed_allocation_loses_no_agent_stats(void **state)
{
	struct rig *rig = *state;
	struct fp_delivery_stats stats = {0};

	must(fp_delivery_stats_open(&stats, 7, (struct fp_bytes){(const uint8_t *)"", 1}) != NULL);
	assert_int_equal(fp_delivery_stats_encode(&stats, &rig->codec, &rig->batches), FP_OK);
	fp_delivery_stats_finish(&stats);
	starve(rig, read_and_sweep_stats);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		rig_test(a_failed_allocation_is_an_error_and_no_more),
		rig_test(a_failed_allocation_loses_no_agent_stats),
	};

	sqlite3_config(SQLITE_CONFIG_GETMALLOC, &sqlite_usual);
	sqlite3_mem_methods failing = sqlite_usual;
	failing.xMalloc = sqlite_malloc;
	failing.xRealloc = sqlite_realloc;
	sqlite3_config(SQLITE_CONFIG_MALLOC, &failing);
	return cmocka_run_group_tests_name("starved store", tests, NULL, NULL);
}
