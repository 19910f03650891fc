/* The real shipper against a real listener, in one process, with only the store left out. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <dirent.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "agent/ship/shipper.h"
#include "server/ingest/listen/listener.h"

#define THREADS 4
#define PATIENCE_MS 60000
#define LARGE_NODES 400000

#define await(condition)                                                                           \
	for (int waited_ms = 0; !(condition); waited_ms++) {                                       \
		assert_true(waited_ms < PATIENCE_MS);                                              \
		usleep(1000);                                                                      \
	}

static struct fp_listener listener;
static char folder[32], path[64], address[80];
static atomic_uint_fast64_t stored;
static atomic_bool store_is_down;
static int descriptors_before;

static bool count_delivery(void *context, struct fp_delivery *delivery, struct fp_error *error)
{
	struct fp_contents contents = {0};

	(void)context;
	if (store_is_down) {
		return fp_fail(error, "down for the test");
	}
	bool counted = fp_check(error, fp_batches_count(delivery->batches, &contents), "counting");
	stored += contents.requests;
	return counted;
}

static int count_descriptors(void)
{
	DIR *list = opendir("/proc/self/fd");
	int count = 0;

	assert_non_null(list);
	while (readdir(list) != NULL) {
		count++;
	}
	closedir(list);
	return count;
}

static int start_listener(void **state)
{
	struct fp_ingest_options options = {path, "127.0.0.1:0", .secret = "secret"};
	struct fp_directives no_directives = {0};
	struct fp_error error;

	(void)state;
	descriptors_before = count_descriptors();
	stored = 0;
	listener = (struct fp_listener){0};
	fp_listener_init(&listener);
	listener.commit_buffer.sink = count_delivery;
	fp_listener_apply(&listener, &no_directives);
	return !fp_listener_start(&listener, &options, &error);
}

static int stop_both(void **state)
{
	(void)state;
	fp_shipper_stop();
	fp_listener_stop(&listener);
	fp_listener_finish(&listener);
	return count_descriptors() != descriptors_before;
}

static void start_shipper(bool udp)
{
	static const struct fp_label labels[] = {{"app", "shop"}};
	const struct fp_shipper_settings settings = {address,  "secret", labels, 1,
	                                             8U << 20, THREADS,  false};

	if (udp) {
		snprintf(address, sizeof(address), "udp://localhost:%u", listener.udp_port);
	} else {
		snprintf(address, sizeof(address), "unix://%s", path);
	}
	assert_true(fp_shipper_start(&settings));
}

/* A chain of `nodes` calls whose times don't compress. */
static void submit(uint32_t nodes, const char *route, uint64_t trace_request)
{
	struct fp_frame frame = {.name = FP_NAME_MAIN, .file = "", .kind = FP_FRAME_ENGINE};
	struct fp_profile profile = {
		.kind = nodes > 1 ? FP_KIND_TRACE : FP_KIND_SAMPLE,
		.method = "GET",
		.trace_request = trace_request,
		.labels = {{"route", route}},
		.label_count = 1,
		.counter_mask = FP_BIT(FP_COUNTER_REQUESTS) | FP_BIT(FP_COUNTER_CPU_NS),
		.counters = {[FP_COUNTER_REQUESTS] = 1, [FP_COUNTER_CPU_NS] = 60e9},
		.frames = &frame,
		.frame_count = 1,
		.node_count = nodes,
		.parent = calloc(nodes, sizeof(uint32_t)),
		.frame = calloc(nodes, sizeof(uint32_t)),
		.self = {[FP_METRIC_WALL_NS] = calloc(nodes, sizeof(double))},
	};
	static atomic_uint submitted;
	const unsigned serial = ++submitted;
	unsigned seed = 1;

	memcpy(profile.id, &serial, sizeof(serial));
	frame.id = fp_frame_id(frame.kind, frame.name, frame.file);
	for (uint32_t i = 1; i < nodes; i++) {
		profile.parent[i] = i - 1;
		profile.self[FP_METRIC_WALL_NS][i] = 1000.0 * rand_r(&seed);
	}
	fp_shipper_submit(&profile);
	free(profile.parent);
	free(profile.frame);
	free(profile.self[FP_METRIC_WALL_NS]);
}

