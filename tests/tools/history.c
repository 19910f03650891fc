/*
 * Fills a store with a day of a fleet, through the collector's own writer on a faster clock.
 *
 * Usage: history STORE TRACES REQUESTS END_UNIX_S [HOURS [WATCHED_MINUTES]]
 *
 * STORE is a SQLite file or a ClickHouse URL. Each route takes after one of the real TRACES. Its
 * requests have that trace's spans, and stacks drawn from it as a sampler would draw them. Routes
 * are as uneven as Zipf's law, and the release changes from v1 to v2 half way. Each request has a
 * region, which follows from its host, one of three plans, and one of 100,000 users.
 *
 * In the last WATCHED_MINUTES, the watcher looks for findings as often as a collector's would, and
 * the release changes to v3 half way. It prints the CPU seconds that this took, less its first
 * look.
 */
#include <ctype.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "proto/lines.h"
#include "server/base/file.h"
#include "server/findings/watcher.h"
#include "server/store/write/writer.h"

#define ROUTES 200
#define HOSTS 50
#define MAX_TRACES 64
#define POOL 64 /* encoded requests of each route, which are used several times */
#define RENEWED_ONE_IN 8
#define TRACED_ONE_IN 10000
#define FAILED_ONE_IN 200
#define HOT_LINES 4
#define SAMPLE_NS 1e7
#define FLUSH_US (10 * FP_SECOND_US)
#define BATCH_BYTES (256 << 10)

struct trace {
	struct fp_builder tree;
	double *running_ns; /* the self time of each node and all before it */
	uint32_t *map;
};

static struct trace traces[MAX_TRACES];
static size_t trace_count;
static struct fp_buffer pool[ROUTES][POOL];
static struct fp_error error;

static void need(bool done)
{
	if (!done) {
		(void)fprintf(stderr, "history: %s\n", error.message);
		exit(1);
	}
}

static enum fp_status add_trace(void *context, const struct fp_profile *profile,
                                struct fp_bytes record)
{
	(void)context, (void)record;
	if (profile->kind != FP_KIND_TRACE || trace_count == MAX_TRACES) {
		return FP_OK;
	}
	struct trace *trace = &traces[trace_count++];
	const struct fp_profile *tree = &trace->tree.profile;
	enum fp_status status = fp_builder_merge(&trace->tree, profile);
	double sum_ns = 0;

	trace->running_ns = calloc(tree->node_count, sizeof(*trace->running_ns));
	trace->map = calloc(tree->node_count, sizeof(*trace->map));
	if (status != FP_OK || trace->running_ns == NULL || trace->map == NULL) {
		return FP_NO_MEMORY;
	}
	for (uint32_t i = 0; i < tree->node_count; i++) {
		trace->running_ns[i] = sum_ns += tree->self[FP_METRIC_WALL_NS][i];
	}
	return FP_OK;
}

/* A position in running sums, each as likely as its share. */
static uint32_t draw(const double *running, uint32_t count)
{
	double point = drand48() * running[count - 1];
	uint32_t low = 0;

	for (uint32_t high = count - 1; low < high;) {
		uint32_t middle = (low + high) / 2;
		*(running[middle] <= point ? &low : &high) = middle + (running[middle] <= point);
	}
	return low;
}

static uint32_t copy_stack(struct fp_builder *request, struct trace *trace, uint32_t node)
{
	const struct fp_profile *tree = &trace->tree.profile;
	uint32_t depth = 0;
	uint32_t copy = 0;

	for (; node != 0; node = tree->parent[node]) {
		trace->map[depth++] = tree->frame[node];
	}
	while (depth-- > 0) {
		copy = fp_builder_child(
			request, copy, fp_builder_frame(request, &tree->frames[trace->map[depth]]));
	}
	return copy;
}

/* The sample falls on one of its function's first lines, and each call has its line in the trace.
 */
static void add_lines(struct fp_builder *request, const struct fp_profile *tree, uint32_t drawn,
                      struct fp_line line)
{
	uint32_t declared = tree->frames[tree->frame[drawn]].line;

	line.line = declared != 0 ? declared + 1 + (uint32_t)(lrand48() % HOT_LINES) : 0;
	fp_builder_line(request, &line);
	for (line.is_call = true; drawn != 0; drawn = tree->parent[drawn]) {
		line.line = fp_call_line(tree, drawn);
		fp_builder_line(request, &line);
		line.node = request->profile.parent[line.node];
	}
}

