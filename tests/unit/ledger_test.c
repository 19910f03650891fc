/*
 * A busy fleet, and a ledger of every request that it made. At each step of rolling up, random
 * questions are put to both. Exact figures must be equal, and estimates within their margins as
 * often as they claim. tests/e2e/clickhouse.test.js runs it again on ClickHouse.
 */
#include <math.h>

#include "server/store/plan.h"
#include "tests/unit/store_rig.h"

#define MINUTES 8
#define PER_MINUTE 3000 /* so only the slowest and a few of the failed are kept */
#define FUNCTIONS 3
#define UNSAMPLED_HOST 7

enum key {
	APP,
	RELEASE,
	TYPE,
	ROUTE,
	HOST,
	REGION,
	PLAN,
	USER,
	METHOD,
	STATUS,
	KEY_COUNT
};

static const char *const keys[KEY_COUNT] = {"app",    "release", "type", "route",  "host",
                                            "region", "plan",    "user", "method", "status"};
static const char *const functions[FUNCTIONS] = {"render", "query", "wait"};

static struct entry {
	char values[KEY_COUNT][12]; /* "" if it has none */
	int64_t at;
	bool failed, traced, unsampled;
	double latency_ns, wall_ns, function_ns[FUNCTIONS];
} ledger[MINUTES * PER_MINUTE];
static size_t ledger_count;

/* How often each sort of estimate was within its margin. */
enum claim {
	COUNT,
	ERRORS,
	MEAN,
	MEDIAN,
	SHARE,
	TREE_MEAN,
	DIFFERENCE,
	CLAIM_COUNT
};
static struct {
	int made, held;
} claims[CLAIM_COUNT];
static int exact_counts, exact_trees, refusals;

static unsigned short seed[3] = {18, 1, 2};

static uint32_t roll(uint32_t sides)
{
	return (uint32_t)(erand48(seed) * sides);
}

#define set(entry, key, ...)                                                                       \
	(void)snprintf((entry)->values[key], sizeof((entry)->values[key]), __VA_ARGS__)

static void make_entry(struct entry *entry, int64_t at)
{
	uint32_t route = roll(1 + roll(6));
	uint32_t host = roll(8);
	uint32_t plan = roll(1 + roll(4));
	bool is_slow = roll(host == 0 ? 12 : 100) == 0;

	*entry = (struct entry){
		.at = at, .failed = roll(route == 1 ? 8 : 60) == 0, .traced = roll(400) == 0};
	entry->unsampled = host == UNSAMPLED_HOST && !entry->traced;
	set(entry, APP, "%s", route == 5 ? "blog" : "shop");
	set(entry, RELEASE, "v%u", 1 + (roll(MINUTES * PER_MINUTE) < ledger_count));
	set(entry, TYPE, "%s", route == 4 ? "job" : "web");
	set(entry, ROUTE, "/%u", route);
	set(entry, HOST, "h%u", host);
	set(entry, REGION, "%s", host < 3 ? "us" : "eu");
	set(entry, PLAN, "%s", (const char *[]){"free", "pro", "", "team"}[plan]);
	set(entry, USER, "u%u", roll(3) == 0 ? roll(3) : roll(5000));
	set(entry, METHOD, "%s", route == 2 || roll(10) == 0 ? "POST" : "GET");
	set(entry, STATUS, "%d", entry->failed && roll(4) > 0 ? 500 : roll(20) == 0 ? 404 : 200);

	entry->function_ns[0] = 1000 * (500.0 + roll(2000 * (1 + route)) + (host == 1 ? 4000 : 0));
	entry->function_ns[1] = 1000.0 * roll(plan == 1 ? 9000 : 1000);
	entry->function_ns[2] = is_slow ? 1000 * (20000.0 + roll(100000)) : 0;
	entry->wall_ns = entry->function_ns[0] + entry->function_ns[1] + entry->function_ns[2];
	/* This one calls fastcgi_finish_request() before its queries. */
	entry->latency_ns = entry->wall_ns - (route == 3 ? entry->function_ns[1] : 0);
}

