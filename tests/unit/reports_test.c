#include <sys/mman.h>
#include <xxhash.h>

#include "server/analysis/json.h"
#include "tests/unit/sketch.h"

/* The report of one trace. */
static cJSON *report(const char *name, const char *options, const char *lines)
{
	struct fp_buffer file = saved(sketch(FP_KIND_TRACE, "/", lines));
	cJSON *answer = report_of(&file, name, options);

	fp_buffer_finish(&file);
	return answer;
}

static void a_shared_helper_shows_only_stacks_that_ran(void **state)
{
	cJSON *flame = report("flame", "", "a;helper;x 1\nb;helper;y 5");

	(void)state;
	assert_json(flame, "parent", "[-1,0,1,2,0,4,5]");
	assert_json(flame, "frame", "[0,1,2,3,4,2,5]");
	assert_json(flame, "total", "[6,5,5,5,1,1,1]");
	assert_string_equal(text_at(flame, "frames.3.name"), "y");
	cJSON_Delete(flame);
}

static void a_pruned_part_is_marked_and_can_be_loaded(void **state)
{
	const char *lines = "a 50\nb 1\nb;c 2\nb;d 3\nb;d;e 4";
	cJSON *flame = report("flame", "nodes=3&also=calls,cpu", lines);
	char options[64];

	(void)state;
	assert_json(flame, "total", "[60,50,10]");
	assert_json(flame, "pruned", "[0,0,9]");
	assert_json(flame, "pruned_nodes", "3");
	assert_json(flame, "also.calls.total", "[5,1,4]");
	assert_null(at(flame, "also.cpu"));
	snprintf(options, sizeof(options), "nodes=3&under=%.0f", number_at(flame, "key.2"));

	cJSON *detail = report("flame", options, lines);
	assert_json(detail, "total", "[60,10,7,4]");
	assert_json(detail, "pruned", "[50,2,0,0]");
	assert_json(detail, "under", "1");
	cJSON_Delete(detail);
	cJSON_Delete(flame);
}

static void freed_memory_is_negative_and_not_pruned_away(void **state)
{
	cJSON *flame = report("flame", "metric=memory", "a 1 1 100\na;b 1 1 -100\nc 1 1 0");

	(void)state;
	assert_json(flame, "self", "[0,100,-100]");
	assert_json(flame, "total", "[0,0,-100]");
	cJSON_Delete(flame);
}

static void recursion_counts_once(void **state)
{
	cJSON *answer =
		report("functions", "sort=total", "a 1\na;a 2\na;a;b 4\na;a;b;a 8\na;a;b;a;b 5");

	(void)state;
	assert_near(number_at(answer, "functions.=a|total_us"), 20);
	assert_near(number_at(answer, "functions.=a|self_us"), 11);
	assert_near(number_at(answer, "functions.=a|calls"), 3);
	assert_near(number_at(answer, "functions.=a|total_share"), 1);
	assert_near(number_at(answer, "functions.=b|total_us"), 17);
	assert_near(number_at(answer, "functions.=b|share"), 0.45);
	cJSON_Delete(answer);
}

static void a_table_is_never_inverted(void **state)
{
	cJSON *answer = report("functions", "invert=1&limit=1", "a 1\na;b 5");

	(void)state;
	assert_string_equal(text_at(answer, "functions.0.name"), "b");
	assert_null(at(answer, "functions.1"));
	assert_json(answer, "function_count", "3");
	cJSON_Delete(answer);
}

static void callers_and_callees_add_up(void **state)
{
	cJSON *answer = report("callers", "function=f",
	                       "a;f 1 2\nb;f 2 3\nb;f;g 4 1\nb;f;g;f 8 1\nb;f;g;f;h 16 7");

	(void)state;
	assert_near(number_at(answer, "function.total"), 31);
	assert_near(number_at(answer, "function.self"), 11);
	assert_near(number_at(answer, "callers.=b|total"), 30);
	assert_near(number_at(answer, "callers.=a|total"), 1);
	assert_near(number_at(answer, "callers.=g|total"), 0);
	assert_near(number_at(answer, "callers.=g|calls"), 1);
	assert_near(number_at(answer, "callees.=h|total"), 16);
	assert_near(number_at(answer, "callees.=h|calls"), 7);
	assert_near(number_at(answer, "callees.=g|total"), 4);
	cJSON_Delete(answer);
}

static void the_hottest_path_follows_totals(void **state)
{
	cJSON *answer = report("path", "", "a 5\nb;c 3\nb;d 4");

	(void)state;
	assert_string_equal(text_at(answer, "path.1.name"), "b");
	assert_string_equal(text_at(answer, "path.2.name"), "d");
	assert_null(at(answer, "path.3"));
	cJSON_Delete(answer);
}

