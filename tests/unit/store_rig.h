/*
 * A writer on a fresh store, with a clock that the test moves. The store is SQLite, or a new
 * database under the ClickHouse URL in FP_TEST_CLICKHOUSE, which must have a query string.
 */
#ifndef FP_TESTS_STORE_RIG_H
#define FP_TESTS_STORE_RIG_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <ftw.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "server/store/query/query.h"
#include "server/store/write/writer.h"

static struct fp_error error;

#define must(call) ((call) ? (void)0 : must_not(#call, __LINE__))

static inline void must_not(const char *call, int line)
{
	fail_msg("line %d: %s: %s", line, call, error.message);
	abort();
}

struct rig {
	char folder[256], path[300], url[1024];
	struct fp_journal_config config;
	struct fp_writer writer;
	struct fp_store *reader;
	int64_t now;
	uint64_t sequence, ids;
	struct fp_buffer records, batches; /* not delivered yet */
	struct fp_codec codec;
};

static inline void rig_open(struct rig *rig)
{
	must(fp_writer_init(&rig->writer, &rig->config, &error));
	must(rig->reader = fp_store_create(&rig->config.store, FP_STORE_READ, &error));
}

/* As a crash would: nothing is flushed. */
static inline void rig_close(struct rig *rig)
{
	fp_store_destroy(rig->reader);
	fp_writer_finish(&rig->writer);
	rig->reader = NULL;
	rig->writer = (struct fp_writer){0};
}

static inline int rig_set_up(void **state)
{
	struct rig *rig = *state = calloc(1, sizeof(*rig));
	const char *clickhouse = getenv("FP_TEST_CLICKHOUSE");

	must(rig != NULL);
	(void)snprintf(rig->folder, sizeof(rig->folder), "%s/fp-store-XXXXXX", P_tmpdir);
	must(mkdtemp(rig->folder) != NULL);
	(void)snprintf(rig->path, sizeof(rig->path), "%s/store.db", rig->folder);
	rig->config.store.path = rig->path;
	if (clickhouse != NULL) {
		(void)snprintf(rig->url, sizeof(rig->url), "%s&database=t%s", clickhouse,
		               strrchr(rig->folder, '-') + 1);
		rig->config.store.clickhouse_url = rig->url;
	}
	rig->now = fp_round_down(fp_now_unix_us(), FP_DAY_US) - 10 * FP_DAY_US;
	rig_open(rig);
	return 0;
}

static inline int remove_entry(const char *path, const struct stat *file, int type,
                               struct FTW *place)
{
	(void)file, (void)type, (void)place;
	return remove(path);
}

static inline int rig_tear_down(void **state)
{
	struct rig *rig = *state;

	rig_close(rig);
	fp_buffer_finish(&rig->records);
	fp_buffer_finish(&rig->batches);
	fp_codec_finish(&rig->codec);
	int status = nftw(rig->folder, remove_entry, 4, FTW_DEPTH);
	free(rig);
	return status;
}

#define rig_test(test) cmocka_unit_test_setup_teardown(test, rig_set_up, rig_tear_down)

/* Its time is spread evenly over `paths` functions under {main}, which are numbered from `first`.
 */
struct request {
	int64_t at; /* 0 for now */
	const char *route, *host, *release, *tenant, *app;
	enum fp_kind kind;
	uint32_t flags, status, paths, first;
	double ms, total_ms, merged;
	uint64_t id, trace_request;
	struct fp_failure *failure;
};

static inline void request_id(uint64_t number, uint8_t id[FP_ID_BYTES])
{
	memset(id, 0x5c, FP_ID_BYTES);
	memcpy(id, &number, sizeof(number));
}

/* Returns the number of its id. */
static inline uint64_t add(struct rig *rig, struct request request)
{
	bool progress = request.flags & FP_FLAG_PROGRESS;
	struct fp_builder builder = {0};
	struct fp_profile head = {
		.kind = request.kind,
		.flags = request.flags,
		.start_unix_us = request.at != 0 ? request.at : rig->now,
		.http_status = request.status != 0 ? request.status : 200,
		.method = "GET",
		.trace_request = request.trace_request,
		.failures = request.failure,
		.failure_count = request.failure != NULL,
		.counter_mask = FP_BIT(FP_COUNTER_RETAINED_BYTES + 1) - 1,
		.counters = {[FP_COUNTER_REQUESTS] =
	                             request.merged > 0 ? request.merged : !progress,
	                     [FP_COUNTER_ERRORS] = request.status >= 500,
	                     [FP_COUNTER_WALL_NS] = request.ms * 1e6,
	                     [FP_COUNTER_RESPONSE_NS] =
	                             progress ? 0 : FP_MAX(request.ms, request.total_ms) * 1e6},
	};
	const struct fp_label labels[] = {{"app", request.app != NULL ? request.app : "shop"},
	                                  {"route", request.route},
	                                  {"host", request.host},
	                                  {"tenant", request.tenant},
	                                  {"release", request.release}};
	uint32_t paths = FP_MAX(request.paths, 1);

	for (size_t i = 0; i < FP_COUNT_OF(labels); i++) {
		head.labels[head.label_count] = labels[i];
		head.label_count += labels[i].value != NULL;
	}
	request.id = request.id != 0 ? request.id : ++rig->ids;
	request_id(request.id, head.id);
	fp_builder_start(&builder, &head, FP_BIT(FP_METRIC_WALL_NS) | FP_BIT(FP_METRIC_CPU_NS));
	for (uint32_t i = 0; i < paths; i++) {
		char name[32];
		(void)snprintf(name, sizeof(name), "f%08" PRIx32,
		               (request.first + i) * 2654435761U);
		uint32_t frame = fp_builder_frame(
			&builder, &(struct fp_frame){.name = name, .file = "a.php"});
		uint32_t node = fp_builder_child(&builder, 0, frame);
		builder.profile.self[FP_METRIC_WALL_NS][node] = request.ms * 1e6 / paths;
	}
	assert_int_equal(fp_record_encode(&builder.profile, &rig->records), FP_OK);
	fp_builder_finish(&builder);
	return request.id;
}