static void draw_samples(struct fp_builder *request, struct trace *trace, double wall_ns)
{
	const struct fp_profile *tree = &trace->tree.profile;
	double **self = request->profile.self;
	int samples = (int)(wall_ns / SAMPLE_NS + drand48());

	for (int i = 0; i < samples; i++) {
		uint32_t drawn = draw(trace->running_ns, tree->node_count);
		uint32_t node = copy_stack(request, trace, drawn);
		double ns = SAMPLE_NS * (0.99 + drand48() / 50);
		double cpu_ns = ns * (0.7 + 0.3 * drand48());
		self[FP_METRIC_WALL_NS][node] += ns;
		self[FP_METRIC_CPU_NS][node] += cpu_ns;
		self[FP_METRIC_SAMPLES][node]++;
		add_lines(request, tree, drawn,
		          (struct fp_line){.node = node,
		                           .values = {[FP_LINE_WALL_NS] = ns,
		                                      [FP_LINE_CPU_NS] = cpu_ns,
		                                      [FP_LINE_SAMPLES] = 1}});
	}
	for (uint32_t i = 0; i < tree->span_count; i++) {
		struct fp_span span = tree->spans[i];
		span.node = copy_stack(request, trace, span.node);
		span.wall_ns *= 0.5 + drand48();
		fp_builder_span(request, &span);
	}
}

/* The time, the id and the first five labels are stamped on each time that it is used. */
static void make_request(struct fp_buffer *out, uint32_t route, bool traced)
{
	struct trace *trace = &traces[route % trace_count];
	struct fp_profile head = trace->tree.profile;
	struct fp_builder request = {0};
	double spread = exp(0.35 * sqrt(-2 * log(1 - drand48())) * cos(2 * M_PI * drand48()));
	double wall_ns = 27e6 * spread * (0.5 + route % 7 / 6.0);
	char name[32];

	(void)snprintf(name, sizeof(name), "/page-%u", route);
	const struct fp_label labels[] = {{"host", "web-00"}, {"release", "v0"}, {"region", "r0"},
	                                  {"plan", "p0"},     {"user", "00000"}, {"app", "shop"},
	                                  {"type", "web"},    {"route", name}};
	memcpy(head.labels, labels, sizeof(labels));
	head.label_count = FP_COUNT_OF(labels);
	head.flags &= FP_FLAG_SPANS;
	head.counters[FP_COUNTER_ERRORS] = lrand48() % FAILED_ONE_IN == 0;
	head.http_status = head.counters[FP_COUNTER_ERRORS] > 0 ? 500 : 200;
	if (!traced) {
		head.kind = FP_KIND_SAMPLE;
		head.counters[FP_COUNTER_WALL_NS] = head.counters[FP_COUNTER_RESPONSE_NS] = wall_ns;
		head.counters[FP_COUNTER_CPU_NS] = 0.85 * wall_ns;
		fp_builder_start(&request, &head,
		                 FP_BIT(FP_METRIC_WALL_NS) | FP_BIT(FP_METRIC_CPU_NS) |
		                         FP_BIT(FP_METRIC_SAMPLES));
		draw_samples(&request, trace, wall_ns);
	}
	fp_buffer_clear(out);
	need(fp_check(&error, fp_record_encode(traced ? &head : &request.profile, out),
	              "encoding"));
	fp_builder_finish(&request);
}

/* Overwrites the last digits of a label's value. */
static void stamp_label(struct fp_buffer *record, const struct fp_label *label, long number)
{
	size_t end = (size_t)((const uint8_t *)label->value - record->data) + strlen(label->value);

	for (uint8_t *at = record->data + end - 1; isdigit(*at); at--, number /= 10) {
		*at = (uint8_t)('0' + number % 10);
	}
}

static void stamp(struct fp_buffer *record, int64_t unix_us, char release)
{
	struct fp_profile head;
	long host = lrand48() % HOSTS;

	need(fp_check(&error, fp_record_decode_head(&head, fp_buffer_bytes(record)), "stamping"));
	size_t id_at =
		(size_t)((const uint8_t *)memmem(record->data, record->size, head.id, FP_ID_BYTES) -
	                 record->data);
	struct fp_buffer fields = fp_buffer_fixed(record->data + id_at - sizeof(unix_us),
	                                          sizeof(unix_us) + FP_ID_BYTES);

	fp_write_u64(&fields, (uint64_t)unix_us);
	for (size_t i = 0; i < FP_ID_BYTES / sizeof(uint32_t); i++) {
		fp_write_u32(&fields, (uint32_t)mrand48());
	}
	const long numbers[] = {host, release - '0', host % 3, lrand48() % 3, lrand48()};
	for (size_t i = 0; i < FP_COUNT_OF(numbers); i++) {
		stamp_label(record, &head.labels[i], numbers[i]);
	}
}

