/* Fails each allocation behind an answer in turn, cJSON's too: it is then whole, or an error. */
#include "server/analysis/budget/budget.h"
#include "server/http/routes.h"
#include "tests/unit/starve.h"
#include "tests/unit/store_rig.h"

#define BUDGET "[request]\nwall = +0%\nqueries = 1\n[function f1]\ntotal = 1us"

/* Fills the empty `out`, or `error`. */
typedef bool answer_fn(struct rig *rig, const void *question, struct fp_buffer *out);

static void starve(struct rig *rig, answer_fn *answer, const void *question)
{
	struct fp_buffer whole = {0};

	must(answer(rig, question, &whole));
	for (long nth = 1, left = 0; left == 0; nth++) {
		struct fp_buffer out = {0};

		error = (struct fp_error){0};
		countdown = nth;
		bool ok = answer(rig, question, &out);
		left = countdown;
		countdown = 0;
		if (ok) {
			assert_int_equal(out.size, whole.size);
			assert_memory_equal(out.data, whole.data, whole.size);
		} else {
			must(left == 0 && strstr(error.message, "memory") != NULL);
		}
		fp_buffer_finish(&out);
	}
	fp_buffer_finish(&whole);
}

static const struct question {
	fp_route_fn *route;
	const char *name;
	struct fp_parameter parameters[3];
} questions[] = {
	{fp_route_profiles, "", {{0}}},
	{fp_route_routes, "", {{0}}},
	{fp_route_routes, "", {{"app", "typo", false}}},
	{fp_route_labels, "", {{"key", "tenant", false}}},
	{fp_route_series, "", {{"steps", "2", false}}},
	{fp_route_series, "", {{"function", "f00000000", false}, {"hide", "typo", false}}},
	{fp_route_series, "", {{"span", "typo", false}, {"caller", "f00000000", false}}},
	{fp_route_histogram, "", {{0}}},
	{fp_route_report, "flame", {{"invert", "1", false}, {"also", "cpu", false}}},
	{fp_route_report, "flame", {{"app", "typo", false}}},
	{fp_route_report, "functions", {{"hide", "typo", false}, {"group", "class", false}}},
	{fp_route_report,
         "callers",
         {{"function", "f00000000", false}, {"collapse", "recursion", false}}},
	{fp_route_report, "path", {{"focus", "f00000000", false}}},
	{fp_route_report, "spans", {{"resolve", "/x", false}}},
	{fp_route_report, "timeline", {{0}}},
	{fp_route_diff, "", {{"before", "release=1", false}, {"after", "release=2", false}}},
	{fp_route_diff, "", {{"before", "release=1", false}, {"after", "release=3", false}}},
	{fp_route_export, "folded", {{"hide", "typo", false}, {"min_ms", "1", false}}},
	{fp_route_export, "callgrind", {{0}}},
	{fp_route_export, "pprof", {{0}}},
	{fp_route_export, "speedscope", {{0}}},
	{fp_route_export, "xhprof", {{0}}},
	{fp_route_export, "svg", {{0}}},
	{fp_route_export, "fprof", {{0}}},
};

/* The body and the headers, as the server would send them. */
static bool ask(struct rig *rig, const void *context, struct fp_buffer *out)
{
	const struct question *question = context;
	struct fp_http_call call = {.store = rig->reader, .name = question->name};
	char range[64];

	(void)snprintf(range, sizeof(range), "from=%" PRId64 " to=%" PRId64,
	               rig->now / FP_SECOND_US, rig->now / FP_SECOND_US + 60);
	call.parameters[call.parameter_count++] = (struct fp_parameter){"q", range, false};
	for (const struct fp_parameter *each = question->parameters; each->key != NULL; each++) {
		call.parameters[call.parameter_count++] = *each;
	}
	call.failed = !question->route(&call);
	fp_http_call_print(&call);
	if (!call.failed) {
		long left = countdown;
		countdown = 0;
		fp_write(&call.out, call.headers.data, call.headers.size);
		countdown = left;
	}
	fp_buffer_finish(&call.headers);
	*out = call.out;
	error = call.error;
	return !call.failed;
}

static bool check(struct rig *rig, const void *batches, struct fp_buffer *out)
{
	struct fp_file text = {"budget", {(const uint8_t *)BUDGET, strlen(BUDGET)}, .sample_ms = 0};
	struct fp_file file = {"profile", *(const struct fp_bytes *)batches, .sample_ms = 1};
	struct fp_budget_source source = {.profiles = fp_file_source(&file)};
	struct fp_budget budget;
	cJSON *answer = NULL;

	(void)rig;
	if (fp_budget_init(&budget, &text, &error)) {
		answer = fp_budget_check(&budget, &source, &source, &error);
	}
	fp_budget_finish(&budget);
	if (answer == NULL) {
		fp_cjson_check(&error);
	}
	return answer != NULL && fp_cjson_print(answer, out, &error);
}

static void a_route_answers_in_full_or_not_at_all(void **state)
{
	struct rig *rig = *state;

	for (int i = 0; i < 12; i++) {
		add(rig, (struct request){.route = i % 3 == 0 ? "/a" : "/b",
		                          .release = i % 2 == 0 ? "1" : "2",
		                          .tenant = "t",
		                          .flags = FP_FLAG_OVERFLOW,
		                          .ms = 2,
		                          .paths = 2});
	}
	deliver(rig);
	for (size_t i = 0; i < FP_COUNT_OF(questions); i++) {
		starve(rig, ask, &questions[i]);
	}
}

static void so_does_a_budget(void **state)
{
	static const char stacks[] = "f0;f1 3\nf0;f2 4";

	starve(*state, check, &(struct fp_bytes){(const uint8_t *)stacks, strlen(stacks)});
}

int main(void)
{
	const struct CMUnitTest tests[] = {rig_test(a_route_answers_in_full_or_not_at_all),
	                                   rig_test(so_does_a_budget)};
	return cmocka_run_group_tests_name("starved answers", tests, NULL, NULL);
}
