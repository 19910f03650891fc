/* What must hold for any profile, tried on random ones. Each seed is the same in every run. */
#include "server/analysis/walk.h"
#include "tests/unit/sketch.h"

#define SEEDS 150

static uint32_t random_frame(struct fp_builder *builder, uint64_t *seed)
{
	static const char *const names[] = {"f", "App\\A::m", "App\\B::m", "Lib\\C::é",
	                                    "<\"a\\;'&>"};
	static const char *const files[] = {"", "src/a.php", "vendor/x/y/c.php", "/abs/d.php"};
	uint64_t number = random_below(seed, 24);
	char name[64];

	snprintf(name, sizeof(name), "%s%d", names[number % 5], (int)number);
	return fp_builder_frame(builder,
	                        &(struct fp_frame){
					.name = name,
					.file = files[number % 4],
					.line = (uint32_t)(number % 4 * 1000),
					.kind = number % 4 == 0 ? FP_FRAME_INTERNAL : FP_FRAME_USER,
				});
}

static struct fp_builder random_request(uint64_t *seed)
{
	struct fp_profile like = {
		.kind = FP_KIND_TRACE,
		.flags = (uint32_t)random_below(seed, 8),
		.start_unix_us = (int64_t)random_below(seed, 1ULL << 51),
		.id = {1, (uint8_t)random_below(seed, 256), (uint8_t)random_below(seed, 256)},
		.http_status = 200,
		.method = "GET",
		.labels = {{"app", "shop"}, {"route", random_below(seed, 2) == 0 ? "/a" : "/b"}},
		.label_count = 2,
		.counter_mask = FP_BIT(FP_COUNTER_REQUESTS) | FP_BIT(FP_COUNTER_RETAINED_BYTES),
		.counters[FP_COUNTER_REQUESTS] = 1,
		.counters[FP_COUNTER_RETAINED_BYTES] = (double)random_below(seed, 2000) - 1000,
	};
	struct fp_builder builder = {0};
	struct fp_profile *profile = &builder.profile;

	fp_builder_start(&builder, &like,
	                 FP_BIT(FP_METRIC_WALL_NS) | FP_BIT(FP_METRIC_MEMORY_BYTES) |
	                         FP_BIT(FP_METRIC_CALLS) | (uint32_t)random_below(seed, 1024));
	for (uint64_t left = random_below(seed, 200); left > 0; left--) {
		/* Half go under the newest node, which makes deep stacks with recursion. */
		uint32_t parent = random_below(seed, 2) == 0
		                          ? profile->node_count - 1
		                          : (uint32_t)random_below(seed, profile->node_count);
		uint32_t node = fp_builder_child(&builder, parent, random_frame(&builder, seed));

		for (int m = 0; m < FP_METRIC_COUNT; m++) {
			double value = (double)random_below(seed, 1ULL << random_below(seed, 32));

			if (profile->self[m] != NULL) {
				profile->self[m][node] +=
					m == FP_METRIC_MEMORY_BYTES && left % 2 == 0 ? -value
										     : value;
			}
		}
		if (random_below(seed, 10) == 0) {
			double count = (double)(1 + random_below(seed, 9));

			fp_builder_span(&builder,
			                &(struct fp_span){"SELECT ?", random_below(seed, 4), node,
			                                  count, count * 700,
			                                  .most_in_request = count});
		}
	}
	assert_int_equal(builder.status, FP_OK);
	return builder;
}

static int by_text(const void *left, const void *right)
{
	return strcmp(*(char *const *)left, *(char *const *)right);
}

/* Everything in a profile, as sorted lines, so that the order of its arrays doesn't show. */
static char *describe(const struct fp_profile *profile)
{
	struct fp_error error;
	uint64_t *keys = fp_node_keys(profile, &error);
	size_t count = profile->node_count + profile->span_count;
	char **lines = calloc(count, sizeof(*lines));
	struct fp_buffer all = {0};

	for (size_t i = 0; i < count; i++) {
		struct fp_buffer line = {0};

		if (i < profile->node_count) {
			const struct fp_frame *frame = fp_node_frame(profile, i);

			fp_write_format(&line, "%llu %s %s:%u %d", (unsigned long long)keys[i],
			                frame->name, frame->file, frame->line, frame->kind);
			for (int m = 0; m < FP_METRIC_COUNT; m++) {
				fp_write_format(&line, " %.0f", fp_value_at(profile->self[m], i));
			}
		} else {
			const struct fp_span *span = &profile->spans[i - profile->node_count];

			fp_write_format(&line, "%llu %d %s %.0f %.0f %.0f",
			                (unsigned long long)keys[span->node], span->kind,
			                span->text, span->count, span->wall_ns,
			                span->most_in_request);
		}
		lines[i] = fp_buffer_string(&line);
	}
	qsort(lines, count, sizeof(*lines), by_text);
	for (size_t i = 0; i < count; i++) {
		fp_write_format(&all, "%s\n", lines[i]);
		free(lines[i]);
	}
	fp_write_format(&all, "%u %lld %d %u %s %u %s", profile->flags,
	                (long long)profile->start_unix_us, profile->id[1], profile->http_status,
	                profile->method, profile->counter_mask,
	                fp_label_find(profile->labels, profile->label_count, "route"));
	for (int i = 0; i < FP_COUNTER_COUNT; i++) {
		fp_write_format(&all, " %.0f", profile->counters[i]);
	}
	free(lines);
	free(keys);
	return fp_buffer_string(&all);
}

