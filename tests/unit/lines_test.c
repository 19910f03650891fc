/* Lines through merges, transforms, pruning and exports, against a ledger of the samples. */
#include "proto/lines.h"
#include "server/store/prune.h"
#include "tests/unit/sketch.h"

#define FUNCTIONS 8
#define LINES 4
#define SAMPLE_US 1000

static const struct fp_profile like = {
	.method = "",
	.counter_mask = FP_BIT(FP_COUNTER_REQUESTS),
	.counters[FP_COUNTER_REQUESTS] = 1,
};

static struct fp_builder start(const char *release)
{
	struct fp_builder builder = {0};

	fp_builder_start(&builder, &like, FP_BIT(FP_METRIC_WALL_NS) | FP_BIT(FP_METRIC_SAMPLES));
	fp_builder_use_lines(&builder);
	fp_builder_label(&builder, "release", release);
	return builder;
}

/* One sample, such as "a@a.php:3;b@b.php:7": each frame with the line that it was running. */
static uint32_t sample(struct fp_builder *builder, const char *stack, const char *query)
{
	struct fp_line line = {
		.values = {[FP_LINE_WALL_NS] = SAMPLE_US * 1000, [FP_LINE_SAMPLES] = 1}};
	uint8_t lines[FUNCTIONS];
	size_t depth = 0;
	char *copy = strdup(stack);

	for (char *rest = copy; rest != NULL;) {
		char *frame = strsep(&rest, ";");
		char *colon = strrchr(frame, ':');
		*colon = '\0';
		line.node = fp_builder_child(builder, line.node, sketch_frame(builder, frame));
		line.is_call = true;
		fp_builder_line(builder, &line);
		line.line = (uint32_t)strtoul(colon + 1, NULL, 10);
		lines[FUNCTIONS - ++depth] = (uint8_t)line.line;
	}
	line.is_call = false;
	fp_builder_line(builder, &line);
	builder->profile.self[FP_METRIC_WALL_NS][line.node] += SAMPLE_US * 1000;
	builder->profile.self[FP_METRIC_SAMPLES][line.node]++;
	if (query != NULL) {
		fp_builder_span(builder, &(struct fp_span){query,
		                                           FP_SPAN_SQL,
		                                           line.node,
		                                           1,
		                                           1000,
		                                           1,
		                                           {lines + FUNCTIONS - depth, depth}});
	}
	free(copy);
	return line.node;
}

struct ledger {
	double self[FUNCTIONS][LINES + 1], total[FUNCTIONS][LINES + 1];
};

/* Functions call only later ones. The last two are in vendor/; `shown` charges them to callers. */
static void add_random_sample(struct fp_builder *builder, uint64_t *seed, struct ledger *all,
                              struct ledger *shown)
{
	char text[256];
	struct fp_buffer stack = fp_buffer_fixed(text, sizeof(text));
	double *self = NULL;
	double *shown_self = NULL;

	for (uint64_t f = 0; f < FUNCTIONS; f += 1 + random_below(seed, 5)) {
		uint64_t line = 1 + random_below(seed, LINES);
		bool is_vendor = f >= FUNCTIONS - 2;
		fp_write_format(&stack, "%sf%d@%s/f.php:%d", stack.size > 0 ? ";" : "", (int)f,
		                is_vendor ? "vendor" : "src", (int)line);
		all->total[f][line] += SAMPLE_US;
		self = &all->self[f][line];
		shown->total[f][line] += is_vendor ? 0 : SAMPLE_US;
		shown_self = is_vendor ? shown_self : &shown->self[f][line];
	}
	*self += SAMPLE_US;
	*shown_self += SAMPLE_US;
	sample(builder, fp_buffer_string(&stack), NULL);
}

static struct ledger read_ledger(const struct fp_buffer *file, const char *options)
{
	cJSON *answer = report_of(file, "lines", options);
	struct ledger found = {0};