static void send_entry(struct rig *rig, const struct entry *entry)
{
	struct fp_builder builder = {0};
	struct fp_profile head = {
		.kind = entry->traced ? FP_KIND_TRACE : FP_KIND_SAMPLE,
		.flags = entry->unsampled ? FP_FLAG_UNSAMPLED : 0,
		.start_unix_us = entry->at,
		.http_status = (uint32_t)strtol(entry->values[STATUS], NULL, 10),
		.method = entry->values[METHOD],
		.counter_mask = FP_BIT(FP_COUNTER_RETAINED_BYTES + 1) - 1,
		.counters = {[FP_COUNTER_REQUESTS] = 1,
	                     [FP_COUNTER_ERRORS] = entry->failed,
	                     [FP_COUNTER_WALL_NS] = entry->wall_ns,
	                     [FP_COUNTER_RESPONSE_NS] = entry->latency_ns},
	};

	for (enum key key = 0; key < METHOD; key++) {
		head.labels[head.label_count] = (struct fp_label){keys[key], entry->values[key]};
		head.label_count += *entry->values[key] != '\0';
	}
	request_id(++rig->ids, head.id);
	fp_builder_start(&builder, &head, FP_BIT(FP_METRIC_WALL_NS) | FP_BIT(FP_METRIC_CPU_NS));
	for (int i = 0; i < FUNCTIONS && !entry->unsampled; i++) {
		uint32_t frame = fp_builder_frame(
			&builder, &(struct fp_frame){.name = functions[i], .file = "a.php"});
		uint32_t node = fp_builder_child(&builder, 0, frame);
		builder.profile.self[FP_METRIC_WALL_NS][node] = entry->function_ns[i];
	}
	assert_int_equal(fp_record_encode(&builder.profile, &rig->records), FP_OK);
	fp_builder_finish(&builder);
}

/* It is matched here, so that the store's own matching is tested too. */
struct question {
	struct {
		const char *value; /* NULL for any */
		bool negated;
	} terms[KEY_COUNT];
	bool failed;
	double min_ms, max_ms; /* 0 for none */
	int64_t from, to;
};

static struct question make_question(const struct rig *rig)
{
	const struct entry *like = &ledger[roll((uint32_t)ledger_count)];
	int64_t start = fp_round_down(ledger[0].at, FP_MINUTE_US);
	struct question question = {
		.failed = roll(10) == 0, .from = start, .to = rig->now + FP_DAY_US};

	for (uint32_t i = 1 + roll(4); i > 0; i--) {
		enum key key = roll(KEY_COUNT);
		question.terms[key].value = key == USER && roll(4) > 0
		                                    ? (const char *[]){"u0", "u1", "u2"}[roll(3)]
		                                    : like->values[key];
		question.terms[key].negated = roll(6) == 0;
	}
	if (roll(5) == 0) {
		question.min_ms = roll(2) * (1 + roll(20));
		question.max_ms = roll(2) * (question.min_ms + 2 + roll(50));
	}
	if (roll(3) > 0) {
		question.from = fp_round_down(like->at, FP_MINUTE_US) - roll(3) * FP_MINUTE_US;
		question.to = like->at + roll(240) * FP_SECOND_US;
	}
	question.to = fp_round_down(question.to, FP_SECOND_US) + FP_SECOND_US;
	return question;
}

static const struct fp_selection *selection_of(const struct rig *rig,
                                               const struct question *question)
{
	char text[400];
	struct fp_buffer out = fp_buffer_fixed(text, sizeof(text));

	for (enum key key = 0; key < KEY_COUNT; key++) {
		if (question->terms[key].value != NULL) {
			fp_write_format(&out, "%s%s=%s ", keys[key],
			                question->terms[key].negated ? "!" : "",
			                question->terms[key].value);
		}
	}
	fp_write_format(&out, "%s min_ms=%f max_ms=%f", question->failed ? "failed=1" : "",
	                question->min_ms, question->max_ms);
	if (question->max_ms == 0) {
		out.size -= strlen("max_ms=0.000000");
	}
	return where(rig, "%s from=%" PRId64 " to=%" PRId64, fp_buffer_string(&out),
	             question->from / FP_SECOND_US, question->to / FP_SECOND_US);
}