static void assert_same(const struct fp_profile *a, const struct fp_profile *b)
{
	char *texts[] = {describe(a), describe(b)};

	assert_string_equal(texts[0], texts[1]);
	free(texts[0]);
	free(texts[1]);
}

static enum fp_status compare_decoded(void *original, const struct fp_profile *decoded,
                                      struct fp_bytes record)
{
	(void)record;
	assert_same(original, decoded);
	return FP_MIXED_KINDS; /* shows that this ran */
}

static void the_codec_round_trips_and_notices_damage(void **state)
{
	struct fp_codec codec = {0};
	struct fp_decoder decoder = {0};

	(void)state;
	for (uint64_t first = 0; first < SEEDS; first++) {
		uint64_t seed = first;
		struct fp_builder request = random_request(&seed);
		struct fp_buffer file = {0};

		assert_int_equal(fp_batch_encode_profile(&request.profile, &file), FP_OK);

		struct fp_bytes bytes = {file.data, file.size};
		struct fp_bytes cut = {file.data, 1 + random_below(&seed, file.size - 1)};
		assert_int_equal(
			fp_batch_visit(&codec, &decoder, bytes, compare_decoded, &request.profile),
			FP_MIXED_KINDS);
		assert_int_equal(fp_batch_visit(&codec, &decoder, cut, compare_decoded, NULL),
		                 FP_CUT_OFF);
		file.data[random_below(&seed, file.size)] ^= 1U << random_below(&seed, 8);
		assert_int_not_equal(fp_batch_visit(&codec, &decoder, bytes, compare_decoded, NULL),
		                     FP_OK);
		fp_buffer_finish(&file);
		fp_builder_finish(&request);
	}
	fp_codec_finish(&codec);
	fp_decoder_finish(&decoder);
}

static void the_order_and_grouping_of_merges_do_not_matter(void **state)
{
	(void)state;
	for (uint64_t first = 0; first < SEEDS; first++) {
		uint64_t seed = first;
		struct fp_builder parts[5];
		struct fp_builder in_order = {0};
		struct fp_builder halves[2] = {0};

		for (size_t i = 0; i < FP_COUNT_OF(parts); i++) {
			parts[i] = random_request(&seed);
			fp_builder_merge(&in_order, &parts[i].profile);
		}
		for (size_t left = FP_COUNT_OF(parts); left > 0; left--) {
			size_t chosen = random_below(&seed, left);

			fp_builder_merge(&halves[random_below(&seed, 2)], &parts[chosen].profile);
			fp_builder_trim(&halves[random_below(&seed, 2)]);
			fp_builder_expect(&halves[random_below(&seed, 2)],
			                  random_below(&seed, 500));
			fp_builder_finish(&parts[chosen]);
			parts[chosen] = parts[left - 1];
		}
		assert_int_equal(fp_builder_merge(&halves[0], &halves[1].profile), FP_OK);
		assert_same(&in_order.profile, &halves[0].profile);
		fp_builder_finish(&in_order);
		fp_builder_finish(&halves[0]);
		fp_builder_finish(&halves[1]);
	}
}

/* An agent may record one function twice under a caller, so a record can have like siblings. */
static void the_first_merge_joins_like_paths_as_later_ones_do(void **state)
{
	(void)state;
	for (uint64_t start = 0; start < SEEDS; start++) {
		uint64_t seed = start;
		struct fp_builder request = random_request(&seed);
		struct fp_profile *profile = &request.profile;
		struct fp_builder doubled = {0};
		struct fp_builder twice = {0};

		for (uint32_t node = 1; node < profile->node_count; node += 1 + start % 50) {
			profile->frame[node] = profile->frame[1];
		}
		fp_builder_merge_weighted(&doubled, profile, 2);
		fp_builder_merge(&twice, profile);
		fp_builder_merge(&twice, profile);
		assert_same(&doubled.profile, &twice.profile);
		fp_builder_index(&doubled);
		assert_int_equal(doubled.node_index.count, doubled.profile.node_count - 1);
		fp_builder_finish(&doubled);
		fp_builder_finish(&twice);
		fp_builder_finish(&request);
	}
}