	for (const cJSON *row = at(answer, "lines")->child; row != NULL; row = row->next) {
		int function = text_at(row, "function")[1] - '0';
		found.self[function][(int)number_at(row, "line")] = number_at(row, "self");
		found.total[function][(int)number_at(row, "line")] = number_at(row, "total");
	}
	cJSON_Delete(answer);
	return found;
}

static void assert_ledger(const struct fp_buffer *file, const char *options,
                          const struct ledger *expected)
{
	struct ledger found = read_ledger(file, options);

	assert_memory_equal(&found, expected, sizeof(found));
}

static void lines_add_up_in_any_grouping(void **state)
{
	(void)state;
	for (uint64_t round = 0, seed = 1; round < 40; round++) {
		struct ledger all = {0};
		struct ledger shown = {0};
		struct fp_builder halves[2] = {0};
		struct fp_builder whole = {0};
		struct fp_buffer files[3] = {0};

		for (int request = 0; request < 60; request++) {
			struct fp_builder one = start("v1");
			for (uint64_t i = random_below(&seed, 6); i-- > 0;) {
				add_random_sample(&one, &seed, &all, &shown);
			}
			/* Some come from an agent that records no lines. */
			if (request % 7 == (int)round % 7) {
				struct fp_builder old =
					sketch(FP_KIND_SAMPLE, "/",
				               "f0@src/f.php;f1@src/f.php;f3@src/f.php 9000");
				fp_builder_merge_both(&halves[request % 2], &whole, &old.profile);
				sketch_save(&files[0], old);
			}
			assert_int_equal(
				fp_builder_merge_both(&halves[request % 2], &whole, &one.profile),
				FP_OK);
			sketch_save(&files[0], one);
		}
		sketch_save(&files[1], halves[0]);
		sketch_save(&files[1], halves[1]);
		sketch_save(&files[2], whole);
		for (size_t i = 0; i < FP_COUNT_OF(files); i++) {
			assert_ledger(&files[i], "", &all);
			assert_ledger(&files[i], "focus=f0&resolve=/srv", &all);
			assert_ledger(&files[i], "hide=vendor/", &shown);
			fp_buffer_finish(&files[i]);
		}
	}
}

static void pruning_loses_lines_but_moves_none(void **state)
{
	struct fp_builder full = start("v1");
	struct fp_builder pruned = {0};
	struct ledger all = {0};
	uint64_t seed = 5;
	(void)state;

	for (int i = 0; i < 2000; i++) {
		add_random_sample(&full, &seed, &all, &(struct ledger){0});
	}
	assert_int_equal(fp_prune(&full.profile, 45, &pruned), FP_OK);
	assert_true(pruned.profile.node_count < full.profile.node_count);
	struct fp_buffer file = saved(pruned);
	struct ledger found = read_ledger(&file, "");
	for (int line = 1; line <= LINES; line++) {
		assert_true(found.total[0][line] > 0.5 * all.total[0][line]);
		for (int f = 0; f < FUNCTIONS; f++) {
			assert_true(found.self[f][line] <= all.self[f][line]);
			assert_true(found.total[f][line] <= all.total[f][line]);
		}
	}
	fp_buffer_finish(&file);
	fp_builder_finish(&full);
}

static void recursion_counts_once_and_callees_are_listed(void **state)
{
	struct fp_builder one = start("v1");
	(void)state;

	sample(&one, "walk@a.php:5;walk@a.php:5;walk@a.php:3", NULL);
	sample(&one, "walk@a.php:5;walk@a.php:4;php::md5:0", NULL);
	sample(&one, "walk@a.php:4;php::md5:0", NULL);
	struct fp_buffer file = saved(one);
	cJSON *answer = report_of(&file, "lines", "function=walk");
	assert_json(answer, "lines.0.line", "3");
	assert_json(answer, "lines.0.self", "1000");
	assert_json(answer, "lines.1.built_in", "2000");
	assert_json(answer, "lines.1.callees.0.name", "\"md5\"");
	assert_json(answer, "lines.2.total", "2000");
	assert_json(answer, "mixed_releases", "false");
	assert_json(answer, "notes", "[]");
	cJSON_Delete(answer);

	char *callgrind = export_of(&file, "callgrind", "");
	assert_contains(callgrind, "\n3 100000\n");
	assert_contains(callgrind, "calls=1 0\n4 200000\n");
	free(callgrind);
	fp_buffer_finish(&file);
}