/* Makes a batch of what has been added: an agent's, or a file's. */
static inline struct fp_bytes wrap(struct rig *rig, bool imported)
{
	fp_buffer_clear(&rig->batches);
	assert_int_equal(
		fp_batch_encode(&rig->codec,
	                        imported ? NULL : &(struct fp_sender){.id = 1, .sequence = 1},
	                        fp_buffer_bytes(&rig->records), &rig->batches),
		FP_OK);
	fp_buffer_clear(&rig->records);
	return fp_buffer_bytes(&rig->batches);
}

static inline struct fp_delivery commit(struct rig *rig, struct fp_writer *writer,
                                        struct fp_delivery delivery)
{
	must(fp_writer_commit(writer, (struct fp_delivery *[]){&delivery}, 1, rig->now, &error));
	return delivery;
}

static inline struct fp_delivery deliver(struct rig *rig)
{
	struct fp_delivery delivery = {
		.origin = UINT64_MAX - 7, .sequence = ++rig->sequence, .batches = wrap(rig, false)};
	return commit(rig, &rig->writer, delivery);
}

/* Lets time pass, and does all the work that is then due. */
static inline void pass(struct rig *rig, int64_t us)
{
	must(fp_writer_flush(&rig->writer, rig->now, &error));
	rig->now += us;
	for (bool busy = true; busy;) {
		must(fp_writer_maintain(&rig->writer, rig->now, &busy, &error));
	}
}

/* The result lasts until the next call. */
__attribute__((format(printf, 2, 3))) static inline const struct fp_selection *
where(const struct rig *rig, const char *format, ...)
{
	static struct fp_selection selection;
	char text[512];
	va_list arguments;

	va_start(arguments, format);
	(void)vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	fp_selection_init(&selection, rig->now);
	must(fp_selection_parse(&selection, text, &error));
	return &selection;
}

static inline const struct fp_selection *by_id(const struct rig *rig, uint64_t number)
{
	uint8_t id[FP_ID_BYTES];
	char text[FP_ID_TEXT_BYTES];

	request_id(number, id);
	fp_id_format(id, text);
	return where(rig, "id=%s", text);
}

struct total {
	uint64_t requests, wall_ns, visits, nodes;
	struct fp_notes notes;
};

static inline bool add_to_total(void *context, const char *route, struct fp_builder *merged)
{
	const struct fp_profile *profile = &merged->profile;
	struct total *total = context;

	if (*route != '\0') {
		assert_string_equal(route,
		                    fp_label_find(profile->labels, profile->label_count, "route"));
	}
	total->visits++;
	total->nodes += profile->node_count;
	total->requests += (uint64_t)profile->counters[FP_COUNTER_REQUESTS];
	for (uint32_t i = 0; i < profile->node_count; i++) {
		total->wall_ns += (uint64_t)profile->self[FP_METRIC_WALL_NS][i];
	}
	return true;
}

static inline struct total merged(struct rig *rig, const struct fp_selection *selection,
                                  bool by_route)
{
	struct total total = {0};
	must(fp_query_profiles(rig->reader, selection, by_route, add_to_total, &total, &total.notes,
	                       &error));
	return total;
}

static inline uint64_t sum_groups(struct fp_groups *groups)
{
	uint64_t requests = 0;
	for (size_t i = 0; i < groups->count; i++) {
		requests += (uint64_t)groups->groups[i].summary.sums.requests;
	}
	fp_groups_finish(groups);
	return requests;
}

static inline uint64_t counted(struct rig *rig, const struct fp_selection *selection)
{
	struct fp_groups groups;
	must(fp_query_groups(rig->reader, selection, NULL, &groups, &error));
	return sum_groups(&groups);
}

struct list {
	size_t count, pinned;
	double ms[64]; /* of the first few */
	bool more;
};

static inline bool add_to_list(void *context, const struct fp_profile *head, bool pinned)
{
	struct list *list = context;
	if (list->count < FP_COUNT_OF(list->ms)) {
		list->ms[list->count] = head->counters[FP_COUNTER_WALL_NS] / 1e6;
	}
	list->count++;
	list->pinned += pinned;
	return true;
}

static inline struct list page_of(struct rig *rig, const struct fp_selection *selection,
                                  struct fp_page page)
{
	struct list list = {0};
	must(fp_query_requests(rig->reader, selection, &page, add_to_list, &list, &error));
	list.more = page.more;
	return list;
}

static inline size_t listed(struct rig *rig, const struct fp_selection *selection)
{
	return page_of(rig, selection, (struct fp_page){.limit = FP_MAX_PAGE_END}).count;
}

static inline void set_pin(struct rig *rig, uint64_t number, bool pinned)
{
	char key[64] = FP_PIN_PREFIX;
	struct fp_state pin = {.key = key, .expires_unix_s = !pinned};

	fp_id_format(by_id(rig, number)->id, key + strlen(key));
	commit(rig, &rig->writer, (struct fp_delivery){.states = &pin, .state_count = 1});
}

static inline struct fp_store_size size_of(struct rig *rig)
{
	struct fp_store_size size;
	must(fp_query_size(rig->reader, &size, &error));
	return size;
}

#endif