/* Samples have two short cuts of their own: one for a request, and one for a sum of them. */
static void samples_merge_as_traces_do(void **state)
{
	(void)state;
	for (uint64_t first = 0; first < SEEDS / 3; first++) {
		struct fp_builder traces = {0};
		struct fp_builder all = {0};
		struct fp_builder halves[2] = {0};
		uint64_t seed = first;

		for (int i = 0; i < 8; i++) {
			uint64_t shape = first + random_below(&seed, 4);
			struct fp_builder request = random_request(&shape);
			struct fp_profile *profile = &request.profile;

			for (uint32_t node = 0; node < profile->node_count; node++) {
				bool sampled = random_below(&seed, 8) == 0;
				for (int m = 0; m < FP_METRIC_COUNT && !sampled; m++) {
					if (profile->self[m] != NULL) {
						profile->self[m][node] = 0;
					}
				}
			}
			fp_builder_merge(&traces, profile);
			profile->kind = FP_KIND_SAMPLE;
			fp_builder_merge_both(&halves[i / 4], &all, profile);
			fp_builder_finish(&request);
		}
		assert_int_equal(fp_builder_merge(&halves[0], &halves[1].profile), FP_OK);
		assert_same(&all.profile, &traces.profile);
		assert_same(&halves[0].profile, &traces.profile);
		fp_builder_finish(&traces);
		fp_builder_finish(&all);
		fp_builder_finish(&halves[0]);
		fp_builder_finish(&halves[1]);
	}
}

static void varints_read_together_as_they_do_alone(void **state)
{
	(void)state;
	for (uint64_t seed = 0, round = 0; round < 10 * SEEDS; round++) {
		uint8_t bytes[300];
		uint64_t values[100];
		size_t count = random_below(&seed, FP_COUNT_OF(values));
		struct fp_reader together = {bytes, random_below(&seed, sizeof(bytes)), false};
		struct fp_reader alone = together;

		for (size_t i = 0; i < sizeof(bytes); i++) {
			bool ends = random_below(&seed, 40) >= round % 5 * (round % 5) * 2;
			bytes[i] = (uint8_t)(random_below(&seed, 128) | (ends ? 0 : 128));
		}
		fp_read_varints(&together, values, count);
		for (size_t i = 0; i < count; i++) {
			assert_int_equal(values[i], fp_read_varint(&alone));
		}
		assert_true(together.left == alone.left && together.failed == alone.failed);
	}
}

static void inverting_gives_each_stack_backwards(void **state)
{
	(void)state;
	for (uint64_t start = 0; start < SEEDS; start++) {
		uint64_t seed = start;
		struct fp_builder request = random_request(&seed);
		const struct fp_profile *tree = &request.profile;
		struct fp_builder expected = {0};
		struct fp_builder inverted = {0};
		uint32_t *ends = calloc(tree->node_count, sizeof(*ends));
		struct fp_error error;

		request.profile.span_count = 0;
		fp_builder_start(&expected, tree, fp_profile_metrics(tree));
		for (uint32_t node = 1; node < tree->node_count; node++) {
			for (uint32_t up = node; up != 0 && fp_node_has_value(tree, node);
			     up = tree->parent[up]) {
				ends[node] = fp_builder_child(
					&expected, ends[node],
					fp_builder_frame(&expected, fp_node_frame(tree, up)));
			}
		}
		fp_builder_add_mapped(&expected, tree, ends);
		assert_true(fp_transform_find("invert")->apply(tree, "1", &inverted, &error));
		assert_same(&inverted.profile, &expected.profile);
		free(ends);
		fp_builder_finish(&inverted);
		fp_builder_finish(&expected);
		fp_builder_finish(&request);
	}
}

static void transforms_keep_totals(void **state)
{
	static const char *const stages[][2] = {
		{"hide", "vendor/"},  {"hide", "{internal}"},    {"hide", "App\\*"},
		{"hide", "*"},        {"collapse", "recursion"}, {"invert", "1"},
		{"group", "class"},   {"group", "file"},         {"group", "namespace"},
		{"group", "package"}, {"resolve", "/home"},      {"focus", "*"},
	};
	static const enum fp_metric kept[] = {FP_METRIC_WALL_NS, FP_METRIC_MEMORY_BYTES};

	(void)state;
	for (uint64_t first = 0; first < 4ULL * SEEDS; first++) {
		uint64_t seed = first;
		struct fp_builder request = random_request(&seed);
		struct fp_pipeline pipeline = {0};
		struct fp_error error;
		struct fp_view view;

		for (uint64_t left = 1 + random_below(&seed, 3); left > 0; left--) {
			const char *const *stage = stages[random_below(&seed, FP_COUNT_OF(stages))];

			assert_true(fp_pipeline_add(&pipeline, stage[0], stage[1], &error));
		}
		assert_true(fp_view_init(&view, &pipeline, &request.profile, true, &error));
		for (size_t i = 0; i < FP_COUNT_OF(kept); i++) {
			assert_true(fp_metric_sum(&view.profile, kept[i]) ==
			            fp_metric_sum(&request.profile, kept[i]));
		}
		fp_view_finish(&view);
		fp_pipeline_finish(&pipeline);
		fp_builder_finish(&request);
	}
}