static void moved_code_is_one_function_and_mixed_lines_are_noted(void **state)
{
	struct fp_buffer file = {0};
	(void)state;

	for (int i = 0; i < 2; i++) {
		struct fp_builder one = start(i == 0 ? "v1" : "v2");
		sample(&one, i == 0 ? "a@a.php#1:5;b@a.php#9:12" : "a@a.php#2:6;b@a.php#10:13",
		       "SELECT ?");
		sketch_save(&file, one);
	}
	cJSON *answers[] = {report_of(&file, "flame", ""), report_of(&file, "lines", ""),
	                    report_of(&file, "spans", "")};
	assert_json(answers[0], "node_count", "3");
	assert_json(answers[0], "notes", "[]");
	assert_json(answers[1], "mixed_releases", "true");
	assert_contains(text_at(answers[1], "notes.0"), "different releases");
	assert_json(answers[2], "span_count", "1");
	for (size_t i = 0; i < FP_COUNT_OF(answers); i++) {
		cJSON_Delete(answers[i]);
	}
	fp_buffer_finish(&file);
}

static void a_span_is_blamed_on_the_line_that_asked_for_it(void **state)
{
	static const struct {
		const char *stack, *query, *caller;
		int line;
	} cases[] = {
		{"list@src/a.php:27;DoctrineProxies\\__CG__\\User::getName@tmp/"
	         "u.php:9;php::query:0",
	         "A", "list", 27},
		{"display@var/cache/prod/twig/t.php:40;DoctrineProxies\\__CG__\\User::getName@tmp/"
	         "u.php:9;php::query:0",
	         "A", "display", 40},
		{"list@src/a.php:28;ContainerX\\K::load@var/cache/prod/c.php:3;php::query:0", "B",
	         "list", 28},
		{"list@src/a.php:29;App\\Database::one@src/d.php:3;php::query:0", "C", "list", 29},
		{"list@src/a.php:30;ask@src/h.php:3;php::query:0", "D", "list", 30},
		{"list@src/a.php:31;ask@src/h.php:3;php::query:0", "E", "list", 31},
		{"list@src/a.php:32;price@src/p.php:8;php::query:0", "F", "price", 8},
	};
	struct fp_builder one = start("v1");
	(void)state;

	for (size_t i = 0; i < FP_COUNT_OF(cases); i++) {
		sample(&one, cases[i].stack, cases[i].query);
		one.profile.spans[i].wall_ns = 1e6 - 1000 * (double)i;
	}
	struct fp_buffer file = saved(one);
	for (int hides = 0; hides < 2; hides++) {
		cJSON *answer = report_of(&file, "spans", hides ? "hide={internal}&hide=ask" : "");
		const cJSON *row = at(answer, "spans")->child;
		for (size_t i = 0; i < FP_COUNT_OF(cases); i++, row = row->next) {
			assert_string_equal(text_at(row, "caller"), cases[i].caller);
			assert_int_equal(number_at(row, "caller_line"), cases[i].line);
		}
		assert_json(answer, "spans.6.stack_frames.1",
		            "{\"name\":\"list\",\"file\":\"src/a.php\",\"line\":32}");
		cJSON_Delete(answer);
	}
	fp_buffer_finish(&file);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lines_add_up_in_any_grouping),
		cmocka_unit_test(pruning_loses_lines_but_moves_none),
		cmocka_unit_test(recursion_counts_once_and_callees_are_listed),
		cmocka_unit_test(moved_code_is_one_function_and_mixed_lines_are_noted),
		cmocka_unit_test(a_span_is_blamed_on_the_line_that_asked_for_it),
	};
	return cmocka_run_group_tests_name("lines", tests, NULL, NULL);
}
