/* The totals of each export: against the page's, and against the file's own root. */
#include "proto/netting.h"
#include "proto/totals.h"
#include "tests/unit/sketch.h"

/* `churn` frees all that it takes, and the root frees what `load` returns. */
#define REQUEST                                                                                    \
	" 1 1 -9000\nchurn 1 1 -50000\nchurn;php::str_repeat 1 1 50000\nload 1 1 9000\n"           \
	"keep 1 1 -300\nkeep;php::range 1 1 1000"

static char *export_three(const char *format)
{
	struct fp_buffer file = {0};

	for (int i = 0; i < 3; i++) {
		sketch_save(&file, sketch(FP_KIND_TRACE, "/", REQUEST));
	}

	char *text = export_of(&file, format, "metric=memory");
	fp_buffer_finish(&file);
	return text;
}

static void each_format_has_the_net_total_and_says_of_what(void **state)
{
	static const char *const expected[][3] = {
		{"callgrind", "desc: Values: the sum of 3 requests\n", "\nsummary: 1800 2100\n"},
		{"speedscope", "\"memory, the sum of 3 requests\"", "\"endValue\":2100}"},
		{"xhprof", "\"main()\":{\"ct\":3,", "\"wt\":18,\"mu\":2100}"},
		{"svg", "memory 700 B · the mean of 3 requests", "<title>keep: 700 B</title>"},
	};

	(void)state;
	for (size_t i = 0; i < FP_COUNT_OF(expected); i++) {
		char *text = export_three(expected[i][0]);

		assert_contains(text, expected[i][1]);
		assert_contains(text, expected[i][2]);
		free(text);
	}
}

static void a_function_that_keeps_nothing_is_not_blamed(void **state)
{
	char *svg = export_three("svg");
	char *folded = export_three("folded");

	(void)state;
	assert_null(strstr(svg, "churn"));
	assert_string_equal(folded, "{main};keep;range 2100\n");
	free(svg);
	free(folded);
}

static void netting_keeps_the_total_and_raises_none(void **state)
{
	enum {
		NODES = 40
	};
	uint32_t parent[NODES] = {0};
	double self[NODES];
	double totals[2][NODES];
	struct fp_profile profile = {.node_count = NODES, .parent = parent};

	(void)state;
	for (uint64_t trial = 0; trial < 500; trial++) {
		uint64_t seed = trial << 32;

		for (uint32_t node = 0; node < NODES; node++) {
			parent[node] = (uint32_t)random_below(&seed, FP_MAX(node, 1));
			self[node] = (double)random_below(&seed, 1000) - (double)(trial % 5 * 130);
		}
		profile.self[FP_METRIC_MEMORY_BYTES] = self;
		fp_totals_of_nodes(&profile, FP_METRIC_MEMORY_BYTES, totals[0]);

		double *netted = fp_netting_values(&profile, FP_METRIC_MEMORY_BYTES);
		profile.self[FP_METRIC_MEMORY_BYTES] = netted;
		fp_totals_of_nodes(&profile, FP_METRIC_MEMORY_BYTES, totals[1]);
		assert_near(totals[1][0], fmax(totals[0][0], 0));
		for (uint32_t node = 0; node < NODES; node++) {
			assert_true(netted[node] >= 0 &&
			            totals[1][node] <= fmax(totals[0][node], 0));
			assert_true(trial % 5 != 0 || netted[node] == self[node]);
		}
		free(netted);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_format_has_the_net_total_and_says_of_what),
		cmocka_unit_test(a_function_that_keeps_nothing_is_not_blamed),
		cmocka_unit_test(netting_keeps_the_total_and_raises_none),
	};

	return cmocka_run_group_tests_name("exports", tests, NULL, NULL);
}