/* An answer must be true of the range that it says it covers, which has all that was asked for. */
static bool matches(const struct question *question, const struct fp_notes *notes,
                    const struct entry *entry)
{
	bool match = entry->at >= notes->from_unix_us && entry->at < notes->to_unix_us &&
	             (entry->failed || !question->failed) &&
	             entry->latency_ns >= question->min_ms * 1e6 &&
	             (question->max_ms == 0 || entry->latency_ns <= question->max_ms * 1e6);

	must(notes->from_unix_us <= question->from && notes->to_unix_us >= question->to);
	for (enum key key = 0; match && key < KEY_COUNT; key++) {
		const char *value = question->terms[key].value;
		match = value == NULL ||
		        (strcmp(value, entry->values[key]) == 0) != question->terms[key].negated;
	}
	return match;
}

static bool must_be_exact(const struct question *question)
{
	return question->terms[USER].value == NULL && question->min_ms == 0 &&
	       question->max_ms == 0;
}

static void claim(enum claim sort, double estimate, double margin, double truth)
{
	claims[sort].made += !isnan(margin);
	claims[sort].held += fabs(estimate - truth) <= margin;
}

static int ascending(const void *left, const void *right)
{
	return FP_COMPARE(*(const double *)left, *(const double *)right);
}

/* `key` is KEY_COUNT for a group of all, or of a step. Returns the true number of requests. */
static double check_group(const struct question *question, const struct fp_groups *answer,
                          const struct fp_group *group, enum key key)
{
	static double latencies[2][FP_COUNT_OF(ledger)]; /* of samples, and of traces */
	size_t counts[2] = {0};
	double sums_ns[2] = {0};
	double errors = 0;

	for (const struct entry *entry = ledger; entry < ledger + ledger_count; entry++) {
		bool is_in_step = answer->step_us == 0 ||
		                  fp_round_down(entry->at, answer->step_us) == group->start_unix_us;
		if (is_in_step &&
		    (key == KEY_COUNT || strcmp(entry->values[key], group->name) == 0) &&
		    matches(question, &answer->notes, entry)) {
			latencies[entry->traced][counts[entry->traced]++] = entry->latency_ns;
			sums_ns[entry->traced] += entry->latency_ns;
			errors += entry->failed;
		}
	}
	const struct fp_sums *sums = &group->summary.sums;
	double requests = (double)(counts[0] + counts[1]);
	size_t kind = counts[0] == 0;
	double margin_ns = 0;
	double p50_ns = fp_group_percentile_ns(group, 0.5, &margin_ns);

	qsort(latencies[kind], counts[kind], sizeof(double), ascending);
	double true_p50_ns = counts[kind] > 0 ? latencies[kind][(counts[kind] - 1) / 2] : 0;
	if (!answer->notes.estimated) {
		must(sums->requests == requests && sums->errors == errors);
		must(group->traces == counts[1] && group->timed == counts[kind]);
		must(sums->latency_ns == sums_ns[kind]);
		must(requests == 0 || fabs(p50_ns / true_p50_ns - 1) < 0.045);
	} else if (requests > 0) {
		claim(COUNT, sums->requests, group->requests_margin, requests);
		claim(ERRORS, sums->errors, group->errors_margin, errors);
		claim(MEDIAN, p50_ns, margin_ns, true_p50_ns);
		claim(MEAN, sums->latency_ns / group->timed,
		      group->timed > 0 ? group->mean_margin_ns : NAN,
		      sums_ns[kind] / (double)counts[kind]);
	}
	return requests;
}

static void check_counts(struct rig *rig, const struct question *question)
{
	const struct fp_selection *selection = selection_of(rig, question);
	enum key key = roll(2) ? KEY_COUNT : roll(KEY_COUNT);
	struct fp_groups answer;
	double requests = 0;

	key = key == USER ? ROUTE : key;
	must(key == KEY_COUNT && roll(3) == 0
	             ? fp_query_series(rig->reader, selection, 3, &answer, &error)
	             : fp_query_groups(rig->reader, selection, key < KEY_COUNT ? keys[key] : NULL,
	                               &answer, &error));
	bool is_exact = !answer.notes.estimated && !answer.notes.unanswerable;
	must(is_exact || !must_be_exact(question));
	for (size_t i = 0; i < answer.count; i++) {
		requests += check_group(question, &answer, &answer.groups[i], key);
	}
	for (size_t i = 0; is_exact && i < ledger_count; i++) {
		requests -= matches(question, &answer.notes, &ledger[i]);
	}
	must(!is_exact || requests == 0); /* no group is missing */
	must(!answer.notes.unanswerable || answer.count == 0);
	exact_counts += is_exact;
	refusals += answer.notes.unanswerable != FP_ANSWERABLE;
	fp_groups_finish(&answer);
}