static void n_plus_one_is_within_one_request_and_one_stack(void **state)
{
	struct fp_buffer file = {0};

	(void)state;
	for (int request = 0; request < 10; request++) {
		struct fp_builder builder = sketch(FP_KIND_SAMPLE, "/", "a 10000");

		sketch_query(&builder, "list@src/a.php#3;get@vendor/x/y/z.php;php::query",
		             "SELECT 1", request == 0 ? 5 : 1);
		sketch_query(&builder, "one@src/a.php;wpdb::query@wp-includes/class-wpdb.php",
		             "SELECT 2", 4);
		sketch_query(&builder, "two@src/a.php;one@src/a.php", "SELECT 2", 4);
		sketch_save(&file, builder);
	}

	cJSON *answer = report_of(&file, "spans", "");
	assert_json(answer, "spans.0.count", "80");
	assert_json(answer, "spans.0.paths", "2");
	assert_json(answer, "spans.0.n_plus_one", "false");
	assert_string_equal(text_at(answer, "spans.0.caller"), "one");
	assert_json(answer, "spans.1.n_plus_one", "true");
	assert_string_equal(text_at(answer, "spans.1.caller"), "list");
	assert_json(answer, "spans.1.stack", "[\"{main}\",\"list\",\"get\",\"query\"]");
	assert_json(answer, "span_totals.sql.count", "94");
	cJSON_Delete(answer);
	fp_buffer_finish(&file);
}

static void the_timeline_nests_by_time(void **state)
{
	struct fp_builder builder = sketch(FP_KIND_TRACE, "/", "a 5\na;b 3\nc 2");
	struct fp_event events[] = {{8000, 2000, 3, FP_NONE},
	                            {0, 3000, 2, FP_NONE},
	                            {1000, 500, 2, 0},
	                            {0, 8000, 1, FP_NONE}};

	(void)state;
	sketch_query(&builder, "a;b", "SELECT 1", 1);
	builder.profile.events = events;
	builder.profile.event_count = FP_COUNT_OF(events);

	struct fp_buffer file = saved(builder);
	cJSON *answer = report_of(&file, "timeline", "");
	cJSON *hidden = report_of(&file, "timeline", "hide=a");
	assert_json(
		answer, "calls",
		"{\"start_us\":[0,0,8],\"wall_us\":[8,3,2],\"depth\":[0,1,0],\"frame\":[0,1,2]}");
	assert_string_equal(text_at(answer, "spans.0.caller"), "b");
	assert_json(hidden, "calls.wall_us", "[3,2]");
	cJSON_Delete(answer);
	cJSON_Delete(hidden);
	fp_buffer_finish(&file);
}

static void every_answer_says_what_it_rests_on(void **state)
{
	struct fp_builder cut = sketch(FP_KIND_SAMPLE, "/", "a 10000");
	struct fp_buffer file = saved(sketch(FP_KIND_TRACE, "/", "traced 1"));

	(void)state;
	cut.profile.flags |= FP_FLAG_OVERFLOW;
	sketch_save(&file, cut);
	for (const struct fp_report *row = fp_reports; row->name != NULL; row++) {
		cJSON *answer = report_of(&file, row->name, "function=a&hide=typo");

		if (strcmp(row->name, "holders") == 0 || strcmp(row->name, "classes") == 0) {
			assert_contains(text_at(answer, "error"), "needs a heap snapshot");
			cJSON_Delete(answer);
			continue;
		}
		assert_string_equal(text_at(answer, "kind"), "sample");
		assert_json(answer, "counters", "{\"requests\":1,\"errors\":0,\"wall_us\":10000}");
		assert_json(answer, "truncated", "true");
		assert_contains(text_at(answer, "notes.0"), "Traces left out: 1");
		assert_contains(text_at(answer, "notes.1"), "profiler.max_frames");
		assert_contains(text_at(answer, "notes.2"), "No function matches \"typo\"");
		cJSON_Delete(answer);
	}

	cJSON *functions = report_of(&file, "functions", "");
	cJSON *refused = report_of(&file, "functions", "metric=calls");
	assert_json(functions, "functions.0.calls", "null");
	assert_contains(text_at(refused, "error"), "needs traces");
	cJSON_Delete(functions);
	cJSON_Delete(refused);
	fp_buffer_finish(&file);
}

static void time_that_was_never_sampled_is_noted(void **state)
{
	struct fp_buffer file = saved(sketch(FP_KIND_SAMPLE, "/", "a 1000000"));

	(void)state;
	for (int request = 1; request <= 4; request++) {
		struct fp_builder counted = sketch(FP_KIND_SAMPLE, "/", "");

		counted.profile.counters[FP_COUNTER_WALL_NS] = 75e7;
		sketch_save(&file, counted);

		cJSON *answer = report_of(&file, "functions", "focus=a");
		if (request == 1) {
			assert_json(answer, "notes", "[]");
		} else if (request == 4) {
			assert_contains(text_at(answer, "notes.0"), "cover only 25%");
		}
		cJSON_Delete(answer);
	}
	fp_buffer_finish(&file);
}

