/* The watcher and its detectors on a real store, with a clock that the test moves. */
#include <math.h>

#include "server/findings/storage.h"
#include "server/findings/watcher.h"
#include "tests/unit/store_rig.h"

#define STEP_US (20 * FP_SECOND_US)
#define STEPS_A_MINUTE 3

/* The findings go to a store of their own, since the rig is the one writer of its store. */
struct site {
	struct rig *rig;
	char path[320];
	struct fp_journal_config config;
	struct fp_journal *journal;
	struct fp_store *reader;
	struct fp_watcher *watcher;
	struct fp_findings findings;
};

/* Three routes of about 20 ms, on two hosts. */
struct traffic {
	const char *release;
	const char
		*canary; /* if set, the release of the second host, which alone has the trouble */
	int routes;      /* how many of them have the trouble */
	double slowness; /* as a share; it is spent in a function of its own */
	double failing;  /* the share of the requests */
	uint32_t line;   /* of the failure */
	int requests;    /* of a route in a step; 0 for 20 */
};

static const char *const routes[] = {"/cart", "/search", "/"};

static int set_up(void **state)
{
	struct site *site = calloc(1, sizeof(*site));

	must(site != NULL);
	rig_set_up(state);
	site->rig = *state;
	(void)snprintf(site->path, sizeof(site->path), "%s/findings.db", site->rig->folder);
	site->config.store.path = site->path;
	must(site->journal = fp_journal_create(&site->config, &error));
	must(site->reader = fp_store_create(&site->config.store, FP_STORE_READ, &error));
	must(site->watcher = fp_watcher_create(site->journal, &site->rig->config.store, &error));
	srand48(1);
	*state = site;
	return 0;
}

static int tear_down(void **state)
{
	struct site *site = *state;

	fp_findings_finish(&site->findings);
	fp_watcher_destroy(site->watcher);
	fp_store_destroy(site->reader);
	fp_journal_destroy(site->journal);
	*state = site->rig;
	free(site);
	return rig_tear_down(state);
}

static void add_request(struct rig *rig, const struct traffic *traffic, int route, int host)
{
	struct fp_failure failure = {FP_FAILURE_EXCEPTION, traffic->line, "OutOfStock", "Cart.php",
	                             .count = 1};
	const bool is_troubled = route < traffic->routes && (traffic->canary == NULL || host == 1);
	const bool fails = is_troubled && drand48() < traffic->failing;
	const bool is_slow = is_troubled && traffic->slowness > 0;

	/* A slow one has a fifth function. */
	add(rig, (struct request){
			 .at = rig->now + (int64_t)(drand48() * STEP_US),
			 .route = routes[route],
			 .host = host == 0 ? "web-0" : "web-1",
			 .release = host == 1 && traffic->canary != NULL ? traffic->canary
	                                                                 : traffic->release,
			 .ms = (18 + 4 * drand48()) * (is_slow ? 1 + traffic->slowness : 1),
			 .paths = is_slow ? 5 : 4,
			 .status = fails ? 500 : 200,
			 .failure = fails ? &failure : NULL,
		 });
}

static void serve(struct site *site, int steps, struct traffic traffic)
{
	for (int step = 0; step < steps; step++) {
		for (int i = 0; i < 3 * (traffic.requests != 0 ? traffic.requests : 20); i++) {
			add_request(site->rig, &traffic, i % 3, i % 2);
		}
		site->rig->now += STEP_US;
		deliver(site->rig);
		pass(site->rig, 0);
		if (step % STEPS_A_MINUTE == STEPS_A_MINUTE - 1 || step == steps - 1) {
			must(fp_watcher_look(site->watcher, site->rig->now, &error));
		}
	}
	fp_findings_finish(&site->findings);
	must(fp_findings_load(site->reader, &site->findings, &error));
}

static void serve_minutes(struct site *site, int minutes, struct traffic traffic)
{
	serve(site, minutes * STEPS_A_MINUTE, traffic);
}

static void expect_verdict(struct site *site, const char *release, const char *state)
{
	cJSON *verdict = fp_release_verdict(site->reader, &site->findings, "shop", release, &error);

	assert_string_equal(cJSON_GetStringValue(cJSON_GetObjectItem(verdict, "state")), state);
	cJSON_Delete(verdict);
}

static const struct fp_symptom *expect_one(const struct site *site, enum fp_finding_kind kind,
                                           const char *state)
{
	assert_int_equal(site->findings.count, 1);
	assert_int_equal(fp_finding_lead(site->findings.items)->kind, kind);
	assert_string_equal(fp_finding_state(site->findings.items), state);
	return fp_finding_lead(site->findings.items);
}

static void expect_fifth_function(const struct fp_symptom *symptom)
{
	char name[16];

	(void)snprintf(name, sizeof(name), "f%08" PRIx32, 4 * 2654435761U);
	assert_string_equal(symptom->function, name);
}