struct tree {
	double requests, wall_ns, function_ns[FUNCTIONS];
	bool is_estimate;
	struct fp_notes notes;
};

static bool add_to_tree(void *context, const char *route, struct fp_builder *merged)
{
	const struct fp_profile *profile = &merged->profile;
	struct tree *tree = context;

	(void)route;
	tree->requests += profile->counters[FP_COUNTER_REQUESTS];
	tree->is_estimate |= profile->effective_requests > 0;
	for (uint32_t node = 0; node < profile->node_count; node++) {
		for (int i = 0; i < FUNCTIONS; i++) {
			bool is_its = strcmp(profile->frames[profile->frame[node]].name,
			                     functions[i]) == 0;
			tree->function_ns[i] += is_its ? profile->self[FP_METRIC_WALL_NS][node] : 0;
		}
		tree->wall_ns += profile->self[FP_METRIC_WALL_NS][node];
	}
	return true;
}

/* Sampled requests if there are any, or else those with sampling off, or else traces. */
static struct tree true_tree(const struct question *question, const struct fp_notes *notes)
{
	struct tree trees[3] = {0};

	for (const struct entry *entry = ledger; entry < ledger + ledger_count; entry++) {
		struct tree *tree = &trees[entry->traced ? 2 : entry->unsampled];
		if (matches(question, notes, entry)) {
			tree->requests++;
			for (int i = 0; i < FUNCTIONS && !entry->unsampled; i++) {
				tree->function_ns[i] += entry->function_ns[i];
				tree->wall_ns += entry->function_ns[i];
			}
		}
	}
	return trees[trees[0].requests > 0 ? 0 : trees[1].requests > 0 ? 1 : 2];
}

/* Returns how far off the mean is, and sets its margin: NaN if there is no mean. */
static double check_tree(struct rig *rig, const struct question *question, double *margin_ns)
{
	struct tree tree = {0};
	bool by_route = roll(3) == 0;

	must(fp_query_profiles(rig->reader, selection_of(rig, question), by_route, add_to_tree,
	                       &tree, &tree.notes, &error));
	const struct fp_tree_estimate *estimate = &tree.notes.tree;
	struct tree truth = true_tree(question, &tree.notes);

	*margin_ns = NAN;
	must(tree.is_estimate == tree.notes.estimated);
	if (tree.notes.unanswerable) {
		must(tree.requests == 0 && tree.notes.empty);
		refusals++;
		return 0;
	}
	if (!tree.notes.estimated) {
		must(tree.requests == truth.requests && tree.notes.empty == (truth.requests == 0));
		assert_memory_equal(tree.function_ns, truth.function_ns, sizeof(tree.function_ns));
		exact_trees++;
	} else if (estimate->requests_margin > 0) {
		must(!must_be_exact(question));
		claim(COUNT, tree.requests, estimate->requests_margin, truth.requests);
	} else {
		/* A route with no request in the sample has no tree. */
		must(by_route ? tree.requests <= truth.requests : tree.requests == truth.requests);
	}
	if (truth.wall_ns == 0) {
		return 0;
	}
	double mean_ns = tree.wall_ns / tree.requests;
	*margin_ns = estimate->mean_margin * mean_ns;
	for (int i = 0; tree.notes.estimated && i < FUNCTIONS; i++) {
		claim(SHARE, tree.function_ns[i] / tree.wall_ns, estimate->share_margin,
		      truth.function_ns[i] / truth.wall_ns);
	}
	if (tree.notes.estimated) {
		claim(TREE_MEAN, mean_ns, *margin_ns, truth.wall_ns / truth.requests);
	}
	return mean_ns - truth.wall_ns / truth.requests;
}