static void an_empty_source_says_so(void **state)
{
	struct fp_codec codec = {0};
	struct fp_buffer file = {0};

	(void)state;
	assert_int_equal(fp_batch_encode(&codec, NULL, (struct fp_bytes){0}, &file), FP_OK);
	for (const struct fp_report *row = fp_reports; row->name != NULL; row++) {
		cJSON *answer = report_of(&file, row->name, "function=a&under=7&metric=memory");

		assert_json(answer, "empty", "true");
		assert_json(answer, "requests", "0");
		assert_json(answer, "notes", "[\"No profiles match.\"]");
		cJSON_Delete(answer);
	}
	fp_codec_finish(&codec);
	fp_buffer_finish(&file);
}

static void numbers_are_written_exactly(void **state)
{
	static const double values[] = {0,        -0.0000001,       1.5,  -0.25,
	                                0.000012, 2.9996,           1e15, 1e20,
	                                1.05,     9007199254740991, NAN,  INFINITY};
	struct fp_buffer json = {0};

	(void)state;
	for (size_t i = 0; i < FP_COUNT_OF(values); i++) {
		fp_json_number(&json, NULL, values[i]);
	}
	assert_string_equal(fp_buffer_string(&json),
	                    "0,0,1.5,-0.25,0.000012,3,1000000000000000,100000000000000000000,1.05,"
	                    "9007199254740991,null,null");
	fp_buffer_finish(&json);
}

static void xhprof_numbers_recursion(void **state)
{
	struct fp_buffer file =
		saved(sketch(FP_KIND_TRACE, "/", "f 1 1 8\nf;f 2 3 -2\nf;f;f 4 1 0"));
	char *text = export_of(&file, "xhprof", "");

	(void)state;
	assert_string_equal(text, "{\"main()\":{\"ct\":1,\"wt\":7,\"mu\":6},"
	                          "\"main()==>f\":{\"ct\":1,\"wt\":7,\"mu\":6},"
	                          "\"f==>f@1\":{\"ct\":3,\"wt\":6,\"mu\":-2},"
	                          "\"f@1==>f@2\":{\"ct\":1,\"wt\":4,\"mu\":0}}\n");
	free(text);
	fp_buffer_finish(&file);
}

/* Listing each stack of a very deep recursion would take gigabytes. */
static void deep_stacks_are_refused_only_where_they_must_be_listed(void **state)
{
	struct fp_builder builder = sketch(FP_KIND_TRACE, "/", "f 1");
	uint32_t frame = builder.profile.frame[1];

	(void)state;
	for (uint32_t node = 1; node < 50000;) {
		node = fp_builder_child(&builder, node, frame);
		builder.profile.self[FP_METRIC_WALL_NS][node] = 1000;
	}

	struct fp_buffer file = saved(builder);
	for (const struct fp_export *row = fp_exports; row->name != NULL; row++) {
		char *text = export_of(&file, row->name, "");
		bool lists_stacks =
			strcmp(row->name, "folded") == 0 || strcmp(row->name, "pprof") == 0;

		assert_int_equal(strstr(text, "collapse recursion") != NULL, lists_stacks);
		free(text);
	}

	char *collapsed = export_of(&file, "folded", "collapse=recursion");
	char *inverted = export_of(&file, "svg", "invert=1");
	assert_string_equal(collapsed, "{main};f 50000000\n");
	assert_contains(inverted, "collapse recursion");
	free(collapsed);
	free(inverted);
	fp_buffer_finish(&file);
}