/* The only agent's, or zeros. */
static struct fp_delivery_counts counts(enum fp_presence presence)
{
	uv_mutex_lock(&listener.commit_buffer.lock);
	struct fp_agent_stats **agent_list = listener.commit_buffer.stats.agent_list.items;
	size_t count = listener.commit_buffer.stats.agent_list.count;
	struct fp_delivery_counts found = count == 1 && agent_list[0]->presence == presence
	                                          ? agent_list[0]->counts
	                                          : (struct fp_delivery_counts){0};
	uv_mutex_unlock(&listener.commit_buffer.lock);
	return found;
}

static void in_threads(void *(*run)(void *))
{
	pthread_t threads[THREADS];

	for (size_t i = 0; i < THREADS; i++) {
		assert_int_equal(pthread_create(&threads[i], NULL, run, NULL), 0);
	}
	for (size_t i = 0; i < THREADS; i++) {
		pthread_join(threads[i], NULL);
	}
}

static void *submit_many(void *unused)
{
	for (int i = 0; i < 1000; i++) {
		submit(1, "/", 0);
	}
	return unused;
}

static void every_request_of_every_thread_arrives(void **state)
{
	(void)state;
	start_shipper(false);
	in_threads(submit_many);
	await(stored == THREADS * 1000);
	fp_shipper_stop();
	await(counts(FP_AGENT_FINISHED).received == THREADS * 1000);
}

static void a_trace_crosses_sealed_udp(void **state)
{
	(void)state;
	start_shipper(true);
	submit(10000, "/", 0);
	await(stored == 1);
}

static void a_stalled_store_backs_up_into_counted_drops(void **state)
{
	const uint64_t sent = 24;
	struct fp_delivery_counts stats;

	(void)state;
	store_is_down = true;
	start_shipper(false);
	for (uint64_t i = 0; i < sent; i++) {
		submit(LARGE_NODES, "/", 0);
	}
	store_is_down = false;
	await((stats = counts(FP_AGENT_CONNECTED),
	       stored + stats.lost[FP_DROP_OUTBOX_FULL] == sent));
	assert_int_equal(stats.received, stored);
	assert_in_range(stored, 1, sent - 1);
}

static void give_directive(enum fp_directive_kind kind, const char *selection, uint32_t allowed)
{
	static uint64_t last_id;
	struct fp_directives directives = {0};
	struct fp_directive *directive = fp_array_extend(&directives, 1);
	struct fp_error error;

	*directive = (struct fp_directive){.kind = kind,
	                                   .id = ++last_id,
	                                   .pattern = "/p*",
	                                   .lifetime_s = 600,
	                                   .allowed = allowed};
	assert_true(fp_directive_select(directive, selection, &error));
	fp_listener_apply(&listener, &directives);
}

static uint32_t taken(void)
{
	struct fp_progress progress[FP_MAX_TRACE_REQUESTS];

	assert_int_equal(fp_listener_progress(&listener, progress), 1);
	return progress[0].taken;
}

static atomic_uint claims;

static void *claim_many(void *unused)
{
	for (int i = 0; i < 100; i++) {
		claims += fp_shipper_claim_trace_request("/other").id != 0;
		claims += fp_shipper_claim_trace_request("/page").id != 0;
	}
	return unused;
}

static void a_trace_request_gives_exactly_its_traces(void **state)
{
	(void)state;
	start_shipper(false);
	give_directive(FP_DIRECTIVE_TRACE_REQUEST, "app=shop", 10);
	await(fp_shipper_claim_trace_request("/page").id != 0);
	in_threads(claim_many);
	assert_int_equal(claims, 9);
	assert_int_equal(taken(), 10);

	give_directive(FP_DIRECTIVE_PAUSE, "app=sh*", 0);
	await(fp_shipper_is_paused());
	give_directive(FP_DIRECTIVE_PAUSE, "app=blog", 0);
	await(!fp_shipper_is_paused());
}