/* The same question of a host with a slow tail, and of one that is slower throughout. */
static void check_comparison(struct rig *rig, struct question question)
{
	double margins_ns[2];
	double errors_ns[2];

	question.terms[REGION].value = NULL;
	question.terms[HOST].negated = false;
	for (int side = 0; side < 2; side++) {
		question.terms[HOST].value = side == 0 ? "h0" : "h1";
		errors_ns[side] = check_tree(rig, &question, &margins_ns[side]);
	}
	if (margins_ns[0] + margins_ns[1] > 0) {
		claim(DIFFERENCE, errors_ns[1] - errors_ns[0], hypot(margins_ns[0], margins_ns[1]),
		      0);
	}
}

static void ask(struct rig *rig, int questions)
{
	for (int i = 0; i < (rig->reader->shared ? (questions + 2) / 3 : questions); i++) {
		struct question question = make_question(rig);
		check_counts(rig, &question);
		check_tree(rig, &question, &(double){0});
		if (i % 3 == 0) {
			check_comparison(rig, question);
		}
	}
}

/* As a full store would. */
static void drop_tier(struct rig *rig, enum fp_tier tier)
{
	struct fp_store *store = rig->writer.store;
	struct fp_windows dropped = {0};
	struct fp_catalog catalog;

	must(rig->reader->ops->begin(rig->reader, &error));
	must(fp_catalog_init(&catalog, rig->reader, 0, FP_END_OF_TIME_US, &error));
	rig->reader->ops->end(rig->reader);
	for (size_t i = 0; i < catalog.count; i++) {
		if (catalog.windows[i].tier == tier) {
			fp_array_add(&dropped, catalog.windows[i]);
		}
	}
	must(dropped.count > 0);
	must(store->ops->change(
		store,
		&(struct fp_change){.dropped = dropped.items, .dropped_count = dropped.count},
		&error));
	fp_array_finish(&dropped);
	fp_catalog_finish(&catalog);
}

static void every_answer_is_true(void **state)
{
	struct rig *rig = *state;

	/* The draw depends on the times, so they are fixed. Minutes lie on both sides of 06:00. */
	rig->now = 20000 * FP_DAY_US + 6 * FP_HOUR_US - MINUTES / 2 * FP_MINUTE_US;
	for (int slice = 0; slice < 3 * MINUTES; slice++) {
		for (int i = 0; i < PER_MINUTE / 3; i++, ledger_count++) {
			bool is_late = slice > 12 && roll(50) == 0;
			make_entry(&ledger[ledger_count], rig->now +
			                                          i * (FP_MINUTE_US / PER_MINUTE) -
			                                          is_late * 3 * FP_MINUTE_US);
			send_entry(rig, &ledger[ledger_count]);
		}
		rig->now += 20 * FP_SECOND_US;
		deliver(rig);
		ask(rig, 3);
		pass(rig, 0);
		ask(rig, 3);
	}
	for (enum fp_tier tier = FP_TIER_MINUTE; tier < FP_TIER_DAY; tier++) {
		pass(rig, fp_tier_us[tier + 1]);
		pass(rig, 6 * FP_MINUTE_US);
		ask(rig, 50);
		drop_tier(rig, tier);
	}
	ask(rig, 50);

	print_message("%d exact counts, %d exact trees, %d refusals\n", exact_counts, exact_trees,
	              refusals);
	must(exact_counts > 50 && exact_trees > 30 && refusals < exact_counts + exact_trees);
	for (enum claim sort = 0; sort < CLAIM_COUNT; sort++) {
		double made = claims[sort].made;
		print_message("estimates of sort %d: %d of %.0f held\n", sort, claims[sort].held,
		              made);
	}
	for (enum claim sort = 0; sort < CLAIM_COUNT; sort++) {
		double made = claims[sort].made;
		/* 95%, less three standard errors: questions share one sample, whose size follows
		 * from how well the windows compress, and so varies a little from run to run. */
		must(made >= 5 && claims[sort].held >= 0.95 * made - 3 * sqrt(0.95 * 0.05 * made));
	}
}

/* An argument is another seed. */
int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {rig_test(every_answer_is_true)};

	seed[2] = argc > 1 ? (unsigned short)strtol(argv[1], NULL, 10) : seed[2];
	return cmocka_run_group_tests_name("ledger", tests, NULL, NULL);
}