/* Memory that is never touched stands in for the gigabyte that would have been written. */
static void text_past_the_limit_is_refused_without_being_written(void **state)
{
	static const char *const formats[] = {"folded", "speedscope", "xhprof", "svg"};
	const size_t room = FP_MAX_EXPORT_BYTES + (1U << 20);
	void *memory = mmap(NULL, room, PROT_READ | PROT_WRITE,
	                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	struct fp_builder builder = sketch(FP_KIND_TRACE, "/", "a_function_with_a_name 1");
	struct fp_error error;

	(void)state;
	for (uint32_t node = 1; node < 1000;) {
		node = fp_builder_child(&builder, node, builder.profile.frame[1]);
		builder.profile.self[FP_METRIC_WALL_NS][node] = 1000;
	}

	struct fp_buffer bytes = saved(builder);
	struct fp_file file = file_of(&bytes);
	struct fp_source source = fp_file_source(&file);
	struct fp_buffer out = {0};
	assert_ptr_not_equal(memory, MAP_FAILED);
	for (size_t i = 0; i < FP_COUNT_OF(formats); i++) {
		out = fp_buffer_fixed(memory, room);
		out.size = FP_MAX_EXPORT_BYTES - 1000;
		assert_false(fp_pipeline_export(&(struct fp_pipeline){0}, &source,
		                                fp_export_find(formats[i], &error), &out,
		                                &(struct fp_buffer){0}, &error));
		assert_int_equal(error.fault, FP_FAULT_TOO_LARGE);
		assert_true(out.size < FP_MAX_EXPORT_BYTES + 1000);
	}
	assert_false(fp_json_attach(NULL, "list", &out, &error));
	assert_contains(error.message, "over 1024 MB");
	munmap(memory, room);
	fp_buffer_finish(&bytes);
}

static void a_large_tree_is_inverted_down_to_its_faint_paths(void **state)
{
	struct fp_builder builder = sketch(FP_KIND_SAMPLE, "/", "a;b;hot 10000000");
	uint32_t frames[] = {builder.profile.frame[1], builder.profile.frame[2]};

	(void)state;
	for (uint32_t i = 0; i < 200000; i++) {
		uint32_t node = fp_builder_child(&builder, i / 2, frames[i % 2]);

		builder.profile.self[FP_METRIC_WALL_NS][node] += 1000;
	}

	struct fp_buffer file = saved(builder);
	cJSON *path = report_of(&file, "path", "invert=1");
	char *folded = export_of(&file, "folded", "invert=1");
	assert_json(path, "sum", "10200000");
	assert_string_equal(text_at(path, "path.1.name"), "hot");
	assert_string_equal(text_at(path, "path.3.name"), "a");
	assert_contains(folded, ";{other callers} ");
	free(folded);
	cJSON_Delete(path);
	fp_buffer_finish(&file);
}

/* Zeros pack into almost nothing. Here the batch claims another size for them. */
static void a_small_file_that_inflates_hugely_is_refused(void **state)
{
	static const uint8_t zeros[1 << 21];
	static const struct {
		uint32_t claimed_bytes;
		const char *cause;
	} cases[] = {{FP_MAX_INFLATED_BYTES + 1, "too large"}, {sizeof(zeros) + 1, "corrupt"}};
	struct fp_codec codec = {0};

	(void)state;
	for (size_t i = 0; i < FP_COUNT_OF(cases); i++) {
		struct fp_buffer file = {0};
		struct fp_batch batch;

		fp_batch_encode(&codec, NULL, (struct fp_bytes){zeros, sizeof(zeros)}, &file);
		assert_int_equal(fp_batch_next(&(struct fp_bytes){file.data, file.size}, &batch),
		                 FP_OK);
		/* Each of these sizes is a varint of four bytes, just before what is packed. */
		fp_put_varint(file.data + (batch.packed.data - file.data) - 4,
		              cases[i].claimed_bytes);
		file.size -= sizeof(uint64_t);
		fp_write_u64(&file, XXH3_64bits(file.data, file.size));

		cJSON *answer = report_of(&file, "functions", "");
		assert_contains(text_at(answer, "error"), cases[i].cause);
		cJSON_Delete(answer);
		fp_buffer_finish(&file);
	}
	fp_codec_finish(&codec);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_shared_helper_shows_only_stacks_that_ran),
		cmocka_unit_test(a_pruned_part_is_marked_and_can_be_loaded),
		cmocka_unit_test(freed_memory_is_negative_and_not_pruned_away),
		cmocka_unit_test(recursion_counts_once),
		cmocka_unit_test(a_table_is_never_inverted),
		cmocka_unit_test(callers_and_callees_add_up),
		cmocka_unit_test(the_hottest_path_follows_totals),
		cmocka_unit_test(n_plus_one_is_within_one_request_and_one_stack),
		cmocka_unit_test(the_timeline_nests_by_time),
		cmocka_unit_test(every_answer_says_what_it_rests_on),
		cmocka_unit_test(time_that_was_never_sampled_is_noted),
		cmocka_unit_test(an_empty_source_says_so),
		cmocka_unit_test(numbers_are_written_exactly),
		cmocka_unit_test(a_large_tree_is_inverted_down_to_its_faint_paths),
		cmocka_unit_test(a_small_file_that_inflates_hugely_is_refused),
		cmocka_unit_test(xhprof_numbers_recursion),
		cmocka_unit_test(text_past_the_limit_is_refused_without_being_written),
		cmocka_unit_test(deep_stacks_are_refused_only_where_they_must_be_listed),
	};

	return cmocka_run_group_tests_name("reports", tests, NULL, NULL);
}