static void focus_keeps_exactly_the_total_of_its_function(void **state)
{
	(void)state;
	for (uint64_t first = 0; first < SEEDS; first++) {
		uint64_t seed = first;
		struct fp_buffer file = saved(random_request(&seed));
		cJSON *all = report_of(&file, "functions", "");
		cJSON *focused = report_of(&file, "functions", "focus=f5");
		cJSON *callers = report_of(&file, "callers", "function=f5");
		const cJSON *row = NULL;
		double total = at(all, "functions.=f5") != NULL
		                       ? number_at(all, "functions.=f5|total")
		                       : 0;
		double from_callers = 0;

		cJSON_ArrayForEach(row, at(callers, "callers"))
		{
			from_callers += number_at(row, "total");
		}
		cJSON_ArrayForEach(row, at(all, "functions"))
		{
			assert_true(number_at(row, "total") <= number_at(all, "sum") + 0.001);
		}
		assert_near(number_at(focused, "sum"), total);
		assert_near(from_callers, total);
		cJSON_Delete(all);
		cJSON_Delete(focused);
		cJSON_Delete(callers);
		fp_buffer_finish(&file);
	}
}

static void a_flame_graph_adds_up_however_it_is_pruned(void **state)
{
	(void)state;
	for (uint64_t first = 0; first < SEEDS; first++) {
		uint64_t seed = first;
		struct fp_buffer file = saved(random_request(&seed));
		int most = 1 + (int)random_below(&seed, 100);
		double children[100] = {0};
		char options[64];

		snprintf(options, sizeof(options), "nodes=%d&metric=%s", most,
		         first % 2 ? "wall" : "memory");

		cJSON *flame = report_of(&file, "flame", options);
		int count = cJSON_GetArraySize(at(flame, "parent"));
		assert_int_equal(count, FP_MIN(most, (int)number_at(flame, "node_count")));
		for (int node = count - 1; node >= 0; node--) {
			int parent = cJSON_GetArrayItem(at(flame, "parent"), node)->valueint;
			double total = cJSON_GetArrayItem(at(flame, "total"), node)->valuedouble;
			double self = cJSON_GetArrayItem(at(flame, "self"), node)->valuedouble;
			double pruned = cJSON_GetArrayItem(at(flame, "pruned"), node)->valuedouble;

			assert_true(parent < node && (parent >= 0 || node == 0));
			assert_near(self + pruned + children[node], total);
			children[FP_MAX(parent, 0)] += total;
		}
		assert_near(number_at(flame, "total.0"), number_at(flame, "sum"));
		cJSON_Delete(flame);
		fp_buffer_finish(&file);
	}
}

static void folded_stacks_round_trip(void **state)
{
	(void)state;
	for (uint64_t first = 0; first < SEEDS; first++) {
		uint64_t seed = first;
		struct fp_builder request = random_request(&seed);

		request.profile.self[FP_METRIC_WALL_NS][0] = 1;

		struct fp_buffer file = saved(request);
		char *written = export_of(&file, "folded", "");
		char *again = export_of(
			&(struct fp_buffer){.data = (uint8_t *)written, .size = strlen(written)},
			"folded", "");
		assert_string_equal(again, written);
		free(written);
		free(again);
		fp_buffer_finish(&file);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_codec_round_trips_and_notices_damage),
		cmocka_unit_test(the_order_and_grouping_of_merges_do_not_matter),
		cmocka_unit_test(the_first_merge_joins_like_paths_as_later_ones_do),
		cmocka_unit_test(samples_merge_as_traces_do),
		cmocka_unit_test(varints_read_together_as_they_do_alone),
		cmocka_unit_test(inverting_gives_each_stack_backwards),
		cmocka_unit_test(transforms_keep_totals),
		cmocka_unit_test(focus_keeps_exactly_the_total_of_its_function),
		cmocka_unit_test(a_flame_graph_adds_up_however_it_is_pruned),
		cmocka_unit_test(folded_stacks_round_trip),
	};

	return cmocka_run_group_tests_name("properties", tests, NULL, NULL);
}
