/* Rollups that are large enough for several threads to merge and compare them. */
#include <sqlite3.h>

#include "server/analysis/merge_set.h"
#include "tests/unit/store_rig.h"

#define MINUTES 7
#define PATHS 4000

/* Each minute shares half its functions with the one before. */
static void add_minutes(struct rig *rig)
{
	for (uint32_t i = 0; i < MINUTES; i++) {
		add(rig,
		    (struct request){
			    .route = "/a", .paths = PATHS, .first = i * PATHS / 2, .ms = PATHS});
		add(rig, (struct request){.route = "/b", .paths = PATHS, .ms = PATHS});
		deliver(rig);
		pass(rig, FP_MINUTE_US);
	}
}

static void each_tree_is_merged_once(void **state)
{
	struct rig *rig = *state;

	add_minutes(rig);
	for (int by_route = 0; by_route < 2; by_route++) {
		struct total one = merged(rig, where(rig, "from=0 route=/a"), by_route);
		struct total all = merged(rig, where(rig, "from=0"), by_route);

		assert_int_equal(one.requests, MINUTES);
		assert_int_equal(one.wall_ns, MINUTES * PATHS * 1000000ULL);
		assert_int_equal(one.nodes, 1 + (MINUTES + 1) * PATHS / 2);
		assert_int_equal(all.visits, 1 + by_route);
		assert_int_equal(all.wall_ns, 2 * one.wall_ns);
	}
}

static void a_damaged_tree_keeps_no_thread_waiting(void **state)
{
	struct rig *rig = *state;
	sqlite3 *db = NULL;

	add_minutes(rig);
	assert_int_equal(sqlite3_open(rig->path, &db), SQLITE_OK);
	for (int i = 0; i < MINUTES; i++) {
		char sql[256];

		(void)snprintf(
			sql, sizeof(sql),
			"UPDATE trees SET tree = zeroblob(length(tree)) WHERE id = (SELECT id "
			"FROM rollups WHERE scope = 0 ORDER BY id LIMIT 1 OFFSET %d)",
			i);
		assert_int_equal(sqlite3_exec(db, sql, NULL, NULL, NULL), SQLITE_OK);
		struct total total = merged(rig, where(rig, "from=0"), false);
		assert_true(total.notes.damaged);
		assert_int_equal(total.requests, 2 * (MINUTES - 1 - i));
	}
	sqlite3_close(db);
}

static bool take(void *merge_set, const char *route, struct fp_builder *part)
{
	(void)route;
	return fp_merge_set_take(merge_set, part) == FP_OK;
}

static bool feed(void *context, struct fp_merge_set *merge_set, struct fp_error *failure)
{
	struct rig *rig = context;
	struct fp_notes notes;

	return fp_query_profiles(rig->reader, where(rig, "from=0"), true, take, merge_set, &notes,
	                         failure);
}

static void a_large_diff_has_both_halves_or_an_error(void **state)
{
	struct rig *rig = *state;
	struct fp_source source = {feed, rig};
	struct fp_pipeline pipeline = {0};
	cJSON *answer = NULL;

	add_minutes(rig);
	must(answer = fp_pipeline_diff(&pipeline, &source, &source, &error));
	int nodes = 1 + (MINUTES + 1) * PATHS / 2;
	assert_int_equal(cJSON_GetObjectItem(answer, "function_count")->valueint, nodes);
	assert_int_equal(
		cJSON_GetObjectItem(cJSON_GetObjectItem(answer, "tree"), "node_count")->valueint,
		nodes);
	cJSON *routes = cJSON_Parse(cJSON_GetObjectItem(answer, "routes")->valuestring);
	assert_int_equal(cJSON_GetArraySize(routes), 2);
	cJSON_Delete(routes);
	cJSON_Delete(answer);

	pipeline = (struct fp_pipeline){.options = {{"under", "1"}}, .option_count = 1};
	assert_null(fp_pipeline_diff(&pipeline, &source, &source, &error));
	assert_non_null(strstr(error.message, "no call path here has the key 1"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		rig_test(each_tree_is_merged_once),
		rig_test(a_damaged_tree_keeps_no_thread_waiting),
		rig_test(a_large_diff_has_both_halves_or_an_error),
	};
	return cmocka_run_group_tests_name("query threads", tests, NULL, NULL);
}