static void a_slower_release_fails_and_its_fix_closes_the_finding(void **state)
{
	struct site *site = *state;

	serve_minutes(site, 4, (struct traffic){"v1", .requests = 80});
	serve_minutes(site, 1, (struct traffic){"v2", .requests = 80});
	expect_verdict(site, "v2", "pending");
	serve_minutes(site, 3, (struct traffic){"v2", .requests = 80});
	expect_verdict(site, "v2", "passed");
	assert_int_equal(site->findings.count, 0);

	const int64_t deployed_unix_us = site->rig->now;
	serve_minutes(site, 2,
	              (struct traffic){"v3", .routes = 1, .slowness = 0.25, .requests = 80});
	const struct fp_symptom *symptom = expect_one(site, FP_FINDING_REGRESSION, "open");
	assert_string_equal(symptom->route, "/cart");
	assert_string_equal(symptom->release, "v3");
	expect_fifth_function(symptom);
	assert_in_range(symptom->before, 19700, 20300);
	assert_in_range(symptom->after, 24700, 25300);
	assert_in_range(symptom->cost_us / (240 * 60), 4600, 5400);
	assert_in_range(symptom->since_unix_us, deployed_unix_us, deployed_unix_us + FP_SECOND_US);
	expect_verdict(site, "v3", "failed");

	serve_minutes(site, 2, (struct traffic){"v4", .requests = 80});
	expect_one(site, FP_FINDING_REGRESSION, "closed");
	expect_verdict(site, "v3", "failed");
	expect_verdict(site, "v4", "passed");
}

static void a_canary_has_one_finding_for_all_routes_until_it_is_rolled_back(void **state)
{
	struct site *site = *state;

	serve_minutes(site, 12, (struct traffic){"v1"});
	serve_minutes(site, 17, (struct traffic){"v1", "v2", .routes = 3, .slowness = 0.25});
	expect_fifth_function(expect_one(site, FP_FINDING_REGRESSION, "open"));
	assert_int_equal(site->findings.items->symptoms.count, 3);

	must(fp_finding_dismiss(site->journal, site->findings.items->id, true, &error));
	serve(site, 1, (struct traffic){"v1"});
	expect_one(site, FP_FINDING_REGRESSION, "dismissed");
	expect_verdict(site, "v2", "pending");
	must(fp_finding_dismiss(site->journal, site->findings.items->id, false, &error));

	serve_minutes(site, 3, (struct traffic){"v1"});
	expect_one(site, FP_FINDING_REGRESSION, "closed");
	expect_verdict(site, "v2", "failed");
}

static void with_no_release_a_lasting_change_is_found_and_a_blip_is_not(void **state)
{
	struct site *site = *state;
	const struct traffic calm = {.requests = 4};
	const struct traffic slow = {.routes = 1, .slowness = 0.4, .requests = 4};

	serve_minutes(site, 40, calm);
	serve_minutes(site, 8, slow);
	serve_minutes(site, 40, calm);
	assert_int_equal(site->findings.count, 0);

	const int64_t began_unix_us = site->rig->now;
	serve_minutes(site, 35, slow);
	const struct fp_symptom *symptom = expect_one(site, FP_FINDING_REGRESSION, "open");
	assert_string_equal(symptom->release, "");
	assert_int_equal(symptom->since_unix_us, began_unix_us);
	expect_fifth_function(symptom);

	serve_minutes(site, 35, calm);
	expect_one(site, FP_FINDING_REGRESSION, "closed");
}

static void a_new_cause_of_failure_fails_its_release(void **state)
{
	struct site *site = *state;

	serve_minutes(site, 5, (struct traffic){"v1"});
	serve(site, 1, (struct traffic){"v2", .routes = 2, .failing = 0.9, .line = 7});
	serve(site, 8, (struct traffic){"v2"});
	assert_int_equal(site->findings.count, 0);

	serve_minutes(site, 3, (struct traffic){"v3", .routes = 2, .failing = 0.5, .line = 7});
	const struct fp_symptom *symptom = expect_one(site, FP_FINDING_ERRORS, "open");
	assert_int_equal(site->findings.items->symptoms.count, 2);
	assert_non_null(strstr(symptom->sentence, "OutOfStock at Cart.php:7"));
	assert_in_range(100 * symptom->after, 35, 65);
	expect_verdict(site, "v3", "failed");

	serve_minutes(site, 3, (struct traffic){"v4"});
	expect_one(site, FP_FINDING_ERRORS, "closed");
	expect_verdict(site, "v3", "failed");
}

static void an_old_cause_of_failure_is_found_only_once_it_grows(void **state)
{
	struct site *site = *state;

	serve_minutes(site, 20, (struct traffic){"v1", .routes = 1, .failing = 0.05, .line = 7});
	serve_minutes(site, 20, (struct traffic){"v2", .routes = 1, .failing = 0.05, .line = 9});
	assert_int_equal(site->findings.count, 0);

	serve_minutes(site, 13, (struct traffic){"v2", .routes = 1, .failing = 0.4, .line = 9});
	assert_string_equal(expect_one(site, FP_FINDING_ERRORS, "open")->release, "");
	expect_verdict(site, "v2", "passed");

	serve_minutes(site, 5, (struct traffic){"v2", .routes = 1, .failing = 0.05, .line = 9});
	expect_one(site, FP_FINDING_ERRORS, "closed");
}

int main(void)
{
#define site_test(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)
	const struct CMUnitTest tests[] = {
		site_test(a_slower_release_fails_and_its_fix_closes_the_finding),
		site_test(a_canary_has_one_finding_for_all_routes_until_it_is_rolled_back),
		site_test(with_no_release_a_lasting_change_is_found_and_a_blip_is_not),
		site_test(a_new_cause_of_failure_fails_its_release),
		site_test(an_old_cause_of_failure_is_found_only_once_it_grows),
	};
	return cmocka_run_group_tests_name("findings", tests, NULL, NULL);
}