static void make_step(struct fp_buffer *batches, int64_t start_unix_us, int64_t step_us,
                      int64_t requests, char release)
{
	static struct fp_codec codec;
	static struct fp_buffer records;
	static struct fp_buffer traced;
	static double popularity[ROUTES];

	for (int i = 0; i < ROUTES; i++) {
		popularity[i] = (i > 0 ? popularity[i - 1] : 0) + 1.0 / (i + 1);
	}
	fp_buffer_clear(batches);
	for (int64_t i = 0; i < requests; i++) {
		uint32_t route = draw(popularity, ROUTES);
		bool is_trace = lrand48() % TRACED_ONE_IN == 0;
		struct fp_buffer *record = is_trace ? &traced : &pool[route][lrand48() % POOL];
		if (is_trace || record->size == 0 || lrand48() % RENEWED_ONE_IN == 0) {
			make_request(record, route, is_trace);
		}
		stamp(record, start_unix_us + i * step_us / requests, release);
		fp_write(&records, record->data, record->size);
		if (records.size > BATCH_BYTES || i + 1 == requests) {
			need(fp_check(&error,
			              fp_batch_encode(&codec, &(struct fp_sender){.id = 1},
			                              fp_buffer_bytes(&records), batches),
			              "batching"));
			fp_buffer_clear(&records);
		}
	}
}

static double cpu_s(void)
{
	struct timespec now;

	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* The findings go to STORE.findings, since a store has one writer. */
static void watch(const struct fp_store_config *store, int64_t now_unix_us, bool is_last)
{
	static char path[PATH_MAX];
	static const struct fp_journal_config config = {.store.path = path};
	static struct fp_journal *journal;
	static struct fp_watcher *watcher;
	static double spent_s;
	const bool is_first = watcher == NULL;

	if (is_first) {
		(void)snprintf(path, sizeof(path), "%s.findings", store->path);
		need((journal = fp_journal_create(&config, &error)) != NULL &&
		     (watcher = fp_watcher_create(journal, store, &error)) != NULL);
	}
	const double began_s = cpu_s();
	need(fp_watcher_look(watcher, now_unix_us, &error));
	spent_s += is_first ? 0 : cpu_s() - began_s;
	if (is_last) {
		printf("%f\n", spent_s);
		fp_watcher_destroy(watcher);
		fp_journal_destroy(journal);
	}
}

int main(int argc, char **argv)
{
	static struct fp_writer writer;
	static struct fp_unpacker unpacker;
	static struct fp_buffer bytes;

	need(argc >= 5 ||
	     fp_fail(&error,
	             "usage: history STORE TRACES REQUESTS END_UNIX_S [HOURS [WATCHED_MINUTES]]"));
	const struct fp_journal_config config = {
		.store = {argv[1], strncmp(argv[1], "http", 4) == 0 ? argv[1] : NULL}};
	int64_t requests = strtoll(argv[3], NULL, 10);
	int64_t all_us = FP_HOUR_US * (argc > 5 ? strtoll(argv[5], NULL, 10) : 24);
	int64_t watched_us = FP_MINUTE_US * (argc > 6 ? strtoll(argv[6], NULL, 10) : 0);
	int64_t start_unix_us = strtoll(argv[4], NULL, 10) * FP_SECOND_US - all_us;

	need(fp_file_read(argv[2], SIZE_MAX / 2, &bytes, &error) &&
	     fp_check(&error,
	              fp_batch_visit(&unpacker.codec, &unpacker.decoder, fp_buffer_bytes(&bytes),
	                             add_trace, NULL),
	              argv[2]) &&
	     (trace_count > 0 || fp_fail(&error, "%s has no traces", argv[2])) &&
	     fp_writer_init(&writer, &config, &error));
	for (int64_t at_us = 0, step_us, sequence = 1; at_us < all_us;
	     at_us += step_us, sequence++) {
		const bool is_watched = all_us - at_us <= watched_us;
		step_us = is_watched ? FLUSH_US : FP_MINUTE_US;
		const int64_t now_unix_us = start_unix_us + at_us + step_us;
		const int64_t sent = requests * (at_us / FLUSH_US) / (all_us / FLUSH_US);
		const int release =
			1 + (2 * at_us >= all_us) + (2 * (all_us - at_us) <= watched_us);

		make_step(&bytes, now_unix_us - step_us, step_us,
		          requests * ((at_us + step_us) / FLUSH_US) / (all_us / FLUSH_US) - sent,
		          (char)('0' + release));
		struct fp_delivery delivery = {.origin = 1,
		                               .sequence = (uint64_t)sequence,
		                               .batches = fp_buffer_bytes(&bytes)};
		need(fp_writer_commit(&writer, (struct fp_delivery *[]){&delivery}, 1, now_unix_us,
		                      &error));
		/* Just before a flush, which is when a query has the most of the journal to read.
		 */
		if (is_watched) {
			watch(&config.store, now_unix_us, at_us + step_us == all_us);
		}
		need(fp_writer_flush(&writer, now_unix_us, &error));
		for (bool busy = true; busy;) {
			need(fp_writer_maintain(&writer, now_unix_us, &busy, &error));
		}
	}
	fp_writer_finish(&writer);
	return 0;
}