static void a_trace_request_by_route_guesses_only_a_few_times(void **state)
{
	uint64_t trace_request;
	int wrong_guesses = 1;

	(void)state;
	start_shipper(false);
	fp_shipper_claim_trace_request("/posts/1");
	submit(1, "single", 0);
	give_directive(FP_DIRECTIVE_TRACE_REQUEST, "route=single", 2);
	await((trace_request = fp_shipper_claim_trace_request("/pages/1").id) != 0);
	submit(2, "page", trace_request);
	for (int i = 0; i < 100; i++) {
		trace_request = fp_shipper_claim_trace_request("/pages/1").id;
		wrong_guesses += trace_request != 0;
		submit(2, "page", trace_request);
	}
	assert_int_equal(wrong_guesses, 4);
	assert_int_equal(taken(), 0);
	for (int i = 0; i < 3; i++) {
		trace_request = fp_shipper_claim_trace_request("/posts/1").id;
		assert_int_equal(trace_request != 0, i < 2);
		submit(2, "single", trace_request);
	}
	assert_int_equal(taken(), 2);
}

struct ticker {
	struct fp_alarm alarm;
	_Atomic uint64_t not_before_ns;
	atomic_uint firings;
};

static atomic_uint alarm_faults;

/* Every other firing falls silent, just as its thread is setting it again. */
static uint64_t tick(struct fp_alarm *alarm, uint64_t now_ns)
{
	struct ticker *ticker = (struct ticker *)alarm;
	uint64_t next_ns = now_ns + 50000;

	alarm_faults += uv_hrtime() < ticker->not_before_ns;
	if (ticker->firings % 2 == 0) {
		ticker->not_before_ns = next_ns;
	}
	return ++ticker->firings % 2 == 0 ? 0 : next_ns;
}

static void *keep_ticking(void *unused)
{
	struct ticker ticker = {.alarm.fire = tick};
	uint64_t give_up_ns = uv_hrtime() + PATIENCE_MS * UINT64_C(1000000);

	alarm_faults += !fp_alarm_add(&ticker.alarm);
	for (unsigned firings = 2; firings <= 100; firings += 2) {
		ticker.not_before_ns = uv_hrtime() + 20000;
		fp_alarm_set(&ticker.alarm, ticker.not_before_ns);
		while (ticker.firings < firings && uv_hrtime() < give_up_ns) {
			sched_yield();
		}
	}
	fp_alarm_remove(&ticker.alarm);
	alarm_faults += ticker.firings != 100;
	return unused;
}

static void alarms_are_neither_early_nor_lost(void **state)
{
	(void)state;
	assert_true(fp_shipper_start(&(struct fp_shipper_settings){.collector = ""}));
	in_threads(keep_ticking);
	assert_int_equal(alarm_faults, 0);
}

#define with_listener(test) cmocka_unit_test_setup_teardown(test, start_listener, stop_both)

int main(void)
{
	const struct CMUnitTest tests[] = {
		with_listener(every_request_of_every_thread_arrives),
		with_listener(a_trace_crosses_sealed_udp),
		with_listener(a_stalled_store_backs_up_into_counted_drops),
		with_listener(a_trace_request_gives_exactly_its_traces),
		with_listener(a_trace_request_by_route_guesses_only_a_few_times),
		with_listener(alarms_are_neither_early_nor_lost),
	};
	uv_loop_t loop;

	/* libuv's first loop opens a pipe that stays. */
	if (uv_loop_init(&loop) != 0 || uv_loop_close(&loop) != 0) {
		return 1;
	}
	snprintf(folder, sizeof(folder), "/tmp/fleetprof-XXXXXX");
	snprintf(path, sizeof(path), "%s/agent.sock", mkdtemp(folder));
	int failures = cmocka_run_group_tests_name("shipper", tests, NULL, NULL);
	rmdir(folder);
	return failures;
}
